"""From a radiograph to findings: routing, the pipelines and their geometry."""

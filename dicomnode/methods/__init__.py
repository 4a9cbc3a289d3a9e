"""Ways to locate anatomy; the only part of the node that knows of neural networks."""

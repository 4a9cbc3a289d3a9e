"""The web console, the JSON API, health and metrics."""

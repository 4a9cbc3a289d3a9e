"""Training the networks of the published methods."""

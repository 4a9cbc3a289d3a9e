"""The four published methods, rebuilt from their papers."""

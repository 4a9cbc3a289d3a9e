"""Generated radiographs, and the demo that sends them through a node."""

"""Analysing files and folders without a node."""

"""The metrics, one to a module."""

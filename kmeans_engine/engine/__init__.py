"""The design itself. `fit.py` runs it; docs/architecture.md draws it."""

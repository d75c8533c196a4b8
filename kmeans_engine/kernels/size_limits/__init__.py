"""The cheapest assignment under limits on size, as a flow between clusters. `paths.py` explains the method."""

"""Limits on the size of clusters, and the labeller that keeps them."""

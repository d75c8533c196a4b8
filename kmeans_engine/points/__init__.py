"""Rows and weights, and what policies can ask of them."""

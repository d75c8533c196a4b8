"""Searches that lead a fit out of its local minimum."""

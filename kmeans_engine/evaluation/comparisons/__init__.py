"""Comparisons of stopping rules, and of policies, over several seeds."""

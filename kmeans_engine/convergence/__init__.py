"""Iterations, and the rules that decide when to stop."""

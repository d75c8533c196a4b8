"""What runs many fits: refinement, bisecting and choosing k."""

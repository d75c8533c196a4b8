"""What `Optimal` is made of."""

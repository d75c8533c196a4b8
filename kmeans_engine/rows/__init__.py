"""How what a user passes becomes checked rows that kernels can read."""

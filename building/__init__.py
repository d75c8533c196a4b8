"""How a wheel gets its compiled kernels. Nothing here is installed."""

"""Vector code for numba, written once for every CPU."""

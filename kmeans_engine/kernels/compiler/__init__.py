"""How kernels are compiled and cached: the only place that uses numba's private members."""

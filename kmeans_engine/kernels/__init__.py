"""Compiled loops: the only part of the package that imports numba.

Kernels are serial and release the GIL, since the calculator pool owns the parallelism. They
allocate nothing and check no index: callers pass C-ordered arrays of the right size.
"""

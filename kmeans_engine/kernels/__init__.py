"""Compiled loops: the only part of the package that imports numba.

Kernels are serial and release the GIL, since the calculator pool owns the parallelism. They
allocate nothing and check no index: callers pass C-ordered arrays of the right size. A comment on each
argument gives its shape, and says whether it is *read*, *written*, *updated* (both) or *scratch*.

Any coordinate or weight may turn into NaN, an infinity or a huge number at any moment, since the
caller's arrays are not copied. No such value may choose an index or keep a loop going.
"""

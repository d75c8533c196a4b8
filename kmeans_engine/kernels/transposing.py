"""Turning a frame's columns into rows."""

from kmeans_engine.kernels.compiler.jit import kernel, unsigned
from kmeans_engine.kernels.queue.jobs import moved_to
from kmeans_engine.runtime.types import Array

_COLUMNS = 8  # are read side by side: no more than a set of the cache holds, since all may fall into the same one
_ROWS = 256  # their cache lines stay until the next columns complete them


@kernel
def interleave(
    addresses: Array,  # read: d, where each column's n values lie, which are of the type of `out`
    out: Array,  # written: n x d
) -> None:
    n, d = out.shape
    pattern = out[0]
    for top in range(0, n, _ROWS):
        for left in range(0, d, _COLUMNS):
            for row in range(top, min(top + _ROWS, n)):
                for at in range(_COLUMNS):
                    j = unsigned(min(left + at, d - 1))  # a loop of fixed length is unrolled
                    out[unsigned(row), j] = moved_to(pattern, addresses[j])[unsigned(row)]

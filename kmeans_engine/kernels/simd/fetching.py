"""Prefetching the next rows while the present ones are scored, at a pace that never stalls the scoring."""

from typing import Any, NamedTuple

import numpy as np

from kmeans_engine.kernels.compiler.jit import inlined, signed, unsigned
from kmeans_engine.kernels.simd.memory import fetch, shaped
from kmeans_engine.runtime.types import Array

_SHORT = 128  # bytes in a row, up to which no pacing is needed


class Fetching(NamedTuple):
    """A thread's plan of what to prefetch."""

    lines: Array  # the addresses of the wanted cache lines
    cursor: Array  # 3: the place in `lines`, its end, and the advance in a step, all in 256ths of a line

    @classmethod
    def pattern(cls, rows: int, d: int) -> "Fetching":
        return cls(shaped(rows * (d // 8 + 2) + 2 * d + 16, dtype=np.int64), shaped(3, dtype=np.int64))


@inlined
def whereabouts(table: Array) -> tuple[int, int]:
    """A table's *location*: the address of its first row, and the bytes in each."""
    return signed(table.ctypes.data), table.shape[1] * table.itemsize


@inlined
def fetch_short(location: tuple[int, int], rows: Array, start: int, stop: int) -> None:
    """Ask at once for `rows[start:stop]`, if they are short and so far apart that the CPU would not foresee them."""
    address, size = location
    if size <= _SHORT and start < stop and (rows[stop - 1] - rows[start]) * size > 256:
        for at in range(start, stop):
            fetch(address + rows[unsigned(at)] * size)
            fetch(address + rows[unsigned(at)] * size + size - 1)


@inlined
def fetch_row(location: tuple[int, int], row: int) -> None:
    address, size = location
    for offset in range(0, size + 63, 64):
        fetch(address + row * size + offset)


@inlined
def plan_fetching(
    location: tuple[int, int], rows: Array, start: int, stop: int, steps: int, fetching: Fetching
) -> None:
    """Spread the lines of `rows[start:stop]` over this many steps, unless they are short."""
    address, size = location
    listed = 0
    for at in range(start, stop if size > _SHORT else 0):
        first = address + rows[unsigned(at)] * size
        for line in range(size // 64 + 1):
            fetching.lines[unsigned(listed + line)] = first + 64 * line
        listed += size // 64 + 1
    fetching.cursor[0] = 0
    fetching.cursor[1] = 256 * listed
    fetching.cursor[2] = min(512, 1 + 256 * listed // steps)


@inlined
def next_fetches(fetching: Fetching, steps: int) -> Any:
    """The lines, first place and pace for a loop of this many steps."""
    place = fetching.cursor[0]
    pace = fetching.cursor[2] * (place < fetching.cursor[1])
    fetching.cursor[0] = place + pace * steps
    return fetching.lines, place, pace

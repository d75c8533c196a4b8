"""Sorting, copying and measuring sparse rows."""

from typing import NamedTuple

import numpy as np

from kmeans_engine.kernels.compiler.jit import inlined, kernel, signed, unsigned
from kmeans_engine.kernels.rows import Csr
from kmeans_engine.kernels.simd.lanes import count_bits, mask, splat
from kmeans_engine.kernels.simd.memory import load, store
from kmeans_engine.kernels.simd.vector import LANES
from kmeans_engine.runtime.types import Array

_MOST_SORTED = 512
"""The entries of a row, up to which `order_row` sorts faster than SciPy. Its time grows as their square."""


class Sorting(NamedTuple):
    """Scratch for the entries of a row."""

    values: Array
    columns: Array  # 16 more, int32

    @classmethod
    def empty(cls) -> "Sorting":
        return cls(np.empty(_MOST_SORTED), np.empty(_MOST_SORTED + LANES, np.int32))


@kernel
def put_in_order(
    points: Csr,  # updated: `values` and `columns`, which may be anything; written: `squares`
    sorting: Sorting,  # scratch
) -> bool:
    """`order_row` for each row, until it gives up."""
    row = signed(0)
    while row < len(points.squares) and order_row(points, row, sorting):
        row += 1
    return row == len(points.squares)


@inlined
def order_row(points: Csr, row: int, sorting: Sorting) -> bool:
    """Sort a row by column, and measure it.

    Gives up, and returns False, at an index that is out of range, a repeated column, or a row too long to sort.
    """
    start, stop = points.starts[row], points.starts[row + 1]
    if not start <= stop <= unsigned(len(points.values)):
        return False
    ascending = True
    previous = highest = -1
    for at in range(start, stop):
        column = signed(points.columns[at])
        ascending &= previous < column
        highest = max(highest, column)
        previous = column
    if highest >= points.shape[1] or not (ascending or _sort(points, signed(start), signed(stop - start), sorting)):
        return False
    _measure(points, row)
    return True


@inlined
def _sort(points: Csr, start: int, count: int, sorting: Sorting) -> bool:
    """An entry's place is the number of lower columns, which vectors count without a branch."""
    values, columns = sorting
    if count > len(values):
        return False
    for at in range(count):
        values[at] = points.values[unsigned(start + at)]
        columns[at] = points.columns[unsigned(start + at)]
    store(columns, count, splat(np.int32(points.shape[1])))
    ordered_pairs = 0
    for at in range(count):
        lower = 0
        for first in range(0, count, LANES):
            lower += count_bits(mask(load(columns, first) < splat(columns[at])))
        points.values[unsigned(start + lower)] = values[at]
        points.columns[unsigned(start + lower)] = columns[at]
        ordered_pairs += lower
    return 2 * ordered_pairs == count * (count - 1)


@inlined
def _measure(points: Csr, row: int) -> None:
    square = 0.0
    for at in range(points.starts[row], points.starts[row + 1]):
        square += points.values[at] * points.values[at]
    points.squares[row] = square


@kernel
def measure_rows(
    points: Csr,  # written: `squares`
) -> None:
    for row in range(len(points.squares)):
        _measure(points, row)


@kernel
def copy_rows(
    points: Csr,  # read
    firsts: Array,  # read: m, where each wanted row starts in `points.values`
    out: Csr,  # written: `values` and `columns` of m rows
) -> None:
    for row in range(len(firsts)):
        source, to = firsts[row], out.starts[row]
        for at in range(out.starts[row + 1] - to):
            out.values[to + at] = points.values[source + at]
            out.columns[to + at] = points.columns[source + at]

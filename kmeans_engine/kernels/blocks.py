"""How a job finds the rows of its block."""

from typing import Any, NamedTuple

from kmeans_engine.kernels.compiler.jit import inlined
from kmeans_engine.kernels.queue.jobs import call, job
from kmeans_engine.kernels.rows import Csr, Directions, by_kind
from kmeans_engine.runtime.types import Array

ROWS, SIZE = range(2)
"""The words of a cut: all the rows, and those in each block but the last."""


class Blocks(NamedTuple):
    """Rows cut into blocks."""

    points: Any  # all rows, of any kind; or if staged, room for one block for each worker
    weights: Array  # n, or empty for ones
    cut: Array  # 2
    staged: bool  # whether `stage` has put the block's rows into the worker's room


@inlined
def span_of(cut: Array, block: int) -> tuple[int, int]:
    """The block's first row, and the one after its last."""
    return block * cut[SIZE], min(cut[ROWS], (block + 1) * cut[SIZE])


@inlined
def rows_of(blocks: Blocks, block: int, worker: int) -> tuple[int, int, Any]:
    """The block's span, and its points."""
    start, stop = span_of(blocks.cut, block)
    first = worker * blocks.cut[SIZE] if blocks.staged else start
    (points,) = _between(blocks.points, first, first + stop - start)
    return start, stop, points


def _array_between(points: Array, start: int, stop: int) -> tuple[Array]:
    """In a tuple, since without its runtime numba refuses to return a bare view."""
    return (points[start:stop],)


def _directions_between(points: Directions, start: int, stop: int) -> tuple[Directions]:
    return (Directions(points.values[start:stop], points.factors[start:stop], (stop - start, points.shape[1])),)


def _csr_between(points: Csr, start: int, stop: int) -> tuple[Csr]:
    shape = stop - start, points.shape[1]
    return (Csr(points.values, points.columns, points.starts[start : stop + 1], points.squares[start:stop], shape),)


_between = by_kind(_array_between, _csr_between, _directions_between)


@job
def stage(
    block: int,
    worker: int,
    points: Any,  # read: all rows, an array or `Directions`
    picked: Array,  # read: n, the rows of a subset
    cut: Array,  # read
    room: Any,  # written: workers x size rows, of the same kind
    reader: int,  # read: the job to run next
) -> int:
    """Copy a block of a subset into the worker's room, and run a job that reads it there."""
    start, stop = span_of(cut, block)
    for at in range(stop - start):
        _copy_row(points, picked[start + at], room, worker * cut[SIZE] + at)
    return call(reader, block, worker)


def _copy_array_row(points: Array, row: int, room: Array, place: int) -> None:
    for j in range(points.shape[1]):
        room[place, j] = points[row, j]


def _copy_direction(points: Directions, row: int, room: Directions, place: int) -> None:
    for j in range(points.shape[1]):
        room.values[place, j] = points.values[row, j]
    room.factors[place] = points.factors[row]


_copy_row = by_kind(_copy_array_row, None, _copy_direction)

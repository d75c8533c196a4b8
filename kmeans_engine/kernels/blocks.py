"""How a job finds the rows of its block.

Rows that kernels cannot read where they lie, those of a subset or of a narrow type, are *staged*: copied into the
worker's room as a job asks for them. `rows_of` asks for a whole block. A job that reads few rows takes the block's
`places_of`, and `bring`s those that it is about to read.
"""

from typing import Any, NamedTuple

from kmeans_engine.kernels.compiler.jit import inlined, signed
from kmeans_engine.kernels.queue.jobs import call
from kmeans_engine.kernels.rows import Csr, Directions, by_kind
from kmeans_engine.runtime.types import Array

ROWS, SIZE = range(2)
"""The words of a cut: all the rows, and those in each block but the last."""

FIRST, PLACE, COUNT, LIST = range(4)
"""The words of a request: put row FIRST + i at PLACE + i of the rooms, for COUNT values of i.

Those values count from zero, unless LIST is the address of some.
"""


class Blocks(NamedTuple):
    """Rows cut into blocks."""

    points: Any  # all rows, of any kind; or if they are staged, room for one block for each worker
    weights: Array  # n, or empty for ones
    cut: Array  # 2
    stager: int  # the job of `staging.stage`, or zero if the rows are read where they lie
    requests: Array  # for each worker, what it asks of the stager


@inlined
def span_of(cut: Array, block: int) -> tuple[int, int]:
    """The block's first row, and the one after its last."""
    return block * cut[SIZE], min(cut[ROWS], (block + 1) * cut[SIZE])


@inlined
def rows_of(blocks: Blocks, block: int, worker: int) -> tuple[int, int, Any]:
    """The block's span, and its points."""
    start, stop, points = places_of(blocks, block, worker)
    _request(blocks, worker, start, signed(0), stop - start, signed(0))
    return start, stop, points


@inlined
def places_of(blocks: Blocks, block: int, worker: int) -> tuple[int, int, Any]:
    """As `rows_of`, but a row has its values only once it has been brought."""
    start, stop = span_of(blocks.cut, block)
    first = worker * blocks.cut[SIZE] if blocks.stager else start
    (points,) = _between(blocks.points, first, first + stop - start)
    return start, stop, points


@inlined
def bring(blocks: Blocks, block: int, worker: int, rows: Array, count: int) -> None:
    """Make `rows[:count]` of the block readable. They count from its start, in integers of 32 bits."""
    _request(blocks, worker, block * blocks.cut[SIZE], signed(0), signed(count), signed(rows.ctypes.data))


@inlined
def bring_row(blocks: Blocks, block: int, worker: int, row: int) -> None:
    """`bring` for one row."""
    _request(blocks, worker, block * blocks.cut[SIZE] + signed(row), signed(row), signed(1), signed(0))


@inlined
def find_row(blocks: Blocks, row: int, worker: int, place: int) -> int:
    """Where in `blocks.points` to read a row of any block. If it is staged, it takes this place in the room."""
    _request(blocks, worker, signed(row), signed(place), signed(1), signed(0))
    return worker * blocks.cut[SIZE] + signed(place) if blocks.stager else signed(row)


@inlined
def _request(blocks: Blocks, worker: int, first: int, place: int, count: int, listed: int) -> None:
    if blocks.stager:
        request = blocks.requests[worker]
        request[FIRST] = first
        request[PLACE] = worker * blocks.cut[SIZE] + place
        request[COUNT] = count
        request[LIST] = listed
        call(blocks.stager, 0, worker)


def _array_between(points: Array, start: int, stop: int) -> tuple[Array]:
    """In a tuple, since without its runtime numba refuses to return a bare view."""
    return (points[start:stop],)


def _directions_between(points: Directions, start: int, stop: int) -> tuple[Directions]:
    return (Directions(points.values[start:stop], points.factors[start:stop], (stop - start, points.shape[1])),)


def _csr_between(points: Csr, start: int, stop: int) -> tuple[Csr]:
    shape = stop - start, points.shape[1]
    return (Csr(points.values, points.columns, points.starts[start : stop + 1], points.squares[start:stop], shape),)


_between = by_kind(_array_between, _csr_between, _directions_between)

"""The loops of greedy k-means++: weighted draws, and what a candidate centroid would save."""

from typing import Any

import numpy as np

from kmeans_engine.kernels.assign.rescaling import Rescaling
from kmeans_engine.kernels.assign.screen import GROW, INFINITY, WORD_ROWS, first_bits
from kmeans_engine.kernels.assign.strips import CodedTile, Strips, score_rows
from kmeans_engine.kernels.compiler.jit import inlined, kernel, unsigned
from kmeans_engine.kernels.measure import any_square
from kmeans_engine.kernels.simd.lanes import lowest_bit, mask, minimum, splat, to_float32, to_float64, total, where
from kmeans_engine.kernels.simd.memory import load, load_first, load_strided, store
from kmeans_engine.kernels.simd.vector import LANES
from kmeans_engine.runtime.types import Array


@kernel
def accumulate(
    values: Array,  # read: n
    weights: Array,  # read: n, or empty for ones
    totals: Array,  # written: one for each word
) -> float:
    """The running total of weight x value at the end of each word of rows. Returns the last."""
    running = 0.0
    for word in range(len(totals)):
        own = 0.0
        for row in range(unsigned(word * WORD_ROWS), unsigned(min(len(values), word * WORD_ROWS + WORD_ROWS))):
            own += values[row] * weights[row] if len(weights) else values[row]
        running += own
        totals[word] = running
    return running


@kernel
def locate(
    values: Array,  # read: n
    weights: Array,  # read: n, or empty for ones
    totals: Array,  # read: one for each word, from `accumulate`
    shares: Array,  # read: one for each draw, from 0 to 1
    rows: Array,  # written: one for each draw
) -> None:
    """The row at which the running total passes each share of the whole.

    That is never a row that adds nothing, unless the totals are not finite or no longer match the values.
    """
    whole = totals[len(totals) - 1]
    for draw in range(len(shares)):
        target = shares[draw] * whole
        low = 0
        high = len(totals) - 1
        while low < high:
            middle = (low + high) >> 1
            if totals[middle] > target or totals[middle] == whole:
                high = middle
            else:
                low = middle + 1
        rows[draw] = low * WORD_ROWS
        running = totals[low - 1] if low else 0.0
        for row in range(low * WORD_ROWS, min(len(values), low * WORD_ROWS + WORD_ROWS)):
            own = values[row] * weights[row] if len(weights) else values[row]
            if own > 0:
                rows[draw] = row
                running += own
                if running > target:
                    break


@kernel
def mark_winnable(
    points: Any,  # read: n x d, an array or `Directions`
    squares: Array,  # read: n, the squared distance to the nearest centroid so far
    rescaling: Rescaling,  # read
    strips: Strips,  # read: the candidates
    tile: CodedTile,  # scratch
    marks: Array,  # updated: word x candidate, zero at first
) -> None:
    """Set a bit in `marks[word, candidate]` for each row that the candidate may bring below `squares`."""
    n = len(squares)
    area = splat(rescaling.unit * rescaling.unit * GROW)
    for first in range(0, n, LANES):
        score_rows(points, first, rescaling, strips, tile)
        norms = load(tile.coder.norms, 0)
        reach = to_float32(load_first(squares, first, n - first) * area)
        unjudged = mask(norms < splat(INFINITY)) ^ 0xFFFF  # rows too long to have scores
        for candidate in range(marks.shape[1]):
            near = mask(load(tile.scores, candidate * LANES) <= reach) | unjudged
            marks[unsigned(first // WORD_ROWS), candidate] |= near << (first % WORD_ROWS)


@kernel
def try_candidates(
    points: Any,  # read: n x d, of any kind
    weights: Array,  # read: n, or empty for ones
    ruler: Any,  # read: see `measure.py`
    squares: Array,  # updated: n, the squared distance to the nearest centroid so far
    owners: Array,  # updated: n, the id of that centroid
    candidates: Array,  # read: c x d
    marks: Array,  # read: word x candidate in stock, from `mark_winnable`; or empty for all rows
    chosen: Array,  # read: c, each candidate's column in `marks`
    owner: int,  # read: the id that won rows get, or -1 to change nothing
    gains: Array,  # updated: c
    tile: Array | None,  # scratch: d x 64, or None
) -> None:
    """Add to `gains` the cost that each candidate would save on the rows marked for it.

    Unless `owner` is negative, the candidate also takes the rows that it wins. Given a `tile`, whole words of dense
    rows are taken 16 at a time, marked or not, which is quicker for few columns.
    """
    n = len(squares)
    for word in range(-(-n // WORD_ROWS)):
        if tile is not None and n - word * WORD_ROWS >= WORD_ROWS:
            _try_abreast(points, word * WORD_ROWS, weights, ruler, squares, owners, candidates, owner, gains, tile)
            continue
        present = first_bits(n - word * WORD_ROWS)
        for at in range(len(chosen)):
            bits = marks[word, chosen[at]] & present if len(marks) else present
            gain = 0.0
            while bits:
                at_row = word * WORD_ROWS + lowest_bit(bits)
                row = unsigned(at_row)
                square = any_square(points, at_row, candidates, at, ruler)
                bits &= bits - 1
                before = squares[row]
                after = square if square < before else before
                gain += (before - after) * weights[row] if len(weights) else before - after
                if owner >= 0:
                    squares[row] = after
                    owners[row] += (owner - owners[row]) * (square < before)
            gains[at] += gain


@inlined
def _try_abreast(
    points: Array,
    start: int,
    weights: Array,
    scale: Array,
    squares: Array,
    owners: Array,
    candidates: Array,
    owner: int,
    gains: Array,
    tile: Array,
) -> None:
    """`try_candidates` for the word of rows from `start`, with 16 rows across the lanes."""
    d = points.shape[1]
    for j in range(d):
        for lane in range(0, WORD_ROWS, LANES):
            store(tile, j * WORD_ROWS + lane, to_float64(load_strided(points, (start + lane) * d + j, d)))
    for at in range(len(candidates)):
        saved = splat(0.0)
        for lane in range(0, WORD_ROWS, LANES):
            own = splat(0.0)
            before = load(squares, start + lane)
            for j in range(d):
                gaps = (load(tile, j * WORD_ROWS + lane) - splat(candidates[at, j])) * splat(scale[j])
                own = own + gaps * gaps
            after = minimum(own, before)
            saved = saved + ((before - after) * load(weights, start + lane) if len(weights) else before - after)
            if owner >= 0:
                store(squares, start + lane, after)
                store(owners, start + lane, where(own < before, splat(np.int32(owner)), load(owners, start + lane)))
        gains[at] += total(saved)

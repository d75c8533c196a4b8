"""Weighted draws, and what a candidate centroid would save. Empty `weights` mean ones."""

from typing import Any

import numpy as np

from kmeans_engine.kernels.assign.rescaling import Rescaling
from kmeans_engine.kernels.assign.screen import GROW, INFINITY, WORD_ROWS
from kmeans_engine.kernels.assign.strips import CodedTile, Strips, score_rows
from kmeans_engine.kernels.compiler.jit import inlined, kernel, unsigned
from kmeans_engine.kernels.measure import any_square
from kmeans_engine.kernels.simd.lanes import lowest_bit, mask, minimum, splat, to_float32, to_float64, total, where
from kmeans_engine.kernels.simd.memory import load, load_first, load_strided, store
from kmeans_engine.kernels.simd.vector import LANES
from kmeans_engine.runtime.types import Array


@kernel
def accumulate(values: Array, weights: Array, totals: Array) -> float:
    """The running total of weight x value at the end of each run of rows."""
    running = 0.0
    for run in range(len(totals)):
        own = 0.0
        for row in range(unsigned(run * WORD_ROWS), unsigned(min(len(values), run * WORD_ROWS + WORD_ROWS))):
            own += values[row] * weights[row] if len(weights) else values[row]
        running += own
        totals[run] = running
    return running


@kernel
def locate(values: Array, weights: Array, totals: Array, shares: Array, rows: Array) -> None:
    """The row at which the running total passes each share of the whole: never a row that adds nothing."""
    whole = totals[len(totals) - 1]
    for draw in range(len(shares)):
        target, low, high = shares[draw] * whole, 0, len(totals) - 1
        while low < high:
            middle = (low + high) >> 1
            if totals[middle] > target or totals[middle] == whole:
                high = middle
            else:
                low = middle + 1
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
    points: Any, squares: Array, rescaling: Rescaling, strips: Strips, tile: CodedTile, marks: Array
) -> None:
    """Set a bit in `marks[run, candidate]` for each row that the candidate may bring below `squares`."""
    n, area = len(squares), splat(rescaling.unit * rescaling.unit * GROW)
    for first in range(0, n, LANES):
        score_rows(points, first, rescaling, strips, tile)
        norms, reach = load(tile.coder.norms, 0), to_float32(load_first(squares, first, n - first) * area)
        unjudged = mask(norms < splat(INFINITY)) ^ 0xFFFF
        for candidate in range(marks.shape[1]):
            near = mask(load(tile.scores, candidate * LANES) <= reach) | unjudged
            marks[unsigned(first // WORD_ROWS), candidate] |= near << (first % WORD_ROWS)


@kernel
def try_candidates(
    points: Any,
    weights: Array,
    ruler: Any,
    squares: Array,
    owners: Array,
    candidates: Array,
    marks: Array,
    chosen: Array,
    owner: int,
    gains: Array,
    tile: Array | None,
) -> None:
    """Add to `gains` the cost that each candidate would save on the rows marked in its column, `chosen`.

    Empty `marks` mean all rows. Unless `owner` is negative, the candidate also takes those rows, under that id.
    Given a `tile` of room, whole runs of dense rows are taken 16 abreast: quicker for few columns.
    """
    n = len(squares)
    for run in range(-(-n // WORD_ROWS)):
        if tile is not None and n - run * WORD_ROWS >= WORD_ROWS:
            _try_abreast(points, run * WORD_ROWS, weights, ruler, squares, owners, candidates, owner, gains, tile)
            continue
        present = -1 if n - run * WORD_ROWS >= WORD_ROWS else (1 << (n - run * WORD_ROWS)) - 1
        for at in range(len(chosen)):
            bits, gain = marks[run, chosen[at]] & present if len(marks) else present, 0.0
            while bits:
                at_row = run * WORD_ROWS + lowest_bit(bits)
                row, square = unsigned(at_row), any_square(points, at_row, candidates, at, ruler)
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
    d = points.shape[1]
    for j in range(d):
        for lane in range(0, WORD_ROWS, LANES):
            store(tile, j * WORD_ROWS + lane, to_float64(load_strided(points, (start + lane) * d + j, d)))
    for at in range(len(candidates)):
        saved = splat(0.0)
        for lane in range(0, WORD_ROWS, LANES):
            own, before = splat(0.0), load(squares, start + lane)
            for j in range(d):
                gaps = (load(tile, j * WORD_ROWS + lane) - splat(candidates[at, j])) * splat(scale[j])
                own = own + gaps * gaps
            after = minimum(own, before)
            saved = saved + ((before - after) * load(weights, start + lane) if len(weights) else before - after)
            if owner >= 0:
                store(squares, start + lane, after)
                store(owners, start + lane, where(own < before, splat(np.int32(owner)), load(owners, start + lane)))
        gains[at] += total(saved)

"""Weighted draws, and what a candidate centroid would save. Empty `weights` mean ones."""

from typing import Any

import numpy as np

from kmeans_engine.kernels.codes import INFINITY, Batch, Panels, encode, measure, plan_fetching, score
from kmeans_engine.kernels.jit import Array, inlined, kernel, signed, unsigned
from kmeans_engine.kernels.lanes import lowest_bit, mask, minimum, splat, to_float64, total, where
from kmeans_engine.kernels.measure import any_square
from kmeans_engine.kernels.memory import load, load_strided, store
from kmeans_engine.kernels.screen import GROW, Frame
from kmeans_engine.kernels.vector import LANES

RUN = 64
"""Rows to a running total, and to a word of marks."""


@kernel
def accumulate(values: Array, weights: Array, totals: Array) -> float:
    """The running total of weight x value at the end of each run of rows."""
    running = 0.0
    for run in range(len(totals)):
        own = 0.0
        for row in range(unsigned(run * RUN), unsigned(min(len(values), run * RUN + RUN))):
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
        for row in range(low * RUN, min(len(values), low * RUN + RUN)):
            own = values[row] * weights[row] if len(weights) else values[row]
            if own > 0:
                rows[draw] = row
                running += own
                if running > target:
                    break


@kernel
def mark_rivals(
    points: Any, rows: Array, squares: Array, frame: Frame, panels: Panels, batch: Batch, marks: Array
) -> None:
    """Set a bit in `marks[run, candidate]` for each row that the candidate may bring below `squares`.

    `rows` counts the rows from 0.
    """
    n, count, area = len(squares), len(panels.ids), frame.unit * frame.unit
    start, stop = signed(0), len(panels.codes)
    for first in range(0, n, len(batch.norms)):
        size = min(len(batch.norms), n - first)
        measure(points, rows, first, size, frame, batch)
        encode(points, rows, first, size, frame, panels, batch)
        for slot in range(size):
            batch.chosen[slot] = slot
        plan_fetching(points, rows, first + size, n, panels, batch)
        score(points, batch, size, panels, start, stop)
        for slot in range(size):
            row = first + slot
            reach = splat(np.float32(squares[row] * area * GROW))
            for position in range(0, count, LANES):
                near = mask(load(batch.scores, slot * batch.scores.shape[1] + position) <= reach)
                near = (near if batch.norms[slot] < INFINITY else -1) & ((1 << min(LANES, count - position)) - 1)
                while near:
                    marks[row // RUN, position + lowest_bit(near)] |= 1 << (row % RUN)
                    near &= near - 1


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
    for run in range(-(-n // RUN)):
        if tile is not None and n - run * RUN >= RUN:
            _try_abreast(points, run * RUN, weights, ruler, squares, owners, candidates, owner, gains, tile)
            continue
        present = -1 if n - run * RUN >= RUN else (1 << (n - run * RUN)) - 1
        for at in range(len(chosen)):
            bits, gain = marks[run, chosen[at]] & present if len(marks) else present, 0.0
            while bits:
                at_row = run * RUN + lowest_bit(bits)
                row, square = unsigned(at_row), any_square(points, at_row, candidates, at, ruler, False)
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
        for lane in range(0, RUN, LANES):
            store(tile, j * RUN + lane, to_float64(load_strided(points, (start + lane) * d + j, d)))
    for at in range(len(candidates)):
        saved = splat(0.0)
        for lane in range(0, RUN, LANES):
            own, before = splat(0.0), load(squares, start + lane)
            for j in range(d):
                gaps = (load(tile, j * RUN + lane) - splat(candidates[at, j])) * splat(scale[j])
                own = own + gaps * gaps
            after = minimum(own, before)
            saved = saved + ((before - after) * load(weights, start + lane) if len(weights) else before - after)
            if owner >= 0:
                store(squares, start + lane, after)
                store(owners, start + lane, where(own < before, splat(np.int32(owner)), load(owners, start + lane)))
        gains[at] += total(saved)

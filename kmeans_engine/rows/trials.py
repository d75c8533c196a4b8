"""Choosing a screen for long work, by trying some on a few of the rows.

How many near ties a screen meets, and how much a tree rules out, depends on the data. A trial counts both, and prices
the counts at the nanoseconds that each step took on one CPU. No clock is read, so every run chooses alike.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from kmeans_engine.kernels.assign.choice import Choice
from kmeans_engine.kernels.assign.codes import BYTE_COLUMNS
from kmeans_engine.kernels.assign.hamerly_coded import CodedHamerly
from kmeans_engine.kernels.assign.projection import Axes
from kmeans_engine.kernels.assign.screen import Screen
from kmeans_engine.kernels.compiler.levels import MULTIPLIES_BYTES
from kmeans_engine.kernels.queue.jobs import answer_of
from kmeans_engine.kernels.simd.vector import LANES, padded
from kmeans_engine.rows.arrays import NO_WEIGHTS
from kmeans_engine.rows.blocks import Cut, RowBlocks, labelling_work
from kmeans_engine.runtime.types import Array
from kmeans_engine.workers.plan import Plan

TRIED_ROWS = 96

_LEAST_CENTROIDS = 48  # with fewer, no screen is much better than another
_LEAST_WORK = 4e6  # nanoseconds, of which a few trials take a tenth
_LEAST_VISITS = 20 * TRIED_ROWS
_FIT_PASSES = 10  # what a fit of many centroids comes to, in passes without bounds
_UNPROJECTED_COLUMNS = 32
_MOST_PROJECTED_COLUMNS = 96
_AXES_ROWS = 256
_AXES_SHARE = 0.05  # of the work, which finding axes may take
_PRUNED_SHARE = 0.6  # of the leaves: if the first axes leave more, the data has too many directions for any projection
_BYTE_COLUMNS = 96  # with fewer, scoring in bytes saves too little
_CROWDED = 1.5
_GOLDEN = (math.sqrt(5) - 1) / 2


class _Tried(NamedTuple):
    nanoseconds: float  # for a row, in a usual pass
    make: Callable[[], Screen]


def trials_pay(rows: RowBlocks, k: int, visits: int, *, fitting: bool) -> bool:
    """Whether labelling this many such rows, once or in a whole fit, is long enough to repay trials."""
    if k < _LEAST_CENTROIDS or len(rows) < TRIED_ROWS:
        return False
    visits *= _FIT_PASSES if fitting else 1
    return visits >= max(_LEAST_VISITS, 2 * k) and visits * labelling_work(rows.stored, k) >= _LEAST_WORK


def best_screen(rows: RowBlocks, choice: Choice, visits: int) -> Screen:
    """The screen that should take the least time over this many such rows."""
    if choice.tree_pays():
        return choice.by_shape()
    k, d = choice.centroids.shape
    trials = _Trials(rows, choice)
    best = trials.coded(bytewise=False) if choice.codes_pay() else trials.in_float32()
    if choice.codes_pay() and choice.plain and _share_scored(k) * _float32_scoring(k, d) < best.nanoseconds:
        best = _quicker(best, trials.in_float32())
    if MULTIPLIES_BYTES and _BYTE_COLUMNS <= d <= BYTE_COLUMNS and (choice.groups_pay() or not choice.rows):
        best = _quicker(best, trials.coded(bytewise=True))
    if d > _UNPROJECTED_COLUMNS:
        best = _with_projections(best, trials, choice, visits)
    # Wide rows pay for a tree of all their columns only where the centroids crowd too tightly for any code.
    crowded = best.nanoseconds > _CROWDED * _coded_scoring(k, d, bytewise=False)
    if (d <= _UNPROJECTED_COLUMNS or crowded) and _searching(d, d, leaves=3, nodes=2) < best.nanoseconds:
        best = _quicker(best, trials.tree(Axes.none())[0])
    return best.make()


def _with_projections(best: _Tried, trials: "_Trials", choice: Choice, visits: int) -> _Tried:
    """Try few axes, which are quick to find, and then as many as suit the shape."""
    k, d = choice.centroids.shape
    work = best.nanoseconds * visits * (2 * _FIT_PASSES if choice.rows else 1)
    widest = min(_MOST_PROJECTED_COLUMNS, d // 3, math.sqrt(k * d) / 8)
    for columns in sorted({LANES, LANES * max(1, round(widest / LANES))}):
        affordable = 0.25 * (_AXES_ROWS if choice.rows else min(_AXES_ROWS, k)) * d * columns <= _AXES_SHARE * work
        if not (affordable and _projecting(d, columns) + _searching(columns, LANES, 3, 2) < best.nanoseconds):
            break
        tried, leaves = trials.tree(trials.axes(columns))
        best = _quicker(best, tried)
        if leaves > 1 + _PRUNED_SHARE * padded(k) / LANES:
            break
    return best


class _Trials:
    def __init__(self, rows: RowBlocks, choice: Choice) -> None:
        self._rows = rows
        self._choice = choice
        self._k, self._d = choice.centroids.shape
        self._cut = Cut(rows.subset(_spread_over(len(rows), TRIED_ROWS), NO_WEIGHTS), 2 * 64)

    def in_float32(self) -> _Tried:
        k, d = self._k, self._d
        screen = self._choice.in_float32()
        rechecks = self._run(screen)[0] - k
        share = _share_scored(k) if self._choice.rows else 1.0
        share *= 1 + min(1.0, 4 * rechecks)  # a tile with a tie is scored twice
        return _Tried(share * _float32_scoring(k, d) + rechecks * _rechecking(d), lambda: screen)

    def coded(self, *, bytewise: bool) -> _Tried:
        """All screens on codes meet the same ties, so the one that is quickest to make stands in."""
        k, d, choice = self._k, self._d, self._choice
        screen = CodedHamerly(choice.centroids, choice.rescaling, 0, keep_codes=False, bytewise=bytewise)
        rechecks = self._run(screen)[0] - k
        rechecking = rechecks * _rechecking(d) + min(2.0, rechecks) * 0.12 * d  # and fetching the row, if it is a tie
        scoring = _coded_scoring(k, d, bytewise=bytewise)
        if not choice.rows:
            return _Tried(scoring + d * (0.35 if bytewise else 0.2) + 0.8 * rechecking, lambda: screen)
        scoring = 0.4 * scoring + 0.03 * k + 10 if choice.groups_pay() else _share_scored(k) * scoring
        reading = 10 + d * (0.035 if bytewise else 0.07)
        return _Tried(scoring + reading + 0.6 * rechecking, partial(choice.coded, bytewise=bytewise))

    def tree(self, axes: Axes) -> tuple[_Tried, float]:
        """Also how many leaves a row was scored against."""
        screen = self._choice.tree(axes)
        leaves, nodes, rechecks = self._run(screen)[1].tallies[0] / TRIED_ROWS
        d = self._d
        if columns := LANES * len(axes.codes):
            searching = _projecting(d, columns) + _searching(columns, LANES, leaves, nodes)
        else:
            searching = _searching(d, d, leaves, nodes)
        # A fit starts from rows, which lie further from each other and from the axes than its means will.
        settling = 0.7 if self._choice.rows else 1.0
        return _Tried(settling * (searching + rechecks * _rechecking(d)), lambda: screen), leaves

    def axes(self, columns: int) -> Axes:
        """Those of the centroids. In a fit, those of the rows, which its centroids will come to share."""
        choice = self._choice
        if choice.rows:
            sample = self._rows.take(_spread_over(len(self._rows), _AXES_ROWS))
        else:
            sample = choice.centroids[_spread_over(self._k, _AXES_ROWS)]
        return Axes.along(sample, choice.rescaling, columns)

    def _run(self, screen: Screen) -> tuple[float, Any]:
        """The evaluations for a row, and the bounds."""
        pool = self._rows.pool
        pool.run(Plan(screen.aiming(screen.centroids, pool.workers)))
        bounds = screen.new_bounds(1, self._cut.size)
        labels = np.full(TRIED_ROWS, -1, np.int32)
        return answer_of(screen.labelling(self._cut.blocks, labels, bounds, 1)) / TRIED_ROWS, bounds


def _spread_over(rows: int, count: int) -> Array:
    """This many of the rows, or all. They lie evenly, but in step with no period of the data."""
    return np.arange(rows) if rows <= count else (np.arange(1, count + 1) * _GOLDEN % 1 * rows).astype(np.int64)


def _quicker(one: _Tried, other: _Tried) -> _Tried:
    return other if other.nanoseconds < one.nanoseconds else one


def _share_scored(k: int) -> float:
    """Of the rows, in a usual pass of Hamerly's method."""
    return min(1.0, 0.5 + k / 1000)


def _float32_scoring(k: int, d: int) -> float:
    return 0.35 * d + k * (d + 3) / 100


def _coded_scoring(k: int, d: int, *, bytewise: bool) -> float:
    return k * (0.1 + d * (0.0027 if bytewise else 0.0049))


def _rechecking(d: int) -> float:
    """Of a row that has just been read."""
    return 5 + 0.12 * d


def _projecting(d: int, columns: int) -> float:
    return d * (0.3 + 0.005 * columns)


def _searching(columns: int, boxed: int, leaves: float, nodes: float) -> float:
    return 10 + 0.3 * columns + leaves * (2.5 + 0.42 * columns) + nodes * (4 + 0.45 * boxed)

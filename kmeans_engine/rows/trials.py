"""Choosing a screen for long work, by trying some on a few of the rows.

How many near ties a screen meets, and how much a tree rules out, depends on the data. A trial counts both, and prices
the counts (`prices.py`). No clock is read, so every run chooses alike.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from kmeans_engine.kernels.assign import prices
from kmeans_engine.kernels.assign.choice import Choice
from kmeans_engine.kernels.assign.codes import BYTE_COLUMNS
from kmeans_engine.kernels.assign.hamerly_coded import CodedHamerly
from kmeans_engine.kernels.assign.projection import Axes
from kmeans_engine.kernels.assign.screen import WORD_ROWS, Screen
from kmeans_engine.kernels.assign.shortlist import Shortlist
from kmeans_engine.kernels.compiler.levels import MULTIPLIES_BYTES
from kmeans_engine.kernels.queue.jobs import answer_of
from kmeans_engine.kernels.simd.vector import LANES, padded
from kmeans_engine.rows.arrays import NO_WEIGHTS
from kmeans_engine.rows.blocks import Cut, RowBlocks, labelling_work
from kmeans_engine.runtime.types import Array
from kmeans_engine.workers.plan import Plan

TRIED_ROWS = 96

_PILOT_ROWS = 6  # a tree may recheck every centroid, so it first meets just these
_HOPELESS = 6  # times the best price so far, at which it meets no more
_LEAST_CENTROIDS = 48  # with fewer, no screen is much better than another
_LEAST_WORK = 4e6  # nanoseconds, of which a few trials take a tenth
_LEAST_VISITS = 20 * TRIED_ROWS
_FIT_PASSES = 10  # what a fit of many centroids comes to, in passes without bounds
_UNPROJECTED_COLUMNS = 32  # up to here a tree takes rows as they are
_MOST_TREE_COLUMNS = 64
_SHORTLIST_SHARES = 0.42, 0.3, 0.2, 0.12  # of the columns
_AXES_ROWS = 256
_AXES_SHARE = 0.05  # of the work, which finding axes may take
_PRUNED_SHARE = 0.6  # of the leaves: if the first axes leave more, the data has too many directions for any projection
_LEAST_BYTE_COLUMNS = 64  # with fewer, scoring in bytes saves too little
_FEW_RECHECKS = 2.5  # for a row
_CROWDED = 1.5  # times the scoring in int16
_GOLDEN = (math.sqrt(5) - 1) / 2


class _Tried(NamedTuple):
    nanoseconds: float  # for a row, in a usual pass
    make: Callable[[], Screen]


def trials_pay(rows: RowBlocks, k: int, visits: int, *, fitting: bool) -> bool:
    """Whether labelling this many such rows, once or in a whole fit, is long enough to repay trials."""
    if k < _LEAST_CENTROIDS or len(rows) < TRIED_ROWS:
        return False
    visits *= _FIT_PASSES if fitting else 1
    return visits >= _LEAST_VISITS and visits * labelling_work(rows.stored, k) >= _LEAST_WORK


def best_screen(rows: RowBlocks, choice: Choice, visits: int) -> Screen:
    """The screen that should take the least time over this many such rows."""
    if choice.tree_pays():
        return choice.by_shape()
    k, d = choice.centroids.shape
    trials = _Trials(rows, choice, visits)
    if choice.codes_pay():
        trials.try_codes(bytewise=False)
    if choice.plain and prices.share_scored(k) * prices.float32_scoring(k, d) < trials.best.nanoseconds:
        trials.try_float32()
    if _bytes_serve(d) and (choice.groups_pay() or not choice.rows):
        trials.try_codes(bytewise=True)
    if d > _UNPROJECTED_COLUMNS:
        _try_projected_trees(trials, k, d)
    if d > _UNPROJECTED_COLUMNS and not choice.rows:
        _try_shortlists(trials, k, d)
    # Wide rows pay for a tree of all their columns only where the centroids crowd too tightly for any code.
    crowded = trials.best.nanoseconds > _CROWDED * prices.coded_scoring(k, d, bytewise=False)
    if (d <= _UNPROJECTED_COLUMNS or crowded) and prices.searching(d, d) < trials.best.nanoseconds:
        trials.try_tree(Axes.none())
    return trials.best.make()


def _try_projected_trees(trials: "_Trials", k: int, d: int) -> None:
    """On few axes, which are quick to find, and then on as many as suit the shape."""
    widest = min(_MOST_TREE_COLUMNS, d // 3, math.sqrt(k * d) / 8)
    for columns in sorted({LANES, _whole_panels(widest)}):
        least = prices.projecting(d, columns) + prices.searching(columns, LANES)
        if least >= trials.best.nanoseconds or not trials.can_afford(columns):
            return
        if trials.try_tree(trials.axes(columns)) > 1 + _PRUNED_SHARE * padded(k) / LANES:
            return


def _try_shortlists(trials: "_Trials", k: int, d: int) -> None:
    """On fewer and fewer axes, for as long as few centroids are left: from there on, their number soars."""
    widths = [_whole_panels(share * d) for share in _SHORTLIST_SHARES]
    least = prices.shortlisting(k, d, widths[0], bytewise=_bytes_serve(widths[0]))
    if least >= 0.9 * trials.best.nanoseconds or not trials.can_afford(widths[0]):
        return
    axes = trials.axes(widths[0])
    for columns in dict.fromkeys(widths):
        if trials.try_shortlist(axes.first(columns)) > _FEW_RECHECKS:
            return


class _Trials:
    """Runs screens on the same few rows.

    Attributes:
        best: The quickest so far.
    """

    def __init__(self, rows: RowBlocks, choice: Choice, visits: int) -> None:
        self._rows = rows
        self._choice = choice
        self._visits = visits * (2 * _FIT_PASSES if choice.rows else 1)
        self._k, self._d = choice.centroids.shape
        self.best = _Tried(math.inf, choice.by_shape)

    def try_float32(self) -> None:
        k, d = self._k, self._d
        screen = self._choice.in_float32()
        rechecks = self._rechecks(screen)
        share = prices.share_scored(k) if self._choice.rows else 1.0
        self._note(share * prices.float32_scoring(k, d) + rechecks * prices.rechecking(d), lambda: screen)

    def try_codes(self, *, bytewise: bool) -> None:
        """All screens on codes meet the same ties, so the one that is quickest to make stands in."""
        k, d, choice = self._k, self._d, self._choice
        screen = CodedHamerly(choice.centroids, choice.rescaling, 0, keep_codes=False, bytewise=bytewise)
        rechecks = self._rechecks(screen)
        if choice.rows:
            price = prices.coded_pass(k, d, rechecks, bytewise=bytewise, grouped=choice.groups_pay())
            self._note(price, partial(choice.coded, bytewise=bytewise))
        else:
            scoring = prices.coding(d, bytewise=bytewise) + prices.coded_scoring(k, d, bytewise=bytewise)
            self._note(scoring + rechecks * prices.rechecking(d), lambda: screen)

    def try_tree(self, axes: Axes) -> float:
        """Returns how many leaves a row was scored against."""
        screen = self._aimed(self._choice.tree(axes))
        for count in (_PILOT_ROWS, TRIED_ROWS):
            leaves, nodes, rechecks = self._run(screen, count)[1].tallies[0] / count
            price = self._tree_price(axes, leaves, nodes, rechecks)
            if price > _HOPELESS * self.best.nanoseconds:
                break
        self._note(price, lambda: screen)
        return float(leaves)

    def _tree_price(self, axes: Axes, leaves: float, nodes: float, rechecks: float) -> float:
        d = self._d
        if axes.columns:
            searching = prices.projecting(d, axes.columns) + prices.searching(axes.columns, LANES, leaves, nodes)
        else:
            searching = prices.searching(d, d, leaves, nodes)
        # A fit starts from rows, which lie further from each other and from the axes than its means will.
        settling = 0.7 if self._choice.rows else 1.0
        return settling * (searching + rechecks * prices.rechecking(d))

    def try_shortlist(self, axes: Axes) -> float:
        """Returns how many centroids a row was rechecked against."""
        k, d, choice = self._k, self._d, self._choice
        bytewise = _bytes_serve(axes.columns)
        screen = Shortlist(choice.centroids, choice.rescaling, axes, bytewise=bytewise)
        rechecks = self._rechecks(screen)
        self._note(prices.shortlisting(k, d, axes.columns, rechecks, bytewise=bytewise), lambda: screen)
        return rechecks

    def can_afford(self, columns: int) -> bool:
        """Whether finding this many axes takes a small part of the work."""
        finding = prices.finding_axes(self._sampled(columns), self._d, columns)
        return finding <= _AXES_SHARE * self.best.nanoseconds * self._visits

    def axes(self, columns: int) -> Axes:
        """Those of the centroids. In a fit, those of the rows, which its centroids will come to share."""
        choice = self._choice
        if choice.rows:
            sample = self._rows.take(_spread_over(len(self._rows), self._sampled(columns)))
        else:
            sample = choice.centroids[_spread_over(self._k, self._sampled(columns))]
        return Axes.along(sample, choice.rescaling, columns)

    def _sampled(self, columns: int) -> int:
        return min(max(_AXES_ROWS, 4 * columns), self._choice.rows or self._k)

    def _note(self, nanoseconds: float, make: Callable[[], Screen]) -> None:
        if nanoseconds < self.best.nanoseconds:
            self.best = _Tried(nanoseconds, make)

    def _aimed(self, screen: Screen) -> Screen:
        pool = self._rows.pool
        pool.run(Plan(screen.aiming(screen.centroids, pool.workers)))
        return screen

    def _rechecks(self, screen: Screen) -> float:
        """For a row, by a screen that scores every centroid."""
        return self._run(self._aimed(screen), TRIED_ROWS)[0] - self._k

    def _run(self, screen: Screen, count: int) -> tuple[float, Any]:
        """On this many rows: the evaluations for each, and the bounds."""
        cut = Cut(self._rows.subset(_spread_over(len(self._rows), count), NO_WEIGHTS), padded(count, WORD_ROWS))
        bounds = screen.new_bounds(1, cut.size)
        labels = np.full(count, -1, np.int32)
        return answer_of(screen.labelling(cut.blocks, labels, bounds, 1)) / count, bounds


def _spread_over(rows: int, count: int) -> Array:
    """This many of the rows, or all. They lie evenly, but in step with no period of the data."""
    return np.arange(rows) if rows <= count else (np.arange(1, count + 1) * _GOLDEN % 1 * rows).astype(np.int64)


def _whole_panels(columns: float) -> int:
    return LANES * max(1, round(columns / LANES))


def _bytes_serve(d: int) -> bool:
    return MULTIPLIES_BYTES and _LEAST_BYTE_COLUMNS <= d <= BYTE_COLUMNS

"""The passes that measure every row once, as compiled jobs on the workers.

They work out squared distances. Rows that carry a metric of another kind are handed to that metric's `Measurer`.
"""

import math
from bisect import bisect
from typing import Any, NoReturn

import numpy as np

from kmeans_engine.kernels import measure
from kmeans_engine.kernels.assign.choice import Choice, choose_screen
from kmeans_engine.kernels.assign.exhaustive import label_exhaustively
from kmeans_engine.kernels.assign.screen import Screen, label_once
from kmeans_engine.kernels.assign.sparse import SparseScreen
from kmeans_engine.kernels.queue.jobs import Step
from kmeans_engine.kernels.silhouette import finding_runners_up
from kmeans_engine.kernels.simd.vector import LANES
from kmeans_engine.rows.arrays import magnitude_bits
from kmeans_engine.rows.blocks import RowBlocks, labelling_work
from kmeans_engine.rows.kinds import Rows, check_uniform
from kmeans_engine.rows.measured import MeasuredRows, RunnersUp
from kmeans_engine.rows.trials import TRIED_ROWS, best_screen, trials_pay
from kmeans_engine.runtime.types import Array
from kmeans_engine.workers.plan import Plan

_VALUES_A_BLOCK = 2**17
"""Reading this many values takes so little time that no job is made for fewer."""

_FEW_TERMS = 24_000  # n x k x d, for rows that are taken one at a time
_REUSED_ROWS = 30_000  # the least that the calls of a model are taken to come to
_BATCH_SIZES = TRIED_ROWS, 8192  # a model chooses a screen anew for its first batch of each size, with more trials
_NO_TILE = np.empty((0, LANES))


def largest_value(rows: RowBlocks) -> float:
    """The largest magnitude among all stored rows. Refuses NaN and infinity."""
    values = rows.stored.values
    if values is not None and values.size > _VALUES_A_BLOCK:
        bits, without_sign = magnitude_bits(values)
        peaks = np.empty(-(-values.size // _VALUES_A_BLOCK), bits.dtype)
        rows.pool.expect(values.nbytes / 16)
        rows.pool.run(Plan([Step(measure.largest_magnitudes(bits, without_sign, _VALUES_A_BLOCK, peaks), len(peaks))]))
        if (peak := float(peaks.max().view(values.dtype))) < math.inf:
            return peak
        return _checked_peak(rows)
    return rows.stored.peak(0, rows.columns)


def _checked_peak(rows: RowBlocks) -> float:
    """A block at a time, since finding the place of a bad value takes memory."""
    return max(rows.map(lambda block: block.stored.peak(block.start, rows.columns)))


def screen_for(rows: RowBlocks, centroids: Array, bounded_rows: int = 0, *, reused: bool = False) -> Screen:
    """A screen that takes over these centroids, for rows of this kind.

    `bounded_rows` is how many rows will keep bounds from pass to pass, and `reused` whether other rows will follow.
    """
    stored = rows.stored
    if isinstance(stored, MeasuredRows):
        stored.refuse_squares()
    if not stored.sparse:
        task = stored.held, centroids, rows.scale, rows.extent or 0.0, bounded_rows
        visits = max(4 * len(rows), _REUSED_ROWS) if reused else len(rows)
        if trials_pay(rows, len(centroids), visits, fitting=bounded_rows > 0):
            return best_screen(rows, Choice(*task), visits)
        return choose_screen(*task)
    check_uniform(rows.scale)
    many_entries = len(stored) * stored.width >= len(rows.scale)
    return SparseScreen(centroids, rows.scale, transposed=many_entries or reused, fixed=reused)


def aimed_screen(rows: RowBlocks, centroids: Array, screens: dict[Any, Screen] | None = None) -> Screen:
    """A screen that is ready to label rows of this kind: one that `screens` has kept, or a new one."""
    kind = type(rows.stored), rows.stored.dtype, rows.stored.sparse or bisect(_BATCH_SIZES, len(rows))
    if screens is not None and kind in screens:
        return screens[kind]
    screen = screen_for(rows, centroids, reused=screens is not None)
    rows.pool.run(Plan(screen.aiming(screen.centroids, rows.pool.workers)))
    return screen if screens is None else screens.setdefault(kind, screen)  # threads that race build equal screens


def labels(rows: RowBlocks, centroids: Array, screens: dict[Any, Screen] | None = None) -> Array:
    """The id of each row's nearest centroid. `screens` keeps what serves later calls with the same centroids."""
    if isinstance(rows.stored, MeasuredRows):
        return rows.stored.metric.measurer(centroids, rows.scale).labels(rows)
    if not is_few(rows.stored, centroids, reused=screens is not None) or rows.picked is not None:
        return _screened_labels(rows, aimed_screen(rows, centroids, screens))
    data = rows.stored.data
    found = np.empty(data.shape[0], np.int32)
    tile = np.empty((data.shape[1], LANES)) if data.shape[0] >= LANES else _NO_TILE
    if not label_exhaustively(data, centroids, rows.scale, found, tile):
        refuse_row(rows, int(found.argmin()))
    return found


def is_few(stored: Rows, centroids: Array, *, reused: bool = True) -> bool:
    """Whether measuring every distance takes less time than a screen: a `reused` one, or one that must be built."""
    rows = len(stored)
    most = _FEW_TERMS * (16 if rows >= LANES else 1) * (1 if reused else 3)
    return not stored.sparse and rows * (centroids.size + 4 * stored.width) <= most


def _screened_labels(rows: RowBlocks, screen: Screen) -> Array:
    cut = rows.cut(labelling_work(rows.stored, len(screen.centroids)))
    found = np.empty(len(rows), np.int32)
    lowest = np.empty(cut.count, np.int32)
    cut.run(label_once(cut.blocks.cut, screen.labelling_once(cut.blocks, found, cut.workers), found, lowest))
    if lowest.min() < 0:
        refuse_row(rows, int(found.argmin()))
    return found


def squares(rows: RowBlocks, centroids: Array, labels: Array, screens: dict[Any, Screen] | None = None) -> Array:
    """What each row costs about the centroid that its label names. `screens` is as in `labels`."""
    if isinstance(rows.stored, MeasuredRows):
        return rows.stored.metric.measurer(centroids, rows.scale).costs(rows, labels)
    found = np.empty(len(rows))
    screen = aimed_screen(rows, centroids, screens) if rows.stored.sparse and screens is not None else None
    ruler = screen.norms if isinstance(screen, SparseScreen) else rows.stored.ruler(centroids, rows.scale)
    if rows.picked is None and len(rows) * rows.stored.width <= _VALUES_A_BLOCK:
        measure.squares_to_own(rows.stored.data, centroids, ruler, labels, found)
    else:
        cut = rows.cut(1 + rows.stored.width / 2)
        cut.run(measure.own_squares(cut.blocks, centroids, ruler, labels, found))
    return found


def runners_up(rows: RowBlocks, centroids: Array, labels: Array, surcharges: Array) -> RunnersUp:
    """A cluster's surcharge is added to the costs about it. There must be at least two clusters."""
    if isinstance(rows.stored, MeasuredRows):
        return rows.stored.metric.measurer(centroids, rows.scale).runners_up(rows, labels, surcharges)
    cut = rows.cut(4 * labelling_work(rows.stored, len(centroids)))
    found = RunnersUp(np.empty(len(rows), np.int32), np.empty(len(rows)))
    if rows.stored.sparse and isinstance(screen := aimed_screen(rows, centroids), SparseScreen):
        job = screen.finding_runners_up(cut.blocks, labels, surcharges, *found, cut.workers)
    else:
        job = finding_runners_up(cut.blocks, labels, centroids, rows.scale, surcharges, *found)
    cut.run(job)
    return found


def refuse_row(rows: RowBlocks, row: int) -> NoReturn:
    """Say why a row has no finite distance to any centroid."""
    if rows.extent is not None:
        refuse_change()
    _checked_peak(rows)
    raise ValueError(f"points has values in row {row} whose squares pass the range of float64; drop that row.")


def refuse_change() -> NoReturn:
    """For what cannot happen to values that were checked."""
    raise ValueError(
        "points or weights changed after they were checked, and no longer give finite distances; "
        "leave them alone until the call returns, or pass a copy."
    )

"""The passes that measure every row once, as compiled jobs on the workers.

They work out squared distances. Rows that carry a metric of another kind are handed to that metric's `Measurer`.
"""

import math
from typing import Any, NoReturn

import numpy as np

from kmeans_engine.kernels import measure
from kmeans_engine.kernels.assign.exhaustive import label_exhaustively
from kmeans_engine.kernels.assign.screen import Screen, label_once
from kmeans_engine.kernels.assign.sparse import SparseScreen
from kmeans_engine.kernels.queue.jobs import Step
from kmeans_engine.kernels.silhouette import finding_runners_up
from kmeans_engine.kernels.simd.vector import LANES
from kmeans_engine.rows.arrays import magnitude_bits
from kmeans_engine.rows.blocks import RowBlocks, labelling_work
from kmeans_engine.rows.kinds import Rows
from kmeans_engine.rows.measured import MeasuredRows, RunnersUp
from kmeans_engine.rows.screens import aimed_screen, review
from kmeans_engine.runtime.types import Array
from kmeans_engine.workers.plan import Plan

_VALUES_A_BLOCK = 2**17
"""Reading this many values takes so little time that no job is made for fewer."""

_FEW_TERMS = 24_000  # n x k x d, for rows that are taken one at a time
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


def labels(rows: RowBlocks, centroids: Array, screens: dict[Any, Screen] | None = None) -> Array:
    """The id of each row's nearest centroid. `screens` keeps what serves later calls with the same centroids."""
    if isinstance(rows.stored, MeasuredRows):
        return rows.stored.metric.measurer(centroids, rows.scale).labels(rows)
    if not is_few(rows.stored, centroids, reused=screens is not None) or rows.picked is not None:
        return _screened_labels(rows, centroids, screens)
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


def _screened_labels(rows: RowBlocks, centroids: Array, screens: dict[Any, Screen] | None) -> Array:
    screen = aimed_screen(rows, centroids, screens)
    cut = rows.cut(labelling_work(rows.stored, len(screen.centroids)))
    found = np.empty(len(rows), np.int32)
    lowest, evaluations = np.empty((2, cut.count), np.int64)
    cut.run(
        label_once(cut.blocks.cut, screen.labelling_once(cut.blocks, found, cut.workers), found, lowest, evaluations)
    )
    if lowest.min() < 0:
        refuse_row(rows, int(found.argmin()))
    if screens is not None:
        review(screen, rows, sum(evaluations.tolist()), screens)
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


def check_unchanged(taken: Array, scale: Array, extent: float) -> None:
    """Refuse a copy of some rows if it has values that they did not have when they were checked."""
    if not np.abs(taken * scale).max(initial=0.0) <= extent * (1 + 1e-9):
        refuse_change()


def refuse_change() -> NoReturn:
    """For what cannot happen to values that were checked."""
    raise ValueError(
        "The points changed after they were checked, and no longer give finite distances; "
        "leave them alone until the call returns, or pass a copy."
    )

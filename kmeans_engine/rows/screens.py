"""The screen for some rows and centroids, and those that a model keeps from call to call."""

from bisect import bisect
from typing import Any

import numpy as np

from kmeans_engine.kernels.assign.choice import Choice, choose_screen
from kmeans_engine.kernels.assign.screen import Screen
from kmeans_engine.kernels.assign.sparse import SparseScreen
from kmeans_engine.kernels.rows import Csr
from kmeans_engine.kernels.used_columns import Marks
from kmeans_engine.rows.blocks import RowBlocks
from kmeans_engine.rows.kinds import check_uniform
from kmeans_engine.rows.measured import MeasuredRows
from kmeans_engine.rows.trials import TRIED_ROWS, best_screen, trials_pay
from kmeans_engine.runtime.types import Array
from kmeans_engine.workers.plan import Plan

_REUSED_ROWS = 30_000  # the least that the calls of a model are taken to come to
_PRODUCTS_A_COLUMN = 3  # of sparse entries and centroids, from which a table of the centroids pays
_BATCH_SIZES = TRIED_ROWS, 8192  # a model chooses a screen anew for its first batch of each size, with more trials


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
    return SparseScreen(centroids, rows.scale, _tabled_columns(stored.data, centroids, reused=reused))


def _tabled_columns(points: Csr, centroids: Array, *, reused: bool) -> Array:
    """The columns in which to transpose the centroids for sparse rows. None, if that would not be repaid."""
    k, d = centroids.shape
    columns = points.columns[points.starts[0] : points.starts[-1]]
    if k <= 2 or (not reused and len(columns) * k < _PRODUCTS_A_COLUMN * d):
        return np.empty(0, np.uint32)
    if not reused and len(columns) >= d:
        return np.arange(d, dtype=np.uint32)
    marks = Marks(d)
    if reused:
        marks.add_held(centroids)
    else:
        marks.add(columns)
    return marks.listed()


def aimed_screen(rows: RowBlocks, centroids: Array, screens: dict[Any, Screen] | None = None) -> Screen:
    """A screen that is ready to label rows of this kind: one that `screens` has kept, or a new one."""
    kind = _kind_of(rows)
    if screens is not None and kind in screens:
        return screens[kind]
    screen = screen_for(rows, centroids, reused=screens is not None)
    rows.pool.run(Plan(screen.aiming(screen.centroids, rows.pool.workers)))
    return screen if screens is None else screens.setdefault(kind, screen)  # threads that race build equal screens


def review(screen: Screen, rows: RowBlocks, evaluations: int, screens: dict[Any, Screen]) -> None:
    """Drop a kept screen that took far more work on these rows than on those for which it was chosen."""
    if len(rows) < TRIED_ROWS:
        return
    k = len(screen.centroids)
    work = evaluations / len(rows)
    usual = screen.usual_work = screen.usual_work or work
    rechecks, usual_rechecks = work - k, max(0.0, usual - k)
    if work > 2 * usual or rechecks > 2 * usual_rechecks + 0.01 * k + 2:
        screens.pop(_kind_of(rows), None)


def _kind_of(rows: RowBlocks) -> tuple[Any, ...]:
    return type(rows.stored), rows.stored.dtype, 0 if rows.stored.sparse else bisect(_BATCH_SIZES, len(rows))

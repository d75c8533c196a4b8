"""Points in this process: in memory or mapped from disk, dense or sparse."""

from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from kmeans_engine.metrics.metric import Metric
from kmeans_engine.metrics.names import MetricLike, as_metric
from kmeans_engine.points.local_values import LocalValues
from kmeans_engine.points.measured_nearest import MeasuredNearest
from kmeans_engine.points.nearest import LocalNearest
from kmeans_engine.points.point_set import Description, PointSet
from kmeans_engine.rows import passes
from kmeans_engine.rows.arrays import NO_WEIGHTS, as_weights, check_squares, read_only
from kmeans_engine.rows.blocks import Block, RowBlocks
from kmeans_engine.rows.frames import weights_for
from kmeans_engine.rows.kinds import Rows, check_uniform, read_rows
from kmeans_engine.rows.moments import peaks_of
from kmeans_engine.runtime.forks import import_module
from kmeans_engine.runtime.limits import check_fit
from kmeans_engine.runtime.types import Array
from kmeans_engine.workers.pool import WorkerPool

Result = TypeVar("Result")


class LocalPoints(PointSet):
    """Rows that have been checked, and prepared for the metric.

    Attributes:
        blocks: The rows as the passes take them.
        given_weights: One for each row, or none if all are 1.
    """

    def __init__(self, blocks: RowBlocks, metric: Metric) -> None:
        assert blocks.extent is not None
        weighted = len(blocks.weights) > 0
        description = Description(
            rows=len(blocks),
            dimension=len(blocks.scale),
            columns=blocks.columns,
            dtype=blocks.stored.dtype,
            sparse=blocks.stored.sparse,
            weighted=weighted,
            total_weight=float(blocks.weights.sum() if weighted else len(blocks)),
            scale=blocks.scale,
            extent=blocks.extent,
        )
        super().__init__(description, metric, blocks.pool)
        self.blocks = blocks
        self.given_weights = blocks.weights

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        if self.sparse:
            raise TypeError("The points are sparse, and are never made dense; use take(indices) or fold(function).")
        rows = np.asarray(self.table(), dtype)
        return rows.copy() if copy else rows

    @property
    def most_entries(self) -> int:
        return self.blocks.stored.most_entries()

    @property
    def embedded(self) -> "LocalPoints":
        embedding = self.metric.embedding
        return self if embedding is None else LocalPoints(self.metric.embedded_rows(self.blocks), embedding)

    def table(self) -> Any:
        """All rows as one array, or as a SciPy CSR array."""
        return self.blocks.gathered().stored.table

    def take(self, indices: ArrayLike) -> Array:
        return self.blocks.take(indices)

    def weights_at(self, indices: ArrayLike) -> Array:
        chosen: Any = indices
        return np.asarray(self.given_weights.take(chosen)) if self.weighted else np.ones(np.shape(chosen))

    def subset(self, indices: ArrayLike) -> "LocalPoints":
        """Dense rows are not copied. Each pass reads them a block at a time."""
        chosen = _positions(np.asarray(indices), len(self))
        if not chosen.size:
            raise ValueError("indices picks no rows; a subset needs at least one.")
        weights = as_weights(self.given_weights[chosen], len(chosen)) if self.weighted else NO_WEIGHTS
        return LocalPoints(self.blocks.subset(chosen, weights), self.metric)

    def gathered(self) -> "LocalPoints":
        """A subset's rows are copied side by side."""
        return self if self.blocks.picked is None else LocalPoints(self.blocks.gathered(), self.metric)

    def like(self, rows: Any, weights: ArrayLike | None = None) -> "LocalPoints":
        return points_like(self, rows, weights)

    def map(self, function: Callable[[Block], Result], work: float | None = None) -> Iterator[Result]:
        return self.blocks.map(function, work)

    def values(self, function: Callable[[Block], ArrayLike]) -> LocalValues:
        return LocalValues.checked(self.blocks, list(self.map(function)))

    def ones(self) -> LocalValues:
        return LocalValues(self.blocks, np.ones(len(self)))

    def nearest(self, centroids: ArrayLike) -> LocalNearest:
        return (LocalNearest if self.metric.has_means else MeasuredNearest)(self.blocks, self.metric, centroids)

    def on(self, pool: WorkerPool) -> "LocalPoints":
        """The same set, on other workers."""
        return LocalPoints(self.blocks.but(pool=pool), self.metric)

    def scaled(self, scale: Array) -> "LocalPoints":
        """The same dense set with these factors on its columns."""
        extent = max(float((peaks * scale).max()) for peaks in self.map(peaks_of))
        other = LocalPoints(self.blocks.but(scale=read_only(scale), extent=extent), self.metric)
        other.check_range()
        return other

    def holding(self, stored: Rows, weights: Array = NO_WEIGHTS) -> "LocalPoints":
        """Other rows that need no check, since they were taken from these. Sparse ones may have other columns."""
        scale = self.scale if stored.shape[1] == self.dimension else self.metric.scale(stored.shape[1])
        return LocalPoints(RowBlocks(stored, self.pool, scale, weights, self.extent), self.metric)


class GivenPoints(LocalPoints):
    """Whatever a user passes as points. A C-ordered array of floats or of bytes is used in place, never changed."""

    def __init__(
        self,
        points: Any,
        weights: ArrayLike | None = None,
        *,
        metric: MetricLike = "euclidean",
        pool: WorkerPool | None = None,
    ) -> None:
        metric = as_metric(metric)
        pool = pool or WorkerPool()
        stored, columns = read_rows(points, between_blocks=pool.check_cancel)
        check_fit(len(stored))  # before any pass over the rows
        weights = weights_for(points, weights)
        checked = NO_WEIGHTS
        if weights is not None:
            checked = as_weights(weights, len(stored))
            check_squares("weights", float(checked.max()) ** 0.5, len(checked))
        blocks = metric.prepared(RowBlocks(stored, pool, metric.scale(stored.shape[1]), checked, None, columns))
        super().__init__(blocks.but(extent=passes.largest_value(blocks)), metric)
        self.check_range()


def _positions(indices: Array, n: int) -> Array:
    """The rows, from 0 to n - 1, that numpy would pick by these indices or by this mask."""
    if indices.dtype.kind not in "iu":
        return np.arange(n)[indices].ravel() if indices.size else indices
    np.broadcast_to(False, n)[indices]  # numpy's own check of the range, in a time that does not grow with n
    return np.asarray(indices.ravel().astype(np.int64) % n)


def points_like(model: PointSet, rows: Any, weights: ArrayLike | None) -> LocalPoints:
    """`model.like(rows, weights)`."""
    given = import_module("scipy.sparse").csr_array(rows) if model.sparse else rows
    points = GivenPoints(given, weights, metric=model.metric, pool=model.pool)
    return at_scale(points, model.scale)


def at_scale(points: LocalPoints, scale: Array) -> LocalPoints:
    """The points with these factors on their columns: the same set if it has them already."""
    if np.array_equal(points.scale, scale):
        return points
    if points.sparse:
        check_uniform(scale)
    return points.scaled(scale)

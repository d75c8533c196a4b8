"""Measuring new rows against centroids: the part of a model that knows nothing of its training rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from kmeans_engine.kernels.distance import largest_scaled
from kmeans_engine.metrics.euclidean import EUCLIDEAN
from kmeans_engine.metrics.lent import LentRows
from kmeans_engine.metrics.metric import Metric
from kmeans_engine.metrics.names import MetricLike, as_metric, as_setting
from kmeans_engine.points.local import GivenPoints
from kmeans_engine.preparation.encoding import Encoding
from kmeans_engine.rows import passes
from kmeans_engine.rows.arrays import NO_WEIGHTS, as_centroids, as_vector, as_weights, check_squares, read_only
from kmeans_engine.rows.blocks import RowBlocks
from kmeans_engine.rows.frames import weights_for
from kmeans_engine.rows.kinds import Rows
from kmeans_engine.rows.matching import read_matching
from kmeans_engine.rows.measured import Measurer
from kmeans_engine.runtime.checks import whole_number
from kmeans_engine.runtime.cpus import default_workers
from kmeans_engine.runtime.limits import check_memory
from kmeans_engine.runtime.naming import column_names
from kmeans_engine.runtime.types import Array
from kmeans_engine.size_limits.labeller import cheapest_labels
from kmeans_engine.size_limits.limits import SizeLimits, as_size_limits
from kmeans_engine.workers.pool import WorkerPool

_ALONE = WorkerPool()


class Codebook:
    """Centroids, and how rows are read and measured against them. `KMeansModel` describes the attributes."""

    centroids: Array
    scale: Array
    metric: MetricLike
    columns: tuple[str, ...] | None
    encoding: Encoding | None
    _centroids: Array  # the same, but writable, as the kernels were compiled for
    _metric: Metric
    _measurer: Measurer

    def __init__(
        self,
        centroids: ArrayLike,
        scale: ArrayLike | None = None,
        metric: MetricLike = "euclidean",
        columns: Sequence[str] | None = None,
        encoding: Encoding | None = None,
    ) -> None:
        chosen = as_metric(metric)
        own = chosen.projected(as_centroids("centroids", centroids))
        d = own.shape[1]
        factors = chosen.scale(d) if scale is None else _checked_scale(scale, d, chosen)
        check_squares("centroids", largest_scaled(own, factors), d)
        vars(self).update(
            centroids=read_only(own),
            scale=factors,
            metric=as_setting(chosen),
            columns=_checked_columns(columns, d, encoding),
            encoding=encoding,
            _centroids=own,
            _metric=chosen,
            _measurer=chosen.measurer(own, factors),
        )

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"A {type(self).__name__} cannot change; make a new one with the {name} that you want.")

    def predict(self, points: Any, *, workers: int | None = None) -> Array:
        """The id of each row's nearest centroid, as int32. Ties go to the lowest id."""
        if lent := self._lent(points):
            with _pool_of(workers) as pool:
                if lent.label(labels := np.empty(len(lent), np.int32), pool):
                    return labels
        stored, single = self.read(points)
        if passes.is_few(stored, self._centroids):  # even a `with` would add a sixth to the time of one row
            labels = self._measurer.labels(self._prepared(stored, _ALONE))
        else:
            with _pool_of(workers) as pool:
                labels = self._measurer.labels(self._prepared(stored, pool))
        return labels[0] if single else labels

    def assign(
        self, points: Any, size_limits: SizeLimits, weights: ArrayLike | None = None, *, workers: int | None = None
    ) -> Array:
        """The cheapest labels for these rows that keep the limits, as int32. The centroids stay where they are."""
        limits = as_size_limits(size_limits)
        stored, single = self.read(points)
        with _pool_of(workers) as pool:
            checked = GivenPoints(stored, weights_for(points, weights), metric=self._metric, pool=pool)
            labels = cheapest_labels(checked, self._centroids, self.scale, limits)
        return labels[0] if single else labels

    def nearest(self, points: Any, m: int = 1, *, workers: int | None = None) -> tuple[Array, Array]:
        """The ids of each row's m nearest centroids, nearest first, and their distances: both n x m."""
        stored, single = self.read(points)
        ids, distances = self._nearest(stored, m, workers)
        return (ids[0], distances[0]) if single else (ids, distances)

    def distances(self, points: Any, *, dtype: DTypeLike = np.float64, workers: int | None = None) -> Array:
        """The distance, not squared, from each row to each centroid: n x k, worked out in float64."""
        if lent := self._lent(points):
            with _pool_of(workers) as pool:
                if lent.measure(table := self._distance_table(len(lent), dtype), pool):
                    return table
        stored, single = self.read(points)
        table = self._distance_table(len(stored), dtype)
        with self._pool_for(stored, workers) as pool:
            self._measurer.fill_distances(self._prepared(stored, pool), table)
        return table[0] if single else table

    def cost(self, points: Any, weights: ArrayLike | None = None, *, workers: int | None = None) -> float:
        """The weighted sum of what the rows cost about their nearest centroids: by default, squared distances."""
        stored, _ = self.read(points)
        weights = weights_for(points, weights)
        factors = None if weights is None else as_weights(weights, len(stored))
        with self._pool_for(stored, workers) as pool:
            _, costs = self._measurer.nearest(self._prepared(stored, pool))
        with np.errstate(over="ignore"):
            total = float((costs if factors is None else costs * factors).sum())
        if not total < np.inf:
            raise ValueError(
                "The cost passes the range of float64; divide the weights by a constant, or pass fewer rows."
            )
        return total

    def read(self, points: Any) -> tuple[Rows, bool]:
        """The points as a table of the model's coordinates, and whether they were a single row."""
        if self.columns is None:
            self._metric.check_frame(points)
        if self.encoding is not None:
            points = self.encoding.encode(points)
        return read_matching(points, self.columns, self._centroids.shape[1])

    def _lent(self, points: Any) -> LentRows | None:
        return LentRows.of(points, self._measurer) if self._metric is EUCLIDEAN and self.encoding is None else None

    def _distance_table(self, n: int, dtype: DTypeLike) -> Array:
        k = len(self._centroids)
        dtype = np.dtype(dtype)
        if dtype not in (np.float32, np.float64):
            raise TypeError(f"dtype={dtype} cannot hold distances; pass float32 or float64.")
        check_memory(dtype.itemsize * n * k, "The n x k result of `distances`", "pass the rows in parts")
        return np.empty((n, k), dtype)

    def _nearest(self, stored: Rows, m: int, workers: int | None) -> tuple[Array, Array]:
        k = len(self._centroids)
        if whole_number("m", m) > k:
            raise ValueError(f"m={m} exceeds the number of centroids ({k}); lower m.")
        check_memory(12 * len(stored) * int(m), "The n x m result of `nearest`", "lower m, or pass the rows in parts")
        with self._pool_for(stored, workers) as pool:
            rows = self._prepared(stored, pool)
            if m == 1:
                ids, costs = (each[:, None] for each in self._measurer.nearest(rows))
            else:
                ids, costs = self._measurer.ranked(rows, m)
        return ids, self._metric.to_distances(costs)

    def _pool_for(self, stored: Rows, workers: int | None) -> WorkerPool:
        """A few rows take about as long to measure as the CPUs take to count."""
        if workers is not None:
            whole_number("workers", workers)
        return _ALONE if passes.is_few(stored, self._centroids) else _pool_of(workers)

    def _prepared(self, stored: Rows, pool: WorkerPool) -> RowBlocks:
        """The rows' values are not checked beforehand: one that is not finite shows in its distances."""
        return self._metric.prepared(RowBlocks(stored, pool, self.scale, NO_WEIGHTS, None, self.columns))


def _checked_scale(scale: ArrayLike, d: int, metric: Metric) -> Array:
    factors = as_vector("scale", scale, d)
    if not factors.all():
        raise ValueError("scale has a zero; pass a positive factor for each column.")
    if not metric.scalable and not np.array_equal(factors, metric.scale(d)):
        raise ValueError(f'scale cannot be chosen under metric="{metric}"; leave it out.')
    return factors


def _checked_columns(columns: Sequence[str] | None, d: int, encoding: Encoding | None) -> tuple[str, ...] | None:
    if encoding is not None:
        if len(encoding.coordinates) != d:
            raise ValueError(f"The preparation gives {len(encoding.coordinates)} coordinates, but centroids has {d}.")
        return encoding.names
    return None if columns is None else column_names(columns, d)


def _pool_of(workers: int | None) -> WorkerPool:
    return WorkerPool(default_workers() if workers is None else whole_number("workers", workers))

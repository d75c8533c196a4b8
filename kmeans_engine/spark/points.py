"""A point set whose rows are the partitions of a DataFrame."""

import operator
from collections.abc import Callable, Iterator
from functools import reduce
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from kmeans_engine.points.local import LocalPoints, points_like
from kmeans_engine.points.local_values import LocalValues
from kmeans_engine.points.point_set import Description, PointSet
from kmeans_engine.points.values import RowValues
from kmeans_engine.rows.arrays import FLOAT32, FLOAT64, check_squares, read_only
from kmeans_engine.rows.blocks import Block
from kmeans_engine.runtime.types import Array
from kmeans_engine.spark.columns import as_dense
from kmeans_engine.spark.jobs import PackedFrame
from kmeans_engine.spark.partition import Partition
from kmeans_engine.spark.picked import Picked
from kmeans_engine.spark.reader import RowReader
from kmeans_engine.spark.sizes import ALL_WANTED
from kmeans_engine.spark.values import SparkNearest, SparkValues
from kmeans_engine.workers.pool import WorkerPool

Result = TypeVar("Result")


class SparkPoints(PointSet):
    """Rows are numbered through the partitions in order. A call that reads them is one Spark job.

    Attributes:
        frame: Runs the jobs.
        reader: Brings rows to the driver.
    """

    def __init__(self, frame: PackedFrame, *, weighted: bool) -> None:
        whole, metric, _, scale, embedded = frame.layout
        scale = metric.scale(whole.columns) if scale is None else scale
        extent = whole.peak
        if embedded:
            assert metric.embedding is not None
            scale = metric.embedding.scale(metric.embedded(np.zeros((1, whole.columns))).shape[1])
            metric = metric.embedding
            extent = float(scale.max())  # of unit vectors
        description = Description(
            rows=whole.rows,
            dimension=len(scale),
            columns=None,
            dtype=FLOAT32 if whole.itemsize == 4 and not metric.spherical else FLOAT64,
            sparse=whole.sparse,
            weighted=weighted,
            total_weight=whole.weight,
            scale=scale,
            extent=extent,
        )
        super().__init__(description, metric, WorkerPool())
        self.frame = frame
        self.reader = RowReader(frame, self.dimension)
        if not self.total_weight:
            raise ValueError("The weights in weightCol are all zero; give at least one point a positive weight.")
        check_squares("weightCol", self.total_weight**0.5, 1)
        self.check_range()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        raise TypeError("The points are on Spark's executors, not in memory; use take(indices) or fold(function).")

    @property
    def most_entries(self) -> int:
        return self.frame.layout.whole.most_entries

    @property
    def embedded(self) -> "SparkPoints":
        return self if self.metric.embedding is None else self._seen_as(embedded=True)

    def scaled(self, scale: Array) -> "SparkPoints":
        """The same dense set with these factors on its columns."""
        extent = self.fold(lambda block: float((np.abs(block.rows).max(axis=0) * scale).max()), max)
        return self._seen_as(whole=self.frame.layout.whole._replace(peak=extent), scale=read_only(scale))

    def sampled(self, count: int, rng: np.random.Generator) -> PointSet:
        """`count` rows of positive weight on the driver, drawn as on a single machine; or itself if it has no more."""
        counts = [own.rows for own in self.frame.tallies.values()]
        if self.weighted:
            counts = self.frame.run(lambda own: [np.count_nonzero(own.given_weights)], operator.add, ALL_WANTED)
        if count >= sum(counts):
            return self
        self.reader.check_room(count)
        ranks = np.sort(rng.choice(sum(counts), count, replace=False, shuffle=False))
        starts = dict(zip(self.frame.tallies, np.cumsum([0, *counts[:-1]]).tolist(), strict=True))

        def own_rows(partition: Partition) -> Picked | None:
            eligible = np.flatnonzero(partition.weights_at(np.arange(len(partition))))
            own = ranks - starts[partition.number]
            return Picked.of(partition, eligible[own[(own >= 0) & (own < len(eligible))]])

        return self.subset(self.reader.pick(own_rows).indices)

    def take(self, indices: ArrayLike) -> Array:
        rows = as_dense(self.reader.fetch(indices).rows)
        return np.asarray(rows, FLOAT64).reshape(*np.shape(indices), self.dimension)

    def weights_at(self, indices: ArrayLike) -> Array:
        if not self.weighted:
            return np.ones(np.shape(indices))
        return self.reader.fetch(indices).weights.reshape(np.shape(indices))

    def subset(self, indices: ArrayLike) -> PointSet:
        """These rows, brought to the driver."""
        if (chosen := np.asarray(indices)).dtype == bool:
            if chosen.shape != (len(self),):
                raise IndexError(f"indices is a mask of shape {chosen.shape}; pass one for {len(self)} points.")
            chosen = np.flatnonzero(chosen)
        picked = self.reader.fetch(chosen)
        return self.like(picked.rows, picked.weights if self.weighted else None)

    def gathered(self) -> PointSet:
        return self

    def like(self, rows: Any, weights: ArrayLike | None = None) -> LocalPoints:
        return points_like(self, rows, weights)

    def map(self, function: Callable[[Block], Result], work: float | None = None) -> Iterator[Result]:
        return iter(self.frame.run(lambda partition: list(_map(partition, function, work)), operator.add, ALL_WANTED))

    def fold(
        self, function: Callable[[Block], Result], combine: Callable[[Result, Result], Result] = operator.add
    ) -> Result:
        """Each partition is combined first, so `combine` must be associative."""
        return self.frame.run(lambda partition: reduce(combine, _map(partition, function)), combine)

    def values(self, function: Callable[[Block], ArrayLike]) -> RowValues:
        return SparkValues(self.reader, lambda own: LocalValues.checked(own.blocks, list(_map(own, function))))

    def ones(self) -> RowValues:
        return SparkValues(self.reader, Partition.ones, np.array([own.weight for own in self.frame.tallies.values()]))

    def nearest(self, centroids: ArrayLike) -> SparkNearest:
        return SparkNearest(self, self.reader, centroids)

    def _seen_as(self, **changes: Any) -> "SparkPoints":
        return SparkPoints(self.frame.seen_as(self.frame.layout._replace(**changes)), weighted=self.weighted)


def _map(partition: Partition, function: Callable[[Block], Result], work: float | None = None) -> Iterator[Result]:
    """The function of each of a partition's blocks, whose spans count the rows of all partitions."""

    def in_place(block: Block) -> Result:
        return function(block._replace(span=slice(partition.start + block.start, partition.start + block.span.stop)))

    return partition.map(in_place, work)

"""A point set whose rows are the partitions of a DataFrame."""

import operator
from collections.abc import Callable, Iterator
from functools import reduce
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from kmeans_engine.points.blocks import Block
from kmeans_engine.points.point_set import PointSet
from kmeans_engine.points.values import RowValues
from kmeans_engine.rows.arrays import FLOAT32, FLOAT64, as_centroids, check_squares
from kmeans_engine.runtime.types import Array
from kmeans_engine.spark.assignment import SparkAssignment
from kmeans_engine.spark.columns import as_dense
from kmeans_engine.spark.jobs import PackedFrame
from kmeans_engine.spark.partition import Partition
from kmeans_engine.spark.picked import Picked, joined
from kmeans_engine.spark.values import Recipe, SparkNearest, SparkValues

Result = TypeVar("Result")


class SparkPoints(PointSet):
    """Rows are numbered through the partitions in order. A call that reads them is one Spark job.

    Attributes:
        frame: Runs the jobs.
    """

    def __init__(self, frame: PackedFrame, *, weighted: bool) -> None:
        whole, metric = frame.layout.whole, frame.layout.metric
        self._describe((whole.rows, whole.columns), whole.sparse, metric)
        self.frame, self.weighted, self.total_weight = frame, weighted, whole.weight
        self.dtype = FLOAT32 if whole.itemsize == 4 and metric != "cosine" else FLOAT64
        self._latest: Picked | None = None
        if not self.total_weight:
            raise ValueError("The weights in weightCol are all zero; give at least one point a positive weight.")
        check_squares("weightCol", self.total_weight**0.5, 1)
        self._set_extent(whole.peak)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        raise TypeError("The points are on Spark's executors, not in memory; use take(indices) or fold(function).")

    def take(self, indices: ArrayLike) -> Array:
        rows = as_dense(self.fetch(indices).rows)
        return np.asarray(rows, FLOAT64).reshape(*np.shape(indices), self.dimension)

    def weights_at(self, indices: ArrayLike) -> Array:
        return self.fetch(indices).weights.reshape(np.shape(indices)) if self.weighted else np.ones(np.shape(indices))

    def subset(self, indices: ArrayLike) -> PointSet:
        """These rows, brought to the driver."""
        if (chosen := np.asarray(indices)).dtype == bool:
            if chosen.shape != (len(self),):
                raise IndexError(f"indices is a mask of shape {chosen.shape}; pass one for {len(self)} points.")
            chosen = np.flatnonzero(chosen)
        picked = self.fetch(chosen)
        return self.like(picked.rows, picked.weights if self.weighted else None)

    def gathered(self) -> PointSet:
        return self

    def map(self, function: Callable[[Block], Result], nanoseconds: float | None = None) -> Iterator[Result]:
        return iter(self.frame.run(lambda partition: list(_map(partition, function, nanoseconds)), operator.add))

    def fold(
        self, function: Callable[[Block], Result], combine: Callable[[Result, Result], Result] = operator.add
    ) -> Result:
        """Each partition is combined first, so `combine` must be associative."""
        return self.frame.run(lambda partition: reduce(combine, _map(partition, function)), combine)

    def values(self, function: Callable[[Block], ArrayLike]) -> RowValues:
        return SparkValues(self, lambda own: RowValues.checked(own, np.concatenate(list(_map(own, function)))))

    def nearest(self, centroids: ArrayLike) -> Any:
        return SparkNearest(self, as_centroids("centroids", centroids, self.dimension))

    def assignment(self, centroids: Array, *, once: bool = False) -> SparkAssignment:
        return SparkAssignment(self)

    def pick(
        self,
        function: Callable[[Partition], Picked | None],
        combine: Callable[[Picked | None, Picked | None], Picked | None] = joined,
    ) -> Picked:
        """The rows that a function picks from each partition. Taking them next needs no further job."""
        self._latest = self.frame.run(function, combine)
        return self._nothing() if self._latest is None else self._latest

    def fetch(self, indices: ArrayLike, recipe: Recipe | None = None) -> Picked:
        """These rows, and their values if there is a recipe for those."""
        if not np.size(indices):
            return self._nothing()
        wanted = np.ravel(indices).astype(np.int64, casting="same_kind")
        if wanted.min() < -len(self) or wanted.max() >= len(self):
            raise IndexError(f"indices runs from {wanted.min()} to {wanted.max()}, but there are {len(self)} points.")
        wanted %= len(self)
        if recipe is None and self._latest is not None and (found := self._latest.find(wanted)) is not None:
            return found
        distinct, places = np.unique(wanted, return_inverse=True)

        def own_rows(partition: Partition) -> Picked | None:
            own = distinct[slice(*np.searchsorted(distinct, [partition.start, partition.start + len(partition)]))]
            return Picked.of(partition, own - partition.start, recipe(partition) if recipe and len(own) else None)

        return self.pick(own_rows).part(places)

    def _ones(self) -> RowValues:
        return SparkValues(self, Partition._ones, np.array([own.weight for own in self.frame.facts.values()]))

    def _nothing(self) -> Picked:
        return Picked(np.empty(0, np.int64), np.empty((0, self.dimension)), np.empty(0), np.empty(0))


def _map(
    partition: Partition, function: Callable[[Block], Result], nanoseconds: float | None = None
) -> Iterator[Result]:
    """The function of each of a partition's blocks, whose spans count the rows of all partitions."""

    def in_place(block: Block) -> Result:
        return function(block._replace(span=slice(partition.start + block.start, partition.start + block.span.stop)))

    return partition.map(in_place, nanoseconds)

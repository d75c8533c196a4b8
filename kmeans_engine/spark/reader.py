"""Bringing rows from the executors to the driver."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from kmeans_engine.points.values import RowValues
from kmeans_engine.runtime.limits import check_memory
from kmeans_engine.spark.jobs import PackedFrame
from kmeans_engine.spark.partition import Partition
from kmeans_engine.spark.picked import Picked, joined
from kmeans_engine.spark.sizes import ALL_WANTED, AnswerSize

Recipe = Callable[[Partition], RowValues]
"""How any task can work out the values of its partition."""


class RowReader:
    """Rows are numbered through the partitions in order. It remembers the last that it brought, to save a job.

    Attributes:
        frame: Runs the jobs.
    """

    def __init__(self, frame: PackedFrame, dimension: int) -> None:
        self._dimension = dimension
        self.frame = frame
        self._rows = frame.layout.whole.rows
        self._latest: Picked | None = None

    def check_room(self, count: float) -> None:
        """Refuse to bring this many rows if the driver could not hold them, as they arrive and once joined."""
        count = int(min(count, self._rows))
        check_memory(
            2 * count * self.frame.layout.whole.bytes // self._rows,
            f"Bringing {count:,} rows to Spark's driver",
            "lower `sample`, or have the policy take fewer, as Hierarchical(rows=32) does",
        )

    def pick(
        self,
        function: Callable[[Partition], Picked | None],
        combine: Callable[[Picked | None, Picked | None], Picked | None] = joined,
        size: AnswerSize = ALL_WANTED,
    ) -> Picked:
        """The rows that a function picks from each partition. Taking them next needs no further job."""
        self._latest = self.frame.run(function, combine, size)
        return self._nothing() if self._latest is None else self._latest

    def fetch(self, indices: ArrayLike, recipe: Recipe | None = None) -> Picked:
        """These rows, and their values if there is a recipe for those."""
        if not np.size(indices):
            return self._nothing()
        wanted = np.ravel(indices).astype(np.int64, casting="same_kind")
        if wanted.min() < -self._rows or wanted.max() >= self._rows:
            raise IndexError(f"indices goes from {wanted.min()} to {wanted.max()}, but there are {self._rows} points.")
        wanted %= self._rows
        if recipe is None and self._latest is not None and (found := self._latest.find(wanted)) is not None:
            return found
        distinct, places = np.unique(wanted, return_inverse=True)
        self.check_room(len(distinct))

        def own_rows(partition: Partition) -> Picked | None:
            own = distinct[slice(*np.searchsorted(distinct, [partition.start, partition.start + len(partition)]))]
            return Picked.of(partition, own - partition.start, recipe(partition) if recipe and len(own) else None)

        return self.pick(own_rows).part(places)

    def _nothing(self) -> Picked:
        rows = np.empty((0, self._dimension))
        return Picked(np.empty(0, np.int64), rows, np.empty(0), np.empty(0))

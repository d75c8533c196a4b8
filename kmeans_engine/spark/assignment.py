"""Passes over all partitions. Each task runs the engine's own `Assignment` on its rows."""

import operator
import uuid
from typing import TYPE_CHECKING, NamedTuple

from kmeans_engine.engine.assigner import Assignment
from kmeans_engine.engine.multiset import MergedMultiset, added_totals
from kmeans_engine.points.values import RowValues
from kmeans_engine.runtime.types import Array
from kmeans_engine.spark.partition import Partition
from kmeans_engine.spark.values import SparkValues

if TYPE_CHECKING:
    from kmeans_engine.spark.points import SparkPoints


class Pass(NamedTuple):
    """A pass that has been made. Its centroids settle the labels, so any task can find those again."""

    key: str
    centroids: Array

    def assignment(self, partition: Partition) -> Assignment:
        """A partition's labels and bounds as this pass left them."""
        if (assignment := partition.recall("assignment", self.key)) is None:
            assignment = partition.assignment(self.centroids)
            assignment.update(MergedMultiset(self.centroids, partition), self.centroids)
        return assignment


class Change(NamedTuple):
    """What some partitions add to the clusters' totals, and how many of their rows moved."""

    totals: Array
    moved: int = 0
    moved_weight: float = 0.0

    def joined(self, other: "Change") -> "Change":
        return Change(
            added_totals(self.totals, other.totals), self.moved + other.moved, self.moved_weight + other.moved_weight
        )


class SparkAssignment(Assignment):
    """The driver holds only the latest centroids. No job's function may refer to `self`."""

    _latest: Pass

    def __init__(self, points: "SparkPoints") -> None:
        self._whole = points

    def update(self, clusters: MergedMultiset, centroids: Array) -> tuple[int, float]:
        previous, latest, origins = getattr(self, "_latest", None), Pass(uuid.uuid4().hex, centroids), clusters.origins

        def own_change(partition: Partition) -> Change:
            assignment = partition.assignment(centroids) if previous is None else previous.assignment(partition)
            own = MergedMultiset(origins, partition)
            moves = assignment.update(own, centroids)
            partition.keep("assignment", latest.key, assignment)
            return Change(own.totals, *moves)

        change, self._latest = self._whole.frame.run(own_change, Change.joined), latest
        clusters.add(change.totals)
        return change.moved, change.moved_weight

    def recount(self, clusters: MergedMultiset, wanted: Array) -> None:
        latest, origins = self._latest, clusters.origins

        def own_totals(partition: Partition) -> Array:
            own = MergedMultiset(origins, partition)
            latest.assignment(partition).recount(own, wanted)
            return own.totals

        clusters.add(self._whole.frame.run(own_totals, added_totals))

    def sizes(self, k: int) -> Array:
        latest = self._latest
        return self._whole.frame.run(lambda partition: latest.assignment(partition).sizes(k), operator.add)

    def squares(self, centroids: Array) -> RowValues:
        latest, fixed = self._latest, centroids.copy()
        return SparkValues(self._whole, lambda partition: latest.assignment(partition).squares(fixed))

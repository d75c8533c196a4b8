"""Passes over all partitions. Each task runs the engine's own assigner on its rows."""

import operator
import uuid
from collections.abc import Sequence
from typing import NamedTuple

from kmeans_engine.engine.assigner import Assigner
from kmeans_engine.engine.calculator import CalculatorLike, CentroidCalculator
from kmeans_engine.engine.multiset import MergedMultiset, added_totals
from kmeans_engine.engine.threads import CompiledAssigner, assigner_for
from kmeans_engine.kernels.queue.jobs import Step
from kmeans_engine.points.values import RowValues
from kmeans_engine.runtime.types import Array
from kmeans_engine.spark.partition import Partition
from kmeans_engine.spark.points import SparkPoints
from kmeans_engine.spark.values import SparkValues
from kmeans_engine.workers.plan import Plan


class Pass(NamedTuple):
    """A pass that has been made. Its centroids settle the labels, so any task can find those again."""

    key: str
    centroids: Array

    def assigner(self, partition: Partition) -> CompiledAssigner:
        """A partition's labels and bounds as this pass left them."""
        assigner: CompiledAssigner | None = partition.recall("assigner", self.key)
        if assigner is None:
            assigner = CompiledAssigner.choosing(partition, self.centroids, once=False)
            assigner.assign(MergedMultiset.about(self.centroids, partition), self.centroids)
        return assigner


class Change(NamedTuple):
    """What some partitions add to the clusters' totals, and to the traffic of the pass."""

    totals: Array
    traffic: Array

    def joined(self, other: "Change") -> "Change":
        return Change(added_totals(self.totals, other.totals), self.traffic + other.traffic)


class SparkAssigner(Assigner):
    """The driver holds only the latest centroids. No job's function may refer to `self`."""

    def __init__(self, points: SparkPoints, centroids: Array) -> None:
        super().__init__(centroids.copy(), exact=True, workers=1)
        self._points = points
        self._latest: Pass | None = None

    @property
    def labels(self) -> Array:
        raise TypeError("The labels are on Spark's executors; use a model's `transform`.")

    def assign(self, clusters: MergedMultiset, centroids: Array, then: Sequence[Step] = ()) -> None:
        self.centroids[:] = centroids
        previous = self._latest
        latest = Pass(uuid.uuid4().hex, centroids.copy())
        origins = clusters.sums.origins

        def own_change(partition: Partition) -> Change:
            if previous is not None:
                assigner = previous.assigner(partition)
            else:
                assigner = CompiledAssigner.choosing(partition, latest.centroids, once=False)
            own = MergedMultiset(origins, partition, spherical=partition.metric.spherical)
            assigner.assign(own, latest.centroids)
            partition.keep("assigner", latest.key, assigner)
            return Change(own.sums.totals, own.sums.traffic)

        clusters.add(*self._points.frame.run(own_change, Change.joined))
        self._latest = latest
        if then:
            self._points.pool.run(Plan(then))

    def recount(self, clusters: MergedMultiset, wanted: Array) -> None:
        latest = self._latest_pass()
        origins = clusters.sums.origins

        def own_totals(partition: Partition) -> Array:
            own = MergedMultiset(origins, partition, spherical=partition.metric.spherical)
            latest.assigner(partition).recount(own, wanted)
            return own.sums.totals

        clusters.add(self._points.frame.run(own_totals, added_totals))

    def sizes(self) -> Array:
        latest = self._latest_pass()
        return self._points.frame.run(lambda partition: latest.assigner(partition).sizes(), operator.add)

    def squares(self, centroids: Array) -> RowValues:
        latest = self._latest_pass()
        fixed = centroids.copy()
        return SparkValues(self._points.reader, lambda partition: latest.assigner(partition).squares(fixed))

    def _latest_pass(self) -> Pass:
        assert self._latest is not None
        return self._latest


@assigner_for.register
def _(points: SparkPoints, centroids: Array, calculator: CalculatorLike, once: bool) -> Assigner:
    if calculator is not CentroidCalculator:
        raise ValueError("calculator cannot run on Spark, whose tasks must be able to repeat a pass; leave it out.")
    return SparkAssigner(points, centroids)

"""Passes over all partitions. Each task runs the engine's own assigner on its rows."""

import operator
import uuid
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, NoReturn

import numpy as np

from kmeans_engine.engine.assigner import Assigner
from kmeans_engine.engine.calculator import CalculatorLike, CentroidCalculator
from kmeans_engine.engine.multiset import MergedMultiset
from kmeans_engine.engine.threads import CompiledAssigner, LabellerAssigner, assigner_for
from kmeans_engine.kernels.queue.jobs import Step
from kmeans_engine.points.values import RowValues
from kmeans_engine.rows import passes
from kmeans_engine.runtime.types import Array
from kmeans_engine.spark.partition import Partition
from kmeans_engine.spark.points import SparkPoints
from kmeans_engine.spark.totals import Totals
from kmeans_engine.spark.values import SparkValues
from kmeans_engine.workers.plan import Plan

Labelling = Callable[[Partition, Array], Array]
"""From centroids, it gives the labels of a partition's rows, which need not name the nearest."""

_SMALL_TABLE = 2**14  # values


class Pass(NamedTuple):
    """A pass that has been made. Its centroids settle the labels, so any task can find those again."""

    key: str
    centroids: Array
    labelling: Labelling | None

    def assigner(self, partition: Partition) -> Assigner:
        """A partition's labels, and any bounds, as this pass left them."""
        kept = partition.recall("assigner", self.key)
        if isinstance(kept, CompiledAssigner):
            return kept
        assigner = self.new_assigner(partition)
        if kept is None:
            assigner.assign(MergedMultiset.about(self.centroids, partition), self.centroids)
        else:
            assigner.labels[:] = kept
            assigner.begun[:] = True
        return assigner

    def new_assigner(self, partition: Partition) -> CompiledAssigner | LabellerAssigner:
        """Bounds come with tables of k x d, so they are only for a dense partition that outweighs those."""
        small = self.centroids.size <= max(_SMALL_TABLE, len(partition) * partition.dimension / 4)
        if self.labelling is None and small and not partition.sparse:
            return CompiledAssigner.choosing(partition, self.centroids, once=False)

        def labeller(centroids: Array) -> tuple[Array, int]:
            labels = (
                self.labelling(partition, centroids) if self.labelling else passes.labels(partition.blocks, centroids)
            )
            return labels, len(partition) * len(centroids)

        return LabellerAssigner(partition, self.centroids, labeller)

    def keep(self, partition: Partition, assigner: Assigner) -> None:
        partition.keep("assigner", self.key, assigner if isinstance(assigner, CompiledAssigner) else assigner.labels)


class _RemoteLabels:
    """What a result holds in place of labels. Any use of it is refused."""

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError("The labels are on Spark's executors; use a model's `transform`.")

    __array__ = __getitem__ = __len__ = copy = _refuse


class SparkAssigner(Assigner):
    """The driver holds only the latest centroids. No job's function may refer to `self`."""

    def __init__(self, points: SparkPoints, centroids: Array, labelling: Labelling | None = None) -> None:
        super().__init__(centroids.copy(), exact=labelling is None, workers=1)
        self._labelling = labelling
        self._points = points
        self._latest: Pass | None = None

    @property
    def labels(self) -> Any:
        return _RemoteLabels()

    def assign(self, clusters: MergedMultiset, centroids: Array, then: Sequence[Step] = ()) -> None:
        self.centroids[:] = centroids
        previous = self._latest
        latest = Pass(uuid.uuid4().hex, centroids.copy(), self._labelling)
        origins = clusters.sums.origins

        def own_change(partition: Partition) -> Totals:
            assigner = latest.new_assigner(partition) if previous is None else previous.assigner(partition)
            own = MergedMultiset(origins, partition, spherical=partition.metric.spherical)
            assigner.assign(own, latest.centroids)
            latest.keep(partition, assigner)
            return Totals.of(own)

        change = self._summed(own_change)
        clusters.add(change.table, change.traffic)
        self._latest = latest
        if then:
            self._points.pool.run(Plan(then))

    def recount(self, clusters: MergedMultiset, wanted: Array) -> None:
        latest = self._latest_pass()
        origins = clusters.sums.origins

        def own_totals(partition: Partition) -> Totals:
            own = MergedMultiset(origins, partition, spherical=partition.metric.spherical)
            latest.assigner(partition).recount(own, wanted)
            return Totals.of(own)

        clusters.add(self._summed(own_totals).table)

    def first_rows(self, wanted: Array) -> tuple[Array, Array]:
        latest = self._latest_pass()
        none = len(self._points)

        def own_rows(partition: Partition) -> Array:
            clusters, rows = latest.assigner(partition).first_rows(wanted)
            first = np.full(len(wanted), none)
            first[clusters] = partition.start + rows
            return first

        first = self._points.frame.run(own_rows, lambda earlier, later: np.minimum(earlier, later))
        return np.flatnonzero(first < none), first[first < none]

    def sizes(self) -> Array:
        latest = self._latest_pass()
        return self._points.frame.run(lambda partition: latest.assigner(partition).sizes(), operator.add)

    def squares(self, centroids: Array) -> RowValues:
        latest = self._latest_pass()
        fixed = centroids.copy()
        return SparkValues(self._points.reader, lambda partition: latest.assigner(partition).squares(fixed))

    def _summed(self, function: Callable[[Partition], Totals]) -> Totals:
        frame = self._points.frame
        return frame.run(function, Totals.joined, Totals.size(len(self.centroids), frame.tallies))

    def _latest_pass(self) -> Pass:
        assert self._latest is not None
        return self._latest


@assigner_for.register
def _(points: SparkPoints, centroids: Array, calculator: CalculatorLike, once: bool) -> Assigner:
    if calculator is not CentroidCalculator:
        raise ValueError("calculator cannot run on Spark, whose tasks must be able to repeat a pass; leave it out.")
    return SparkAssigner(points, centroids)

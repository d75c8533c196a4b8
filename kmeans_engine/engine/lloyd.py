"""Lloyd's algorithm: assign the rows, merge the multisets, move the centroids."""

import math
from time import perf_counter_ns

import numpy as np

from kmeans_engine.convergence.iteration import Iteration
from kmeans_engine.convergence.triggers import MOST_TRIGGERS, Trigger
from kmeans_engine.engine.assigner import Assigner
from kmeans_engine.engine.calculator import CalculatorLike
from kmeans_engine.engine.labeller import Labeller, Mending
from kmeans_engine.engine.multiset import MergedMultiset, Placement
from kmeans_engine.engine.state import RunState
from kmeans_engine.engine.threads import CompiledAssigner, LabellerAssigner, assigner_for
from kmeans_engine.kernels.queue.jobs import Step
from kmeans_engine.kernels.update import review
from kmeans_engine.points.local import LocalPoints
from kmeans_engine.points.point_set import PointSet
from kmeans_engine.rows.passes import check_unchanged, refuse_change
from kmeans_engine.runtime.types import Array
from kmeans_engine.workers.plan import Plan

_MOST_RECOUNTS = 64
"""Summing a cluster again gains some 15 digits, so finite values that stay as they are need far fewer rounds."""

_MENDED_CLUSTERS = 1024
"""From this k on, mending the labels after a refill is quicker than another pass without bounds."""


class Lloyd(RunState):
    """A run whose centroids follow from sums. `once` is for one that only finishes.

    Attributes:
        assigner: Holds the labels of the latest pass.
        clusters: The sums of the latest pass.
        log: Where compiled code notes each iteration.
    """

    assigner: Assigner
    clusters: MergedMultiset

    def __init__(
        self,
        points: PointSet,
        centroids: Array,
        calculator: CalculatorLike,
        *,
        once: bool,
        labeller: Labeller | None = None,
    ) -> None:
        super().__init__(points)
        self._calculator = calculator
        self._once = once
        self._start_from(points.metric.projected(centroids), labeller)
        self.exact = self.assigner.exact
        self.log = review.Log.empty(MOST_TRIGGERS, points.total_weight)
        self._review: Step | None = None
        self._number = 0
        self._began = 0

    def iterate(self, triggers: list[Trigger]) -> list[Iteration]:
        started = perf_counter_ns()
        self._began = self._began or started
        self.log.watch(triggers, self._number, self.cost, self._began)
        self.assigner.assign(self.clusters, self.centroids, then=self.moving_steps())
        entries = self.log.entries()
        if entries[-1, review.TROUBLED]:
            self._repair(entries[-1])
        iterations = iterations_of(entries, self._number, started, self._began)
        last = iterations[-1]
        self._labels_are_current = not last.moved and not last.max_shift
        if self._labels_are_current:
            self.centroids[:] = self.assigner.centroids
        self.cost = last.cost
        self._number += len(entries)
        return iterations

    def moving_steps(self) -> list[Step]:
        """What follows each pass: move the centroids to their means, note the iteration, and stop or go on."""
        self._review = self._review or Step(review.review(self.clusters.sums, self.costs, self.log), decides=True)
        return [self._placing, self._review]

    def finish(self) -> None:
        for _ in range(_MOST_RECOUNTS + len(self.centroids)):
            self._to_means[0] = False
            if self._labels_are_current:
                self.points.pool.run(Plan([self._placing]))
            else:
                self.assigner.assign(self.clusters, self.centroids, then=[self._placing])
            placement = self.clusters.placement(self.centroids, self.costs)
            if placement.stale or self.clusters.unlabelled:
                placement = self._place(to_means=False)
            if not placement.empty or not self.exact:
                self.costs[:] = placement.costs
                self.cost = placement.cost
                return
            if self._refill():
                self._labels_are_current = False
                self._mend_from_now_on()
            else:
                kept = self.clusters.counts > 0
                self._note_drop(kept)
                self._start_from(self.centroids[kept], None)
        refuse_change()

    def move_to(self, centroids: Array) -> None:
        """Before `finish`: take these centroids, which differ from the latest only by rounding."""
        self._labels_are_current &= np.array_equal(centroids, self.centroids)
        self.centroids[:] = centroids

    def pass_cost(self) -> float | None:
        placement = self.clusters.place(self.assigner.centroids, to_means=False)
        return None if placement.empty or placement.stale else placement.cost

    def latest_labels(self) -> Array:
        return self.assigner.labels

    def previous_centroids(self) -> Array:
        return self.assigner.centroids

    def latest_sizes(self) -> Array:
        return self.clusters.counts

    def all_sizes(self) -> Array:
        counts = self.clusters.counts
        return counts if counts.sum() == len(self.points) else self.assigner.sizes()

    def latest_weights(self) -> Array:
        return self.clusters.weights

    def latest_shifts(self) -> Array:
        return np.sqrt(self._squares(self.centroids - self.assigner.centroids))

    def variance(self) -> float:
        """The mean variance of the columns: that within the clusters plus that between them, with no pass."""
        means = self.centroids
        weights = self.clusters.weights
        within = self.cost
        if curvature := self.points.metric.curvature:  # a mean falls short of its unit centroid
            shortfalls = curvature * np.divide(self.costs, weights, out=np.zeros(len(weights)), where=weights > 0)
            means = means * (1 - shortfalls[:, None])
            within -= (self.costs * shortfalls).sum() / 2
        total = self.points.total_weight
        gaps = means - means[weights.argmax()]
        between = (weights * self._squares(gaps - np.einsum("i,ij->j", weights / total, gaps))).sum()
        return float(within + between) / total / self.points.dimension

    def _start_from(self, centroids: Array, labeller: Labeller | None) -> None:
        self.centroids = centroids
        self.costs = np.empty(len(centroids))
        if labeller is None:
            self.assigner = assigner_for(self.points, centroids, self._calculator, self._once)
        else:
            assert isinstance(self.points, LocalPoints)
            self.assigner = LabellerAssigner(self.points, centroids, labeller)
        self.clusters = MergedMultiset.about(centroids, self.points)
        self._to_means = np.array([True])
        self._placing = self.clusters.placing(
            self.assigner.centroids, centroids, self.costs, self.assigner.workers, self._to_means
        )
        self._labels_are_current = False

    def _mend_from_now_on(self) -> None:
        """After a refill, let later passes look only at what the refilled centroids change, where that pays."""
        whole_passes = self._once and isinstance(self.assigner, CompiledAssigner)
        if whole_passes and len(self.centroids) >= _MENDED_CLUSTERS and isinstance(self.points, LocalPoints):
            self._start_from(self.centroids, Mending(self.points, self.assigner.centroids, self.assigner.labels))

    def _repair(self, entry: Array) -> None:
        """End an iteration that left a cluster stale or empty, which is too rare to be worth compiled code."""
        placement = self._place(to_means=True)
        self.centroids[:] = placement.centroids
        self.costs[:] = placement.costs
        shift = max(placement.max_shift, self._refill()) if placement.empty else placement.max_shift
        entry[[review.NEW_COST, review.MAX_SHIFT, review.CLOCK]] = placement.cost, shift, perf_counter_ns()

    def _place(self, *, to_means: bool) -> Placement:
        """Measure the clusters of the latest pass, summing again any whose sums have lost too many digits."""
        for _ in range(_MOST_RECOUNTS):
            if self.clusters.unlabelled:
                break
            placement = self.clusters.place(self.assigner.centroids, to_means=to_means)
            if not placement.stale:
                return placement
            if not np.isfinite(placement.centroids).all():
                break
            stale = np.isnan(placement.costs)
            self.clusters.forget(stale, placement.centroids[stale])
            self.assigner.recount(self.clusters, stale)
        refuse_change()

    def _refill(self) -> float:
        """Move the centroids of empty clusters to the farthest distinct rows. Returns the longest move."""
        empty = np.flatnonzero(self.clusters.counts == 0)
        indices, _ = self.assigner.squares(self.centroids).largest(len(empty))
        empty = empty[: len(indices)]
        rows = self.points.take(indices)
        check_unchanged(rows, self.points.scale, self.points.extent)
        longest = self._squares(rows - self.centroids[empty]).max(initial=0.0)
        self.centroids[empty] = rows
        self.clusters.forget(empty, rows)
        self._note_refill(empty, indices)
        return math.sqrt(longest)

    def _squares(self, gaps: Array) -> Array:
        return np.asarray(((gaps * self.points.scale) ** 2).sum(axis=1))


def iterations_of(entries: Array, before: int, started: float, began: float) -> list[Iteration]:
    """The records of a log's entries, which follow `before` others. The first `started` then, and the run `began`."""
    iterations = []
    for number, (moved, rate, cost, shift, evaluations, clock, _) in enumerate(entries.tolist(), before + 1):
        iteration = object.__new__(Iteration)  # a frozen dataclass's own constructor takes three times as long
        vars(iteration).update(
            number=number,
            moved=int(moved),
            moving_rate=rate,
            cost=cost,
            max_shift=shift,
            seconds=(clock - started) / 1e9,
            elapsed=(clock - began) / 1e9,
            evaluations=int(evaluations),
        )
        iterations.append(iteration)
        started = clock
    return iterations

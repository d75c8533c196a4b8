"""Lloyd's algorithm: assign the rows, merge the multisets, move the centroids."""

import math
from time import perf_counter_ns

import numpy as np

from kmeans_engine.convergence.iteration import Iteration
from kmeans_engine.convergence.triggers import MOST_TRIGGERS, Trigger
from kmeans_engine.engine.assigner import Assigner
from kmeans_engine.engine.calculator import CalculatorLike
from kmeans_engine.engine.multiset import MergedMultiset, Placement
from kmeans_engine.engine.threads import assigner_for
from kmeans_engine.kernels.queue.jobs import Step
from kmeans_engine.kernels.update import review
from kmeans_engine.points.point_set import PointSet
from kmeans_engine.rows.arrays import read_only
from kmeans_engine.rows.passes import refuse_change
from kmeans_engine.runtime.types import Array

_MOST_RECOUNTS = 64
"""Summing a cluster again gains some 15 digits, so finite values that stay as they are need far fewer rounds."""


class Lloyd:
    """The state of one run. `once` is for a run that only finishes.

    Attributes:
        centroids: The latest centroids, which each iteration changes in place.
        costs: What each cluster costs about them.
        cost: The sum of those.
        assigner: Holds the labels of the latest pass.
        clusters: The sums of the latest pass.
        log: Where compiled code notes each iteration.
    """

    assigner: Assigner
    clusters: MergedMultiset

    def __init__(self, points: PointSet, centroids: Array, calculator: CalculatorLike, *, once: bool) -> None:
        self.points = points
        self._calculator = calculator
        self._once = once
        self._start_from(points.metric.projected(centroids))
        self.cost = math.inf
        self.log = review.Log.empty(MOST_TRIGGERS, points.total_weight)
        self._moving: list[Step] = []
        self._number = 0
        self._began = 0

    def iterate(self, triggers: list[Trigger]) -> list[Iteration]:
        """Take at least one iteration, and at most as many as it takes for a trigger to go off."""
        started = perf_counter_ns()
        self._began = self._began or started
        self.log.watch(triggers, self._number, self.cost, self._began)
        self.assigner.assign(self.clusters, self.centroids, then=self.moving_steps())
        entries = self.log.entries()
        if entries[-1].troubled:
            entries[-1] = self._repaired(entries[-1])
        last = entries[-1]
        self._labels_are_current = not last.moved and not last.max_shift
        if self._labels_are_current:
            self.centroids[:] = self.assigner.centroids
        self.cost = last.cost
        iterations = iterations_of(entries, self._number, started, self._began)
        self._number += len(entries)
        return iterations

    def moving_steps(self) -> list[Step]:
        """What follows each pass: move the centroids to their means, note the iteration, and stop or go on."""
        if not self._moving:
            placing = self.clusters.placing(self.assigner.centroids, self.centroids, self.costs, self.assigner.workers)
            noting = review.review(self.clusters.sums, self.costs, self.log)
            self._moving = [placing, Step(noting, decides=True)]
        return self._moving

    def finish(self) -> None:
        """The last assignment. It leaves no cluster empty: one that no row can refill is dropped.

        A plug-in calculator may leave a cluster empty whatever its centroid, so then the cluster stays.
        """
        for _ in range(_MOST_RECOUNTS + len(self.centroids)):
            if not self._labels_are_current:
                self.assigner.assign(self.clusters, self.centroids)
                self._labels_are_current = True
            placement = self._place(to_means=False)
            if not placement.empty or not self.assigner.exact:
                self.costs = placement.costs
                self.cost = placement.cost
                return
            if self._refill():
                self._labels_are_current = False
            else:
                self._start_from(self.centroids[self.clusters.counts > 0])
        refuse_change()

    def latest_centroids(self) -> Array:
        return read_only(self.centroids.copy())

    def latest_sizes(self) -> Array:
        return self.clusters.counts

    def latest_weights(self) -> Array:
        return self.clusters.weights

    def latest_shifts(self) -> Array:
        return np.sqrt(self._squares(self.centroids - self.assigner.centroids))

    def variance(self) -> float:
        """The mean variance of the columns: that within the clusters plus that between them, with no pass."""
        means = self.centroids
        weights = self.clusters.weights
        within = self.cost
        if self.points.metric.spherical:  # a mean falls short of its unit centroid by the cluster's mean cost
            shortfalls = np.divide(self.costs, weights, out=np.zeros(len(weights)), where=weights > 0)
            means = means * (1 - shortfalls[:, None])
            within -= (self.costs * shortfalls).sum() / 2
        total = self.points.total_weight
        gaps = means - means[weights.argmax()]
        between = (weights * self._squares(gaps - np.einsum("i,ij->j", weights / total, gaps))).sum()
        return float(within + between) / total / self.points.dimension

    def _start_from(self, centroids: Array) -> None:
        self.centroids = centroids
        self.costs = np.empty(len(centroids))
        self.assigner = assigner_for(self.points, centroids, self._calculator, self._once)
        self.clusters = MergedMultiset.about(centroids, self.points)
        self._labels_are_current = False

    def _repaired(self, entry: review.Entry) -> review.Entry:
        """End an iteration that left a cluster stale or empty, which is too rare to be worth compiled code."""
        placement = self._place(to_means=True)
        self.centroids[:] = placement.centroids
        self.costs[:] = placement.costs
        shift = max(placement.max_shift, self._refill()) if placement.empty else placement.max_shift
        return entry._replace(cost=placement.cost, max_shift=shift, clock=perf_counter_ns())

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
        if not np.abs(rows * self.points.scale).max(initial=0.0) <= self.points.extent * (1 + 1e-9):
            refuse_change()
        longest = self._squares(rows - self.centroids[empty]).max(initial=0.0)
        self.centroids[empty] = rows
        self.clusters.forget(empty, rows)
        return math.sqrt(longest)

    def _squares(self, gaps: Array) -> Array:
        return np.asarray(((gaps * self.points.scale) ** 2).sum(axis=1))


def iterations_of(entries: list[review.Entry], before: int, started: float, began: float) -> list[Iteration]:
    """The records of entries that follow `before` others. The first `started` then, and the whole run `began`."""
    iterations = []
    for number, entry in enumerate(entries, before + 1):
        times = (entry.clock - started) / 1e9, (entry.clock - began) / 1e9
        changes = int(entry.moved), entry.moving_rate, entry.cost, entry.max_shift
        iterations.append(Iteration(number, *changes, *times, int(entry.evaluations)))
        started = entry.clock
    return iterations

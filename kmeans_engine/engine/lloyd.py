"""Lloyd's algorithm: the one loop that every fit runs."""

import itertools
import math
from collections.abc import Iterator
from time import perf_counter

import numpy as np

from kmeans_engine.convergence.iteration import Iteration
from kmeans_engine.engine.assigner import Assignment
from kmeans_engine.engine.multiset import MergedMultiset, Placement
from kmeans_engine.points.point_set import PointSet
from kmeans_engine.runtime.types import Array


class Lloyd:
    """The state of one run from given centroids: float64, C-ordered, and never changed in place.

    Attributes:
        centroids: The latest centroids.
        assignment: The labels of the latest pass.
        clusters: The sums of the latest pass.
    """

    centroids: Array
    assignment: Assignment
    clusters: MergedMultiset

    def __init__(self, points: PointSet, centroids: Array, *, once: bool = False) -> None:
        """`once` is for a run that only finishes."""
        self.points, self._once = points, once
        self._start_from(centroids)

    def iterations(self) -> Iterator[Iteration]:
        """Assign, merge and move the centroids, for as long as the caller asks."""
        began = perf_counter()
        for number in itertools.count(1):
            started = perf_counter()
            moved, moved_weight = self._assign()
            means = self.assignment.place(self.clusters, self.centroids, to_means=True)
            shift = max(means.max_shift, self._refill(means.centroids)) if means.empty else means.max_shift
            if moved or shift:
                self.centroids = means.centroids
            rate = 1.0 if number == 1 else min(1.0, moved_weight / self.points.total_weight)
            now = perf_counter()
            yield Iteration(number, moved, rate, means.cost, shift, now - started, now - began)

    def finish(self) -> Placement:
        """The last assignment. It leaves no cluster empty: one that no row can refill is dropped."""
        while True:
            self._assign()
            placement = self.assignment.place(self.clusters, self.centroids, to_means=False)
            if not placement.empty:
                return placement
            if self._refill(placement.centroids):
                self.centroids = placement.centroids
            else:
                self._start_from(self.centroids[self.clusters.counts > 0])

    def sizes(self) -> Array:
        """The rows in each cluster after the latest pass, those of zero weight included."""
        counts = self.clusters.counts
        return counts if counts.sum() == len(self.points) else self.assignment.sizes(len(counts))

    def _start_from(self, centroids: Array) -> None:
        self.centroids = centroids = self.points.projected(centroids)
        self.assignment = self.points.assignment(centroids, once=self._once)
        self.clusters = MergedMultiset(centroids, self.points)
        self._assigned_to: Array | None = None

    def _assign(self) -> tuple[int, float]:
        """One pass over the points. Returns how many changed cluster, and their weight."""
        if self._assigned_to is self.centroids:
            return 0, 0.0
        moves = self.assignment.update(self.clusters, self.centroids)
        self._assigned_to = self.centroids
        return moves

    def _refill(self, centroids: Array) -> float:
        """Move the centroids of empty clusters to the farthest distinct rows. Returns the longest move."""
        empty = np.flatnonzero(self.clusters.counts == 0)
        indices, _ = self.assignment.squares(centroids).largest(len(empty))
        empty, rows = empty[: len(indices)], self.points.take(indices)
        squares = (((rows - centroids[empty]) * self.points.scale) ** 2).sum(axis=1)
        centroids[empty] = rows
        self.clusters.forget(empty, rows)
        return math.sqrt(squares.max(initial=0.0))

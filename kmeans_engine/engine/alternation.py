"""Lloyd's two steps for centres that follow from no sums: label all rows, then ask the metric for each centre."""

import math
from time import perf_counter

import numpy as np

from kmeans_engine.convergence.iteration import Iteration
from kmeans_engine.convergence.triggers import Trigger
from kmeans_engine.engine.labeller import Labeller
from kmeans_engine.engine.state import RunState
from kmeans_engine.kernels.update.members import Members
from kmeans_engine.points.local import LocalPoints
from kmeans_engine.points.local_values import LocalValues
from kmeans_engine.rows import passes
from kmeans_engine.runtime.types import Array


class Alternation(RunState):
    """Only a cluster that gained or lost a row gets a new centre. Without a `labeller`, labels are the nearest."""

    points: LocalPoints

    def __init__(self, points: LocalPoints, centroids: Array, labeller: Labeller | None) -> None:
        super().__init__(points)
        self.centroids = centroids
        self.costs = np.zeros(len(centroids))
        self.exact = labeller is None
        self._labeller = labeller
        self._centring = points.metric.centring(points.blocks)
        self._previous = centroids.copy()
        self._shifts = np.zeros(len(centroids))
        self._labels = np.full(len(points), -1, np.int32)
        self._members = Members.grouping(self._labels[:0], points.given_weights, len(centroids))
        self._row_costs: Array | None = None  # about `_previous`, where the latest pass gave them
        self._number = 0
        self._began = 0.0

    def iterate(self, triggers: list[Trigger]) -> list[Iteration]:
        started = perf_counter()
        self._began = self._began or started
        points = self.points
        before = self._labels
        evaluations = self._assign()
        moved, moved_weight, changed = self._moves_since(before)
        filled = self._members.sizes > 0
        self.costs *= filled
        [clusters] = (changed & filled).nonzero()
        if len(clusters):
            self.costs[clusters] = self._centring(self._members, clusters, self.centroids)
        self._add_up_costs()
        if not filled.all():
            self._refill(passes.squares(points.blocks, self.centroids, self._labels))
        self._shifts = points.metric.shifts(self._previous, self.centroids, points.scale)
        self._number += 1
        rate = 1.0 if self._number == 1 else min(1.0, moved_weight / points.total_weight)
        now = perf_counter()
        times = now - started, now - self._began
        return [Iteration(self._number, moved, rate, self.cost, float(self._shifts.max()), *times, evaluations)]

    def finish(self) -> None:
        """A refill that saves nothing is the last, since rounding may keep a row's cost to itself above zero."""
        lowest = math.inf
        while True:
            if not (self._number and np.array_equal(self._previous, self.centroids)):
                self._assign()
            row_costs = self._costs_of_pass()
            self.costs = np.bincount(self._labels, self._weighted(row_costs), len(self.centroids))
            self._add_up_costs()
            kept = self._members.sizes > 0
            if kept.all() or not self.exact:
                return
            if not (self.cost < lowest and self._refill(row_costs)):
                self._note_drop(kept)
                self.centroids = self.centroids[kept]
            lowest = self.cost

    def pass_cost(self) -> float | None:
        return float(self._weighted(self._costs_of_pass()).sum()) if self._members.sizes.all() else None

    def latest_labels(self) -> Array:
        return self._labels

    def previous_centroids(self) -> Array:
        return self._previous

    def latest_sizes(self) -> Array:
        return self._members.sizes

    def all_sizes(self) -> Array:
        return np.bincount(self._labels, minlength=len(self.centroids)) if self.points.weighted else self._members.sizes

    def latest_weights(self) -> Array:
        if not self.points.weighted:
            return self._members.sizes.astype(np.float64)
        return np.bincount(self._labels, self.points.given_weights, len(self.centroids))

    def latest_shifts(self) -> Array:
        return self._shifts.copy()

    def variance(self) -> float:
        """The square of the rows' radius about their one centre, for each column. For means, that is the variance."""
        points = self.points
        whole = Members.grouping(np.zeros(len(points), np.int32), points.given_weights, 1)
        cost = self._centring(whole, np.zeros(1, np.int64), self.centroids[:1].copy())
        return float(points.metric.to_lengths(cost / points.total_weight)[0]) ** 2 / points.dimension

    def _assign(self) -> int:
        """Make a pass with the latest centroids. Returns its evaluations."""
        points = self.points
        k = len(self.centroids)
        self._previous = self.centroids.copy()
        if self._labeller is None:
            self._labels, self._row_costs = points.metric.measurer(self._previous, points.scale).nearest(points.blocks)
            evaluations = len(points) * k
        else:
            labels, evaluations = self._labeller(self._previous)
            self._labels = labels.copy()
            self._row_costs = None
        self._members = Members.grouping(self._labels, points.given_weights, k)
        return evaluations

    def _moves_since(self, before: Array) -> tuple[int, float, Array]:
        """The rows of positive weight that changed cluster, their weight, and which clusters they left or joined."""
        if not self._number:
            return int(self._members.sizes.sum()), self.points.total_weight, np.ones(len(self.centroids), bool)
        [rows] = (before != self._labels).nonzero()
        weight = float(len(rows))
        if self.points.weighted:
            weights = self.points.given_weights[rows]
            weight = float(weights.sum())
            rows = rows[weights > 0]
        changed = np.zeros(len(self.centroids), bool)
        changed[before[rows]] = True
        changed[self._labels[rows]] = True
        return len(rows), weight, changed

    def _costs_of_pass(self) -> Array:
        if self._row_costs is None:
            self._row_costs = passes.squares(self.points.blocks, self._previous, self._labels)
        return self._row_costs

    def _weighted(self, row_costs: Array) -> Array:
        return row_costs * self.points.given_weights if self.points.weighted else row_costs

    def _add_up_costs(self) -> None:
        self.cost = float(self.costs.sum())
        if not 0 <= self.cost < math.inf:
            passes.refuse_change()

    def _refill(self, row_costs: Array) -> bool:
        """Move the centroids of empty clusters to the costliest distinct rows. Returns whether there were any."""
        empty = np.flatnonzero(self._members.sizes == 0)
        indices, _ = LocalValues(self.points.blocks, row_costs).largest(len(empty))
        empty = empty[: len(indices)]
        self.centroids[empty] = self.points.take(indices)
        self._note_refill(empty, indices)
        return len(indices) > 0

"""Breathing k-means."""

import sys
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kmeans_engine.convergence.criteria import ConvergenceCriterion, CostImprovement, MaxIterations, MovingPointRate
from kmeans_engine.engine.fit import Run, run_fit
from kmeans_engine.engine.policy import SelectInitialCentroidsPolicy
from kmeans_engine.kernels.update.hartigan import move_singly
from kmeans_engine.points.labelling import Labelling, allows_single_moves
from kmeans_engine.points.local import LocalPoints
from kmeans_engine.points.local_values import LocalValues
from kmeans_engine.points.point_set import PointSet
from kmeans_engine.refinement.coreset import coreset
from kmeans_engine.refinement.deadline import NEVER, Deadline
from kmeans_engine.runtime.checks import whole_number
from kmeans_engine.runtime.types import Array

# A breath need only show which way the cost is going: later ones finish its work.
_CALM = MovingPointRate(0.002) & CostImprovement(0.001)
_AFTER_IN = _CALM | MaxIterations(4)
_AFTER_OUT = _CALM | MaxIterations(6)
_PROGRESS = 1e-4  # a breath that saves a smaller share of the cost has failed
_DETOUR = 5e-3  # the search goes on from a state that costs up to this much more than the best
_NOISE = 0.5  # errors and utilities are raised by up to this share, so that a failed breath is not repeated
_SPARE = 2  # growing takes in at least this many centroids that it lets out again
# Single-point moves take one thread, so they are limited to this many rows and sweeps over them.
_BORDER_ROWS = 4096
_SWEEPS = 6
_LAST_SETTLINGS = 2
_LEAST_ROWS_A_CLUSTER = 2  # a smaller sample leaves a breath no room


class _State(NamedTuple):
    """Centroids, an upper bound on their cost, and the labelling that they came from."""

    centroids: Array
    cost: float
    labelling: Labelling


@dataclass(frozen=True)
class Breathing:
    """Leads a fit out of its local minimum with Fritzke's breathing k-means.

    A breath adds centroids where the error is largest, removes as many of the least useful, and
    moves single points by Hartigan's rule. Breaths grow shallower as they fail to lower the cost.

    Attributes:
        effort: How many breaths may fail at each depth. The time grows about in proportion.
        sample: If given, the breaths work on a weighted sample of at most this many rows. The last run uses all.
    """

    effort: int = 1
    sample: int | None = None

    def __post_init__(self) -> None:
        whole_number("effort", self.effort)
        if self.sample is not None:
            whole_number("sample", self.sample)

    def __str__(self) -> str:
        """The text form, which the settings accept."""
        sample = "" if self.sample is None else f", sample={self.sample}"
        return f"breathing(effort={self.effort}{sample})"

    def improve(
        self, points: LocalPoints, centroids: Array, rng: np.random.Generator, deadline: Deadline = NEVER
    ) -> Array:
        """The best set of as many centroids that the search finds from these by the deadline."""
        k = len(centroids)
        failures = 0
        if k == 1:
            return centroids
        if self.sample is not None and self.sample < len(points):
            drawn = coreset(points, centroids, self.sample, rng)
            points = drawn if len(drawn) > _LEAST_ROWS_A_CLUSTER * k else points
        depths = _depths(k)
        state = _settled(points, centroids, deadline)
        best = state
        while failures < self.effort * len(depths) and best.cost > 0 and not deadline.passed:
            depth = depths[failures // self.effort]
            _, grown = _iterated(points, _breathe_in(state.labelling, depth, rng), deadline.limiting(_AFTER_IN))
            if deadline.passed:
                break
            state = _settled(points, _breathe_out(grown, k, rng), deadline)
            if not state.cost < best.cost * (1 - _PROGRESS):
                failures += 1
            if state.cost < best.cost:
                best = state
            elif state.cost > best.cost * (1 + _DETOUR):
                state = best
        for _ in range(_LAST_SETTLINGS):
            if not deadline.passed:
                best = _settled(points, best.centroids, deadline)
        return best.centroids


@dataclass(frozen=True, eq=False)
class Grown(SelectInitialCentroidsPolicy):
    """Starts from the clusters of a smaller k, with a breath that takes in more than it lets out."""

    smaller: Labelling

    def select(self, k: int, points: PointSet, rng: np.random.Generator) -> Array:
        labelling = self.smaller
        while (wanted := k + _SPARE - len(labelling.centroids)) > 0:
            if (centroids := _breathe_in(labelling, wanted, rng)) is labelling.centroids:
                break
            _, labelling = _iterated(labelling.points, centroids, _AFTER_IN)
        return _breathe_out(labelling, k, rng) if len(labelling.centroids) > k else labelling.centroids


def polished(points: LocalPoints, centroids: Array) -> Array:
    """Two or more centroids after a few iterations, and single moves where the points allow them."""
    return _settled(points, centroids, NEVER).centroids


def _depths(k: int) -> list[int]:
    """How many clusters each stage's breaths split: ..., 40, 20, 10, where that is at most k / 10, then 5 to 1."""
    deep = [10 * 2**doublings for doublings in range((k // 100).bit_length())]
    return [*reversed(deep), *range(min(5, k), 0, -1)]


def _breathe_in(labelling: Labelling, depth: int, rng: np.random.Generator) -> Array:
    """Give each of the costliest clusters a second centroid, a short step towards one of its outer rows.

    One more goes towards the farthest row drawn: in many dimensions, a large sound cluster can cost
    more than two small ones that share a centroid.
    """
    points = labelling.points
    centroids = labelling.centroids
    squares = LocalValues(points.blocks, labelling.squares)
    if not squares.total > 0:
        return centroids
    rows, _ = squares.draw(256 + 4 * len(centroids), rng)
    clusters, first = np.unique(labelling.labels[rows], return_index=True)
    chosen = np.argsort(-_noisy(labelling.costs[clusters], rng), kind="stable")[:depth]
    goals = np.append(rows[first[chosen]], rows[labelling.squares[rows].argmax()])
    homes = centroids[labelling.labels[goals]]
    return np.concatenate([centroids, points.metric.towards(homes, points.take(goals), 0.1)])


def _breathe_out(labelling: Labelling, k: int, rng: np.random.Generator) -> Array:
    """Keep the k centroids whose rows would miss them most. The neighbour of one that goes is spared."""
    centroids = labelling.centroids
    points = labelling.points
    utilities = _noisy(labelling.totals(labelling.runners_up().squares) - labelling.costs, rng)
    kept = np.ones(len(centroids), bool)
    for _ in range(len(centroids) - k):
        useless = utilities.argmin()
        kept[useless] = False
        apart = points.metric.shifts(centroids, np.broadcast_to(centroids[useless], centroids.shape), points.scale)
        neighbour = np.where(kept, apart, np.inf).argmin()
        utilities[neighbour] = sys.float_info.max  # it goes only if all that are left have been spared
        utilities[useless] = np.inf
    return centroids[kept]


def _noisy(values: Array, rng: np.random.Generator) -> Array:
    return values * (1 + _NOISE * rng.random(len(values)))


def _iterated(points: LocalPoints, centroids: Array, stop: ConvergenceCriterion) -> tuple[Run, Labelling]:
    run = run_fit(points, centroids, stop, last_assignment=False)
    return run, Labelling(points, run.labels, run.centroids)


def _settled(points: LocalPoints, centroids: Array, deadline: Deadline) -> _State:
    """A few iterations, then single moves of the rows nearest a border.

    Unlike Lloyd's rule, Hartigan's counts on both means following the row, so it finds savings where Lloyd's has none.
    """
    run, labelling = _iterated(points, centroids, deadline.limiting(_AFTER_OUT))
    means = run.centroids.copy()
    totals = run.cluster_weights
    cost = labelling.costs.sum()
    if totals.all() and allows_single_moves(points) and not deadline.passed:
        runners_up = labelling.runners_up()
        place = -1 - min(len(points) // 2, _BORDER_ROWS)  # of the closest row that is left out
        closeness = labelling.squares / (labelling.squares + runners_up.squares + 1e-300)
        rows = np.flatnonzero(closeness > np.partition(closeness, place)[place])
        pairs = np.stack([labelling.labels[rows], runners_up.ids[rows]], axis=1).astype(np.uint32)
        border = (points.take(rows), points.weights_at(rows), pairs)
        order = np.arange(len(rows), dtype=np.uint32)
        for _ in range(_SWEEPS):
            saved, _ = move_singly(*border, means, totals, points.scale, order, np.inf)
            cost -= saved
            if not saved:
                break
    return _State(means, cost, labelling)

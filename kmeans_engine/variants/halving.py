"""Splitting one cluster in two."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kmeans_engine.convergence.criteria import ConvergenceCriterion, UnchangedCentroids
from kmeans_engine.engine.fit import run_fit
from kmeans_engine.engine.policy import SelectInitialCentroidsPolicy, initial_centroids
from kmeans_engine.kernels.update.hartigan import halve
from kmeans_engine.points.labelling import allows_single_moves
from kmeans_engine.points.local import LocalPoints
from kmeans_engine.points.point_set import PointSet
from kmeans_engine.policies.plus_plus import KMeansPlusPlus
from kmeans_engine.runtime.types import Array

_DRAWN_ROWS = 256
_FEW_BYTES = 2**25


class Halves(NamedTuple):
    """Two clusters, or one if the rows were all the same."""

    centroids: Array
    labels: Array
    weights: list[float]
    costs: list[float]
    stop_reason: ConvergenceCriterion

    @classmethod
    def of(
        cls,
        points: LocalPoints,
        policy: SelectInitialCentroidsPolicy,
        stop: ConvergenceCriterion,
        rng: np.random.Generator,
    ) -> "Halves":
        if isinstance(policy, HartiganHalves) and len(points) <= policy.rows and allows_single_moves(points):
            every = np.arange(len(points))
            if halves := _by_single_moves(points.take(every), points.weights_at(every), points.scale, rng):
                return halves
        points = points.gathered() if _worth_copying(points) else points
        run = run_fit(points, initial_centroids(policy, 2, points, rng), stop, last_assignment=False)
        reason = run.stop_reason
        assert reason is not None
        if not run.cluster_weights.all():
            run = run_fit(points, run.centroids, None)
        return cls(run.centroids, run.labels, run.cluster_weights.tolist(), run.cluster_costs.tolist(), reason)


@dataclass(frozen=True)
class HartiganHalves(SelectInitialCentroidsPolicy):
    """Starts a split from the halves that Hartigan's single-point moves find among some drawn rows.

    A cluster of up to `rows` is split by those moves on all its rows, which leaves Lloyd's algorithm nothing to do.
    Sparse rows, metrics other than the Euclidean, and draws that are all the same get k-means++.
    """

    ignores_zero_columns = True

    rows: int = 1024

    @classmethod
    def converging(cls, d: int) -> "HartiganHalves":
        """For splits that must converge fully. Single moves then pay for more rows, the fewer the columns."""
        return cls(max(cls.rows, 2**19 // (d + 24)))

    def select(self, k: int, points: PointSet, rng: np.random.Generator) -> Array:
        if allows_single_moves(points):
            rows = points.take(points.draw(_DRAWN_ROWS, rng)[0])
            if halves := _by_single_moves(rows, np.full(len(rows), 1 / len(rows)), points.scale, rng):
                return halves.centroids[:k]
        return KMeansPlusPlus().select(k, points, rng)


def _worth_copying(points: LocalPoints) -> bool:
    """A copy saves picking a subset's rows in each pass. Make one if it is small, or at most half of all rows."""
    size = len(points) * points.dimension * points.dtype.itemsize
    return 2 * len(points) <= len(points.blocks.stored) or size <= _FEW_BYTES


def _by_single_moves(rows: Array, weights: Array, scale: Array, rng: np.random.Generator) -> Halves | None:
    """None if a half would have no weight."""
    pairs = np.empty((len(rows), 2), np.uint32)
    means = np.empty((4, rows.shape[1]))
    totals = np.empty((2, 2))
    scratch = np.empty(len(rows), np.uint32)
    if not halve(rows, weights, scale, rng.random(), pairs, means, totals, scratch):
        return None
    half_weights, half_costs = totals.tolist()
    return Halves(means[:2], pairs[:, 0], half_weights, half_costs, UnchangedCentroids())

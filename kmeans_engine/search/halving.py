"""Splitting one cluster in two."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kmeans_engine.controller import run_until
from kmeans_engine.convergence.criteria import ConvergenceCriterion, UnchangedCentroids
from kmeans_engine.kernels.hartigan import halve
from kmeans_engine.kernels.jit import Array
from kmeans_engine.lloyd import Lloyd
from kmeans_engine.points.point_set import PointSet
from kmeans_engine.policies.base import SelectInitialCentroidsPolicy, initial_centroids
from kmeans_engine.policies.plus_plus import KMeansPlusPlus
from kmeans_engine.search.partition import allows_single_moves

_DRAWN_ROWS = 256
_FEW_ROWS = 1024  # up to here, setting up the engine takes longer than the whole split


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
        points: PointSet,
        policy: SelectInitialCentroidsPolicy,
        stop: ConvergenceCriterion,
        rng: np.random.Generator,
    ) -> "Halves":
        if isinstance(policy, HartiganHalves) and len(points) <= _FEW_ROWS and allows_single_moves(points):
            rows = np.concatenate(list(points.map(lambda block: block.rows, 1.0)), dtype=np.float64)  # can be cancelled
            if halves := _by_single_moves(rows, points.weights_at(np.arange(len(rows))), points.scale, rng):
                return halves
        points = points.gathered() if points.sparse else points  # picking sparse rows costs more than a pass
        lloyd = Lloyd(points, initial_centroids(policy, 2, points, rng))
        _, reason = run_until(lloyd, stop)
        last = lloyd.clusters.place(lloyd.centroids, to_means=False) if lloyd.clusters.counts.all() else lloyd.finish()
        return cls(
            last.centroids, lloyd.assignment.labels, lloyd.clusters.weights.tolist(), last.costs.tolist(), reason
        )


@dataclass(frozen=True)
class HartiganHalves(SelectInitialCentroidsPolicy):
    """Starts a split from the halves that Hartigan's single-point moves find among some drawn rows.

    A small cluster is split by those moves on all its rows, which leaves Lloyd's algorithm nothing to do.
    Sparse rows, the cosine metric and draws that are all the same get k-means++.
    """

    def select(self, k: int, points: PointSet, rng: np.random.Generator) -> Array:
        if allows_single_moves(points):
            rows = points.take(points.draw(_DRAWN_ROWS, rng)[0])
            if halves := _by_single_moves(rows, np.full(len(rows), 1 / len(rows)), points.scale, rng):
                return halves.centroids[:k]
        return KMeansPlusPlus().select(k, points, rng)


def _by_single_moves(rows: Array, weights: Array, scale: Array, rng: np.random.Generator) -> Halves | None:
    pairs, means, facts = np.empty((len(rows), 2), np.int32), np.empty((4, rows.shape[1])), np.empty((2, 2))
    if not halve(rows, weights, scale, rng.random(), pairs, means, facts):
        return None
    return Halves(means[:2], pairs[:, 0], facts[0].tolist(), facts[1].tolist(), UnchangedCentroids())

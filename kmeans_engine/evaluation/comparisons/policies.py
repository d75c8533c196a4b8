"""Comparing ways to pick the first centroids."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from time import perf_counter
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kmeans_engine.clustering import KMeansClustering
from kmeans_engine.convergence.iteration import Iteration
from kmeans_engine.engine.policy import PolicyLike, as_policy, initial_centroids
from kmeans_engine.evaluation.comparisons.arguments import labelled, refuse, seed_list
from kmeans_engine.evaluation.comparisons.records import Comparison, PolicyRecord
from kmeans_engine.kernels.compiler.events import warmed
from kmeans_engine.points.point_set import PointSet
from kmeans_engine.runtime.types import Array


def compare_policies(
    points: ArrayLike | PointSet,
    k: int,
    policies: Iterable[PolicyLike] | Mapping[str, PolicyLike],
    *,
    seeds: int | Iterable[int] = 5,
    weights: ArrayLike | None = None,
    **settings: Any,
) -> Comparison[PolicyRecord]:
    """Fit with each policy and each seed. The policies take turns, so that a busy spell slows them alike.

    `seeds` is a count, from seed 0, or the seeds themselves. `settings` go to `KMeansClustering`.
    """
    by_label = labelled("policies", policies, as_policy)
    chosen = seed_list(seeds)
    refuse(settings, policy="put it in `policies`", seed="pass `seeds`", restarts="pass more `seeds`")
    clustering = KMeansClustering(k, **settings)
    with clustering.open(points, weights) as prepared:
        outcomes = {
            (label, seed): warmed(partial(_fit, replace(clustering, policy=policy, seed=seed), prepared, label))
            for seed in chosen
            for label, policy in by_label.items()
        }
    histories = {key: history for key, (_, history) in outcomes.items()}
    return Comparison([outcomes[label, seed][0] for label in by_label for seed in chosen], histories)


def _fit(clustering: KMeansClustering, points: PointSet, label: str) -> tuple[PolicyRecord, tuple[Iteration, ...]]:
    starts: list[tuple[float, Array]] = []

    def timed(k: int, fitted: PointSet, rng: np.random.Generator) -> Array:
        began = perf_counter()
        centroids = initial_centroids(clustering.policy, k, fitted, rng)
        starts.append((perf_counter() - began, centroids))
        return centroids

    watched = replace(clustering, policy=timed)
    began = perf_counter()
    result = watched.fit(points)
    seconds = perf_counter() - began
    seeding, start = starts[0]
    start_cost = points.nearest(start).total
    record = PolicyRecord(label, result.seed, seeding, start_cost, len(result.history), seconds, result.cost)
    return record, result.history

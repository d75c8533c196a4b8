"""A study of policies on one set of points."""

from collections.abc import Iterable, Mapping
from typing import Any

from numpy.typing import ArrayLike

from kmeans_engine.engine.policy import PolicyLike
from kmeans_engine.evaluation.comparisons.records import Comparison, PolicyRecord
from kmeans_engine.evaluation.comparisons.study import run_on_points
from kmeans_engine.points.point_set import PointSet


def compare_policies(
    points: ArrayLike | PointSet,
    k: int,
    policies: Iterable[PolicyLike] | Mapping[str, PolicyLike],
    *,
    seeds: int | Iterable[int] = 5,
    weights: ArrayLike | None = None,
    truth: ArrayLike | None = None,
    **settings: Any,
) -> Comparison[PolicyRecord]:
    """Fit with each policy and each seed. See `run_study`."""
    return run_on_points(points, k, weights, truth, policies=policies, seeds=seeds, **settings)

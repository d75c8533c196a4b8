"""A study of stopping rules on one set of points."""

from collections.abc import Iterable, Mapping
from typing import Any

from numpy.typing import ArrayLike

from kmeans_engine.convergence.criteria import CriterionLike
from kmeans_engine.evaluation.comparisons.records import Comparison, CriterionRecord
from kmeans_engine.evaluation.comparisons.study import run_on_points
from kmeans_engine.points.point_set import PointSet


def compare_criteria(
    points: ArrayLike | PointSet,
    k: int,
    criteria: Iterable[CriterionLike] | Mapping[str, CriterionLike],
    *,
    seeds: int | Iterable[int] = 5,
    weights: ArrayLike | None = None,
    truth: ArrayLike | None = None,
    **settings: Any,
) -> Comparison[CriterionRecord]:
    """Run one fit a seed to full convergence, and record what each rule would have made of it. See `run_study`."""
    return run_on_points(points, k, weights, truth, criteria=criteria, seeds=seeds, **settings)

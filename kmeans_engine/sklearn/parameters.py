"""What scikit-learn's parameters mean to the engine."""

import numbers
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kmeans_engine.convergence.criteria import ConvergenceCriterion, MaxIterations
from kmeans_engine.convergence.history import History
from kmeans_engine.engine.controller import run_until
from kmeans_engine.engine.lloyd import Lloyd
from kmeans_engine.engine.policy import POLICY, SelectInitialCentroidsPolicy
from kmeans_engine.points.point_set import PointSet
from kmeans_engine.policies.given import GivenCentroids
from kmeans_engine.policies.plus_plus import KMeansPlusPlus
from kmeans_engine.policies.random_points import RandomPoints
from kmeans_engine.rows.arrays import as_centroids
from kmeans_engine.runtime.types import Array

_NAMED = {"k-means++": KMeansPlusPlus(), "random": RandomPoints()}


@dataclass(frozen=True)
class CallableInit(SelectInitialCentroidsPolicy):
    """A function of `(X, n_clusters, random_state)` as a policy."""

    function: Callable[..., ArrayLike]
    random_state: np.random.RandomState

    def select(self, k: int, points: PointSet, rng: np.random.Generator) -> Array:
        chosen = self.function(points.gathered().source.table, k, random_state=self.random_state)
        return _all_centers(chosen, k, points.dimension)


@dataclass(frozen=True)
class TotalShift(ConvergenceCriterion):
    """Met when the squares of the centroids' last moves add up to at most `limit`."""

    limit: float

    def is_met(self, history: History) -> bool:
        may_be = history[-1].max_shift ** 2 <= 2 * self.limit  # spares most iterations a look at every centroid
        return may_be and float((history.shifts**2).sum()) <= self.limit


def policy_for(init: Any, k: int, d: int, random_state: np.random.RandomState) -> SelectInitialCentroidsPolicy:
    if isinstance(init, str | SelectInitialCentroidsPolicy):
        return _NAMED[init] if isinstance(init, str) and init in _NAMED else POLICY.convert("init", init)
    return CallableInit(init, random_state) if callable(init) else GivenCentroids(_all_centers(init, k, d))


def weights_for(sample_weight: Any, rows: int) -> ArrayLike | None:
    """scikit-learn lets one number stand for every row's weight."""
    return np.full(rows, sample_weight) if isinstance(sample_weight, numbers.Real) else sample_weight


def mean_variance(points: PointSet) -> float:
    """What `tol` is a share of: the mean variance of the columns."""
    history = History(lloyd=(lloyd := Lloyd(points, points.take([0]))))
    history.extend(run_until(lloyd, MaxIterations(1))[0])
    return history.variance


def check_choice(name: str, value: object, *choices: object) -> None:
    if not (isinstance(value, str | bool | np.bool_) and value in choices):
        raise ValueError(f"{name}={value!r} is not known; pass {' or '.join(map(repr, choices))}.")


def _all_centers(given: Any, k: int, d: int) -> Array:
    centers = as_centroids("init", given)
    if centers.shape != (k, d):
        raise ValueError(
            f"The shape of the initial centers {centers.shape} does not match the number of "
            f"{f'clusters {k}' if len(centers) != k else f'features of the data {d}'}; give init the shape {k, d}."
        )
    return centers

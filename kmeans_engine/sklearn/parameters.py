"""What scikit-learn's parameters mean to the engine."""

import numbers
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike

from kmeans_engine.convergence.criteria import MaxIterations
from kmeans_engine.engine.fit import run_fit
from kmeans_engine.engine.policy import POLICY, SelectInitialCentroidsPolicy
from kmeans_engine.points.local import LocalPoints
from kmeans_engine.points.point_set import PointSet
from kmeans_engine.policies.given import GivenCentroids
from kmeans_engine.policies.plus_plus import KMeansPlusPlus
from kmeans_engine.policies.random_points import RandomPoints
from kmeans_engine.rows.arrays import as_centroids, as_weights
from kmeans_engine.runtime.checks import whole_number
from kmeans_engine.runtime.types import Array

_NAMED = {"k-means++": KMeansPlusPlus(), "random": RandomPoints()}


@dataclass(frozen=True)
class CallableInit(SelectInitialCentroidsPolicy):
    """A function of `(X, n_clusters, random_state)` as a policy."""

    function: Callable[..., ArrayLike]
    random_state: np.random.RandomState

    def select(self, k: int, points: PointSet, rng: np.random.Generator) -> Array:
        chosen = self.function(cast(LocalPoints, points).table(), k, random_state=self.random_state)
        return _all_centers(chosen, k, points.dimension)


def policy_for(init: Any, k: int, d: int, random_state: np.random.RandomState) -> SelectInitialCentroidsPolicy:
    if isinstance(init, str) and init in _NAMED:
        return _NAMED[init]
    if isinstance(init, str | SelectInitialCentroidsPolicy):
        return POLICY.convert("init", init)
    if callable(init):
        return CallableInit(init, random_state)
    return GivenCentroids(_all_centers(init, k, d))


def cluster_count(n_clusters: Any, rows: int) -> int:
    k = whole_number("n_clusters", n_clusters)
    if rows < k:
        raise ValueError(f"n_samples={rows} should be >= n_clusters={k}; lower n_clusters or pass more rows.")
    return k


def draw_seed(random_state: np.random.RandomState) -> int:
    """The engine's seed for one call."""
    return int(random_state.randint(2**31 - 1))


def weights_for(sample_weight: Any, rows: int) -> Array | None:
    """A checked weight for each row, or None if all are one. scikit-learn lets one number stand for every row's."""
    if sample_weight is None:
        return None
    if isinstance(sample_weight, numbers.Real):
        sample_weight = np.full(rows, sample_weight)
    weights = as_weights(sample_weight, rows)
    return None if (weights == 1).all() else weights


def mean_variance(points: PointSet) -> float:
    """What `tol` is a share of: the mean variance of the columns."""
    return run_fit(points, points.take([0]), MaxIterations(1), last_assignment=False).variance


def check_choice(name: str, value: object, *choices: object) -> None:
    if not (isinstance(value, str | bool | np.bool_) and value in choices):
        raise ValueError(f"{name}={value!r} is not known; pass {' or '.join(map(repr, choices))}.")


def _all_centers(given: Any, k: int, d: int) -> Array:
    centers = as_centroids("init", given)
    if centers.shape != (k, d):
        mismatch = f"clusters {k}" if len(centers) != k else f"features of the data {d}"
        raise ValueError(
            f"The shape of the initial centers {centers.shape} does not match the number of {mismatch}. "
            f"Give init the shape {k, d}."
        )
    return centers

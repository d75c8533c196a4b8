"""What a policy is, and how the engine takes its answer."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from kmeans_engine.engine.centroid import Centroid
from kmeans_engine.kernels.distance import largest_scaled
from kmeans_engine.plugins.kinds import Kind, PlainFunction
from kmeans_engine.plugins.registry import POLICIES
from kmeans_engine.points.compact import compacted, ignores_zero_columns
from kmeans_engine.points.point_set import PointSet
from kmeans_engine.rows.arrays import as_rows, check_squares, largest_value, read_only
from kmeans_engine.runtime.limits import check_clusters
from kmeans_engine.runtime.types import Array


class SelectInitialCentroidsPolicy(ABC):
    """Picks the centroids that a fit starts from. Fits may share a policy, so it keeps no state."""

    @abstractmethod
    def select(self, k: int, points: PointSet, rng: np.random.Generator) -> ArrayLike | Sequence[Centroid]:
        """From 1 to k rows, as an array or as `Centroid`s. All randomness must come from `rng`."""

    def __str__(self) -> str:
        """The text form, which the settings accept."""
        return POLICY.text(self)


class FunctionPolicy(PlainFunction, SelectInitialCentroidsPolicy):
    """A plain function of `(k, points, rng)` as a policy."""

    def select(self, k: int, points: PointSet, rng: np.random.Generator) -> ArrayLike | Sequence[Centroid]:
        return self.call(k, points, rng)


PolicyLike = SelectInitialCentroidsPolicy | Callable[..., ArrayLike | Sequence[Centroid]] | str

POLICY: Kind[SelectInitialCentroidsPolicy] = Kind(
    POLICIES,
    SelectInitialCentroidsPolicy,
    FunctionPolicy,
    ("k", "points", "rng"),
    "kmeans++(trials=1)",
    bare=0,
    advice=" To start from an array, pass GivenCentroids(array).",
)


def as_policy(policy: PolicyLike) -> SelectInitialCentroidsPolicy:
    """The policy that a text form or a plain function stands for."""
    return POLICY.convert("policy", policy)


def initial_centroids(
    policy: SelectInitialCentroidsPolicy, k: int, points: PointSet, rng: np.random.Generator
) -> Array:
    """The policy's checked choice, with any shortfall filled."""
    if ignores_zero_columns(policy) and (compact := compacted(points, k)):
        return compact.used.spread(initial_centroids(policy, k, compact.points, rng))
    author = policy.function if isinstance(policy, FunctionPolicy) else policy
    name = f"the result of policy {getattr(author, '__name__', type(author).__name__)}"
    chosen = policy.select(k, points, rng)
    points.pool.check_cancel()
    if isinstance(chosen, list | tuple) and all(isinstance(row, Centroid) for row in chosen):
        chosen = [centroid.coordinates for centroid in sorted(chosen)]
    centroids = checked_centroids(name, chosen, points)
    if len(centroids) > k:
        raise ValueError(f"{name} has {len(centroids)} rows, but k={k}; raise k or give at most that many centroids.")
    return filled(centroids, k, points)


def checked_centroids(name: str, given: ArrayLike | Sequence[Centroid], points: PointSet) -> Array:
    """A float64 copy of centroids that suit these points."""
    rows = as_rows(name, given, points.dimension)
    check_clusters(len(rows))
    centroids = np.array(rows, np.float64)
    points.pool.check_cancel()
    peak = largest_scaled(centroids, points.scale)
    if math.isnan(peak):
        largest_value(name, read_only(centroids))  # which names the place
    check_squares(name, peak, points.dimension * max(1.0, points.total_weight))
    return centroids


def filled(centroids: Array, k: int, points: PointSet) -> Array:
    """The centroids, and after them the farthest distinct rows, until there are k or no rows are left."""
    if len(centroids) == k:
        return centroids
    farthest, _ = points.nearest(centroids).largest(k - len(centroids))
    return np.concatenate([centroids, points.take(farthest)])

"""What a fit returns."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sortedcontainers import SortedDict

from kmeans_engine.convergence.criteria import ConvergenceCriterion
from kmeans_engine.convergence.iteration import Iteration
from kmeans_engine.engine.centroid import Centroid
from kmeans_engine.engine.fit import Run
from kmeans_engine.model import KMeansModel
from kmeans_engine.points.local import LocalPoints
from kmeans_engine.points.point_set import PointSet
from kmeans_engine.rows.arrays import as_numbers
from kmeans_engine.runtime.forks import cached_property
from kmeans_engine.runtime.types import Array


class Cluster:
    """The multiset of one cluster's points: a view of the rows that were fitted, copies included.

    Attributes:
        indices: The cluster's rows, ascending.
    """

    def __init__(self, points: PointSet, indices: Array) -> None:
        self._points = points
        self.indices = indices

    def __len__(self) -> int:
        return len(self.indices)

    def __iter__(self) -> Iterator[Array]:
        for rows in self._chunks():
            yield from rows

    def __contains__(self, point: ArrayLike) -> bool:
        return self.count(point) > 0

    def __repr__(self) -> str:
        return f"<Cluster of {len(self):,} points>"

    def count(self, point: ArrayLike) -> int:
        """How many of the cluster's rows equal this point, once it is rounded to their float type."""
        wanted = as_numbers("point", point).astype(self._points.dtype)
        if wanted.shape != (self._points.dimension,):
            raise ValueError(f"point has shape {wanted.shape}; pass one row of {self._points.dimension} numbers.")
        return sum(int((rows == wanted).all(axis=1).sum()) for rows in self._chunks())

    def _chunks(self) -> Iterator[Array]:
        size = 1 + 2**18 // self._points.dimension
        return (self._points.take(self.indices[start : start + size]) for start in range(0, len(self), size))


@dataclass(frozen=True, eq=False)
class ClusteringResult:
    """A clustering. It refers to the points that were fitted; keep only its `model` to let them go.

    Attributes:
        centroids: k x d, float64, in the data's own units.
        labels: Each row's nearest centroid, int32.
        cost: The weighted sum of squared distances to those centroids.
        sizes: The rows in each cluster.
        cluster_weights: Their total weight.
        cluster_costs: Each cluster's part of the cost.
        history: A record of each iteration.
        stop_reason: The rule that ended the fit.
        seed: The seed that repeats this fit.
        points: The rows and weights that were fitted, as the fit saw them.
    """

    centroids: Array = field(repr=False)
    labels: Array = field(repr=False)
    cost: float
    sizes: Array
    cluster_weights: Array = field(repr=False)
    cluster_costs: Array = field(repr=False)
    history: tuple[Iteration, ...] = field(repr=False)
    stop_reason: ConvergenceCriterion
    seed: int
    points: LocalPoints = field(repr=False)

    @classmethod
    def of(
        cls, run: Run, points: LocalPoints, seed: int, history: tuple[Iteration, ...], reason: ConvergenceCriterion
    ) -> "ClusteringResult":
        """From the last assignment of these points, and the iterations that led to its centroids."""
        run.centroids.setflags(write=False)
        clusters = run.sizes, run.cluster_weights, run.cluster_costs
        return cls(run.centroids, run.labels, run.cost, *clusters, history, reason, seed, points)

    @property
    def converged(self) -> bool:
        """False when a budget, such as `MaxIterations`, ended the fit."""
        return not self.stop_reason.is_budget

    @cached_property
    def model(self) -> KMeansModel:
        return model_of(self.points, self.centroids, self.sizes, self.cluster_costs, self.cluster_weights)

    @cached_property
    def clusters(self) -> "SortedDict[Centroid, Cluster]":
        """Each centroid, in order of id, with its points."""
        members = np.split(np.argsort(self.labels, kind="stable"), np.cumsum(self.sizes)[:-1])
        centroids: Any = (Centroid(label, row) for label, row in enumerate(self.centroids.tolist()))
        return SortedDict(zip(centroids, (Cluster(self.points, indices) for indices in members), strict=True))


def model_of(points: PointSet, centroids: Array, sizes: Array, costs: Array, weights: Array) -> KMeansModel:
    """The model of these points' clusters."""
    radii = points.metric.radii(costs, weights)
    return KMeansModel(centroids, points.scale, sizes, radii, points.columns, points.metric.name)

"""What the controller, the rules and `Run` know of a run."""

import math
from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from kmeans_engine.convergence.iteration import Iteration
from kmeans_engine.convergence.triggers import Trigger
from kmeans_engine.points.point_set import PointSet
from kmeans_engine.rows.arrays import read_only
from kmeans_engine.runtime.types import Array


class RunState(ABC):
    """The clusters of one run. All centroids are in the units of `points`.

    Attributes:
        centroids: The latest centroids, which each iteration may change in place.
        costs: What each cluster costs about them.
        cost: The sum of those.
        exact: Whether each label names the nearest centroid.
        seeds: For each cluster that was refilled, the row at which it last began again.
        survivors: The id that each cluster had at the start, or None while no cluster has been dropped.
    """

    centroids: Array
    costs: Array
    exact: bool

    def __init__(self, points: PointSet) -> None:
        self.points = points
        self.cost = math.inf
        self.seeds: dict[int, int] = {}
        self.survivors: Array | None = None

    @abstractmethod
    def iterate(self, triggers: list[Trigger]) -> list[Iteration]:
        """Take at least one iteration, and at most as many as it takes for a trigger to go off."""

    @abstractmethod
    def finish(self) -> None:
        """The last assignment. It leaves no cluster empty: one that no row can refill is dropped.

        A plug-in calculator or a labeller may leave a cluster empty whatever its centroid, so then the cluster stays.
        """

    @abstractmethod
    def pass_cost(self) -> float | None:
        """What a run would cost that had stopped one iteration ago, or None if its labels need not be the latest."""

    @abstractmethod
    def latest_labels(self) -> Array:
        """Each row's cluster in the latest pass. The next pass may change the array."""

    @abstractmethod
    def previous_centroids(self) -> Array:
        """Those that gave the latest labels. The next pass may change the array."""

    @abstractmethod
    def latest_sizes(self) -> Array:
        """The rows of positive weight in each cluster."""

    @abstractmethod
    def all_sizes(self) -> Array:
        """The rows in each cluster, those of zero weight included."""

    @abstractmethod
    def latest_weights(self) -> Array:
        """The total weight of each cluster."""

    @abstractmethod
    def latest_shifts(self) -> Array:
        """How far each centroid moved in the latest iteration."""

    @abstractmethod
    def variance(self) -> float:
        """The mean variance of the columns."""

    def latest_centroids(self) -> Array:
        return read_only(self.centroids.copy())

    def scale(self) -> Array:
        return self.points.scale

    def costs_between(self, rows: Any, centroids: Any) -> Array:
        return self.points.costs(rows, centroids)

    def distances_between(self, rows: Any, centroids: Any) -> Array:
        return self.points.metric.to_lengths(self.points.costs(rows, centroids))

    def _note_refill(self, clusters: Array, rows: Array) -> None:
        self.seeds.update(zip(clusters.tolist(), rows.tolist(), strict=True))

    def _note_drop(self, kept: Array) -> None:
        """The clusters for which `kept` is true close ranks."""
        ids = np.flatnonzero(kept)
        self.seeds = {new: self.seeds[old] for new, old in enumerate(ids.tolist()) if old in self.seeds}
        self.survivors = ids if self.survivors is None else self.survivors[ids]

"""What a metric is."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from kmeans_engine.rows.blocks import RowBlocks
from kmeans_engine.runtime.types import Array


class Metric(ABC):
    """A cost between a row and a centroid, and the centre that makes it least.

    `costs` and `centre` define a metric in plain numpy. The other members tell the compiled passes how to reach the
    same answers: those work out squared Euclidean distances between prepared rows, with a scale on each column.

    Attributes:
        name: What stands for it in settings and in files.
        spherical: Whether a centroid is its cluster's mean brought to unit length, and not the mean itself.
        scalable: Whether columns may have other scales than those that `scale` gives.
        rooted: Whether the distance that users are given is the square root of the cost, and not the cost itself.
    """

    name: ClassVar[str]
    spherical: ClassVar[bool]
    scalable: ClassVar[bool]
    rooted: ClassVar[bool]

    @abstractmethod
    def costs(self, rows: Array, centroids: Array) -> Array:
        """What each row would cost in each cluster: n x k."""

    @abstractmethod
    def centre(self, rows: Array, weights: Array) -> Array:
        """The centroid at which the weighted cost of these rows is least."""

    @abstractmethod
    def prepared(self, rows: RowBlocks) -> RowBlocks:
        """The rows as the passes must read them."""

    @abstractmethod
    def projected(self, centroids: Array) -> Array:
        """The nearest valid centroids. Those that are valid keep their bits."""

    @abstractmethod
    def scale(self, d: int) -> Array:
        """The factor on each of d columns that makes a squared distance between prepared rows a cost."""

    def to_distances(self, costs: Array) -> Array:
        """Turn costs into distances, in place."""
        return np.sqrt(costs, out=costs) if self.rooted else costs

    def radii(self, costs: Array, weights: Array) -> Array:
        """The distance at which a row has its cluster's mean cost: zero where a cluster has no weight."""
        return self.to_distances(np.divide(costs, weights, out=np.zeros(len(costs)), where=weights > 0))

    def __str__(self) -> str:
        return self.name

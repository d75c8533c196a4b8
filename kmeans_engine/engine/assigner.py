"""What an assigner is."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from kmeans_engine.engine.multiset import MergedMultiset
from kmeans_engine.kernels.queue.jobs import Step
from kmeans_engine.points.values import RowValues
from kmeans_engine.runtime.types import Array


class Assigner(ABC):
    """Makes the passes of one run, on threads or on Spark, and remembers which cluster each row is in.

    Later centroids must lie within the extent of the points and the first centroids, as means and rows do.
    Apart from `labels`, no answer grows with the rows.

    Attributes:
        centroids: Those of the latest pass, or before it the first. Always the same array.
        exact: Whether each label names the nearest centroid.
        workers: How many workers the steps that follow a pass may be cut for.
    """

    def __init__(self, centroids: Array, *, exact: bool, workers: int) -> None:
        self.centroids = centroids
        self.exact = exact
        self.workers = workers

    @property
    @abstractmethod
    def labels(self) -> Array:
        """Each row's cluster."""

    @abstractmethod
    def assign(self, clusters: MergedMultiset, centroids: Array, then: Sequence[Step] = ()) -> None:
        """Give each row its cluster among these centroids, merge what changed, and take the steps of `then`.

        If the last of those decides, they change the centroids in place, and all may repeat until it says to stop.
        """

    @abstractmethod
    def recount(self, clusters: MergedMultiset, wanted: Array) -> None:
        """Merge in the whole of each cluster for which `wanted` is true."""

    @abstractmethod
    def first_rows(self, wanted: Array) -> tuple[Array, Array]:
        """The `wanted` clusters that have a row of positive weight, and the index of the first such row in each."""

    @abstractmethod
    def sizes(self) -> Array:
        """The rows in each cluster, those of zero weight included."""

    @abstractmethod
    def squares(self, centroids: Array) -> RowValues:
        """Each row's squared distance to the centroid that its label names."""

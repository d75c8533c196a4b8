"""Running calculators over the blocks of a point set."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from kmeans_engine.engine.calculator import CentroidCalculator
from kmeans_engine.engine.multiset import LocalMultiset, MergedMultiset, Placement
from kmeans_engine.kernels.measure import squares_to_own
from kmeans_engine.points.blocks import Block
from kmeans_engine.points.values import RowValues
from kmeans_engine.runtime.types import Array

if TYPE_CHECKING:
    from kmeans_engine.points.point_set import PointSet


class Assignment:
    """Which cluster each row is in. Labels and bounds are a cache beside their block.

    Later centroids must lie within the extent of the points and the first centroids, as means and rows do.
    `once` says that there will probably be a single pass, so that bounds are not worth preparing.

    A run needs only `update`, `place`, `squares` and `sizes`, whose answers do not grow with the rows. So a
    point set whose rows live elsewhere can bring its own.
    """

    def __init__(self, points: "PointSet", centroids: Array, *, once: bool) -> None:
        points.pool.check_cancel()
        self.labels = np.full(len(points), -1, np.int32)
        self._points, self._nanoseconds = points, points.source.nanoseconds(len(centroids))
        self._screen = points.source.screen(centroids, points.scale, points.extent, 0 if once else len(points))
        self._bounds: dict[int, object] = {}

    def assign(self, centroids: Array, origins: Array) -> Iterator[LocalMultiset]:
        """Give each row its nearest centroid, and yield what changed in each block, in block order."""
        if self._bounds:
            self._screen.aim(centroids)

        def calculate(block: Block) -> LocalMultiset:
            if (bounds := self._bounds.get(block.span.start)) is None:
                bounds = self._bounds[block.start] = self._screen.new_bounds(len(block.source))
            return CentroidCalculator.calculate(block, self.labels[block.span], bounds, self._screen, origins)

        return self._points.map(calculate, self._nanoseconds)

    def update(self, clusters: MergedMultiset, centroids: Array) -> tuple[int, float]:
        """One pass, merged into the clusters. Returns how many rows changed cluster, and their weight."""
        moved, moved_weight = 0, 0.0
        for local in self.assign(centroids, clusters.origins):
            clusters.merge(local)
            moved, moved_weight = moved + local.moved, moved_weight + local.moved_weight
        return moved, moved_weight

    def place(self, clusters: MergedMultiset, centroids: Array, *, to_means: bool) -> Placement:
        """Measure the clusters, summing again any whose sums have lost too many digits."""
        while (placement := clusters.place(centroids, to_means=to_means)).stale:
            stale = np.isnan(placement.costs)
            clusters.forget(stale, placement.centroids[stale])
            self.recount(clusters, stale)
        return placement

    def recount(self, clusters: MergedMultiset, wanted: Array) -> None:
        """Merge in the whole of each cluster for which `wanted` is true."""
        for local in self._points.map(
            lambda block: CentroidCalculator.recount(block, self.labels[block.span], wanted, clusters.origins),
            self._nanoseconds / 16,
        ):
            clusters.merge(local)

    def sizes(self, k: int) -> Array:
        """The rows in each cluster, those of zero weight included."""
        return self._points.fold(lambda block: np.bincount(self.labels[block.span], minlength=k))

    def squares(self, centroids: Array) -> RowValues:
        """Each row's squared distance to the centroid of its cluster."""
        squares, ruler = np.empty(len(self.labels)), self._points.source.ruler(centroids, self._points.scale)

        def measure(block: Block) -> None:
            squares_to_own(block.source.data, centroids, ruler, self.labels[block.span], squares[block.span])

        list(self._points.map(measure))
        return RowValues(self._points, squares)

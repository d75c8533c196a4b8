"""Labelled rows, and how near each is to changing cluster."""

from typing import NamedTuple

import numpy as np

from kmeans_engine.kernels.assign.sparse import SparseScreen
from kmeans_engine.kernels.measure import squares_to_own
from kmeans_engine.kernels.silhouette import add_by_label, find_rivals
from kmeans_engine.kernels.simd.vector import LANES, padded
from kmeans_engine.points.blocks import Block
from kmeans_engine.points.point_set import PointSet
from kmeans_engine.runtime.types import Array


class Rivals(NamedTuple):
    """For each row, the nearest cluster other than its own and the squared distance to it."""

    ids: Array
    squares: Array


class Labelling:
    """Labelled rows, and a centroid for each label that need not be their nearest.

    Attributes:
        squares: Each row's squared distance to the centroid of its label.
        costs: Each cluster's weighted sum of those.
    """

    def __init__(self, points: PointSet, labels: Array, centroids: Array) -> None:
        self.points, self.labels, self.centroids = points, labels, centroids
        self.squares, ruler = np.empty(len(points)), points.source.ruler(centroids, points.scale)

        def measure(block: Block) -> None:
            squares_to_own(block.source.data, centroids, ruler, labels[block.span], self.squares[block.span])

        list(points.map(measure, 1 + points.source.width / 2))
        self.costs = self.totals(self.squares)

    def totals(self, values: Array) -> Array:
        """Each cluster's sum of weight x value."""
        totals = np.zeros(len(self.centroids))
        add_by_label(self.labels, values, self.points.given_weights, totals)
        return totals

    def rivals(self, surcharges: Array | float = 0.0) -> Rivals:
        """A cluster's surcharge is added to the squared distances to it. There must be at least two clusters."""
        n, search = len(self.points), self._search_sparse if self.points.sparse else self._search_dense
        search(surcharges, rivals := Rivals(np.empty(n, np.int32), np.empty(n)))
        return rivals

    def _search_dense(self, surcharges: Array | float, out: Rivals) -> None:
        k, d = self.centroids.shape
        table = np.zeros((padded(k), d + 1))
        table[:k, :d], table[:k, d], table[k:, d] = self.centroids, surcharges, np.inf
        panels = np.ascontiguousarray(table.reshape(-1, LANES, d + 1).transpose(0, 2, 1))

        def search(block: Block) -> None:
            span = block.span
            find_rivals(block.rows, self.labels[span], panels, block.scale, out.ids[span], out.squares[span])

        list(self.points.map(search, 8 + len(table) * (d + 2) / 10))

    def _search_sparse(self, surcharges: Array | float, out: Rivals) -> None:
        k, screen = len(self.centroids), SparseScreen(self.centroids, self.points.scale)

        def search(block: Block) -> None:
            screen.distances(block.source.data, table := np.empty((len(block.source), k)), root=False)
            table += surcharges
            table[np.arange(len(table)), self.labels[block.span]] = np.inf
            out.ids[block.span], out.squares[block.span] = table.argmin(axis=1), table.min(axis=1)

        list(self.points.map(search, self.points.source.nanoseconds(k) + 10 * k))


def nearest_labels(points: PointSet, centroids: Array) -> Array:
    """One pass that keeps neither bounds nor sums."""
    labels, source, scale = np.empty(len(points), np.int32), points.source, points.scale
    entries = len(points) * source.width
    screen = (
        SparseScreen(centroids, scale, entries) if points.sparse else source.screen(centroids, scale, points.extent)
    )

    def label(block: Block) -> None:
        screen.label(block.source.data, labels[block.span])

    list(points.map(label, single_pass(len(points), source.nanoseconds(len(centroids)))))
    return labels


def single_pass(rows: int, nanoseconds: float) -> float:
    """The time a row by which to cut a lone pass into blocks. Under 2 ms, a second thread would only slow it."""
    return nanoseconds if rows * nanoseconds > 2e6 else 1 / rows


def allows_single_moves(points: PointSet) -> bool:
    """Hartigan's rule is worked out for plain means, and its kernels read dense rows."""
    return points.metric == "euclidean" and not points.sparse

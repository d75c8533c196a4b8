"""Cluster multisets as arrays, and their merge. `kernels/sums.py` derives the accuracy."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from kmeans_engine.kernels.assign import sparse
from kmeans_engine.kernels.assign.screen import Moves
from kmeans_engine.kernels.update import sums
from kmeans_engine.points.blocks import Block
from kmeans_engine.rows.arrays import read_only
from kmeans_engine.runtime.types import Array

if TYPE_CHECKING:
    from kmeans_engine.points.point_set import PointSet


class LocalMultiset(NamedTuple):
    """What one block adds to each cluster and takes from it: counts, weights, sums and squares."""

    places: Array  # each cluster's row in `table`, or -1 where nothing changed
    table: Array
    moved: int
    moved_weight: float
    sparse_moves: tuple[Any, ...] | None  # sparse rows are merged one by one: a table of their sums would be dense

    @classmethod
    def of(cls, block: Block, labels: Array, moves: Moves, origins: Array) -> "LocalMultiset":
        rows, weights, scale, sparse_moves = block.source.data, block.given_weights, block.scale, None
        if block.source.sparse:  # the header columns need only each row's length
            sparse_moves = rows, weights, labels, moves.rows, moves.previous
            rows, origins = read_only(np.sqrt(block.source.row_squares())[:, None]), np.zeros((len(origins), 1))
        k, d = origins.shape
        places, table = np.empty(k, np.int32), np.empty((min(k, 2 * len(moves.rows)), sums.HEADER + d))
        moved, weight = sums.tally(rows, weights, labels, moves.rows, moves.previous, origins, scale, places, table)
        return cls(places, table[:, : sums.HEADER].copy() if sparse_moves else table, moved, weight, sparse_moves)


class Placement(NamedTuple):
    """Centroids, and what the clusters cost about them. The cost of a stale cluster is NaN."""

    centroids: Array
    costs: Array
    cost: float
    max_shift: float
    stale: int
    empty: int


class MergedMultiset:
    """The clusters of all blocks, each summed about an origin of its own."""

    def __init__(self, centroids: Array, points: "PointSet") -> None:
        k, d = centroids.shape
        self._scale, self._spherical, self._sparse = points.scale, points.metric == "cosine", points.sparse
        self.origins = np.zeros((k, d)) if points.sparse else centroids.copy()
        self.totals = np.zeros((k, sums.HEADER + d))

    @property
    def counts(self) -> Array:
        """The rows of positive weight in each cluster."""
        return self.totals[:, sums.COUNT].astype(np.int64)

    @property
    def weights(self) -> Array:
        return self.totals[:, sums.WEIGHT].copy()

    def merge(self, local: LocalMultiset) -> None:
        sums.merge(self.totals, local.places, local.table)
        if local.sparse_moves:
            sparse.add_moves(self.totals, *local.sparse_moves)

    def add(self, totals: Array) -> None:
        """Merge the totals of other rows, taken about the same origins."""
        self.totals = added_totals(self.totals, totals)

    def place(self, centroids: Array, *, to_means: bool) -> Placement:
        """Measure the clusters about these centroids, or about their means. An empty one keeps its centroid."""
        placed, costs = np.empty(centroids.shape), np.empty(len(centroids))
        facts = sums.place_and_measure(
            self.totals, self.origins, self._scale, centroids, to_means, self._spherical, self._sparse, placed, costs
        )
        return Placement(placed, costs, *facts)

    def forget(self, clusters: Array, centroids: Array) -> None:
        """Drop the sums of these clusters, so that they start again about the given centroids."""
        if not self._sparse:
            header = self.totals[clusters, : sums.HEADER].T[:, :, None]
            weight, weight_error = header[sums.WEIGHT], header[sums.WEIGHT_ERROR]
            # Rounding never quite reaches zero from elsewhere, so a coordinate that may be zero is made so.
            doubt = np.sqrt(weight_error) * np.sqrt(header[sums.SQUARES_ERROR]) * (weight > 2 * weight_error)
            self.origins[clusters] = centroids * (np.abs(centroids * self._scale * weight) >= doubt)
        self.totals[clusters] = 0


def added_totals(first: Array, second: Array) -> Array:
    """The sum of two tables of totals. Their error bounds add up, and gain the rounding of this addition."""
    totals, errors = first + second, [sums.WEIGHT_ERROR, sums.SQUARES_ERROR]
    rounded = np.abs(totals[:, [sums.WEIGHT, sums.SQUARES]]) * (second[:, [sums.WEIGHT_ERROR]] > 0)
    totals[:, errors] += rounded * (np.finfo(np.float64).eps / 2)
    return np.asarray(totals)

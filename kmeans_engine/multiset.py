"""Cluster multisets as arrays, and their merge. `kernels/sums.py` derives the accuracy."""

from typing import NamedTuple

import numpy as np

from kmeans_engine.blocks import Block
from kmeans_engine.kernels import sums
from kmeans_engine.kernels.jit import Array
from kmeans_engine.kernels.screen import Moves


class LocalMultiset(NamedTuple):
    """What one block adds to each cluster and takes from it: counts, weights, sums and squares."""

    places: Array  # each cluster's row in `table`, or -1 where nothing changed
    table: Array
    moved: int
    moved_weight: float

    @classmethod
    def of(cls, block: Block, labels: Array, moves: Moves, origins: Array) -> "LocalMultiset":
        k, d = origins.shape
        places, table = np.empty(k, np.int32), np.empty((min(k, 2 * len(moves.rows)), sums.HEADER + d))
        moved, weight = sums.tally(block.rows, block.given_weights, labels, *moves, origins, block.scale, places, table)
        return cls(places, table, moved, weight)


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

    def __init__(self, origins: Array, scale: Array) -> None:
        k, d = origins.shape
        self.origins, self._scale = origins.copy(), scale
        self._totals = np.zeros((k, sums.HEADER + d))

    @property
    def counts(self) -> Array:
        """The rows of positive weight in each cluster."""
        return self._totals[:, sums.COUNT].astype(np.int64)

    @property
    def weights(self) -> Array:
        return self._totals[:, sums.WEIGHT].copy()

    def merge(self, local: LocalMultiset) -> None:
        sums.merge(self._totals, local.places, local.table)

    def place(self, centroids: Array, *, to_means: bool) -> Placement:
        """Measure the clusters about these centroids, or about their means. An empty one keeps its centroid."""
        placed, costs = np.empty(centroids.shape), np.empty(len(centroids))
        facts = sums.place_and_measure(self._totals, self.origins, self._scale, centroids, to_means, placed, costs)
        return Placement(placed, costs, *facts)

    def forget(self, clusters: Array, centroids: Array) -> None:
        """Drop the sums of these clusters, so that they start again about the given centroids."""
        weight, weight_error, squares_error = self._totals[clusters][
            :, [sums.WEIGHT, sums.WEIGHT_ERROR, sums.SQUARES_ERROR], None
        ].transpose(1, 0, 2)
        # Rounding never quite reaches zero from elsewhere, so a coordinate that may be zero is made so.
        noise = np.abs(centroids * self._scale) * weight < np.sqrt(weight_error) * np.sqrt(squares_error)
        self.origins[clusters] = np.where(noise & (weight > 2 * weight_error), 0.0, centroids)
        self._totals[clusters] = 0

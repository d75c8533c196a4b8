"""Rows that the driver has asked for."""

from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import issparse, vstack

from kmeans_engine.points.values import RowValues, first_distinct
from kmeans_engine.runtime.types import Array
from kmeans_engine.spark.columns import as_dense
from kmeans_engine.spark.partition import Partition


class Picked(NamedTuple):
    """Some rows, with their weights and values. A job that picks indices brings these along, to save the next."""

    indices: Array
    rows: Any
    weights: Array
    values: Array

    @staticmethod
    def of(partition: Partition, indices: Array, values: RowValues | None = None) -> "Picked | None":
        """The rows at these of a partition's own indices, or None if there are none."""
        if not len(indices):
            return None
        own = np.ones(len(indices)) if values is None else values.at(indices)
        rows = partition.blocks.stored.part(indices).table
        return Picked(partition.start + indices, rows, partition.weights_at(indices), own)

    def part(self, places: Array) -> "Picked":
        return Picked(*(field[places] for field in self))

    def find(self, indices: Array) -> "Picked | None":
        """These rows, if they are all here."""
        order = np.argsort(self.indices)
        places = order[np.searchsorted(self.indices, indices, sorter=order) % len(order)]
        return self.part(places) if np.array_equal(self.indices[places], indices) else None

    def largest(self, count: int) -> "Picked":
        """Up to `count` distinct rows, largest value first, ties to the lowest index."""
        ordered = self.part(np.lexsort((self.indices, -self.values)))
        return ordered.part(first_distinct(np.asarray(as_dense(ordered.rows), np.float64))[:count])


def joined(first: Picked | None, second: Picked | None) -> Picked | None:
    if first is None or second is None:
        return second if first is None else first
    pairs = zip(first, second, strict=True)
    return Picked(*((vstack if issparse(pair[0]) else np.concatenate)(pair) for pair in pairs))

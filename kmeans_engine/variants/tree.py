"""The tree of splits that bisecting builds."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from kmeans_engine.convergence.criteria import ConvergenceCriterion
from kmeans_engine.points.compact import UsedColumns
from kmeans_engine.rows.arrays import read_only
from kmeans_engine.runtime.checks import whole_number
from kmeans_engine.runtime.types import Array


@dataclass(frozen=True, eq=False)
class ClusterNode:
    """A cluster in the tree of splits, as it was when it was made.

    Attributes:
        id: Its label in every cut that holds it. A first half keeps its parent's id, and a second takes the next.
        coordinates: Those of the centroid, in the `used` columns.
        weight: The total weight of its rows.
        cost: What they cost about the centroid.
        used: The columns outside which the centroid is zero, or None for all.
    """

    id: int
    coordinates: Array = field(repr=False)
    weight: float
    cost: float
    used: UsedColumns | None = field(default=None, repr=False)

    @property
    def centroid(self) -> Array:
        """In the data's own units, and in all columns."""
        return read_only(self.coordinates if self.used is None else centroids_of([self])[0])

    def coordinates_in(self, used: UsedColumns | None) -> Array:
        """Those in its own columns, or in some of them."""
        if used is None or used is self.used:
            return self.coordinates
        return self.coordinates[used.indices if self.used is None else self.used.indices.searchsorted(used.indices)]


class Split(NamedTuple):
    """One cluster and its two halves, with the rule that ended their fit."""

    parent: ClusterNode
    halves: tuple[ClusterNode, ...]
    stop_reason: ConvergenceCriterion


@dataclass(frozen=True, eq=False)
class SplitTree:
    """All the rows as one cluster, and the splits in the order in which they were made."""

    root: ClusterNode
    splits: tuple[Split, ...] = field(repr=False)

    def cut(self, k: int) -> tuple[ClusterNode, ...]:
        """The clusters after the first k - 1 splits, in order of id."""
        if whole_number("k", k) > len(self.splits) + 1:
            raise ValueError(f"k={k} exceeds the tree's {len(self.splits) + 1} clusters; lower k or fit a larger one.")
        leaves = {0: self.root} | {half.id: half for split in self.splits[: k - 1] for half in split.halves}
        return tuple(leaves.values())


def centroids_of(nodes: Sequence[ClusterNode]) -> Array:
    """A new table, with a row for each node."""
    first = nodes[0]
    table = np.zeros((len(nodes), len(first.coordinates) if first.used is None else first.used.d))
    for row, node in zip(table, nodes, strict=True):
        row[slice(None) if node.used is None else node.used.indices] = node.coordinates
    return table

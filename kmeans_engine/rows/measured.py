"""Rows whose cost is not their squared distance as they are stored, and what a metric must do to measure rows."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple, NoReturn, Protocol

import numpy as np

from kmeans_engine.rows.blocks import Block, RowBlocks
from kmeans_engine.rows.kinds import Rows
from kmeans_engine.runtime.types import Array


class RunnersUp(NamedTuple):
    """For each row, the nearest cluster other than its own, and what the row would cost there."""

    ids: Array
    squares: Array


class Measurer(ABC):
    """Centroids, ready to be measured against rows that their metric has prepared. Threads may share one."""

    def __init__(self, centroids: Array, scale: Array) -> None:
        self.centroids = centroids
        self.scale = scale

    @abstractmethod
    def labels(self, rows: RowBlocks) -> Array:
        """The id of each row's nearest centroid, as int32. Ties go to the lowest id."""

    @abstractmethod
    def costs(self, rows: RowBlocks, labels: Array) -> Array:
        """What each row costs about the centroid that its label names."""

    @abstractmethod
    def ranked(self, rows: RowBlocks, m: int) -> tuple[Array, Array]:
        """The ids of each row's m nearest centroids, nearest first, and its costs about them: both n x m."""

    @abstractmethod
    def runners_up(self, rows: RowBlocks, labels: Array, surcharges: Array) -> RunnersUp:
        """A cluster's surcharge is added to the costs about it. There must be at least two clusters."""

    @abstractmethod
    def block_costs(self, rows: RowBlocks, block: Block) -> Array:
        """What each row of a block of `rows` would cost in each cluster, in a new array."""

    @abstractmethod
    def fill_distances(self, rows: RowBlocks, out: Array) -> None:
        """Write the distance that users are given, from each row to each centroid."""

    def nearest(self, rows: RowBlocks) -> tuple[Array, Array]:
        """The `labels`, and the `costs` under them."""
        labels = self.labels(rows)
        return labels, self.costs(rows, labels)

    def table(self, rows: RowBlocks) -> Array:
        """What each row would cost in each cluster: n x k."""
        return np.concatenate(list(rows.map(lambda block: self.block_costs(rows, block), self.table_work(rows))))

    def table_work(self, rows: RowBlocks) -> float:
        """The work on each row of `block_costs`. It is large enough to keep a block's table small."""
        return len(self.centroids) * (4 + rows.stored.width / 8)


class Measuring(Protocol):
    """What rows need of their metric."""

    def measurer(self, centroids: Array, scale: Array) -> Measurer: ...


class MeasuredRows(Rows):
    """Dense rows that carry their metric, so that no pass can take them for Euclidean ones.

    Attributes:
        vectors: Under a metric with an embedding, the same rows in that.
    """

    def __init__(self, held: Array, metric: Measuring, vectors: Rows | None = None) -> None:
        super().__init__(held)
        self.metric = metric
        self.vectors = vectors

    @classmethod
    def of(cls, rows: Rows, metric: Measuring) -> "MeasuredRows":
        if rows.sparse:
            raise ValueError(f'points is sparse, but metric="{metric}" reads dense rows; pass points.toarray().')
        return cls(rows.held, metric)

    def part(self, which: slice | Array) -> Rows:
        vectors = None if self.vectors is None else self.vectors.part(which)
        return MeasuredRows(super().part(which).held, self.metric, vectors)

    def ruler(self, centroids: Array, scale: Array) -> Any:
        self.refuse_squares()

    def refuse_squares(self) -> NoReturn:
        raise ValueError(f'This works out squared distances, which metric="{self.metric}" does not; use "euclidean".')

"""Measuring by tables of all costs, a block at a time, for metrics that have no screen."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from kmeans_engine.rows.blocks import Block, RowBlocks
from kmeans_engine.rows.measured import Measurer, RunnersUp
from kmeans_engine.runtime.types import Array


class Converting(Protocol):
    """What a measurer needs of its metric."""

    def to_distances(self, costs: Array) -> Array: ...


class TableMeasurer(Measurer):
    """A subclass gives `block_costs`, and all else is read off those tables."""

    def __init__(self, metric: Converting, centroids: Array, scale: Array) -> None:
        super().__init__(centroids, scale)
        self._to_distances = metric.to_distances

    def labels(self, rows: RowBlocks) -> Array:
        return self.nearest(rows)[0]

    def nearest(self, rows: RowBlocks) -> tuple[Array, Array]:
        return self._cheapest(rows, lambda span, table: table)

    def costs(self, rows: RowBlocks, labels: Array) -> Array:
        costs = np.empty(len(rows))

        def pick(span: slice, table: Array) -> None:
            costs[span] = table[np.arange(len(table)), labels[span]]

        self._read(rows, pick)
        return costs

    def ranked(self, rows: RowBlocks, m: int) -> tuple[Array, Array]:
        ids = np.empty((len(rows), m), np.int32)
        costs = np.empty((len(rows), m))

        def rank(span: slice, table: Array) -> None:
            ids[span] = np.argsort(table, axis=1, kind="stable")[:, :m]
            costs[span] = np.take_along_axis(table, ids[span], axis=1)

        self._read(rows, rank)
        return ids, costs

    def runners_up(self, rows: RowBlocks, labels: Array, surcharges: Array) -> RunnersUp:
        def without_own(span: slice, table: Array) -> Array:
            table += surcharges
            table[np.arange(len(table)), labels[span]] = np.inf
            return table

        return RunnersUp(*self._cheapest(rows, without_own))

    def fill_distances(self, rows: RowBlocks, out: Array) -> None:
        def fill(span: slice, table: Array) -> None:
            out[span] = self._to_distances(table)

        self._read(rows, fill)

    def _cheapest(self, rows: RowBlocks, adjusted: Callable[[slice, Array], Array]) -> tuple[Array, Array]:
        ids = np.empty(len(rows), np.int32)
        costs = np.empty(len(rows))

        def choose(span: slice, table: Array) -> None:
            table = adjusted(span, table)
            ids[span] = table.argmin(axis=1)
            costs[span] = table[np.arange(len(table)), ids[span]]

        self._read(rows, choose)
        return ids, costs

    def _read(self, rows: RowBlocks, reader: Callable[[slice, Array], None]) -> None:
        """Give `reader` each block's span and table, on the workers."""

        def read(block: Block) -> None:
            reader(block.span, self.block_costs(rows, block))

        list(rows.map(read, self.table_work(rows)))

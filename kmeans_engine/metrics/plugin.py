"""Running a user's metric on the workers, and checking its answers."""

from typing import Protocol

import numpy as np

from kmeans_engine.kernels.update.members import Members
from kmeans_engine.metrics.tables import Converting, TableMeasurer
from kmeans_engine.rows.arrays import read_only
from kmeans_engine.rows.blocks import Block, RowBlocks
from kmeans_engine.runtime.limits import check_memory
from kmeans_engine.runtime.types import Array

_ROUNDING = 1e-9  # a cost may fall this far below zero, relative to the squared length of a row


class Definition(Converting, Protocol):
    """The two methods that a user writes."""

    def costs(self, rows: Array, centroids: Array) -> Array: ...

    def centre(self, rows: Array, weights: Array) -> Array: ...


class PluginMeasurer(TableMeasurer):
    """Asks `costs` for each block's table."""

    def __init__(self, metric: Definition, centroids: Array, scale: Array) -> None:
        super().__init__(metric, centroids, scale)
        self._metric = metric

    def block_costs(self, rows: RowBlocks, block: Block) -> Array:
        block.stored.peak(block.start, rows.columns)  # refuses NaN and infinity, which `costs` could hide
        return checked_costs(self._metric, np.asarray(block.rows, np.float64), self.centroids)

    def table_work(self, rows: RowBlocks) -> float:
        """It also bounds the n x k x d array that `costs` is likely to make."""
        return 4.0 * self.centroids.size


def plugin_centres(metric: Definition, rows: RowBlocks, members: Members, clusters: Array, centroids: Array) -> Array:
    """A `Centring`, with a worker for each cluster."""
    sizes = members.sizes[clusters]
    d = centroids.shape[1]
    held = int(np.sort(sizes)[-rows.pool.workers :].sum())
    check_memory(8 * d * held, f"Copying the clusters for {type(metric).__name__}.centre", "pass `sample`")

    def place(cluster: int) -> float:
        indices = members.of(cluster)
        own = rows.take(indices)
        weights = rows.weights[indices] if len(rows.weights) else np.ones(len(indices))
        centroids[cluster] = checked_centre(metric, own, weights)
        return float((weights * checked_costs(metric, own, centroids[[cluster]])[:, 0]).sum())

    rows.pool.expect(8.0 * d * sizes.sum())
    return np.array(list(rows.pool.map(place, clusters.tolist())))


def plugin_shifts(metric: Definition, old: Array, new: Array) -> Array:
    """What each old centroid costs about its new one: exactly zero if they are the same."""
    costs = np.zeros(len(old))
    for cluster in np.flatnonzero((old != new).any(axis=1)):
        costs[cluster] = checked_costs(metric, old[[cluster]], new[[cluster]])[0, 0]
    return costs


def checked_costs(metric: Definition, rows: Array, centroids: Array) -> Array:
    """A float64 copy of the metric's answer, in which a cost that rounding took below zero is zero."""
    name = f"{type(metric).__name__}.costs"
    costs = np.array(metric.costs(read_only(rows), read_only(centroids)), np.float64)
    if costs.shape != (shape := (len(rows), len(centroids))):
        raise ValueError(f"{name} returned shape {costs.shape}; return {shape}, a cost for each row and centroid.")
    if costs.min() >= 0 and costs.max() < np.inf:
        return costs
    floors = -_ROUNDING * (1 + np.einsum("ij,ij->i", rows, rows))
    if len(faults := np.argwhere(~((costs >= floors[:, None]) & (costs < np.inf)))):
        row, cluster = faults[0]
        raise ValueError(
            f"{name} returned {costs[row, cluster]} for the row {_brief(rows[row])} and the centroid "
            f"{_brief(centroids[cluster])}; return finite costs of zero or more."
        )
    return np.maximum(costs, 0.0, out=costs)


def checked_centre(metric: Definition, rows: Array, weights: Array) -> Array:
    centre = np.asarray(metric.centre(read_only(rows), read_only(weights)), np.float64)
    if centre.shape != rows.shape[1:] or not np.isfinite(centre).all():
        raise ValueError(
            f"{type(metric).__name__}.centre returned {_brief(centre)} for {len(rows):,} rows; "
            f"return one row of {rows.shape[1]} finite numbers."
        )
    return centre


def _brief(values: Array) -> str:
    return np.array2string(values, precision=4, threshold=6, edgeitems=2)

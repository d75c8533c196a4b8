"""The cheapest labels under limits on rows."""

import numpy as np

from kmeans_engine.kernels.size_limits.costs import weigh
from kmeans_engine.points.local import LocalPoints
from kmeans_engine.runtime.types import Array
from kmeans_engine.size_limits.costs import Costs, Workspace
from kmeans_engine.size_limits.nearest import NearestLabels
from kmeans_engine.size_limits.placing import Placing
from kmeans_engine.size_limits.quotas import Range
from kmeans_engine.size_limits.transport import Transport

_NEARLY_FULL = 0.9  # of its most rows: such a cluster will probably fill up with the overflow of others
_SWAMPING = 2.0**17  # times a mean cost: a price above that makes ties of differences past 1e-9 of that cost


class RowLabeller:
    """Where the limits bind on few clusters, it starts from the nearest centroids and reads only those clusters."""

    def __init__(self, points: LocalPoints, limits: Range, start: Array | None) -> None:
        self._limits = limits
        self._space = Workspace(points, len(limits.most))
        self._costs = Costs(points, self._space)
        self._nearest = NearestLabels(points)
        if points.weighted:
            factors = cost_factors(points.given_weights)
            costing = weigh(factors, factors, np.zeros(self._space.k), self._costs.costing, self._space.tiles)
            self._placing = Placing(self._space, costing, len(points))
        else:
            self._placing = Placing(self._space, self._costs.costing, len(points), screened=self._costs.screened)
        if start is not None:
            self._placing.labels[:] = start
        self._transport = Transport(self._placing)
        self._may_be_loose = limits.least.sum() < len(points) * _NEARLY_FULL

    @property
    def may_lose_costs(self) -> bool:
        """Whether the last prices were so large that their rounding could decide the labels of some cluster."""
        placing = self._placing
        largest = np.abs(self._transport.prices).max()
        return bool(((placing.costs > 0) & (placing.costs < largest / _SWAMPING * placing.loads)).any())

    def __call__(self, centroids: Array) -> tuple[Array, int]:
        self._costs.aim(centroids)
        prices = self._transport.prices
        loose = self._may_be_loose and prices.min() >= 0 and np.count_nonzero(prices) <= len(prices) / 2
        labels = self._from_nearest(centroids) if loose else None
        if labels is None:
            self._transport.solve(self._limits)
            labels = self._placing.labels
        return labels, self._space.take_count()

    def _from_nearest(self, centroids: Array) -> Array | None:
        """None if too many rows would have to move."""
        space, limits = self._space, self._limits
        nearest = self._nearest(centroids)
        space.count(len(nearest) * space.k)
        sizes = np.bincount(nearest, minlength=space.k)
        if limits.admits(sizes):
            self._transport.prices[:] = 0
            return nearest
        crowded = sizes >= _NEARLY_FULL * limits.most
        overflow = np.maximum(0, sizes - limits.most).sum()
        work = overflow * (2000 + 8 * space.work) + sizes[crowded].sum() * space.work
        if (sizes < limits.least).any() or work > len(nearest) * space.work:
            return None
        self._transport.solve_from(nearest, crowded, limits)
        return self._placing.labels


def cost_factors(weights: Array) -> Array:
    """The weights over their mean. A row of no weight gets a trace, so that it goes near if that costs nothing."""
    return np.maximum(weights / weights.mean(), 2.0**-200)

"""Labels under a limit on weight: the fractional optimum, rounded to whole rows and then repaired.

With limits on rows too there are two prices for each cluster. They are found in turn, each given the other.
"""

import numpy as np

from kmeans_engine.kernels.size_limits.costs import pick_rows, weigh
from kmeans_engine.points.local import LocalPoints
from kmeans_engine.rows import passes
from kmeans_engine.runtime.types import Array
from kmeans_engine.size_limits.costs import Costs, Workspace
from kmeans_engine.size_limits.counting import cost_factors
from kmeans_engine.size_limits.placing import Placing
from kmeans_engine.size_limits.quotas import Quotas, Range
from kmeans_engine.size_limits.repair import Repair
from kmeans_engine.size_limits.transport import Transport

_MOST_TURNS = 12


class WeightLabeller:
    """It keeps its last labels unless it finds cheaper ones, so the cost of a fit never rises."""

    may_lose_costs = True  # the repair ends once what is left to gain is a small share of the total

    def __init__(self, points: LocalPoints, quotas: Quotas, start: Array | None) -> None:
        n = len(points)
        k = len(quotas.capacities)
        self._points = points
        self._quotas = quotas
        self._space = space = Workspace(points, k)
        self._costs = Costs(points, space)
        self._labels = start
        self._counts_rows = quotas.rows.least.any() or quotas.rows.most.min() < n

        # Both kinds of price are in the units of `_whole`, in which a row of the mean mass has the factor 1.
        self._mass_prices, self._row_prices = np.zeros((2, k))
        self._mean_mass = quotas.masses.mean()
        shares = quotas.masses / self._mean_mass
        costing = weigh(cost_factors(points.given_weights), shares, self._mass_prices, self._costs.costing, space.tiles)
        self._whole = Transport(Placing(space, costing, n))
        self._massive = rows = np.flatnonzero(quotas.masses)
        costing = pick_rows(rows, self._costs.costing, space.tiles)
        screened = self._costs.screened
        if self._counts_rows:
            costing = weigh(np.ones(len(rows)), 1 / shares[rows], self._row_prices, costing, space.tiles)
            screened = None
        self._fractional = Transport(Placing(space, costing, len(rows), quotas.masses[rows], screened))

    def __call__(self, centroids: Array) -> tuple[Array, int]:
        self._costs.aim(centroids)
        least_cost = self._find_prices()
        repair = Repair(self._whole.placing, self._quotas, self._mass_prices / self._mean_mass, self._row_prices)
        options = [labels for labels in (self._labels, repair.labels(least_cost)) if labels is not None]
        if not options:
            raise ValueError(
                "No assignment within max_weight was found, although the total weight would fit: it takes "
                f"{self._quotas.masses.sum() / self._quotas.capacities.sum(dtype=float):.1%} of the room, and rows "
                "cannot be split. There may be none. Raise max_weight or k, or split the heaviest rows."
            )
        self._labels = min(options, key=lambda labels: self._cost(centroids, labels))
        return self._labels, self._space.take_count()

    def _find_prices(self) -> float:
        """Leaves the whole rows surveyed, within their limits on rows and near those on weight. Returns their cost."""
        quotas, k = self._quotas, self._space.k
        whole, fractional = self._whole.placing, self._fractional.placing
        for _ in range(_MOST_TURNS):
            cost = self._fractional.solve(Range(np.zeros(k, np.int64), quotas.capacities)) / self._mean_mass
            self._mass_prices[:] = self._fractional.prices
            if not self._counts_rows:
                whole.labels[self._massive] = fractional.labels
                whole.survey()
                break
            cost -= self._row_prices[fractional.labels].sum()
            self._whole.solve(quotas.rows)
            self._row_prices[:] = self._whole.prices
            gaps = np.bincount(whole.labels, quotas.masses, k) - quotas.capacities
            if np.where(self._mass_prices > 0, np.abs(gaps), gaps).max() <= 2 * self._mean_mass:
                break
        return abs(float(cost))

    def _cost(self, centroids: Array, labels: Array) -> float:
        return float((passes.squares(self._points.blocks, centroids, labels) * self._points.given_weights).sum())

"""The transportation problem: the cheapest way to share out rows so that each cluster's mass is within its range.

`kernels/size_limits/paths.py` solves it from any prices, in a time that grows with the rows that those misplace.
The prices of the last iteration are usually close. Where they are not, a quarter of the rows gives better ones, and
gets its own start in the same way.
"""

import numpy as np

from kmeans_engine.kernels.size_limits import paths
from kmeans_engine.kernels.size_limits.pieces import settle
from kmeans_engine.rows.passes import refuse_change
from kmeans_engine.runtime.forks import cached_property
from kmeans_engine.runtime.types import Array
from kmeans_engine.size_limits.placing import Placing
from kmeans_engine.size_limits.quotas import Range
from kmeans_engine.workers.pool import PATIENCE_NANOSECONDS

_STRIDE = 4  # a sample has one of each so many rows
_LEAST_SAMPLED = 2  # rows for each cluster, below which a sample says too little
_SAMPLING_ERROR = 3  # rows for each cluster: even a sample's prices misplace this many
_SAMPLE_NANOSECONDS = 50e3  # what a sample takes in Python

_LARGEST_PRICE = 1024
"""Times the total cost. A sample or an earlier iteration can leave a price so large that it swamps the costs."""


class Transport:
    """Solves the problem again and again, as the costs change.

    Attributes:
        placing: The rows.
        prices: For each cluster, those that prove the last solution. The sink's is zero.
    """

    def __init__(self, placing: Placing) -> None:
        n, k, work = len(placing), placing.space.k, placing.space.work
        self.placing = placing
        self.prices = placing.network.prices[:k]
        self._solved = False
        path_work = 400 + k * min(k, 300) / 4 + 16 * work
        # So many misplaced rows take about as long to move as a survey and a sample would.
        self._tolerated = max(_SAMPLING_ERROR * k, (n * work + _SAMPLE_NANOSECONDS) / path_work)
        self._may_sample = n >= max(_STRIDE * _LEAST_SAMPLED * k, 2 * _STRIDE * _SAMPLE_NANOSECONDS / path_work)
        self._restless = True  # whether the last solve began at poor prices

    def solve(self, limits: Range) -> float:
        """Label the rows, and return their sum of mass x cost. Among equal solutions it prefers the present labels."""
        self._solve(limits)
        cost = self.placing.network.cost
        if np.abs(self.prices).max() / _LARGEST_PRICE * (self.placing.total / len(self.placing)) > abs(cost[0]):
            self.prices[:] = 0  # from zero, no price rises by more than the total cost
            self._survey(limits)
            self._balance()
        return float(cost[0])

    def solve_from(self, nearest: Array, crowded: Array, limits: Range) -> None:
        """From each row's cheapest cluster. Only the `crowded` clusters' rows are read, unless others fill up too."""
        self.prices[:] = 0
        self.placing.labels[:] = nearest
        self._survey(limits, crowded)
        self._balance()

    def _solve(self, limits: Range) -> float:
        """Returns about how many rows the first prices misplaced."""
        if self._may_sample and self._restless:
            misplaced = self._price_by_sample(limits)
            self._survey(limits)
        else:
            before = self.placing.labels.copy()
            misplaced = self._survey(limits)
            if self._may_sample and misplaced > _STRIDE * self._tolerated:
                self.placing.labels[:] = before
                self._price_by_sample(limits)
                self._survey(limits)
        self._restless = misplaced > self._tolerated
        self._balance()
        return misplaced

    def _price_by_sample(self, limits: Range) -> float:
        """Solve a sample. Returns about how many of all rows the old prices misplaced.

        Once there are labels, the sample's limits lie about its own loads under those. Then the luck of the draw
        matters only for the rows that move.
        """
        rows, sample = self._sample
        whole, part = self.placing, sample.placing
        whole_loads = part_loads = np.zeros(len(self.prices))
        if self._solved:
            part.labels[:] = whole.labels[rows]
            whole_loads = whole.loads_under(whole.labels)
            part_loads = part.loads_under(part.labels)
        share = part.total / whole.total
        least, most = (np.maximum(0, part_loads + _rounded((limit - whole_loads) * share)) for limit in limits)
        most = np.maximum(least, most).astype(np.int64)
        most[-1] += max(0, part.total - sum(most.tolist()))  # for the rounding of large masses
        return _STRIDE * sample._solve(Range(least.astype(np.int64), most))

    @cached_property
    def _sample(self) -> tuple[Array, "Transport"]:
        """Some rows, and their problem. The draw changes the time, but not the least cost."""
        count = len(self.placing) // _STRIDE
        rows = _STRIDE * np.arange(count) + np.random.default_rng(count).integers(_STRIDE, size=count)
        return rows, Transport(self.placing.subset(rows))

    def _survey(self, limits: Range, clusters: Array | bool = True) -> float:
        """Returns about how many rows the prices misplace."""
        placing, network = self.placing, self.placing.network
        network.least[:], network.most[:] = limits
        network.surveyed[:] = clusters
        placing.survey()
        return paths.begin(network, placing.space.arcs, placing.loads, placing.costs) * len(placing) / placing.total

    def _balance(self) -> None:
        """Move rows until the limits are kept."""
        placing, space = self.placing, self.placing.space
        scratch = space.search, placing.costing.address, space.tiles
        outcome = paths.PAUSED
        while outcome == paths.PAUSED:
            space.pool.check_cancel()
            placing.make_room()
            outcome = paths.balance(placing.network, placing.pieces, space.arcs, *scratch, PATIENCE_NANOSECONDS)
        if outcome == paths.STUCK:
            refuse_change()
        settle(placing.pieces)
        self._solved = True


def _rounded(values: Array) -> Array:
    """Whole numbers with the same running totals, to within a half."""
    totals = np.rint(values.cumsum())
    totals[1:] = totals[1:] - totals[:-1]
    return totals

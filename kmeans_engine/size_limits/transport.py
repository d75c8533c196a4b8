"""The transportation problem: the cheapest way to share out rows so that each cluster's mass is within its range.

`kernels/size_limits/paths.py` solves it from any prices, in a time that grows with the rows that those misplace.
The prices of the last iteration are usually close. Where they are not, a quarter of the rows gives better ones, and
gets its own start in the same way.
"""

import numpy as np

from kmeans_engine.kernels.queue.jobs import Job, Step
from kmeans_engine.kernels.size_limits import paths
from kmeans_engine.kernels.size_limits.costs import pick_rows
from kmeans_engine.kernels.size_limits.pieces import Pieces, group, sort_members
from kmeans_engine.kernels.size_limits.survey import Groups, survey
from kmeans_engine.rows.passes import refuse_change
from kmeans_engine.runtime.forks import cached_property
from kmeans_engine.runtime.types import Array
from kmeans_engine.size_limits.costs import Workspace
from kmeans_engine.size_limits.quotas import NO_MASSES, Range
from kmeans_engine.workers.plan import Plan
from kmeans_engine.workers.pool import PATIENCE_NANOSECONDS

_STRIDE = 4  # a sample has one of each so many rows
_LEAST_SAMPLED = 4  # rows for each cluster, below which a sample says too little
_CHUNK_NANOSECONDS = 4e6
_LEAST_SHARED = 100e3  # nanoseconds of work

_LARGEST_PRICE = 1024
"""Times the total cost. An earlier solve can leave a price that is so large that it would swamp the costs' digits."""


class Transport:
    """Some rows, and how they were last shared out.

    Attributes:
        costing: The job that works out their costs.
        pieces: Where the rows lie.
        prices: Those that prove the last solution, with the sink's at zero. There is padding after the first k.
        loads: Each cluster's mass, at the time of the last survey.
    """

    def __init__(self, space: Workspace, costing: Job, n: int, masses: Array = NO_MASSES) -> None:
        """`masses` is empty if all are 1."""
        self._space = space
        self.costing = costing
        self._n = n
        self._masses = masses
        self._total = int(masses.sum()) if len(masses) else n
        self._grouped = np.empty(n, np.int32)
        self._costs = np.zeros(space.k)
        self._begun = False
        self._restless = True  # whether the last prices were a poor start
        self.pieces = Pieces.empty(n, space.k)
        self.prices = np.zeros(space.arcs.bounds.shape[1])
        self.loads = np.zeros(space.k, np.int64)
        self.labels[:] = self.pieces.rows[:n] % space.k

    @property
    def labels(self) -> Array:
        """Each row's cluster. A row that is split counts where most of it lies."""
        return self.pieces.labels[: self._n]

    def solve(self, limits: Range) -> float:
        """Returns the least sum of mass x cost. Among equal solutions it prefers the present labels."""
        cost = self._solve(limits)[1]
        if np.abs(self.prices).max() * self._total / self._n > _LARGEST_PRICE * abs(cost):
            self.prices[:] = 0  # no price rises from zero by more than the total cost
            self.survey()
            cost = self._balance(limits)
        return cost

    def solve_from(self, nearest: Array, crowded: Array, limits: Range) -> None:
        """From each row's cheapest cluster. Only the `crowded` clusters' rows are read, unless others fill up too."""
        self.prices[:] = 0
        self.labels[:] = nearest
        self.pieces.grades[:] = 0
        self.survey(np.flatnonzero(crowded[nearest]).astype(np.int32))
        self._balance(limits, crowded.copy())

    def survey(self, rows: Array | None = None) -> None:
        """Label all rows, or these, at the present prices. Then each is one piece, and the arcs have their bounds."""
        space = self._space
        space.arcs.bounds[: space.k, : space.k] = np.inf
        self._costs[:] = 0
        before = self.labels.copy()
        self._survey_groups(self.pieces.rows[: self._n] if rows is None else rows)
        self._survey_groups(np.flatnonzero(self.labels != before).astype(np.int32))
        self.regroup()

    def regroup(self) -> None:
        """Make each row one piece, in the cluster of its label."""
        space, pieces, n = self._space, self.pieces, self._n
        pieces.used[0] = n
        pieces.masses[:n] = self._masses if len(self._masses) else 1
        pieces.siblings[:n] = -1
        group(pieces.rows[:n], pieces.labels, self._grouped, pieces.starts)
        self._run(sort_members(self._grouped, self._masses, pieces, self.loads, space.grade_counts), 1, 5.0 * n)

    def settle(self) -> None:
        """Label each row with the cluster of its largest piece."""
        pieces = self.pieces
        arrivals = np.arange(self._n, pieces.used[0])
        arrivals = arrivals[pieces.masses[arrivals] > pieces.masses[pieces.rows[arrivals]]]
        arrivals = arrivals[np.argsort(pieces.masses[arrivals], kind="stable")]
        pieces.labels[pieces.rows[arrivals]] = pieces.labels[arrivals]  # the last of a row's pieces wins
        pieces.used[0] = self._n

    def _solve(self, limits: Range) -> tuple[float, float]:
        """Returns about how many rows the first prices misplaced, and the cost."""
        space = self._space
        may_sample = self._n >= _STRIDE * _LEAST_SAMPLED * space.k
        tolerated = max(3 * space.k, self._n * space.work / _round_work(space))
        if self._restless and may_sample:
            misplaced = self._price_by_sample(limits, self.labels)
            self.survey()
        else:
            before = self.labels.copy()
            self.survey()
            misplaced = np.abs(self._network(limits).excess).sum() / 2 * self._n / self._total
            if may_sample and misplaced > 4 * tolerated:
                self._price_by_sample(limits, before)
                self.labels[:] = before
                self.survey()
        self._restless = misplaced > tolerated
        return misplaced, self._balance(limits)

    def _price_by_sample(self, limits: Range, labels: Array) -> float:
        """Solve a sample. Returns about how many of all rows the old prices misplaced.

        Once there are labels, the sample's limits lie about its own loads under those. Then the luck of the draw
        matters only for the rows that move.
        """
        rows, sample = self._sample
        loads = sample_loads = np.zeros(self._space.k)
        if self._begun:
            sample.labels[:] = labels[rows]
            loads = self._loads_of(labels)
            sample_loads = sample._loads_of(sample.labels)
        share = sample._total / self._total
        least, most = (np.maximum(0, sample_loads + _rounded((limit - loads) * share)) for limit in limits)
        most = np.maximum(least, most).astype(np.int64)
        most[-1] += max(0, sample._total - sum(most.tolist()))
        sample._begun = self._begun
        misplaced, _ = sample._solve(Range(least.astype(np.int64), most))
        return _STRIDE * misplaced

    @cached_property
    def _sample(self) -> tuple[Array, "Transport"]:
        """Some rows, and their problem, which shares these prices."""
        count = self._n // _STRIDE
        rows = _STRIDE * np.arange(count) + np.random.default_rng(count).integers(_STRIDE, size=count)
        masses = self._masses[rows] if len(self._masses) else NO_MASSES
        sample = Transport(self._space, pick_rows(rows, self.costing, self._space.tiles), count, masses)
        sample.prices = self.prices
        return rows, sample

    def _loads_of(self, labels: Array) -> Array:
        return np.bincount(labels, self._masses if len(self._masses) else None, self._space.k)

    def _survey_groups(self, rows: Array) -> None:
        if not len(rows):
            return
        space, pieces = self._space, self.pieces
        groups = Groups(self._grouped, pieces.starts, 16 + int(_CHUNK_NANOSECONDS / space.work))
        group(rows, pieces.labels, groups.rows, groups.starts)
        prices = self.prices, float(np.abs(self.prices).max())
        scratch = space.tiles, space.lowest_steps
        job = survey(groups, self._masses, *prices, pieces, space.arcs.bounds, self._costs, self.costing, *scratch)
        self._run(job, -(-np.diff(groups.starts).max() // groups.chunk), len(rows) * space.work)
        space.count(len(rows) * space.k)

    def _run(self, job: Job, waves: int, work: float) -> None:
        """Run a job with a block for each cluster, this many times over."""
        k = self._space.k
        self._space.pool.expect(work if work > _LEAST_SHARED else 0.0)
        self._space.pool.run(Plan([Step(job, k, wave * k) for wave in range(waves)]))

    def _network(self, limits: Range, surveyed: Array | None = None) -> paths.Network:
        """The state after a survey."""
        k = self._space.k
        prices = self.prices[:k]
        flows = np.where(prices > 0, limits.most, np.where(prices < 0, limits.least, np.clip(self.loads, *limits)))
        excess = np.append(self.loads - flows, flows.sum() - self._total)
        surveyed = np.ones(k, bool) if surveyed is None else surveyed
        progress = self._costs.sum(keepdims=True), np.array([-1])
        return paths.Network(self.prices, self.prices.copy(), surveyed, *limits, flows, excess, *progress)

    def _balance(self, limits: Range, surveyed: Array | None = None) -> float:
        """Move rows until the limits are kept. Returns the cost."""
        space = self._space
        network = self._network(limits, surveyed)
        outcome = paths.PAUSED
        while outcome != paths.BALANCED:
            space.pool.check_cancel()
            scratch = space.search, self.costing.address, space.tiles
            outcome = paths.balance(network, self.pieces, space.arcs, *scratch, PATIENCE_NANOSECONDS)
            if outcome == paths.CROWDED:
                self.pieces = self.pieces.grown()
            if outcome == paths.STUCK:
                refuse_change()
        self.settle()
        self._begun = True
        # If all clusters lie to one side of the sink, it joins the nearest. Otherwise they could drift off together.
        prices = self.prices[: space.k]
        prices -= np.clip(self.prices[space.k], prices.min(), prices.max())
        self.prices[space.k] = 0
        return float(network.cost[0])


def _round_work(space: Workspace) -> float:
    """About the nanoseconds that it takes to find a path and move rows along it."""
    return 1000 + space.k * min(space.k, 300) / 4 + 16 * space.work


def _rounded(values: Array) -> Array:
    """Whole numbers with the same running totals, to within a half."""
    return np.diff(np.rint(np.cumsum(values)), prepend=0)

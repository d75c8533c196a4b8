"""Where some rows lie, and the passes over them that the workers share."""

import numpy as np

from kmeans_engine.kernels.queue.jobs import Job, Step
from kmeans_engine.kernels.size_limits.costs import pick_rows
from kmeans_engine.kernels.size_limits.dijkstra import Network
from kmeans_engine.kernels.size_limits.pieces import ANY_GRADE, PENDING, Pieces, group, make_whole, sort_members
from kmeans_engine.kernels.size_limits.screen import screen
from kmeans_engine.kernels.size_limits.survey import Groups, begin_survey, survey
from kmeans_engine.runtime.types import Array
from kmeans_engine.size_limits.costs import Workspace
from kmeans_engine.size_limits.quotas import NO_MASSES
from kmeans_engine.workers.plan import Plan

_CHUNK_NANOSECONDS = 4e6
_LEAST_SHARED = 300e3  # nanoseconds of work in a survey


class Placing:
    """Rows with masses, and their clusters. At first they are dealt out in turn.

    Attributes:
        costing: The job that works out their costs.
        total: Their mass.
        pieces: Where they lie.
        network: Holds the prices that a survey goes by, and the clusters that it reads.
        loads: Each cluster's mass, when the pieces were last whole.
        costs: Each cluster's sum of mass x cost, at the last survey.
    """

    def __init__(
        self, space: Workspace, costing: Job, n: int, masses: Array = NO_MASSES, screened: Array | None = None
    ) -> None:
        """`masses` is empty if all are 1. `screened` is that of `Costs`, unless the costing adds to their costs."""
        self.space = space
        self.costing = costing
        self.total = int(masses.sum()) if len(masses) else n
        self.pieces = Pieces.empty(n, space.k)
        self.network = Network.empty(space.k)
        self.loads = np.zeros(space.k, np.int64)
        self.costs = np.zeros(space.k)
        self._masses = masses
        self._screened = screened
        self._grouped = np.empty(n, np.int32)
        self._tallies = np.zeros(space.k, np.int64)
        self._surveying: Plan | None = None
        self.labels[:] = self.pieces.rows[:n] % space.k

    def __len__(self) -> int:
        return len(self._grouped)

    @property
    def labels(self) -> Array:
        """Each row's cluster, to read or to write, unless pieces have moved since they were last settled."""
        return self.pieces.labels[: len(self)]

    def subset(self, rows: Array) -> "Placing":
        """Some of the rows, which share these prices."""
        masses = self._masses[rows] if len(self._masses) else NO_MASSES
        part = Placing(self.space, pick_rows(rows, self.costing, self.space.tiles), len(rows), masses, self._screened)
        part.network = part.network._replace(prices=self.network.prices)
        return part

    def loads_under(self, labels: Array) -> Array:
        return np.bincount(labels, self._masses if len(self._masses) else None, self.space.k)

    def survey(self) -> None:
        """Label the rows at the network's prices, and bound the arcs. Then `regroup`."""
        work = len(self) * self.space.work
        self._surveying = self._surveying or Plan([*self._survey_steps(), *self._regrouping_steps()])
        self._tallies[:] = 0
        self.space.pool.expect(work if work > _LEAST_SHARED else 0.0)
        self.space.pool.run(self._surveying)
        self.space.count(self.space.k * int(self._tallies.sum()))

    def regroup(self) -> None:
        """Make each row one piece, in the cluster of its label."""
        self.space.pool.run(Plan(self._regrouping_steps()))

    def make_room(self) -> None:
        """For a move into each cluster."""
        if self.pieces.used[0] + self.space.k > len(self.pieces.rows):
            self.pieces = self.pieces.grown()
            self._surveying = None

    def _survey_steps(self) -> list[Step]:
        space, pieces, k = self.space, self.pieces, self.space.k
        groups = Groups(self._grouped, pieces.starts, self._tallies, 64 + int(_CHUNK_NANOSECONDS / space.work))
        given = groups, self._masses, self.network.prices
        found = space.arcs.bounds, self.costs
        jobs = [survey(*given, pieces, *found, self.costing, space.tiles, space.lowest_steps)]
        if self._screened is not None:
            rooms = space.tiles, space.screenings
            jobs.insert(0, screen(*given, self._screened, pieces.grades, *found, self.costing, *rooms))
        grouping = Step(group(pieces, PENDING + 1, self._grouped))
        waves = range(-(-len(self) // groups.chunk))
        one_pass = [step for job in jobs for step in (grouping, *(Step(job, k, wave * k) for wave in waves))]
        return [Step(begin_survey(self.network.surveyed, pieces, *found)), *one_pass, *one_pass]

    def _regrouping_steps(self) -> list[Step]:
        sorting = sort_members(self._grouped, self._masses, self.pieces, self.loads, self.space.grade_counts)
        grouping = group(self.pieces, ANY_GRADE, self._grouped)
        return [Step(make_whole(self._masses, self.pieces)), Step(grouping), Step(sorting, self.space.k)]

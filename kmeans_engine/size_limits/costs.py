"""What the rows cost in each cluster, as the kernels ask for it."""

import numpy as np

from kmeans_engine.kernels.queue.jobs import Rooms
from kmeans_engine.kernels.simd.memory import shaped
from kmeans_engine.kernels.simd.vector import LANES
from kmeans_engine.kernels.size_limits import costs
from kmeans_engine.kernels.size_limits.arcs import EVALUATIONS, Arcs
from kmeans_engine.kernels.size_limits.dijkstra import Search
from kmeans_engine.kernels.size_limits.pieces import GRADES
from kmeans_engine.kernels.size_limits.screen import Screening
from kmeans_engine.metrics.manhattan import Manhattan
from kmeans_engine.points.local import LocalPoints
from kmeans_engine.rows.arrays import read_only
from kmeans_engine.rows.blocks import Block
from kmeans_engine.runtime.limits import check_memory
from kmeans_engine.runtime.types import Array

_LEAST_SCREENED = 200  # k x d


class Workspace:
    """What the problems of one run share, since they are solved one at a time.

    Attributes:
        work: About the nanoseconds that it takes to find one row's cost in every cluster.
    """

    def __init__(self, points: LocalPoints, k: int) -> None:
        size = 120 * len(points) + 11_000 * k + 12 * k * k
        check_memory(size, f"Keeping size_limits on {k:,} clusters", "lower k or the rows")
        self.k = k
        self.pool = points.pool
        self.work = 10 + k * (points.blocks.stored.width + 2) * (0.5 if points.sparse else 0.04)
        self.arcs = Arcs.empty(len(points), k)
        self.search = Search.empty(k)
        d = 0 if points.sparse else points.dimension
        self.tiles = Rooms.like(costs.Tile.pattern(k, d), self.pool.workers)
        self.screenings = Rooms.like(Screening.pattern(k, d), self.pool.workers)
        self.lowest_steps = Rooms.like((shaped(k, LANES, dtype=np.float64),), self.pool.workers)
        self.grade_counts = np.empty((self.pool.workers, 2 * GRADES), np.int64)

    def count(self, evaluations: int) -> None:
        self.arcs.counters[EVALUATIONS] += evaluations

    def take_count(self) -> int:
        """The evaluations since the last call."""
        evaluations = int(self.arcs.counters[EVALUATIONS])
        self.count(-evaluations)
        return evaluations


class Costs:
    """The costs of some points, up to a constant factor.

    Attributes:
        costing: The job that works them out, for the centroids that were last aimed at.
        screened: Those centroids, scaled, if the float32 screen can stand in for that job and is quicker. Else None.
    """

    def __init__(self, points: LocalPoints, space: Workspace) -> None:
        rows = points.blocks
        self._points = points
        self._centroids = np.zeros((space.k, points.dimension))
        self._scale = read_only(points.scale / points.scale.max())
        self._table = self._norms = None
        screens = points.metric.squared and not points.sparse and self._centroids.size >= _LEAST_SCREENED
        self.screened = self._centroids if screens else None
        if not (points.metric.squared or type(points.metric) is Manhattan):
            work = f'Under metric="{points.metric}", size_limits keeps every row\'s cost in every cluster. That'
            check_memory(8 * len(points) * space.k, work, "lower k or pass fewer rows")
            self._table = np.empty((len(points), space.k))
            self.costing = costs.look_up(self._table, space.tiles)
            return
        if points.sparse:
            self._norms = rows.stored.ruler(self._centroids, points.scale)
            self.costing = costs.compare_sparse(rows.stored.data, self._centroids, self._norms, space.tiles)
        else:
            comparing = costs.compare_dense(self._centroids, points.metric.squared, space.tiles)
            self.costing = costs.read_dense(rows.stored.data, self._scale, comparing, space.tiles)
        if rows.picked is not None:
            self.costing = costs.pick_rows(rows.picked.astype(np.int64), self.costing, space.tiles)

    def aim(self, centroids: Array) -> None:
        np.multiply(centroids, self._scale, out=self._centroids)
        if self._norms is not None:
            self._points.blocks.stored.measure_again(self._centroids, self._norms, slice(0, len(centroids)))
        if (table := self._table) is not None:
            rows = self._points.blocks
            measurer = self._points.metric.measurer(centroids.copy(), rows.scale)

            def tabulate(block: Block) -> None:
                table[block.span] = measurer.block_costs(rows, block)

            list(rows.map(tabulate, measurer.table_work(rows)))

"""The metric of k-medians (Bradley, Mangasarian and Street 1997)."""

import numpy as np

from kmeans_engine.kernels.manhattan import Measures, measure
from kmeans_engine.kernels.queue.jobs import Rooms, Step
from kmeans_engine.kernels.update import medians
from kmeans_engine.kernels.update.members import Members
from kmeans_engine.metrics.metric import BuiltIn
from kmeans_engine.metrics.tables import TableMeasurer
from kmeans_engine.rows.blocks import Block, RowBlocks
from kmeans_engine.rows.measured import Measurer
from kmeans_engine.rows.passes import refuse_row
from kmeans_engine.runtime.limits import check_memory
from kmeans_engine.runtime.types import Array
from kmeans_engine.workers.plan import Plan

_ALL_ROWS = np.empty(0, np.int64)


class Manhattan(BuiltIn):
    """Both cost and distance are the sum of absolute differences. The centre is each column's weighted median."""

    name = "manhattan"
    scalable = True

    def costs(self, rows: Array, centroids: Array) -> Array:
        return np.stack([np.abs(rows - centroid).sum(axis=1) for centroid in centroids], axis=1)

    def centre(self, rows: Array, weights: Array) -> Array:
        """Where a whole interval is least, its middle, as in `numpy.median`."""
        order = np.argsort(rows, axis=0)
        values = np.take_along_axis(rows, order, axis=0)
        shares = np.cumsum(weights[order], axis=0) / weights.sum()
        ends = [(shares >= 0.5 - medians.TIE).argmax(axis=0), (shares > 0.5 + medians.TIE).argmax(axis=0)]
        return np.asarray(np.take_along_axis(values, np.array(ends), axis=0).mean(axis=0))

    def measurer(self, centroids: Array, scale: Array) -> Measurer:
        return _ManhattanMeasurer(self, centroids, scale)

    def centres(self, rows: RowBlocks, members: Members, clusters: Array, centroids: Array) -> Array:
        pool = rows.pool
        d = centroids.shape[1]
        sizes = members.sizes[clusters]
        pattern = medians.room_pattern(int(sizes.max()), d)
        check_memory(pattern.nbytes * pool.workers, "Finding the medians", "pass `sample`, or lower `workers`")
        bands = -(-d // (len(pattern) - medians.COLUMNS))
        costs = np.empty((len(clusters), d))
        points = rows.stored.data, _ALL_ROWS if rows.picked is None else rows.picked, rows.weights
        rooms = Rooms.like(pattern, pool.workers)
        job = medians.place_medians(*points, members, clusters, bands, rooms, centroids, costs)
        pool.expect(2.0 * d * sizes.sum())
        pool.run(Plan([Step(job, len(clusters) * bands)]))
        return np.asarray((costs * rows.scale).sum(axis=1))

    def shifts(self, old: Array, new: Array, scale: Array) -> Array:
        return np.asarray((np.abs(new - old) * scale).sum(axis=1))


class _ManhattanMeasurer(TableMeasurer):
    def nearest(self, rows: RowBlocks) -> tuple[Array, Array]:
        labels = np.empty(len(rows), np.int32)
        costs = np.empty(len(rows))

        def label(block: Block) -> None:
            found = self._measured(rows, block, tabled=0)
            labels[block.span] = found.labels[: len(block.stored)]
            costs[block.span] = found.costs[: len(block.stored)]

        d = rows.stored.width
        list(rows.map(label, 2 + d / 2 + len(self.centroids) * (d + 2) / 25))
        return labels, costs

    def costs(self, rows: RowBlocks, labels: Array) -> Array:
        def own_costs(block: Block) -> Array:
            return np.asarray(np.einsum("ij,j->i", np.abs(block.rows - self.centroids[labels[block.span]]), self.scale))

        return np.concatenate(list(rows.map(own_costs, 10 + 2 * rows.stored.width)))

    def block_costs(self, rows: RowBlocks, block: Block) -> Array:
        return self._measured(rows, block, tabled=len(self.centroids)).table.T[: len(block.stored)]

    def _measured(self, rows: RowBlocks, block: Block, tabled: int) -> Measures:
        found = Measures.empty(len(block.stored), block.stored.width, tabled)
        if not measure(block.stored.data, self.centroids, self.scale, found):
            refuse_row(rows, block.start + int(found.labels.argmin()))
        return found

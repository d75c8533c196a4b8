"""The metric of k-medians (Bradley, Mangasarian and Street 1997)."""

import numpy as np

from kmeans_engine.kernels.manhattan import Measures, Tile, measure, measure_rows, rank_rows, tabulate_rows
from kmeans_engine.kernels.queue.jobs import Rooms, Step
from kmeans_engine.kernels.simd.vector import LANES
from kmeans_engine.kernels.update import medians
from kmeans_engine.kernels.update.members import Members
from kmeans_engine.metrics.metric import BuiltIn, Centring
from kmeans_engine.metrics.tables import TableMeasurer
from kmeans_engine.rows.blocks import Block, RowBlocks
from kmeans_engine.rows.measured import Measurer
from kmeans_engine.rows.passes import refuse_row
from kmeans_engine.runtime.limits import check_memory
from kmeans_engine.runtime.types import Array
from kmeans_engine.workers.plan import Plan

_FEW_TERMS = 2**17  # n x k x d: these take less time than setting up a job
_MOST_INSERTED = 64  # for more of a row's nearest centroids, sorting all is quicker


class Manhattan(BuiltIn):
    """Both cost and distance are the sum of absolute differences. The centre is each column's weighted median."""

    name = "manhattan"
    scalable = True

    def costs(self, rows: Array, centroids: Array) -> Array:
        return np.stack([np.abs(rows - centroid).sum(axis=1) for centroid in centroids], axis=1)

    def centre(self, rows: Array, weights: Array) -> Array:
        return weighted_medians(rows, weights)

    def measurer(self, centroids: Array, scale: Array) -> Measurer:
        return _ManhattanMeasurer(self, centroids, scale)

    def centring(self, rows: RowBlocks) -> Centring:
        return _Medians(rows)

    def shifts(self, old: Array, new: Array, scale: Array) -> Array:
        return np.asarray((np.abs(new - old) * scale).sum(axis=1))


def weighted_medians(rows: Array, weights: Array) -> Array:
    """Of each column. Where a whole interval is least, its middle, as in `numpy.median`."""
    order = np.argsort(rows, axis=0)
    shares = np.cumsum(weights[order], axis=0) / weights.sum()
    columns = np.arange(rows.shape[1])
    lowest = rows[order[(shares >= 0.5 - medians.TIE).argmax(axis=0), columns], columns]
    highest = rows[order[(shares > 0.5 + medians.TIE).argmax(axis=0), columns], columns]
    return np.asarray(lowest / 2 + highest / 2)


class _Medians:
    """Finds the centres of one run. It keeps its scratch, since fresh memory takes as long as a median."""

    def __init__(self, rows: RowBlocks) -> None:
        self._rows = rows
        self._most_rows = 0

    def __call__(self, members: Members, clusters: Array, centroids: Array) -> Array:
        rows = self._rows
        d = centroids.shape[1]
        sizes = members.sizes[clusters]
        if (largest := int(sizes.max())) > self._most_rows:
            self._make_rooms(min(len(rows), largest + largest // 4), d)
        bands = -(-d // (len(self._rooms.pattern) - medians.COLUMNS))
        costs = np.empty((len(clusters), d))
        stored_rows = members.rows if rows.picked is None else rows.picked[members.rows].astype(np.uint32)
        points = rows.stored.data, stored_rows, rows.weights
        job = medians.place_medians(*points, members, clusters, bands, self._rooms, centroids, costs)
        rows.pool.expect(d * float(sizes.sum()))
        rows.pool.run(Plan([Step(job, len(clusters) * bands)]))
        return np.asarray((costs * rows.scale).sum(axis=1))

    def _make_rooms(self, most_rows: int, d: int) -> None:
        workers = self._rows.pool.workers
        pattern = medians.room_pattern(most_rows, d)
        check_memory(pattern.nbytes * workers, "Finding the medians", "pass `sample`, or lower `workers`")
        self._rooms = Rooms.like(pattern, workers)
        self._most_rows = most_rows


class _ManhattanMeasurer(TableMeasurer):
    def nearest(self, rows: RowBlocks) -> tuple[Array, Array]:
        k, d = self.centroids.shape
        found = Measures.empty(len(rows), tabled=0)
        if len(rows) * k * d <= _FEW_TERMS and not rows.staged:
            labelled = measure_rows(rows.stored.data, 0, self.centroids, self.scale, Tile.empty(d), found)
        else:
            cut = rows.cut(self._work)
            unlabelled = np.empty(cut.count, np.bool_)
            tiles = Rooms.like(Tile.empty(d), cut.workers)
            cut.run(measure(cut.blocks, self.centroids, self.scale, tiles, found, unlabelled))
            labelled = not unlabelled.any()
        if not labelled:
            refuse_row(rows, int(found.labels.argmin()))
        return found.labels[: len(rows)], found.costs[: len(rows)]

    def costs(self, rows: RowBlocks, labels: Array) -> Array:
        def own_costs(block: Block) -> Array:
            return np.asarray(np.einsum("ij,j->i", np.abs(block.rows - self.centroids[labels[block.span]]), self.scale))

        return np.concatenate(list(rows.map(own_costs, 10 + 2 * rows.stored.width)))

    def ranked(self, rows: RowBlocks, m: int) -> tuple[Array, Array]:
        if m > _MOST_INSERTED:
            return super().ranked(rows, m)
        ids = np.empty((len(rows), m), np.int32)
        costs = np.empty((len(rows), m))

        def rank(block: Block) -> None:
            own = ids[block.span]
            lowest = np.empty((m, LANES), np.int32), np.empty((m, LANES))
            rank_rows(block.rows, self.centroids, self.scale, *self._scratch(), *lowest, own, costs[block.span])
            if own.min() < 0:
                refuse_row(rows, block.start + int(own[:, -1].argmin()))

        list(rows.map(rank, self._work))
        return ids, costs

    def fill_distances(self, rows: RowBlocks, out: Array) -> None:
        def fill(block: Block) -> None:
            done = tabulate_rows(block.rows, self.centroids, self.scale, *self._scratch(), out[block.span])
            if done < len(block.stored):
                refuse_row(rows, block.start + done)

        list(rows.map(fill, self._work + len(self.centroids)))

    def block_costs(self, rows: RowBlocks, block: Block) -> Array:
        n, d = block.stored.shape
        found = Measures.empty(n, tabled=len(self.centroids))
        if not measure_rows(block.rows, 0, self.centroids, self.scale, Tile.empty(d), found):
            refuse_row(rows, block.start + int(found.labels.argmin()))
        return found.table.T[:n]

    @property
    def _work(self) -> float:
        """About the nanoseconds that a row's distances take."""
        k, d = self.centroids.shape
        return float(1 + d / 2 + k * (d + 1) / 25)

    def _scratch(self) -> tuple[Tile, Measures]:
        k, d = self.centroids.shape
        return Tile.empty(d), Measures.empty(LANES, tabled=k)

"""What the metrics share whose cost is a squared distance: the screens, and the other compiled passes."""

from typing import cast

import numpy as np

from kmeans_engine.kernels.assign.screen import Screen
from kmeans_engine.kernels.assign.sparse import SparseScreen
from kmeans_engine.kernels.assign.top_m import TopM
from kmeans_engine.kernels.pairwise import PairwiseDistances
from kmeans_engine.metrics.metric import BuiltIn
from kmeans_engine.rows import passes
from kmeans_engine.rows.blocks import Block, RowBlocks, labelling_work
from kmeans_engine.rows.measured import Measurer, RunnersUp
from kmeans_engine.rows.screens import aimed_screen
from kmeans_engine.runtime.forks import cached_property
from kmeans_engine.runtime.types import Array


class Squared(BuiltIn):
    """The cost is the squared distance between prepared rows, with a scale on each column."""

    squared = True
    file_version = 1

    def prepared(self, rows: RowBlocks) -> RowBlocks:
        return rows

    def measurer(self, centroids: Array, scale: Array) -> Measurer:
        return SquareMeasurer(centroids, scale, rooted=self.rooted)

    def shifts(self, old: Array, new: Array, scale: Array) -> Array:
        return np.asarray(np.sqrt((((new - old) * scale) ** 2).sum(axis=1)))


class SquareMeasurer(Measurer):
    """It keeps each screen that it builds, for later rows of the same kind."""

    def __init__(self, centroids: Array, scale: Array, *, rooted: bool) -> None:
        super().__init__(centroids, scale)
        self._rooted = rooted
        self._screens: dict[tuple[type, np.dtype], Screen] = {}

    def labels(self, rows: RowBlocks) -> Array:
        return passes.labels(rows, self.centroids, self._screens)

    def costs(self, rows: RowBlocks, labels: Array) -> Array:
        return passes.squares(rows, self.centroids, labels, self._screens)

    def ranked(self, rows: RowBlocks, m: int) -> tuple[Array, Array]:
        ranker = self.sparse_screen(rows) or self._top_m
        ids = np.empty((len(rows), m), np.int32)
        costs = np.empty((len(rows), m))

        def rank(block: Block) -> None:
            ranker.rank(block.stored.data, own := ids[block.span], costs[block.span])
            if own.min() < 0:
                passes.refuse_row(rows, block.start + int(own[:, -1].argmin()))

        list(rows.map(rank, labelling_work(rows.stored, len(self.centroids))))
        return ids, costs

    def runners_up(self, rows: RowBlocks, labels: Array, surcharges: Array) -> RunnersUp:
        return passes.runners_up(rows, self.centroids, labels, surcharges)

    def block_costs(self, rows: RowBlocks, block: Block) -> Array:
        table = np.empty((len(block.stored), len(self.centroids)))
        self._fill(rows, block, table, root=False)
        return table

    def fill_distances(self, rows: RowBlocks, out: Array) -> None:
        self.sparse_screen(rows)  # so that it is built once, and by all workers
        work = 8 * labelling_work(rows.stored, len(self.centroids))
        list(rows.map(lambda block: self._fill(rows, block, out[block.span], root=self._rooted), work))

    def _fill(self, rows: RowBlocks, block: Block, out: Array, *, root: bool) -> None:
        done = (self.sparse_screen(rows) or self._pairwise).distances(block.stored.data, out, root=root)
        if done < len(out):
            passes.refuse_row(rows, block.start + done)

    def sparse_screen(self, rows: RowBlocks) -> SparseScreen | None:
        if not rows.stored.sparse:
            return None
        return cast(SparseScreen, aimed_screen(rows, self.centroids, self._screens))

    @cached_property
    def _pairwise(self) -> PairwiseDistances:
        return PairwiseDistances.of(self.centroids, self.scale)

    @cached_property
    def _top_m(self) -> TopM:
        return TopM(self.centroids, self.scale)

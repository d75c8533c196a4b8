"""Costs about a growing set of centroids, under a metric that has no means."""

import numpy as np
from numpy.typing import ArrayLike

from kmeans_engine.metrics.metric import Metric
from kmeans_engine.points.nearest import LocalNearest
from kmeans_engine.points.values import Candidates, NearestDistances
from kmeans_engine.rows.arrays import as_centroids
from kmeans_engine.rows.blocks import Block, RowBlocks
from kmeans_engine.runtime.types import Array


class MeasuredNearest(LocalNearest):
    """Each step is one pass of the metric's own measurer."""

    def add(self, centroids: ArrayLike) -> None:
        added = as_centroids("centroids", centroids, len(self._rows.scale))
        self._merge(*self._metric.measurer(added, self._rows.scale).nearest(self._rows), self.count)
        self._record(added)

    def candidates(self, count: int, rng: np.random.Generator) -> Candidates:
        return _MeasuredCandidates(self, self._rows, self._metric, self.draw(count, rng)[0], rng)

    # The compiled ones work out squared distances.
    grow = NearestDistances.grow
    fill = NearestDistances.fill


class _MeasuredCandidates(Candidates):
    def __init__(
        self, nearest: MeasuredNearest, rows: RowBlocks, metric: Metric, indices: Array, rng: np.random.Generator
    ) -> None:
        super().__init__(nearest.at(indices), rng)
        self._nearest = nearest
        self._rows = rows
        self._metric = metric
        self._indices = indices

    def squares(self) -> Array:
        return self._nearest.at(self._indices)

    def gains(self, chosen: ArrayLike) -> Array:
        rows = self._rows
        values = self._nearest.array
        measurer = self._metric.measurer(rows.take(self._indices[np.ravel(chosen)]), rows.scale)

        def own_gains(block: Block) -> Array:
            table = measurer.block_costs(rows, block).T
            savings = np.maximum(np.subtract(values[block.span], table, out=table), 0.0, out=table)
            return np.asarray(np.einsum("ji,i->j", savings, block.weights))

        return np.asarray(sum(rows.map(own_gains, measurer.table_work(rows))))

    def add(self, candidate: int) -> None:
        self._nearest.add(self._rows.take(self._indices[[candidate]]))

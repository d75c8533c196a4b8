"""Distances to a growing set of centroids, for rows in this process."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kmeans_engine.metrics.metric import Metric
from kmeans_engine.points.local_values import LocalValues
from kmeans_engine.points.seeding import Seeding
from kmeans_engine.points.values import Candidates, NearestDistances
from kmeans_engine.rows import passes
from kmeans_engine.rows.arrays import as_centroids
from kmeans_engine.rows.blocks import Block, RowBlocks
from kmeans_engine.runtime.checks import whole_number
from kmeans_engine.runtime.types import Array

_TRIED_AT_ONCE = 16


class LocalNearest(LocalValues, NearestDistances):
    """For a metric that has means. It measures embedded rows, but takes and gives centroids in the rows' own units.

    A lone first centroid is measured only when a value is needed, so that `grow` can do it in its own plan.
    """

    def __init__(self, rows: RowBlocks, metric: Metric, centroids: ArrayLike) -> None:
        super().__init__(metric.embedded_rows(rows), np.empty(len(rows)))
        self._given = rows
        self._metric = metric
        self._owners = np.empty(len(rows), np.int32)
        self._centroids: list[Array] = []
        self._unmeasured: Array | None = None
        self._adder: Seeding | None = None
        self.count = 0
        self.add(centroids)

    def __getstate__(self) -> dict[str, Any]:
        """Jobs hold addresses, so they stay behind."""
        return vars(self) | {"_adder": None}

    @property
    def array(self) -> Array:
        self._measure_first()
        return self._values

    @property
    def centroids(self) -> Array:
        return np.concatenate(self._centroids)

    @property
    def cluster_weights(self) -> Array:
        self._measure_first()
        parts = self._rows.map(lambda block: np.bincount(self._owners[block.span], block.weights, self.count))
        return np.asarray(sum(parts))

    def add(self, centroids: ArrayLike) -> None:
        checked = self._metric.projected(as_centroids("centroids", centroids, len(self._given.scale)))
        added = self._metric.embedded(checked)
        self._measure_first()
        if len(added) > 1:
            self._lower(added)
        elif self.count:
            self._take(added[0], self.count)
        else:
            self._unmeasured = added[0]
        self._record(checked)

    def candidates(self, count: int, rng: np.random.Generator) -> Candidates:
        indices, _ = self.draw(count, rng)
        seeding = Seeding(self._rows, self.array, self._owners, stock=count, trials=_TRIED_AT_ONCE, most=self.count)
        seeding.stock_with(indices, self.count)
        return _LocalCandidates(self, self._rows, seeding, indices, rng)

    def grow(self, k: int, trials: int, rng: np.random.Generator) -> None:
        """The same rows as the interface's own loop picks, with no Python for each centroid."""
        trials = whole_number("trials", trials)
        if whole_number("k", k) > self.count:
            seeding = Seeding.towards(k, trials, self._rows, self._values, self._owners)
            chosen = seeding.grow(self.count, self._unmeasured, rng)
            self._unmeasured = None
            self.record_rows(chosen)

    def record_rows(self, indices: Array) -> None:
        """Count rows that the values have taken in as centroids."""
        self._record(self._given.take(indices))

    def _record(self, centroids: Array) -> None:
        self._centroids.append(centroids)
        self.count += len(centroids)
        self._running = None

    def _measure_first(self) -> None:
        if self._unmeasured is not None:
            self._take(self._unmeasured, 0)
            self._unmeasured = None

    def _take(self, centroid: Array, owner: int) -> None:
        if self._adder is None:
            self._adder = Seeding(self._rows, self._values, self._owners, stock=0, trials=0, most=0)
        self._adder.take(centroid, owner)

    def _lower(self, centroids: Array) -> None:
        labels = passes.labels(self._rows, centroids)
        self._merge(labels, passes.squares(self._rows, centroids, labels))

    def _merge(self, labels: Array, squares: Array) -> None:
        """Take in each row's nearest among some new centroids, and its cost there."""
        if not self.count:
            self._values, self._owners = squares, labels
            return
        values = self.array

        def lower(block: Block) -> None:
            span = block.span
            np.copyto(self._owners[span], labels[span] + self.count, where=squares[span] < values[span])
            np.minimum(values[span], squares[span], out=values[span])

        list(self._rows.map(lower, 3.0))


class _LocalCandidates(Candidates):
    def __init__(
        self, nearest: LocalNearest, rows: RowBlocks, seeding: Seeding, indices: Array, rng: np.random.Generator
    ) -> None:
        super().__init__(nearest.at(indices), rng)
        self._nearest = nearest
        self._rows = rows
        self._seeding = seeding
        self._indices = indices
        self._numbers = np.arange(len(indices))

    def squares(self) -> Array:
        return self._nearest.at(self._indices)

    def gains(self, chosen: ArrayLike) -> Array:
        numbers = self._checked(chosen)
        gains = np.empty(len(numbers))
        for first in range(0, len(numbers), _TRIED_AT_ONCE):
            some = numbers[first : first + _TRIED_AT_ONCE]
            gains[first : first + len(some)] = self._seeding.gains(self._rows.take(self._indices[some]), some)
        return gains

    def add(self, candidate: int) -> None:
        [number] = self._checked([candidate])
        row = self._rows.take(self._indices[[number]])
        self._seeding.take(row[0], self._nearest.count, number)
        self._nearest.record_rows(self._indices[[number]])

    def _checked(self, chosen: Any) -> Array:
        """Kernels check no index."""
        return np.asarray(self._numbers.take(chosen).ravel())

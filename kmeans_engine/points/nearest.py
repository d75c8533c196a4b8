"""Distances to a growing set of centroids, for rows in this process."""

import logging
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kmeans_engine.metrics.metric import Metric
from kmeans_engine.points.local_values import LocalValues
from kmeans_engine.points.rounds import choose_round, rounds_pay
from kmeans_engine.points.seeding import Seeding
from kmeans_engine.points.values import Candidates, NearestDistances
from kmeans_engine.rows import passes
from kmeans_engine.rows.arrays import as_centroids
from kmeans_engine.rows.blocks import Block, RowBlocks
from kmeans_engine.runtime.checks import whole_number
from kmeans_engine.runtime.types import Array

_TRIED_AT_ONCE = 16
_LOGGER = logging.getLogger("kmeans_engine.seeding")


class LocalNearest(LocalValues, NearestDistances):
    """For a metric that has means. It measures embedded rows, but takes and gives centroids in the rows' own units.

    Some centroids are measured only once a value is needed: a lone first one, which `grow` takes in its own plan, and
    those of the last round of `fill`, after which a policy wants only the centroids.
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
        self._measure()
        return self._values

    @property
    def centroids(self) -> Array:
        return np.concatenate(self._centroids)

    @property
    def cluster_weights(self) -> Array:
        self._measure()
        parts = self._rows.map(lambda block: np.bincount(self._owners[block.span], block.weights, self.count))
        return np.asarray(sum(parts))

    def add(self, centroids: ArrayLike) -> None:
        checked = self._metric.projected(as_centroids("centroids", centroids, len(self._given.scale)))
        self._add_unmeasured(checked)
        if self.count > 1:
            self._measure()

    def candidates(self, count: int, rng: np.random.Generator) -> Candidates:
        indices, _ = self.draw(count, rng)
        seeding = Seeding(self._rows, self.array, self._owners, stock=count, trials=_TRIED_AT_ONCE, most=self.count)
        seeding.stock_with(indices, self.count)
        return _LocalCandidates(self, self._rows, seeding, indices, rng)

    def grow(self, k: int, trials: int, rng: np.random.Generator) -> None:
        """The same rows as the interface's own loop picks, with no Python for each centroid."""
        trials = whole_number("trials", trials)
        if whole_number("k", k) > self.count:
            if self.count > 1:
                self._measure()
            seeding = Seeding.towards(k, trials, self._rows, self._values, self._owners)
            chosen = seeding.grow(self.count, self._unmeasured, rng)
            self._unmeasured = None
            self.record_rows(chosen)

    def fill(self, k: int, rng: np.random.Generator) -> None:
        if not rounds_pay(self._rows, whole_number("k", k)):
            super().fill(k, rng)
            return
        while self.count < k:
            chosen = choose_round(self._rows, self.array, self._owners, self._metric.embedded(self.centroids), k, rng)
            if not len(chosen):
                return
            self._add_unmeasured(self._given.take(chosen))
            _LOGGER.info("chose %s of %s centroids", f"{self.count:,}", f"{k:,}")

    def record_rows(self, indices: Array) -> None:
        """Count rows that the values have taken in as centroids."""
        self._record(self._given.take(indices))

    def _record(self, centroids: Array) -> None:
        self._centroids.append(centroids)
        self.count += len(centroids)
        self._running = None

    def _add_unmeasured(self, centroids: Array) -> None:
        self._measure()
        self._unmeasured = self._metric.embedded(centroids)
        self._record(centroids)

    def _measure(self) -> None:
        if (added := self._unmeasured) is None:
            return
        first = self.count - len(added)
        if len(added) == 1:
            self._take(added[0], first)
        else:
            labels = passes.labels(self._rows, added)
            self._merge(labels, passes.squares(self._rows, added, labels), first)
        self._unmeasured = None

    def _take(self, centroid: Array, owner: int) -> None:
        if self._adder is None:
            self._adder = Seeding(self._rows, self._values, self._owners, stock=0, trials=0, most=0)
        self._adder.take(centroid, owner)

    def _merge(self, labels: Array, squares: Array, first: int) -> None:
        """Take in each row's nearest among the centroids from id `first` on, and its cost there."""
        if not first:
            self._values, self._owners = squares, labels
            return
        values = self._values

        def lower(block: Block) -> None:
            span = block.span
            owners = self._owners[span]  # new ids are higher, and a maximum is far quicker than a masked copy
            np.maximum(owners, (labels[span] + first) * (squares[span] < values[span]), out=owners)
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

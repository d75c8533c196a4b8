"""Values that stay beside their rows on the executors.

The driver holds only a recipe, from which any task can work out the values of its partition.
"""

import operator
import uuid
from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from kmeans_engine.points.local_values import LocalValues
from kmeans_engine.points.point_set import PointSet
from kmeans_engine.points.values import Candidates, NearestDistances, RowValues
from kmeans_engine.rows import passes
from kmeans_engine.rows.arrays import as_centroids
from kmeans_engine.runtime.types import Array
from kmeans_engine.spark.columns import as_dense
from kmeans_engine.spark.partition import Partition
from kmeans_engine.spark.picked import Picked, joined
from kmeans_engine.spark.reader import Recipe, RowReader
from kmeans_engine.spark.sizes import AnswerSize


class SparkValues(RowValues):
    """`RowValues` over all partitions. Only the recipe travels, so no job's function may refer to `self`."""

    def __init__(self, reader: RowReader, recipe: Recipe, totals: Array | None = None) -> None:
        self._reader = reader
        self._recipe = recipe
        self._totals = totals

    @property
    def total(self) -> float:
        return float(self._running_totals()[-1])

    def at(self, indices: ArrayLike) -> Array:
        return self._reader.fetch(indices, self._recipe).values.reshape(np.shape(indices))[()]

    def apply(self, function: Callable[[Array], ArrayLike]) -> RowValues:
        recipe = self._recipe
        return SparkValues(self._reader, lambda partition: recipe(partition).apply(function))

    def largest(self, count: int = 1) -> tuple[Array, Array]:
        def larger(first: Picked | None, second: Picked | None) -> Picked | None:
            return None if (both := joined(first, second)) is None else both.largest(count)

        size = 16 * count * (2 + self._reader.frame.layout.whole.most_entries)
        own_largest = partial(_pick, self._recipe, lambda _, values: values.largest(count)[0])
        picked = self._reader.pick(own_largest, larger, AnswerSize(size, size))
        return picked.indices, picked.values

    def locate(self, shares: Array) -> tuple[Array, Array]:
        picked = self._locate(shares)
        return picked.indices, picked.values * picked.weights

    def sample(self, expected: float, rng: np.random.Generator) -> Array:
        self._reader.check_room(expected)  # the rows come along
        return super().sample(expected, rng)

    def lottery(self, seed: int, cut: float, skip: int = 0) -> Array:
        def winners(partition: Partition, values: RowValues) -> Array:
            return values.lottery(seed, cut, skip + partition.start)

        return self._reader.pick(partial(_pick, self._recipe, winners)).indices

    def _locate(self, shares: Array) -> Picked:
        """Find each share's partition here, and its row there."""
        self.check_total()
        ends = self._running_totals()
        targets = np.minimum(shares * ends[-1], np.nextafter(ends[-1], 0))
        places = np.searchsorted(ends, targets, "right") - 1
        numbers = np.array(list(self._reader.frame.tallies))[places]
        within = (targets - ends[places]) / np.diff(ends)[places]

        def own_rows(partition: Partition, values: RowValues) -> Array:
            own = within[numbers == partition.number]
            return values.locate(own)[0] if len(own) else np.empty(0, np.int64)

        picked = self._reader.pick(partial(_pick, self._recipe, own_rows))
        return picked.part(np.argsort(np.argsort(numbers, kind="stable")))

    def _running_totals(self) -> Array:
        """Zero, and then the total at the end of each partition."""
        if self._totals is None:
            recipe = self._recipe
            self._totals = np.array(self._reader.frame.run(lambda partition: [recipe(partition).total], operator.add))
        return np.concatenate([[0.0], np.cumsum(self._totals)])


class SparkNearest(SparkValues, NearestDistances):
    """`NearestDistances` over all partitions. Added centroids cost nothing until the next job."""

    def __init__(self, points: PointSet, reader: RowReader, centroids: ArrayLike) -> None:
        self._key = uuid.uuid4().hex
        super().__init__(reader, partial(_nearest, self._key, ()))
        self._points = points
        self.count = 0
        self._batches: tuple[Array, ...] = ()
        self.add(centroids)

    @property
    def centroids(self) -> Array:
        return np.concatenate(self._batches)

    @property
    def cluster_weights(self) -> Array:
        key = self._key
        batches = self._batches
        return self._reader.frame.run(lambda partition: _nearest(key, batches, partition).cluster_weights, operator.add)

    def add(self, centroids: ArrayLike) -> None:
        batch = self._points.metric.projected(as_centroids("centroids", centroids, self._points.dimension))
        self._batches += (batch,)
        self.count += len(batch)
        self._recipe = partial(_nearest, self._key, self._batches)
        self._totals = None

    def candidates(self, count: int, rng: np.random.Generator) -> "SparkCandidates":
        picked = self._locate(rng.random(count))
        return SparkCandidates(self, picked, self._points.like(picked.rows), rng)

    def gains(self, rows: Array) -> Array:
        """By how much each of these rows would lower the cost, as a centroid."""
        recipe = self._recipe

        def own_gains(partition: Partition) -> Array:
            now = recipe(partition).at(np.arange(len(partition)))
            savings = (np.maximum(now - partition.nearest([row]).array, 0) for row in rows)
            return np.array([LocalValues(partition.blocks, saved).total for saved in savings])

        return self._reader.frame.run(own_gains, operator.add)


class SparkCandidates(Candidates):
    """`Candidates` whose rows are on the driver, so that only `gains` takes a job."""

    def __init__(self, nearest: SparkNearest, picked: Picked, points: PointSet, rng: np.random.Generator) -> None:
        """`points` holds the picked rows, on the driver."""
        super().__init__(picked.values, rng)
        self._nearest = nearest
        self._picked = picked
        self._distances = points.nearest(nearest.centroids)

    def squares(self) -> Array:
        if self._distances.count < self._nearest.count:
            self._distances.add(self._nearest.centroids[self._distances.count :])
        return self._distances.at(np.arange(len(self._picked.indices)))

    def gains(self, chosen: ArrayLike) -> Array:
        return self._nearest.gains(self._rows(chosen))

    def add(self, candidate: int) -> None:
        self._nearest.add(self._rows([candidate]))

    def _rows(self, chosen: ArrayLike) -> Array:
        return as_dense(self._picked.rows[np.ravel(chosen)])


def _pick(recipe: Recipe, choose: Callable[[Partition, RowValues], Array], partition: Partition) -> Picked | None:
    values = recipe(partition)
    return Picked.of(partition, choose(partition, values), values)


class _Nearest(LocalValues):
    """A partition's squared distances to the nearest of some centroids, and which those are."""

    def __init__(self, partition: Partition, squares: Array, owners: Array, count: int) -> None:
        super().__init__(partition.blocks, squares)
        self._weights = partition.given_weights if partition.weighted else None
        self._owners = owners
        self._count = count

    @property
    def cluster_weights(self) -> Array:
        return np.bincount(self._owners, self._weights, self._count).astype(np.float64)


def _nearest(key: str, batches: tuple[Array, ...], partition: Partition) -> _Nearest:
    """A partition's distances to these batches of centroids. It goes on from what an earlier task kept."""
    kept = partition.recall("nearest", key)
    if not kept or kept[0] > len(batches):  # one with later centroids too is of no use
        kept = 0, np.full(len(partition), np.inf), np.zeros(len(partition), np.int32)
    done, squares, owners = kept
    count = sum(map(len, batches[:done]))
    rows = partition.embedded.blocks
    for batch in map(partition.metric.embedded, batches[done:]):
        labels = passes.labels(rows, batch) if len(batch) > 1 else np.zeros(len(partition), np.int32)
        new = passes.squares(rows, batch, labels)
        np.copyto(owners, labels + count, where=new < squares)
        np.minimum(squares, new, out=squares)
        count += len(batch)
    if done < len(batches):
        partition.keep("nearest", key, (len(batches), squares, owners))
    return _Nearest(partition, squares, owners, count)

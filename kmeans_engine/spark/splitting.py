"""Bisecting on Spark. A job costs more than a pass, so all the splits of one level share theirs, as in MLlib.

A level is one run of the engine, in which a row may choose only between the halves of its own leaf.
"""

import uuid
from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from kmeans_engine.engine.assigner import Assigner
from kmeans_engine.engine.calculator import CalculatorLike
from kmeans_engine.engine.fit import Run, run_fit
from kmeans_engine.engine.threads import assigner_for
from kmeans_engine.points.local_values import LocalValues
from kmeans_engine.rows import passes
from kmeans_engine.rows.arrays import NO_WEIGHTS, read_only
from kmeans_engine.runtime.types import Array
from kmeans_engine.spark.assigner import Labelling, SparkAssigner
from kmeans_engine.spark.fit import SparkClustering
from kmeans_engine.spark.partition import Partition
from kmeans_engine.spark.picked import Picked, joined
from kmeans_engine.spark.points import SparkPoints
from kmeans_engine.spark.sizes import AnswerSize
from kmeans_engine.variants.bisecting import DEFAULT_POLICY, DEFAULT_STOP, BisectingKMeansClustering
from kmeans_engine.variants.halving import Halves
from kmeans_engine.variants.tree import ClusterNode, Split

_MOST_DRAWN = 1024  # rows of a leaf
_FEWEST_DRAWN = 16
_DRAWN_VALUES = 2**21  # of all leaves


class Level(NamedTuple):
    """The leaves after some splits. Leaf i of the level before became those from `starts[i]` to `starts[i + 1]`."""

    key: str
    starts: Array
    centroids: Array


Levels = tuple[Level, ...]
Draws = dict[tuple[int, bool], Picked]
"""For a leaf and False, some of its rows at random. For a leaf and True, the farthest from its centroid."""


class _SplitPoints(SparkPoints):
    """The same points, for the run of one level."""

    def __init__(self, points: SparkPoints, labelling: Labelling) -> None:
        super().__init__(points.frame, weighted=points.weighted)
        self.labelling = labelling


@assigner_for.register
def _(points: _SplitPoints, centroids: Array, calculator: CalculatorLike, once: bool) -> Assigner:
    return SparkAssigner(points, centroids, points.labelling)


@dataclass(frozen=True)
class SparkBisecting(BisectingKMeansClustering, SparkClustering):
    """The library's bisecting, whose splits come a level at a time, the leaves of most rows first.

    Attributes:
        least_rows: A leaf of fewer rows stays whole.
    """

    _: KW_ONLY
    least_rows: float = 1

    def _splits(self, points: Any, root: ClusterNode, rng: np.random.Generator) -> Iterator[tuple[Split, int]]:
        vectors = points.embedded
        centroids = points.metric.embedded(root.centroid[None])
        sizes = np.array([len(points)])
        levels: Levels = ()
        nodes = {0: root}  # by their leaf in the last level, less those that failed to split
        next_id = 1
        while divisible := [leaf for leaf, node in nodes.items() if node.cost > 0 and sizes[leaf] >= self.least_rows]:
            leaves = sorted(divisible, key=lambda leaf: (-sizes[leaf], leaf))[: self.k - next_id]
            level, run = self._next_level(vectors, levels, centroids, leaves, rng)
            assert run.stop_reason is not None
            levels += (level,)
            centroids = level.centroids
            sizes = run.sizes
            restored = read_only(points.metric.restored(centroids))
            parents = {leaf: nodes.pop(leaf) for leaf in leaves}
            nodes = {int(level.starts[leaf]): node for leaf, node in nodes.items()}
            for leaf, parent in parents.items():
                pair = slice(*level.starts[leaf : leaf + 2])
                weights = run.cluster_weights[pair].tolist()
                if np.count_nonzero(weights) == 2:  # or else the rows differ only by rounding
                    costs = run.cluster_costs[pair].tolist()
                    halves = tuple(map(ClusterNode, (parent.id, next_id), restored[pair], weights, costs))
                    next_id += 1
                    nodes.update(enumerate(halves, pair.start))
                    yield Split(parent, halves, run.stop_reason), int(sizes[pair.start + 1])

    def _clusters_after(self, splits: int) -> int:
        return splits + 1

    def _next_level(
        self, points: SparkPoints, levels: Levels, centroids: Array, leaves: list[int], rng: np.random.Generator
    ) -> tuple[Level, Run]:
        """Split these leaves of the last level in one run."""
        draws = _draws(points, levels, centroids, leaves, rng)
        parts = [centroid[None] for centroid in centroids]
        for leaf in leaves:
            parts[leaf] = _first_halves(points, draws[leaf, False], draws[leaf, True], rng)
        starts = np.cumsum([0, *map(len, parts)])
        run = run_fit(_SplitPoints(points, partial(_halved, levels, starts)), np.concatenate(parts), self.stop)
        return Level(uuid.uuid4().hex, starts, run.centroids), run


def _first_halves(points: SparkPoints, drawn: Picked, farthest: Picked, rng: np.random.Generator) -> Array:
    """Where a leaf's split starts: from that of some drawn rows. Its farthest row helps if those are all alike."""
    for picked in (drawn, joined(drawn, farthest)):
        assert picked is not None
        centroids = Halves.of(points.like(picked.rows, picked.weights), DEFAULT_POLICY, DEFAULT_STOP, rng).centroids
        if len(centroids) == 2:
            break
    return centroids


def _draws(points: SparkPoints, levels: Levels, centroids: Array, leaves: list[int], rng: np.random.Generator) -> Draws:
    count = int(np.clip(_DRAWN_VALUES // (len(leaves) * points.most_entries), _FEWEST_DRAWN, _MOST_DRAWN))
    size = 16 * len(leaves) * count * (2 + points.most_entries)
    drawing = partial(_drawn, levels, centroids, leaves, count, int(rng.integers(2**63)))
    return points.frame.run(drawing, partial(_joined, count), AnswerSize(size, size))


def _drawn(levels: Levels, centroids: Array, leaves: list[int], count: int, seed: int, partition: Partition) -> Draws:
    """Each row's chance follows from its index, so that the partitioning does not matter."""
    members = _members(levels, partition)
    chances = np.random.Generator(np.random.PCG64(seed).advance(partition.start)).random(len(partition))
    labels = np.empty(len(partition), np.int32)
    for leaf, rows in enumerate(members):
        labels[rows] = leaf
    squares = passes.squares(partition.blocks, centroids, labels)
    draws = {}
    for leaf in leaves:
        rows = members[leaf][partition.weights_at(members[leaf]) > 0]
        for farthest, values, most in ((False, chances, count), (True, squares, 1)):
            top = rows if len(rows) <= most else rows[np.argpartition(-values[rows], most)[:most]]
            if (picked := Picked.of(partition, top, LocalValues(partition.blocks, values))) is not None:
                draws[leaf, farthest] = _highest(picked, most)
    return draws


def _joined(count: int, first: Draws, second: Draws) -> Draws:
    both = {key: joined(first.get(key), second.get(key)) for key in first | second}
    return {key: _highest(picked, 1 if key[1] else count) for key, picked in both.items() if picked is not None}


def _highest(picked: Picked, count: int) -> Picked:
    return picked.part(np.lexsort((picked.indices, -picked.values))[:count])


def _halved(levels: Levels, starts: Array, partition: Partition, centroids: Array) -> Array:
    """Each row's nearest among the centroids that its leaf has become."""
    labels = np.empty(len(partition), np.int32)
    for rows, start, stop in zip(_members(levels, partition), starts[:-1], starts[1:], strict=True):
        if stop - start > 1 and len(rows):
            labels[rows] = start + passes.labels(partition.blocks.subset(rows, NO_WEIGHTS), centroids[start:stop])
        else:
            labels[rows] = start
    return labels


def _members(levels: Levels, partition: Partition) -> list[Array]:
    """The partition's rows in each leaf of the last level. Any task can find them again from the root."""
    if not levels:
        return [np.arange(len(partition))]
    key, starts, centroids = levels[-1]
    members: list[Array] | None = partition.recall("members", key)
    if members is None:
        labels = _halved(levels[:-1], starts, partition, centroids)
        ends = np.cumsum(np.bincount(labels, minlength=len(centroids)))
        members = np.split(np.argsort(labels, kind="stable"), ends[:-1])
        partition.keep("members", key, members)
    return members

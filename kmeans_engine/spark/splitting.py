"""Bisecting on Spark. A job costs more than a pass, so all the splits of one level share theirs, as in MLlib.

A level is one run of the engine, in which a row may choose only between the halves of its own leaf.
"""

import uuid
from functools import partial
from typing import NamedTuple

import numpy as np

from kmeans_engine.convergence.criteria import ConvergenceCriterion, MaxIterations
from kmeans_engine.engine.assigner import Assigner
from kmeans_engine.engine.calculator import CalculatorLike
from kmeans_engine.engine.fit import Run, run_fit
from kmeans_engine.engine.threads import assigner_for
from kmeans_engine.points.local_values import LocalValues
from kmeans_engine.result import model_of
from kmeans_engine.rows import passes
from kmeans_engine.rows.arrays import NO_WEIGHTS
from kmeans_engine.runtime.types import Array
from kmeans_engine.spark.assigner import Labelling, SparkAssigner
from kmeans_engine.spark.fit import Fit
from kmeans_engine.spark.partition import Partition
from kmeans_engine.spark.picked import Picked, joined
from kmeans_engine.spark.points import SparkPoints
from kmeans_engine.spark.sizes import AnswerSize
from kmeans_engine.variants.bisecting import DEFAULT_POLICY, DEFAULT_STOP
from kmeans_engine.variants.halving import Halves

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


def bisected(points: SparkPoints, k: int, least_rows: float, stop: ConvergenceCriterion, seed: int) -> Fit:
    """Split leaves of `least_rows` or more until there are k, the largest first. Rows then go to the nearest."""
    rng = np.random.default_rng(seed)
    vectors = points.embedded
    run = run_fit(vectors, vectors.take([0]), MaxIterations(1), last_assignment=False)
    history = run.history
    levels: Levels = ()
    while (count := np.count_nonzero(run.cluster_weights)) < k:
        sizes = run.sizes
        largest = np.argsort(-sizes, kind="stable")
        divisible = largest[(sizes[largest] >= least_rows) & (run.cluster_costs[largest] > 0)]
        if not len(divisible):
            break
        halves = _first_halves(vectors, levels, run, divisible[: k - count], rng)
        parts = [halves.get(leaf, centroid[None]) for leaf, centroid in enumerate(run.centroids)]
        starts = np.cumsum([0, *map(len, parts)])
        run = run_fit(_SplitPoints(vectors, partial(_halved, levels, starts)), np.concatenate(parts), stop)
        history += run.history
        levels += (Level(uuid.uuid4().hex, starts, run.centroids),)
        if np.count_nonzero(run.cluster_weights) <= count:  # the rows differ only by rounding
            break
    last = run_fit(points, points.metric.restored(run.centroids[run.cluster_weights > 0]), None)
    model = model_of(points, last.centroids, last.sizes, last.cluster_costs, last.cluster_weights)
    return Fit(model, last.cost, history, run.stop_reason)


def _first_halves(
    points: SparkPoints, levels: Levels, run: Run, leaves: Array, rng: np.random.Generator
) -> dict[int, Array]:
    """Where the split of each of these leaves starts: from the library's own split of some of its rows."""
    count = int(np.clip(_DRAWN_VALUES // (len(leaves) * points.most_entries), _FEWEST_DRAWN, _MOST_DRAWN))
    size = 16 * len(leaves) * count * (2 + points.most_entries)
    drawing = partial(_drawn, levels, run.centroids, leaves, count, int(rng.integers(2**63)))
    draws = points.frame.run(drawing, partial(_joined, count), AnswerSize(size, size))
    halves = {}
    for leaf in leaves.tolist():
        drawn = draws[leaf, False]
        for picked in (drawn, joined(drawn, draws[leaf, True])):  # the farthest row helps if the rest are all alike
            assert picked is not None
            halves[leaf] = Halves.of(
                points.like(picked.rows, picked.weights), DEFAULT_POLICY, DEFAULT_STOP, rng
            ).centroids
            if len(halves[leaf]) == 2:
                break
    return halves


def _drawn(levels: Levels, centroids: Array, leaves: Array, count: int, seed: int, partition: Partition) -> Draws:
    """Each row's chance follows from its index, so that the partitioning does not matter."""
    members = _members(levels, partition)
    chances = np.random.Generator(np.random.PCG64(seed).advance(partition.start)).random(len(partition))
    labels = np.empty(len(partition), np.int32)
    for leaf, rows in enumerate(members):
        labels[rows] = leaf
    squares = passes.squares(partition.blocks, centroids, labels)
    draws = {}
    for leaf in leaves.tolist():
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

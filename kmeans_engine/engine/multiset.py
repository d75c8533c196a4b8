"""Cluster multisets as arrays, and their merge. `kernels/update/sums.py` derives the accuracy."""

from typing import NamedTuple

import numpy as np

from kmeans_engine.kernels.queue.jobs import Job, Step, parts_for
from kmeans_engine.kernels.sparse import Support
from kmeans_engine.kernels.update import multisets, sums
from kmeans_engine.points.local import LocalPoints
from kmeans_engine.points.point_set import PointSet
from kmeans_engine.rows.blocks import Cut, RowBlocks
from kmeans_engine.rows.measured import MeasuredRows
from kmeans_engine.runtime.types import Array
from kmeans_engine.workers.plan import Plan

_BLOCKS_A_WORKER = 4
_SLOT_BYTES_A_WORKER = 2**20
"""The queue's bound: unmerged multisets take this many blocks or this many bytes for each worker, whichever is more."""

_NO_CLUSTERS = np.empty(0, np.bool_)


class Placement(NamedTuple):
    """Centroids, and what the clusters cost about them. The cost of a stale cluster is NaN."""

    centroids: Array
    costs: Array
    cost: float
    max_shift: float
    stale: int
    empty: int


class MergedMultiset:
    """The clusters of all blocks, each summed about an origin of its own. For sparse rows, origins are mostly zeros.

    Attributes:
        sums: The arrays, as jobs take them.
        support: For sparse rows, the columns in which each origin is not zero.
    """

    def __init__(self, origins: Array, points: PointSet, *, spherical: bool) -> None:
        if isinstance(points, LocalPoints) and isinstance(points.blocks.stored, MeasuredRows):
            points.blocks.stored.refuse_squares()
        k, d = origins.shape
        self._points = points
        self.sums = multisets.Sums(
            totals=np.zeros((k, sums.HEADER + d)),
            origins=origins,
            scale=points.scale,
            spherical=spherical,
            shifts=np.empty(k),
            traffic=np.zeros(multisets.TRAFFIC),
        )
        self.support = Support.empty(k, min(d, 2 * points.most_entries)) if points.sparse else None
        if self.support is not None:
            self.support.list_again(origins, origins.any(axis=1))

    @classmethod
    def about(cls, centroids: Array, points: PointSet) -> "MergedMultiset":
        """Empty clusters near these centroids. Sparse rows are summed about zero until that loses digits."""
        origins = np.zeros(centroids.shape) if points.sparse else centroids.copy()
        return cls(origins, points, spherical=points.metric.spherical)

    @property
    def counts(self) -> Array:
        """The rows of positive weight in each cluster."""
        return self.sums.totals[:, sums.COUNT].astype(np.int64)

    @property
    def weights(self) -> Array:
        return self.sums.totals[:, sums.WEIGHT].copy()

    @property
    def unlabelled(self) -> bool:
        """Whether a pass has met a row with no finite distance."""
        return bool(self.sums.traffic[multisets.UNLABELLED])

    def add(self, totals: Array, traffic: Array | float = 0.0) -> None:
        """Merge the totals of other rows, taken about the same origins."""
        self.sums.totals[:] = added_totals(self.sums.totals, totals)
        self.sums.traffic[:] += traffic

    def placing(self, old: Array, new: Array, costs: Array, workers: int, to_means: Array) -> Step:
        """`place` as a step, cut by cluster. `to_means` holds one bool, which may change between runs."""
        parts = parts_for(2 * old.size + 40 * len(old), workers)
        return Step(multisets.place(self.sums, old, to_means, new, costs, parts), parts)

    def place(self, centroids: Array, *, to_means: bool) -> Placement:
        """Measure the clusters about these centroids, or about their means. An empty one keeps its centroid."""
        placed = np.empty(centroids.shape)
        costs = np.empty(len(centroids))
        pool = self._points.pool
        pool.run(Plan([self.placing(centroids, placed, costs, pool.workers, np.array([to_means]))]))
        return self.placement(placed, costs)

    def placement(self, placed: Array, costs: Array) -> Placement:
        """What the step of `placing` came to."""
        return Placement(placed, costs, *multisets.summarise(self.sums, costs))

    def forget(self, clusters: Array, centroids: Array) -> None:
        """Drop the sums of these clusters, so that they start again about the given centroids."""
        header = self.sums.totals[clusters, : sums.HEADER].T[:, :, None]
        weight = header[sums.WEIGHT]
        weight_error = header[sums.WEIGHT_ERROR]
        # Set a coordinate to zero if it is within the sum's error of zero. Otherwise each round would only shrink it.
        doubt = np.sqrt(weight_error) * np.sqrt(header[sums.SQUARES_ERROR]) * (weight > 2 * weight_error)
        origins = centroids * (np.abs(centroids * self.sums.scale * weight) >= doubt)
        self.sums.totals[clusters] = 0
        if self.support is None:
            self.sums.origins[clusters] = origins
        else:
            self.sums.origins[clusters] = _largest_coordinates(origins, self.support.room)
            self.support.list_again(self.sums.origins, clusters)


class LocalMultisets:
    """Room for what some blocks add to each cluster and take from it: counts, weights, sums and squares.

    The blocks go in waves of as many as there is room for, and each wave is merged before the next begins.
    """

    def __init__(self, cut: Cut, clusters: MergedMultiset) -> None:
        k, d = clusters.sums.origins.shape
        sparse = clusters.support is not None
        table = min(k, 2 * cut.size), sums.HEADER + (0 if sparse else d)
        slot_bytes = 8 * table[0] * table[1] + 4 * k + 8 * cut.size * sparse
        for_each = max(_BLOCKS_A_WORKER if cut.workers > 1 else 1, _SLOT_BYTES_A_WORKER // slot_bytes)
        self._cut = cut
        self._clusters = clusters
        self._wave = min(cut.count, for_each * cut.workers)
        self._slots = multisets.Slots.empty(self._wave, k, table, self._wave if sparse else cut.workers, cut.size)
        work = self._wave * (k + (cut.size * 4 if sparse else table[0] * table[1] / 4))
        self._parts = min(k, parts_for(work, cut.workers))

    def steps(self, labels: Array, begun: Array, labelling: Job | None, wanted: Array = _NO_CLUSTERS) -> list[Step]:
        """Run `labelling` on each block, and merge the rows that it moves. Or merge whole the `wanted` clusters."""
        cut = self._cut
        clusters = self._clusters
        parts = self._parts
        shared = cut.blocks, labels, clusters.sums, clusters.support, self._slots
        calculate = multisets.calculate(*shared, begun, wanted, labelling or 0)
        sparse = None if clusters.support is None else (cut.blocks, labels, clusters.support)
        merge = multisets.merge_wave(cut.blocks.cut, clusters.sums, self._slots, parts, sparse)
        steps = []
        for wave, first in enumerate(range(0, cut.count, self._wave)):
            steps.append(Step(calculate, min(self._wave, cut.count - first), first))
            steps.append(Step(merge, parts, wave * parts))
        return steps


def recount(rows: RowBlocks, labels: Array, wanted: Array, clusters: MergedMultiset, work: float) -> None:
    """Merge in the whole of each cluster for which `wanted` is true. `work` is that for each row."""
    rows.pool.run(Plan(LocalMultisets(rows.cut(work), clusters).steps(labels, _NO_CLUSTERS, None, wanted)))


def added_totals(first: Array, second: Array) -> Array:
    """The sum of two tables of totals. Their error bounds add up, and gain the rounding of this addition."""
    totals = first + second
    rounded = np.abs(totals[:, [sums.WEIGHT, sums.SQUARES]]) * (second[:, [sums.WEIGHT_ERROR]] > 0)
    totals[:, [sums.WEIGHT_ERROR, sums.SQUARES_ERROR]] += rounded * (np.finfo(np.float64).eps / 2)
    return np.asarray(totals)


def _largest_coordinates(centroids: Array, count: int) -> Array:
    """Each centroid with all but its `count` largest coordinates set to zero, which makes a sparse origin.

    Twice as many as a row holds keep it within the cluster's spread. For at most that many columns are held by over
    half the cluster, and in any other the mean's square is no more than the variance.
    """
    for centroid in centroids:
        held = np.flatnonzero(centroid)
        if len(held) > count:
            centroid[held[np.argsort(-np.abs(centroid[held]), kind="stable")[count:]]] = 0
    return centroids

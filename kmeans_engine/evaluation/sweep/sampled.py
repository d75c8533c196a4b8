"""The usual silhouette of many clusterings of the same rows, from one sample of those."""

import numpy as np

from kmeans_engine.evaluation.agreement import numbered
from kmeans_engine.evaluation.scores import cluster_means
from kmeans_engine.evaluation.silhouettes import mean_silhouette, measure_pairs, own_and_runner_up, silhouette
from kmeans_engine.metrics.euclidean import EUCLIDEAN
from kmeans_engine.points.local import LocalPoints
from kmeans_engine.rows.arrays import read_only
from kmeans_engine.rows.blocks import RowBlocks
from kmeans_engine.rows.kinds import Rows
from kmeans_engine.runtime.forks import cached_property
from kmeans_engine.runtime.types import Array

MOST_EXACT_ROWS = 2000
SAMPLED_ROWS = 1500

_ROWS_A_CLUSTER = 10  # in the mean. A row that is alone in the sample would score 0
_MOST_ROWS = 50_000


class SampledSilhouette:
    """Up to 2,000 rows it is exact. The sample is the same whatever the seed, and its distances are measured once."""

    def __init__(self, points: LocalPoints) -> None:
        self._points = points
        self._indices, weights = _drawn(points, SAMPLED_ROWS)
        self._sample = _rows_at(points, self._indices, weights)

    def of(self, labels: Array, k: int) -> float:
        """For the labels of all rows, in k clusters of positive weight: two or more."""
        ids = numbered(labels[self._indices])
        if not ids.any() or (len(self._points) > MOST_EXACT_ROWS and _ROWS_A_CLUSTER * k > SAMPLED_ROWS):
            return self._of_own_sample(labels, k)
        means, totals = cluster_means(self._distances, ids, np.zeros((1 + ids.max(), len(ids))))
        return mean_silhouette(self._sample, ids, totals, *own_and_runner_up(means.T, ids))

    def _of_own_sample(self, labels: Array, k: int) -> float:
        """For many clusters, or where all but one are so light that a sample misses them."""
        points = self._points
        indices, weights = _drawn(points, min(max(SAMPLED_ROWS, _ROWS_A_CLUSTER * k), _MOST_ROWS))
        if np.ptp(labels[indices]) == 0:
            others = np.flatnonzero((labels != labels[indices[0]]) & (points.weights_at(np.arange(len(points))) > 0))
            others = others[np.unique(labels[others], return_index=True)[1]]
            indices = np.concatenate([indices, others])
            weights = np.concatenate([weights, np.ones(len(others))])
        return silhouette(_rows_at(points, indices, weights), numbered(labels[indices]))

    @cached_property
    def _distances(self) -> LocalPoints:
        """The table of distances as points, so that the mean of a cluster is each row's mean distance from it."""
        sample = self._sample
        n = len(sample)
        table = np.empty((n, n), np.float32)
        # No distance passes twice the farthest from one row. In that unit, float32 holds them all.
        unit = 2 * float(sample.metric.to_distances(sample.nearest(sample.take([0])).array.copy()).max()) or 1.0
        measure_pairs(sample, np.arange(n), lambda span, part: np.multiply(part, 1 / unit, out=table[span]))
        rows = RowBlocks(Rows(read_only(table)), sample.pool, EUCLIDEAN.scale(n), sample.given_weights, 1.0)
        return LocalPoints(rows, EUCLIDEAN)


def _drawn(points: LocalPoints, count: int) -> tuple[Array, Array]:
    """Indices and weights: of all rows that have weight, or of `count` draws, evenly spaced along a shuffled order."""
    weights = points.given_weights
    indices = np.flatnonzero(weights) if points.weighted else np.arange(len(points))
    if len(indices) <= max(count, MOST_EXACT_ROWS):
        return indices, points.weights_at(indices)
    rng = np.random.default_rng(0)
    if not points.weighted:
        return np.sort(rng.choice(len(points), count, replace=False)), np.ones(count)
    rng.shuffle(indices)
    running = np.cumsum(weights[indices])
    places = np.searchsorted(running, (np.arange(count) + 0.5) / count * running[-1])
    indices, repeats = np.unique(indices[places], return_counts=True)
    return indices, repeats.astype(float)


def _rows_at(points: LocalPoints, indices: Array, weights: Array) -> LocalPoints:
    rows = points.subset(indices).gathered()
    return rows.holding(rows.blocks.stored, read_only(weights)) if points.weighted else rows

"""Scores of a clustering that need no true labels. They agree with scikit-learn's, and also take weights.

Whole weights count as repeats of a row. If a positive weight is below 1, the lightest row counts as one.
Rows may be sparse. `metric` is by default that of a `PointSet`, or else "euclidean"; "cosine" scores the unit rows.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kmeans_engine.clustering import KMeansClustering
from kmeans_engine.engine.multiset import MergedMultiset, recount
from kmeans_engine.kernels.silhouette import sum_silhouettes
from kmeans_engine.model import KMeansModel
from kmeans_engine.points.labelling import Labelling
from kmeans_engine.points.local import LocalPoints
from kmeans_engine.points.point_set import PointSet
from kmeans_engine.runtime.cpus import available_cpus
from kmeans_engine.runtime.types import Array

MOST_PAIRWISE_ROWS = 100_000

_TABLE_VALUES = 2**18  # distances that a worker holds at a time
_TRUSTED_SHARE = 1e-5  # of the squared norms: a sparse squared distance below it has lost too many digits


class Scorer:
    """Measures labelled rows about their clusters' means. Each label must have a row of positive weight.

    `origins` has a point in or near each cluster.
    """

    def __init__(self, points: LocalPoints, labels: Array, origins: Array) -> None:
        summed_about = np.zeros(origins.shape) if points.sparse else origins.copy()
        clusters = MergedMultiset(summed_about, points, spherical=False)  # scores need plain means, even of unit rows
        work = 2.0 * points.blocks.stored.width
        recount(points.blocks, labels, np.ones(len(origins), bool), clusters, work)
        placement = clusters.place(origins, to_means=True)
        if placement.stale and np.isfinite(placement.centroids).all():  # their sums lost digits: again about the means
            stale = np.isnan(placement.costs)
            clusters.forget(stale, placement.centroids[stale])
            recount(points.blocks, labels, stale, clusters, work)
            placement = clusters.place(origins, to_means=True)
        self._points = points
        self._labels = labels
        self._weights = clusters.weights
        self._means = placement.centroids
        self._labelling = Labelling(points, labels, self._means)
        # The weight that counts as one row.
        self._unit = float(points.given_weights.min(initial=1.0, where=points.given_weights > 0))

    def squared_silhouette(self) -> float:
        """The mean squared distance to a cluster's rows is that to their mean plus their variance."""
        variances = self._labelling.costs / self._weights
        return self._silhouette(self._labelling.squares, variances, self._labelling.runners_up(variances).squares)

    def silhouette(self) -> float:
        points = self._points
        labels = self._labels
        n = len(self._points)
        if not points.metric.rooted:  # the distance is the cost itself
            return self.squared_silhouette()
        if n > MOST_PAIRWISE_ROWS:
            raise ValueError(
                f"points has {n:,} rows, but the silhouette measures every pair and takes up to "
                f"{MOST_PAIRWISE_ROWS:,}; pass a sample, or use squared_silhouette_score."
            )
        order = np.argsort(labels, kind="stable")
        starts = np.searchsorted(labels[order], np.arange(len(self._means)))
        distances_from = _distances_to(points, order)
        weights = points.weights_at(order)
        own = np.empty(n)
        runner_up = np.empty(n)
        step = max(64, 2**20 // n)

        def measure(span: slice) -> None:
            rows = np.arange(n)[span]
            table = distances_from(rows)
            table = np.add.reduceat(np.multiply(table, weights, out=table), starts, axis=1) / self._weights
            home = np.arange(len(rows)), labels[span]
            own[span] = table[home]
            table[home] = np.inf
            runner_up[span] = table.min(axis=1)

        points.pool.expect(n * n * points.blocks.stored.width / 4)
        list(points.pool.map(measure, [slice(start, start + step) for start in range(0, n, step)]))
        return self._silhouette(own, np.zeros(len(starts)), runner_up)

    def separation(self) -> float:
        """The sum of squares between clusters over that within them."""
        gaps = (self._means - self._means[0]) * self._points.scale
        within = float(self._labelling.costs.sum())
        gaps -= np.average(gaps, axis=0, weights=self._weights)
        return float((self._weights * (gaps**2).sum(axis=1)).sum()) / within if within else math.inf

    def calinski_harabasz(self) -> float:
        rows = self._points.total_weight / self._unit
        k = len(self._means)
        return self.separation() * (rows - k) / (k - 1) if self._labelling.costs.any() else 1.0

    def davies_bouldin(self) -> float:
        radii = self._labelling.totals(np.sqrt(self._labelling.squares)) / self._weights
        model = KMeansModel(self._means, self._points.scale)
        k = len(radii)
        step = 1 + _TABLE_VALUES // k

        def worst_ratios(span: slice) -> Array:
            apart = model.distances(self._means[span], workers=1)
            apart[apart == 0] = np.inf
            return np.asarray(((radii[span, None] + radii) / apart).max(axis=1))

        pool = self._points.pool
        pool.expect(k * k * (4 + self._points.dimension / 8))
        spans = [slice(start, start + step) for start in range(0, k, step)]
        return float(np.concatenate(list(pool.map(worst_ratios, spans))).mean())

    def _silhouette(self, own: Array, extras: Array, runner_up: Array) -> float:
        """A row's mean distance to its cluster, itself included, is `own` plus the cluster's extra.

        `runner_up` is its mean distance to the nearest other cluster. A row that is alone in its cluster scores 0.
        """
        company = self._weights - self._unit
        factors = self._weights / np.where(company > 0, company, np.inf)
        total = sum_silhouettes(self._labels, self._points.given_weights, own, runner_up, extras, factors)
        return total / self._points.total_weight


def _distances_to(points: LocalPoints, order: Array) -> Callable[[Array], Array]:
    """A function from the indices of some rows to their distances from all rows, in this order."""
    if not points.sparse:
        everyone = KMeansModel(points.take(order), points.scale)
        return lambda rows: everyone.distances(points.take(rows), workers=1)
    matrix = points.table()
    squares = points.blocks.stored.row_squares()
    transposed = matrix[order].T.tocsr()

    def measure(rows: Array) -> Array:
        both = squares[rows, None] + squares[order]
        table = both - 2 * (matrix[rows] @ transposed).toarray()
        near, others = np.nonzero(table < _TRUSTED_SHARE * both)
        step = 1 + _TABLE_VALUES // points.blocks.stored.width
        for start in range(0, len(near), step):
            some = near[start : start + step], others[start : start + step]
            table[some] = (matrix[rows[some[0]]] - matrix[order[some[1]]]).power(2).sum(axis=1)
        return np.asarray(np.sqrt(table))

    return measure


def squared_silhouette_score(
    points: Any,
    labels: ArrayLike,
    weights: ArrayLike | None = None,
    *,
    metric: str | None = None,
    workers: int | None = None,
) -> float:
    """The silhouette under squared distances, exactly, in time n x k. From -1 to 1; higher is better.

    It is scikit-learn's `silhouette_score(metric="sqeuclidean")`, and the one that Spark computes.
    """
    with _scorer(points, labels, weights, metric, workers) as scorer:
        return scorer.squared_silhouette()


def silhouette_score(
    points: Any,
    labels: ArrayLike,
    weights: ArrayLike | None = None,
    *,
    metric: str | None = None,
    workers: int | None = None,
) -> float:
    """The silhouette under the metric's distances. From -1 to 1; higher is better.

    A Euclidean one takes time n x n, for up to 100,000 rows. Under cosine, it equals `squared_silhouette_score`.
    """
    with _scorer(points, labels, weights, metric, workers) as scorer:
        return scorer.silhouette()


def calinski_harabasz_score(
    points: Any,
    labels: ArrayLike,
    weights: ArrayLike | None = None,
    *,
    metric: str | None = None,
    workers: int | None = None,
) -> float:
    """The variance between clusters over that within them, or 1 if there is none within. Higher is better."""
    with _scorer(points, labels, weights, metric, workers) as scorer:
        return scorer.calinski_harabasz()


def davies_bouldin_score(
    points: Any,
    labels: ArrayLike,
    weights: ArrayLike | None = None,
    *,
    metric: str | None = None,
    workers: int | None = None,
) -> float:
    """The mean over clusters of the worst ratio of two clusters' radii to their distance. Lower is better."""
    with _scorer(points, labels, weights, metric, workers) as scorer:
        return scorer.davies_bouldin()


@contextmanager
def _scorer(
    points: Any, labels: ArrayLike, weights: ArrayLike | None, metric: str | None, workers: int | None
) -> Iterator[Scorer]:
    if metric is None:
        metric = points.metric.name if isinstance(points, PointSet) else "euclidean"
    settings = KMeansClustering(1, workers=available_cpus() if workers is None else workers, metric=metric)
    with settings.open(points, weights) as rows:
        names = np.asarray(labels)
        if names.shape != (len(rows),):
            raise ValueError(f"labels has shape {names.shape}, but there are {len(rows)} points; pass one for each.")
        if len(missing := np.flatnonzero(names != names)):
            raise ValueError(f"labels has NaN in row {missing[0]}; drop that row or give it a label.")
        if not rows.given_weights.all():
            names = names[rows.given_weights > 0]
            rows = rows.subset(rows.given_weights > 0)
        _, members, ids = np.unique(names, return_index=True, return_inverse=True)
        if len(members) < 2:
            raise ValueError("labels names only one cluster, but a score compares clusters; pass at least two.")
        yield Scorer(rows, ids.astype(np.int32), rows.take(members))

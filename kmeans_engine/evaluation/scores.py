"""Scores of a clustering that need no true labels. They agree with scikit-learn's, and also take weights.

Whole weights count as repeats of a row. If a positive weight is below 1, the lightest row counts as one.
Rows may be sparse. `metric` is by default that of a `PointSet`, or else "euclidean". `silhouette_score` takes any.
The others need means: under "cosine" and "haversine" they score the unit vectors, and other metrics are refused.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kmeans_engine.clustering import KMeansClustering
from kmeans_engine.codebook import Codebook
from kmeans_engine.engine.multiset import MergedMultiset, recount
from kmeans_engine.evaluation.agreement import checked_labels, numbered
from kmeans_engine.evaluation.silhouettes import TABLE_VALUES, mean_silhouette, silhouette, unit_weight
from kmeans_engine.kernels.update.members import Members
from kmeans_engine.metrics.names import MetricLike
from kmeans_engine.points.labelling import Labelling
from kmeans_engine.points.local import LocalPoints
from kmeans_engine.points.point_set import PointSet
from kmeans_engine.rows.arrays import NO_WEIGHTS
from kmeans_engine.runtime.cpus import default_workers
from kmeans_engine.runtime.types import Array


def cluster_means(points: LocalPoints, labels: Array, origins: Array) -> tuple[Array, Array]:
    """The plain means of labelled rows, even of unit rows, and the clusters' weights. `origins` lie near the means."""
    summed_about = np.zeros(origins.shape) if points.sparse else origins.copy()
    clusters = MergedMultiset(summed_about, points, spherical=False)
    work = 2.0 * points.blocks.stored.width
    recount(points.blocks, labels, np.ones(len(origins), bool), clusters, work)
    placement = clusters.place(origins, to_means=True)
    if placement.stale and np.isfinite(placement.centroids).all():  # their sums lost digits: again about the means
        stale = np.isnan(placement.costs)
        clusters.forget(stale, placement.centroids[stale])
        recount(points.blocks, labels, stale, clusters, work)
        placement = clusters.place(origins, to_means=True)
    return placement.centroids, clusters.weights


class Scorer:
    """Measures labelled rows about their clusters' means. Each label must have a row of positive weight.

    `origins` has a point in or near each cluster. The metric must have means.
    """

    def __init__(self, points: LocalPoints, labels: Array, origins: Array) -> None:
        self._points = points.embedded
        self._means, self._weights = cluster_means(self._points, labels, points.metric.embedded(origins))
        self._labelling = Labelling(self._points, labels, self._means)

    def squared_silhouette(self) -> float:
        """The mean squared distance to a cluster's rows is that to their mean plus their variance."""
        labelling = self._labelling
        variances = labelling.costs / self._weights
        runner_up = labelling.runners_up(variances).squares
        return mean_silhouette(self._points, labelling.labels, self._weights, labelling.squares, runner_up, variances)

    def separation(self) -> float:
        """The sum of squares between clusters over that within them."""
        gaps = (self._means - self._means[0]) * self._points.scale
        within = float(self._labelling.costs.sum())
        gaps -= np.average(gaps, axis=0, weights=self._weights)
        return float((self._weights * (gaps**2).sum(axis=1)).sum()) / within if within else math.inf

    def calinski_harabasz(self) -> float:
        rows = self._points.total_weight / unit_weight(self._points)
        k = len(self._means)
        return self.separation() * (rows - k) / (k - 1) if self._labelling.costs.any() else 1.0

    def davies_bouldin(self) -> float:
        radii = self._labelling.totals(np.sqrt(self._labelling.squares)) / self._weights
        codebook = Codebook(self._means, self._points.scale)
        k = len(radii)
        step = 1 + TABLE_VALUES // k

        def worst_ratios(span: slice) -> Array:
            apart = codebook.distances(self._means[span], workers=1)
            apart[apart == 0] = np.inf
            return np.asarray(((radii[span, None] + radii) / apart).max(axis=1))

        pool = self._points.pool
        pool.expect(k * k * (4 + self._points.dimension / 8))
        spans = [slice(start, start + step) for start in range(0, k, step)]
        return float(np.concatenate(list(pool.map(worst_ratios, spans))).mean())


def is_its_square(points: PointSet) -> bool:
    """Whether the distance is itself a squared one, as under cosine, so that the two silhouettes are the same."""
    return points.metric.squared and not points.metric.rooted


def squared_silhouette_score(
    points: Any,
    labels: ArrayLike,
    weights: ArrayLike | None = None,
    *,
    metric: MetricLike | None = None,
    workers: int | None = None,
) -> float:
    """The silhouette under squared distances, exactly, in time n x k. From -1 to 1; higher is better.

    It is scikit-learn's `silhouette_score(metric="sqeuclidean")`, and the one that Spark computes.
    """
    with _labelled(points, labels, weights, metric, workers) as labelled:
        return _scorer("The squared silhouette", *labelled).squared_silhouette()


def silhouette_score(
    points: Any,
    labels: ArrayLike,
    weights: ArrayLike | None = None,
    *,
    metric: MetricLike | None = None,
    workers: int | None = None,
) -> float:
    """The silhouette under the metric's distances. From -1 to 1; higher is better.

    It takes time n x n, for up to 100,000 rows, but under cosine it equals `squared_silhouette_score`.
    """
    with _labelled(points, labels, weights, metric, workers) as (rows, ids, members):
        return Scorer(rows, ids, members).squared_silhouette() if is_its_square(rows) else silhouette(rows, ids)


def calinski_harabasz_score(
    points: Any,
    labels: ArrayLike,
    weights: ArrayLike | None = None,
    *,
    metric: MetricLike | None = None,
    workers: int | None = None,
) -> float:
    """The variance between clusters over that within them, or 1 if there is none within. Higher is better."""
    with _labelled(points, labels, weights, metric, workers) as labelled:
        return _scorer("The Calinski-Harabasz score", *labelled).calinski_harabasz()


def davies_bouldin_score(
    points: Any,
    labels: ArrayLike,
    weights: ArrayLike | None = None,
    *,
    metric: MetricLike | None = None,
    workers: int | None = None,
) -> float:
    """The mean over clusters of the worst ratio of two clusters' radii to their distance. Lower is better."""
    with _labelled(points, labels, weights, metric, workers) as labelled:
        return _scorer("The Davies-Bouldin score", *labelled).davies_bouldin()


def _scorer(score: str, points: LocalPoints, labels: Array, origins: Array) -> Scorer:
    if not points.metric.has_means:
        raise ValueError(
            f'{score} rests on means and squared distances, which metric="{points.metric}" does not have; '
            "use silhouette_score, which takes any metric."
        )
    return Scorer(points, labels, origins)


@contextmanager
def _labelled(
    points: Any, labels: ArrayLike, weights: ArrayLike | None, metric: MetricLike | None, workers: int | None
) -> Iterator[tuple[LocalPoints, Array, Array]]:
    """The rows of positive weight, their labels as counted from 0, and a row of each cluster."""
    if metric is None:
        metric = points.metric if isinstance(points, PointSet) else "euclidean"
    settings = KMeansClustering(1, workers=default_workers() if workers is None else workers, metric=metric)
    with settings.open(points, weights) as rows:
        names = checked_labels("labels", labels, len(rows))
        if not rows.given_weights.all():
            names = names[rows.given_weights > 0]
            rows = rows.subset(rows.given_weights > 0)
        ids = numbered(names)
        if not ids.any():
            raise ValueError("labels names only one cluster, but a score compares clusters; pass at least two.")
        members = Members.grouping(ids, NO_WEIGHTS, int(ids.max()) + 1)
        yield rows, ids, rows.take(members.rows[members.starts[:-2]])

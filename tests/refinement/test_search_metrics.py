"""Refinement, bisecting, choosing k and their pictures on sparse rows and under the cosine metric."""

import numpy as np
import pytest
from oracle import squares
from scipy.sparse import csr_array
from sklearn import metrics

from kmeans_engine import (
    BisectingKMeansClustering,
    Breathing,
    KMeansClustering,
    NoClearClustersWarning,
    PointSet,
    RandomPoints,
    choose_k,
    plot,
    silhouette_score,
)

pytestmark = pytest.mark.parametrize(
    ("form", "metric"), [(np.asarray, "cosine"), (csr_array, "cosine"), (csr_array, "euclidean")]
)


def topics(k=8, n=400, d=120):
    """Counts of words, where each topic favours its own."""
    rng = np.random.default_rng(0)
    return rng.poisson(0.02 + 3 * (np.arange(d) % k == np.arange(n)[:, None] % k)).astype(float)


def as_seen(points, metric):
    return points / np.linalg.norm(points, axis=1, keepdims=True) if metric == "cosine" else points


def assert_nearest(result, rows):
    table = squares(rows, result.centroids, result.model.scale)
    np.testing.assert_array_equal(result.labels, table.argmin(axis=1))
    assert result.cost == pytest.approx(table.min(axis=1).sum())


def test_refinement_finds_the_topics(form, metric):
    plain, refined = (
        KMeansClustering(8, policy=RandomPoints(), refine=refine, metric=metric).fit(form(topics()))
        for refine in (None, Breathing())
    )
    assert_nearest(refined, as_seen(topics(), metric))
    assert refined.cost < plain.cost
    assert metrics.adjusted_rand_score(np.arange(400) % 8, refined.labels) == 1


def test_bisecting_keeps_to_the_metric(form, metric):
    result = BisectingKMeansClustering(8, metric=metric).fit(form(topics()))
    assert_nearest(result, as_seen(topics(), metric))
    np.testing.assert_array_equal(result.centroids, [leaf.centroid for leaf in result.tree.cut(8)])


def test_the_sweep_finds_the_topics_and_scores_them(form, metric):
    points = topics()

    choice = choose_k(form(points), range(1, 13), metric=metric)

    record, labels, rows = choice.records[7], choice.result.labels, as_seen(points, metric)
    assert (choice.k, choice.clear) == (8, True)
    assert record.silhouette == pytest.approx(metrics.silhouette_score(rows, labels, metric=metric))
    assert record.silhouette == pytest.approx(silhouette_score(PointSet(form(points), metric=metric), labels))
    assert record.calinski_harabasz == pytest.approx(metrics.calinski_harabasz_score(rows, labels))
    assert record.davies_bouldin == pytest.approx(metrics.davies_bouldin_score(rows, labels))


@pytest.mark.parametrize(("d", "offset"), [(2, 0), (3, 0), (2, 5), (3, 1), (30, 1)])
def test_noise_is_not_clear(form, metric, d, offset):
    points = np.random.default_rng(0).normal(offset, size=(600, d))
    with pytest.warns(NoClearClustersWarning):
        assert not choose_k(form(points), range(2, 9), metric=metric).clear


@pytest.mark.parametrize("n", [60, 400])
def test_the_scatter_shows_the_principal_axes(form, metric, n):
    points = topics(n=n)
    result = KMeansClustering(3, metric=metric).fit(form(points))

    dots = plot.scatter(result).axes[0].collections[0].get_offsets()

    variances = np.linalg.eigvalsh(np.cov((as_seen(points, metric) * result.model.scale).T))[::-1]
    np.testing.assert_allclose(np.cov(dots.T), np.diag(variances[:2]), atol=1e-9)

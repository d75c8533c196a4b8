"""The scores that need no true labels."""

from functools import partial

import numpy as np
import pytest
from oracle import KINDS
from other_settings import Stretched
from scipy.sparse import csr_array
from sklearn import datasets, metrics
from sklearn.preprocessing import normalize

import kmeans_engine

THEIRS = {
    "squared_silhouette_score": partial(metrics.silhouette_score, metric="sqeuclidean"),
    "silhouette_score": partial(metrics.silhouette_score, metric="minkowski"),  # "euclidean" loses digits
    "calinski_harabasz_score": metrics.calinski_harabasz_score,
    "davies_bouldin_score": metrics.davies_bouldin_score,
}


@pytest.fixture(params=THEIRS)
def scores(request):
    return getattr(kmeans_engine, request.param), THEIRS[request.param]


@pytest.mark.parametrize("kind", ["uniform", "clustered", "lattice", "duplicates"])
@pytest.mark.parametrize(("k", "d"), [(2, 1), (7, 20), (150, 3)])
def test_scores_match_scikit_learn(scores, kind, k, d):
    rng, (ours, theirs) = np.random.default_rng(k), scores
    points, labels = KINDS[kind](rng, 300, d), 3 * rng.integers(k, size=300) - 1  # k=150 leaves rows alone
    assert ours(points, labels) == pytest.approx(theirs(points, labels), rel=1e-6)


def test_scores_take_names_and_ignore_the_origin(scores):
    (ours, theirs), iris = scores, datasets.load_iris()
    points, names = np.round(10 * iris.data), iris.target_names[iris.target].tolist()
    assert ours(points + 1e9, names) == pytest.approx(theirs(points, names), rel=1e-7)
    assert ours(points.astype(np.float32), names, workers=3) == ours(points, names, workers=1)


def test_scores_of_clusters_without_spread(scores):
    (ours, theirs), points, labels = scores, [[0], [0], [0], [0], [4], [4]], [0, 0, 1, 1, 2, 2]
    assert ours(points, labels) == pytest.approx(theirs(points, labels))


def test_weights_count_as_repeats(scores):
    rng, (ours, theirs) = np.random.default_rng(0), scores
    points, labels, weights = rng.normal(size=(80, 3)), rng.integers(30, size=80), rng.integers(4, size=80)
    expected = theirs(points.repeat(weights, axis=0), labels.repeat(weights))
    assert ours(points, labels, weights) == pytest.approx(expected, rel=1e-6)
    assert ours(points, labels, weights / 1024) == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize(("form", "metric"), [(np.asarray, "cosine"), (csr_array, "cosine"), (csr_array, "euclidean")])
def test_scores_take_sparse_rows_and_the_cosine_metric(scores, form, metric):
    rng, (ours, theirs) = np.random.default_rng(0), scores
    points, labels, weights = rng.poisson(0.6, size=(90, 30)) * 0.1, rng.integers(4, size=90), rng.integers(3, size=90)
    points[:20] = points[0]
    if metric == "cosine" and ours is kmeans_engine.silhouette_score:
        theirs = partial(metrics.silhouette_score, metric="cosine")
    rows = normalize(points) if metric == "cosine" else points
    expected = theirs(rows.repeat(weights, axis=0), labels.repeat(weights))
    assert ours(form(points), labels, weights, metric=metric) == pytest.approx(expected, rel=1e-7)
    with pytest.raises(ValueError, match=r"chebyshev.*cosine"):
        ours(points, labels, metric="chebyshev")


def test_bad_labels_are_named(scores):
    with pytest.raises(ValueError, match="only one cluster"):
        scores[0](np.eye(3), [1, 1, 1])
    with pytest.raises(ValueError, match=r"shape \(2,\), but there are 3"):
        scores[0](np.eye(3), [0, 1])
    with pytest.raises(ValueError, match="NaN in row 1"):
        scores[0](np.eye(3), [0, np.nan, 1])


def test_only_the_squared_silhouette_takes_many_rows():
    labels = np.arange(300_000) % 2
    assert kmeans_engine.squared_silhouette_score(labels[:, None], labels) == 1
    with pytest.raises(ValueError, match="squared_silhouette_score"):
        kmeans_engine.silhouette_score(labels[:, None], labels)


@pytest.mark.parametrize("metric", ["manhattan", Stretched()], ids=str)
def test_under_a_metric_without_means_there_is_only_the_silhouette(scores, metric):
    rng, (ours, _) = np.random.default_rng(0), scores
    points, labels = rng.normal(size=(90, 4)), rng.integers(4, size=90)
    if ours is kmeans_engine.silhouette_score:
        table = np.abs(points[:, None] - points).sum(axis=2) if metric == "manhattan" else metric.costs(points, points)
        expected = metrics.silhouette_score(table, labels, metric="precomputed")
        assert ours(points, labels, metric=metric) == pytest.approx(expected)
    else:
        with pytest.raises(ValueError, match=r"rests on means.*use silhouette_score"):
            ours(points, labels, metric=metric)


def test_places_are_scored_on_the_globe(scores):
    rng, (ours, theirs) = np.random.default_rng(0), scores
    places, labels = rng.uniform([-90, -180], [90, 180], (90, 2)), rng.integers(4, size=90)
    north, east = np.radians(places).T
    if ours is kmeans_engine.silhouette_score:
        expected = metrics.silhouette_score(np.radians(places), labels, metric="haversine")
    else:
        expected = theirs(np.c_[np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)], labels)
    assert ours(places, labels, metric="haversine") == pytest.approx(expected)

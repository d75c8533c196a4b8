"""The scores, and the sweep that recommends a k."""

import math
import threading
import warnings
from functools import partial

import numpy as np
import pytest
from oracle import KINDS, assert_sound, bits
from scipy.sparse import csr_array, random_array
from sklearn import datasets, metrics
from sklearn.preprocessing import normalize

import kmeans_engine
from kmeans_engine import (
    Breathing,
    FewerClustersWarning,
    FitCancelled,
    KMeansClustering,
    NoClearClustersWarning,
    RandomPoints,
    choose_k,
)

THEIRS = {
    "squared_silhouette_score": partial(metrics.silhouette_score, metric="sqeuclidean"),
    "silhouette_score": partial(metrics.silhouette_score, metric="minkowski"),  # "euclidean" loses digits
    "calinski_harabasz_score": metrics.calinski_harabasz_score,
    "davies_bouldin_score": metrics.davies_bouldin_score,
}


@pytest.fixture(params=THEIRS)
def scores(request):
    return getattr(kmeans_engine, request.param), THEIRS[request.param]


def blobs(k, d, n=900, spread=1.0):
    return datasets.make_blobs(n, d, centers=k, cluster_std=spread, random_state=k)[0]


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
    with pytest.raises(ValueError, match=r"manhattan.*cosine"):
        ours(points, labels, metric="manhattan")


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


@pytest.mark.parametrize(("k", "d", "spread"), [(2, 1, 0.5), (4, 3, 1), (12, 10, 1), (7, 50, 8), (10, 200, 12)])
def test_recommends_the_true_k(k, d, spread):
    points = blobs(k, d, spread=spread)

    choice = choose_k(points, range(1, 25))

    assert (choice.k, choice.clear, len(choice.result.centroids)) == (k, True, k)
    assert str(choice).endswith(f"k={k} is recommended.")
    assert_sound(choice.result, points)


def test_finds_small_clusters_beside_large_ones_in_many_dimensions():
    points, truth = datasets.make_blobs([400, 30] * 6, 100, cluster_std=5, random_state=0)
    assert metrics.adjusted_rand_score(truth, choose_k(points, range(2, 17)).result.labels) == 1
    assert metrics.adjusted_rand_score(truth, KMeansClustering(12, refine=Breathing()).fit(points).labels) == 1


def test_looks_inside_far_groups_of_unequal_clusters():
    centres = np.array([[0, 0], [12, 0], [6, 11], [150, 0], [180, 0], [165, 30]])
    points = centres.repeat([900, 900, 900, 50, 50, 50], axis=0) + np.random.default_rng(0).normal(size=(2850, 2))
    choice = choose_k(points, range(2, 13))
    assert max(choice.records, key=lambda record: record.silhouette).k < choice.k == 6


@pytest.mark.parametrize("noise", ["random", "standard_normal"])
@pytest.mark.parametrize("shape", [(60, 2), (400, 1), (3000, 2), (1000, 5), (300, 40)])
def test_says_when_there_are_no_clusters(noise, shape):
    points = getattr(np.random.default_rng(0), noise)(shape) * np.arange(1, shape[1] + 1)
    with pytest.warns(NoClearClustersWarning, match="No clear clusters"):
        choice = choose_k(points, range(2, 12))
    assert not choice.clear


def test_a_few_long_rows_are_no_clusters_but_a_small_far_group_is():
    rng = np.random.default_rng(0)
    with pytest.warns(NoClearClustersWarning):
        assert not choose_k(random_array((1500, 20_000), density=0.001, rng=rng), range(2, 6)).clear
    choice = choose_k(rng.normal(size=(2000, 2)) + [14, 0] * (np.arange(2000) < 30)[:, None], range(2, 6))
    assert (choice.k, choice.clear) == (2, True)


def test_records_describe_their_models():
    points, weights, seen = blobs(5, 4) * [1, 10, 100, 1000], np.arange(900) % 3, []

    choice = choose_k(points, [8, 1, 5, 2, 5, 30], weights, standardize=True, on_record=seen.append)

    assert [record.k for record in seen] == [record.k for record in choice.records] == [1, 2, 5, 8, 30]
    assert math.isnan(seen[0].silhouette)
    for record in seen[1:]:
        scaled, labels = points * record.model.scale, record.model.predict(points)
        repeated = scaled.repeat(weights, axis=0), labels.repeat(weights)
        np.testing.assert_allclose(repeated[0].std(axis=0), 1)
        assert record.cost == pytest.approx(record.model.cost(points, weights))
        assert record.silhouette == pytest.approx(THEIRS["squared_silhouette_score"](*repeated))
        assert record.calinski_harabasz == pytest.approx(metrics.calinski_harabasz_score(*repeated))
        assert record.davies_bouldin == pytest.approx(metrics.davies_bouldin_score(*repeated))


def test_a_given_policy_fits_each_k_afresh():
    points, settings = blobs(4, 3), {"policy": RandomPoints(), "refine": Breathing(), "seed": 3}
    choice = choose_k(points, range(2, 7), **settings)
    assert bits(choice.result) == bits(KMeansClustering(4, **settings).fit(points))


def test_one_seed_repeats_a_sweep_on_any_workers():
    points = blobs(4, 3, n=40_000)
    first = choose_k(points, range(2, 7), seed=None, workers=4)
    again = choose_k(points, range(2, 7), seed=first.result.seed, workers=1)
    assert (first.records, bits(first.result)) == (again.records, bits(again.result))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("settings", [{}, {"sample": 100}], ids=str)
def test_hard_data_gets_finite_scores(kind, settings):
    points = KINDS[kind](np.random.default_rng(0), 400, 3)
    with warnings.catch_warnings(action="ignore", category=NoClearClustersWarning):
        choice = choose_k(points, [2, 3, 9], **settings)
    assert_sound(choice.result, points)
    assert np.isfinite([[r.silhouette, r.calinski_harabasz, r.davies_bouldin] for r in choice.records]).all()


def test_ks_up_to_the_number_of_rows_do_not_win():
    assert choose_k(blobs(3, 4, n=24), range(2, 25)).k == 3


def test_the_sweep_ends_with_the_distinct_rows():
    with pytest.warns(FewerClustersWarning) as caught:
        choice = choose_k(np.eye(4).repeat(20, axis=0), range(2, 10))
    assert ([record.k for record in choice.records], choice.k, len(caught)) == ([2, 3, 4], 4, 1)
    with pytest.warns(FewerClustersWarning), pytest.warns(NoClearClustersWarning):
        assert choose_k(np.ones((9, 2)), [2, 3]).k == 1


def test_says_when_the_range_may_be_too_short():
    assert "try larger" in choose_k(blobs(12, 10), range(2, 11)).verdict


def test_cancel_stops_the_sweep():
    cancel = threading.Event()
    with pytest.raises(FitCancelled):
        choose_k(blobs(3, 2), range(2, 9), cancel=cancel, on_record=lambda _: cancel.set())


@pytest.mark.parametrize(
    ("ks", "error", "words"),
    [
        (5, TypeError, r"range\(2, 11\)"),
        ([], ValueError, "no k of 2"),
        ([2, 2.5], TypeError, "k=2.5"),
        ([0, 2], ValueError, "k=0"),
        ([2, 6], ValueError, "k=6 exceeds the number of points"),
        (range(2, 10**12), ValueError, "more than 10,000"),
    ],
)
def test_bad_ks_are_named(ks, error, words):
    with pytest.raises(error, match=words):
        choose_k(np.eye(5), ks)

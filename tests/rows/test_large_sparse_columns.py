"""Sparse rows get what the same rows get when dense, however large a column is beside the distances."""

import numpy as np
import pytest
from oracle import assert_sound, mean_and_spread, squares
from scipy.sparse import csr_array

from kmeans_engine import (
    BisectingKMeansClustering,
    Breathing,
    GivenCentroids,
    KMeansClustering,
    KMeansModel,
    StreamingKMeans,
    calinski_harabasz_score,
    choose_k,
    davies_bouldin_score,
    silhouette_score,
    squared_silhouette_score,
)

SEEDS = range(3)
LARGE = {"date": 20240101.0, "seconds": 1.7e9, "milliseconds": 1.7e12}


def shared_column(rng, groups, large, d):
    rest = rng.random((len(groups), d)) * (rng.random((len(groups), d)) < 2 / d)
    return np.c_[large + 30 * groups, rest]


def own_columns(rng, groups, large, d):
    return np.c_[large * np.eye(3)[groups], shared_column(rng, groups, 0, d)]


def empty_rows(rng, groups, large, d):
    return shared_column(rng, groups, large, d) * (groups > 0)[:, None]


def ties(rng, groups, large, d):
    return np.ceil(shared_column(rng, groups, large, d))


LAYOUTS = [shared_column, own_columns, empty_rows, ties]
every_kind = pytest.mark.parametrize(("layout", "large"), [(layout, name) for layout in LAYOUTS for name in LARGE])


def cases(layout, large, seeds=None):
    """A generator of random numbers, dense rows, their three groups, and weights."""
    for seed in seeds or SEEDS:
        rng = np.random.default_rng(seed)
        groups = rng.integers(3, size=400)
        weights = rng.integers(3, size=400) * rng.uniform(1, 2, 400) if seed % 2 else None
        yield rng, layout(rng, groups, LARGE[large], [4, 30, 300][seed % 3]), groups, weights


def assert_groups(labels, groups):
    assert len(set(labels)) == len(set(zip(labels, groups, strict=True))) == 3


def assert_means(centroids, rows, labels, weights):
    weights = np.ones(len(rows)) if weights is None else weights
    for cluster in np.unique(labels[weights > 0]):
        mean, spread = mean_and_spread(rows[labels == cluster], weights[labels == cluster])
        assert (np.abs(centroids[cluster] - mean) <= 2 * np.spacing(np.abs(mean)) + 1e-9 * spread).all()


def test_dates_beside_noise():
    rng = np.random.default_rng(0)
    groups = rng.integers(3, size=3000)
    assert_groups(KMeansClustering(3).fit(csr_array(np.c_[20240101 + 10 * groups, rng.random(3000)])).labels, groups)


def test_nearest_agrees_with_predict():
    model, row = KMeansModel([[1e7, 0], [1e7, 5]]), csr_array([[1e7, 5]])
    assert model.predict(row).tolist() == [1]
    assert [each.tolist() for each in model.nearest(row, 2)] == [[[1, 0]], [[0, 5]]]


@every_kind
def test_a_model_gives_the_oracles_answers(layout, large):
    for rng, rows, _, weights in cases(layout, large):
        k = rng.choice([2, 7, 40])
        centroids = np.array([rows[rng.integers(400, size=rng.choice([1, 1, 2]))].mean(axis=0) for _ in range(k)])
        centroids[0] = rows[rows[:, 0] == rows[:, 0].max()].mean(axis=0)
        model, table = KMeansModel(centroids), squares(rows, centroids)
        for some in (slice(None), slice(1)):
            np.testing.assert_array_equal(model.predict(csr_array(rows[some])), table[some].argmin(axis=1))
        for m in (1, 2, k):
            ids, distances = model.nearest(csr_array(rows), m)
            np.testing.assert_array_equal(ids, table.argsort(axis=1, kind="stable")[:, :m])
            np.testing.assert_allclose(distances**2, np.sort(table)[:, :m], rtol=1e-9)
        np.testing.assert_allclose(model.distances(csr_array(rows)) ** 2, table, rtol=1e-9)
        cost = (table.min(axis=1) * (1 if weights is None else weights)).sum()
        assert model.cost(csr_array(rows), weights) == pytest.approx(cost, rel=1e-9, abs=0)


@every_kind
def test_each_iteration_is_exact_and_accurate(layout, large):
    for rng, rows, _, weights in cases(layout, large):
        centroids = rng.permutation(np.unique(rows, axis=0))[:7]

        def check(history, rows=rows, weights=weights, met=[centroids]):  # noqa: B006
            labels = squares(rows, met[-1]).argmin(axis=1)
            met.append(history.centroids)
            assert_means(met[-1], rows, labels, weights)
            own = ((rows - met[-1][labels]) ** 2).sum(axis=1) * (1 if weights is None else weights)
            assert history[-1].cost == pytest.approx(own.sum(), rel=1e-9, abs=0)
            return len(history) == 6

        result = KMeansClustering(7, policy=GivenCentroids(centroids), stop=check).fit(csr_array(rows), weights)
        assert_sound(result, rows, weights)


@every_kind
@pytest.mark.parametrize(
    "clustering",
    [
        KMeansClustering(3),
        KMeansClustering(3, policy="kmeans||"),
        KMeansClustering(3, policy="random", refine=Breathing()),
        KMeansClustering(3, sample=200),
        BisectingKMeansClustering(3),
    ],
    ids=["kmeans++", "kmeans||", "refine", "sample", "bisecting"],
)
def test_each_way_to_fit_finds_the_groups(layout, large, clustering):
    for _, rows, groups, weights in cases(layout, large):
        result = clustering.fit(csr_array(rows), weights)
        assert_sound(result, rows, weights)
        assert_groups(result.labels, groups)
        if clustering.sample is None:
            assert_means(result.centroids, rows, result.labels, weights)


@every_kind
def test_a_stream_keeps_the_means_of_the_groups(layout, large):
    for _, rows, groups, weights in cases(layout, large):
        sparse, dense = StreamingKMeans(3), StreamingKMeans(3)
        for part in np.split(np.arange(400), 4):
            sparse.update(csr_array(rows[part]), None if weights is None else weights[part])
            dense.update(rows[part], None if weights is None else weights[part])
        assert_groups(labels := sparse.model.predict(csr_array(rows)), groups)
        assert_means(sparse.model.centroids, rows, labels, weights)
        np.testing.assert_allclose(np.sort(sparse.model.radii), np.sort(dense.model.radii), rtol=1e-6)


@every_kind
def test_scores_and_the_choice_of_k_are_those_of_dense_rows(layout, large):
    for rng, rows, groups, weights in cases(layout, large, SEEDS[:2]):
        labels = 2 * groups + (rows[:, -1] + rng.random(400) > 0.7)
        for score in (silhouette_score, squared_silhouette_score, calinski_harabasz_score, davies_bouldin_score):
            assert score(csr_array(rows), labels, weights) == pytest.approx(score(rows, labels, weights), rel=1e-8)
        assert choose_k(csr_array(rows), range(2, 6), weights).k == choose_k(rows, range(2, 6), weights).k


@pytest.mark.parametrize("layout", [shared_column, own_columns, ties])
@pytest.mark.parametrize("large", [1e3, 20240101.0, 1.7e9])
def test_cosine_labels_are_those_of_dense_rows(layout, large):
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        rows = layout(rng, rng.integers(3, size=400), large, 30)
        clustering = KMeansClustering(5, metric="cosine", policy=GivenCentroids(rows[:5] + rng.random(rows[:5].shape)))
        sparse, dense = clustering.fit(csr_array(rows)), clustering.fit(rows)
        np.testing.assert_array_equal(sparse.labels, sparse.model.predict(rows))
        np.testing.assert_array_equal(sparse.labels, sparse.model.nearest(csr_array(rows), 3)[0][:, 0])
        np.testing.assert_array_equal(sparse.labels, dense.labels)
        assert sparse.cost == pytest.approx(dense.cost, rel=1e-9, abs=0)

"""Sparse rows and the cosine metric against plain numpy on the dense, normalised rows."""

import io
import pickle
import tracemalloc

import numpy as np
import pytest
from oracle import bits, squares
from scipy import sparse

from kmeans_engine import (
    FewerClustersWarning,
    GivenCentroids,
    KMeansClustering,
    KMeansModel,
    MaxIterations,
    PointSet,
)
from kmeans_engine.points.local import GivenPoints
from kmeans_engine.rows import passes

KINDS = [("cosine", np.asarray), ("cosine", sparse.csr_array), ("euclidean", sparse.csr_matrix)]
each_kind = pytest.mark.parametrize(("metric", "form"), KINDS, ids=["cosine", "sparse cosine", "sparse"])


def sample(n, d, dtype=np.float64):
    rng = np.random.default_rng([n, d])
    points = rng.normal(size=(n, d)) * (rng.random((n, d)) < 0.3) * 10.0 ** rng.uniform(-1, 1, (n, 1))
    points[:, :2] += 0.1 * rng.random((n, 2))
    return points.astype(dtype), rng.integers(4, size=n)


def as_read(points, metric):
    points = points.astype(float)
    return points / np.linalg.norm(points, axis=1, keepdims=True) if metric == "cosine" else points


def costs(points, centroids, metric):
    return squares(as_read(points, metric), centroids) / (2 if metric == "cosine" else 1)


@each_kind
@pytest.mark.parametrize(("n", "d", "k"), [(900, 3, 6), (1200, 45, 37)])
def test_iterations_match_numpy(metric, form, n, d, k):
    points, weights = sample(n, d, np.float32)
    start = points[np.flatnonzero(weights)[:k]]
    result = KMeansClustering(k, policy=GivenCentroids(start), stop=MaxIterations(6), metric=metric).fit(
        form(points), weights
    )
    centroids, rows = as_read(start, metric), as_read(points, metric)
    for iteration in result.history:
        labels = costs(points, centroids, metric).argmin(axis=1)
        centroids = as_read(np.array([np.average(rows, 0, weights * (labels == c)) for c in range(k)]), metric)
        assert iteration.cost == pytest.approx(weights @ costs(points, centroids, metric)[range(n), labels], rel=1e-9)
    np.testing.assert_allclose(result.centroids, centroids, rtol=0, atol=1e-12)
    np.testing.assert_array_equal(result.labels, costs(points, centroids, metric).argmin(axis=1))


@each_kind
@pytest.mark.parametrize("policy", ["random", "kmeans++", "kmeans||"])
def test_every_policy_gives_sound_clusters_with_the_same_bits_on_any_workers(metric, form, policy):
    points, weights = sample(9000, 45, np.float32)
    settings = {"policy": policy, "metric": metric, "stop": MaxIterations(5), "sample": 6000}
    result, other = (KMeansClustering(30, workers=w, **settings).fit(form(points), weights) for w in (1, 3))
    table = costs(points, result.centroids, metric)
    np.testing.assert_array_equal(result.labels, table.argmin(axis=1))
    assert result.cost == pytest.approx(weights @ table.min(axis=1), rel=1e-9)
    assert bits(other) == bits(result)


@each_kind
def test_the_model_keeps_its_metric_and_takes_either_form(metric, form):
    (points, weights), file = sample(700, 45, np.float32), io.BytesIO()
    result = KMeansClustering(20, metric=metric).fit(form(points), weights)
    result.model.save(file)
    table = costs(points, result.centroids, metric)
    distances = table if metric == "cosine" else np.sqrt(table)
    for model, given in (KMeansModel.load(file), points), (pickle.loads(pickle.dumps(result.model)), form(points)):
        assert model.metric == metric
        np.testing.assert_array_equal(model.predict(given), result.labels)
        np.testing.assert_array_equal(model.predict(given[:2]), result.labels[:2])
        np.testing.assert_array_equal(model.predict(given[5]), result.labels[5])
        np.testing.assert_allclose(model.distances(given), distances, atol=1e-7)
        for m in (1, 3):
            np.testing.assert_allclose(model.nearest(given, m)[1], np.sort(distances)[:, :m], atol=1e-7)
        assert model.cost(given, weights) == pytest.approx(result.cost, rel=1e-9)


@each_kind
def test_predictions_over_many_blocks(metric, form):
    points, _ = sample(40_000, 20)
    model = KMeansModel(points[:40], metric=metric)
    np.testing.assert_array_equal(model.predict(form(points)), costs(points, model.centroids, metric).argmin(axis=1))


@each_kind
def test_copies_and_empty_clusters(metric, form):
    points = np.repeat([[0.1, 0, 0.3], [0, 0.7, 0], [0.9, 0.2, 0]], 40, axis=0)
    start = GivenCentroids(-np.ones((5, 3)) - np.eye(5, 3))
    with pytest.warns(FewerClustersWarning):
        result = KMeansClustering(5, policy=start, metric=metric).fit(form(points))
    assert result.sizes.tolist() == [40, 40, 40]
    assert len(result.history) <= 5
    assert result.cost < 1e-12


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_zero_row_has_no_cosine(form):
    points = np.eye(4)
    model = KMeansClustering(2, metric="cosine").fit(form(points)).model
    points[2] = 0
    for call in (model.predict, KMeansClustering(2, metric="cosine").fit):
        with pytest.raises(ValueError, match=r"row 2.*no direction"):
            call(form(points))


def test_opposite_rows_keep_their_centroid():
    result = KMeansClustering(1, metric="cosine", policy=GivenCentroids([[0, 3]])).fit([[2, 0], [-5, 0]])
    assert (result.centroids.tolist(), result.cost) == ([[0, 1]], pytest.approx(2))


def test_untidy_matrices_give_the_same_bits_and_are_left_alone():
    tidy = sparse.csr_array(sample(400, 30)[0])
    order = np.concatenate(
        [np.tile(np.arange(a, b)[::-1], 2) for a, b in zip(tidy.indptr, tidy.indptr[1:], strict=False)]
    )
    untidy = sparse.csr_array((tidy.data[order] / 2, tidy.indices[order], 2 * tidy.indptr), tidy.shape)
    untidy.indices, untidy.indptr = untidy.indices.astype(np.int64), untidy.indptr.astype(np.int64)
    before, expected = untidy.indices.copy(), bits(KMeansClustering(7).fit(tidy))
    for matrix in (untidy, tidy.tocsc(), tidy.tocoo(), sparse.lil_matrix(tidy)):
        assert bits(KMeansClustering(7).fit(matrix)) == expected
    np.testing.assert_array_equal(untidy.indices, before)


def test_sparse_rows_are_never_made_dense():
    rng = np.random.default_rng(0)
    points = sparse.coo_array((np.ones(60_000), (np.arange(60_000) // 3, rng.integers(300_000, size=60_000))))
    start = GivenCentroids(points.tocsr()[[0, 0, 1]].toarray())  # a refill among thousands of ties
    tracemalloc.start()
    for policy in ("kmeans++", start):
        result = KMeansClustering(3, policy=policy, stop=MaxIterations(3)).fit(points)
        assert result.sizes.sum() == 20_000
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 300e6  # dense, they would take 48 GB


def test_refusals():
    points = sparse.csr_array(np.array([[1, 0], [0, 0], [0, np.nan]]))
    with pytest.raises(ValueError, match=r"NaN.*row 2, column 1"):
        KMeansClustering(2).fit(points)
    with pytest.raises(ValueError, match=r"NaN.*row 2, column 1"):
        KMeansModel(np.eye(2)).predict(points)
    with pytest.raises(ValueError, match="dense"):
        KMeansClustering(2, standardize=True).fit(points[:2])
    with pytest.raises(ValueError, match="do not go together"):
        KMeansClustering(2, standardize=True, metric="cosine")
    with pytest.raises(ValueError, match="euclidean"):
        KMeansClustering(2, metric="chebyshev")
    with pytest.raises(ValueError, match="metric='cosine'"):
        KMeansClustering(2, metric="cosine").fit(PointSet(np.eye(2)))


@pytest.mark.parametrize("n", [3, 100, 6000])
def test_sparse_labels_are_exact_with_no_table_a_narrow_one_and_one_beyond_the_cache(n):
    rng = np.random.default_rng(n)
    centroids = rng.normal(size=(37, 20_000))
    centroids /= np.linalg.norm(centroids, axis=1, keepdims=True)
    places = np.repeat(np.arange(n), 20), rng.integers(20_000, size=20 * n)
    rows = sparse.csr_array((rng.normal(size=20 * n), places), (n, 20_000))
    labels = passes.labels(GivenPoints(rows).blocks, centroids)
    np.testing.assert_array_equal(labels, (rows @ centroids.T).argmax(axis=1))

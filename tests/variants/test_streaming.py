"""StreamingKMeans against Spark's update rule in plain numpy."""

import io
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from oracle import KINDS, mean_and_spread, nearest
from scipy.cluster import hierarchy
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist
from sklearn.preprocessing import normalize

from kmeans_engine import GivenCentroids, KMeansModel, StreamingKMeans
from kmeans_engine.kernels.update.ward import merge_cheapest
from kmeans_engine.points.local import GivenPoints
from kmeans_engine.variants.streaming.state import StreamState


@pytest.mark.parametrize("decay", [1.0, 0.7, 0.0])
@pytest.mark.parametrize(("d", "k"), [(2, 5), (150, 20)])
def test_centroids_and_radii_are_those_of_the_decayed_rows(decay, d, k):
    rng = np.random.default_rng(0)
    start = rng.normal(size=(k, d)) * 0.3 + 1e6
    stream, centroids = StreamingKMeans(k, decay, policy=GivenCentroids(start)), start
    seen, labels, weights = np.empty((0, d)), np.empty(0, int), np.empty(0)
    for _ in range(5):
        batch, fresh = rng.normal(size=(900, d)) + 1e6, rng.random(900)
        stream.update(batch, fresh)
        seen, labels, weights = (
            np.r_[seen, batch],
            np.r_[labels, nearest(batch, centroids)],
            np.r_[weights * decay, fresh],
        )
        centroids = np.array([np.average(seen - 1e6, 0, weights * (labels == c)) for c in range(k)]) + 1e6
        costs = np.bincount(labels, weights * ((seen - centroids[labels]) ** 2).sum(axis=1))
        np.testing.assert_allclose(stream.model.centroids, centroids, rtol=0, atol=1e-8)
        np.testing.assert_allclose(stream.weights, np.bincount(labels, weights))
        np.testing.assert_allclose(stream.model.radii**2 * stream.weights, costs)
        np.testing.assert_array_equal(stream.model.sizes, np.bincount(labels))


@pytest.mark.parametrize("decay", [1.0, 0.7, 0.0])
@pytest.mark.parametrize(("form", "metric"), [(np.asarray, "cosine"), (csr_array, "cosine"), (csr_array, "euclidean")])
@pytest.mark.parametrize("k", [2, 5])
def test_sparse_and_cosine_centroids_are_those_of_the_decayed_rows(decay, form, metric, k):
    """Each batch leaves out a third of the columns, and the stream is saved and loaded after it."""
    rng, placed = np.random.default_rng(0), normalize if metric == "cosine" else np.asarray
    centroids = normalize(rng.normal(size=(k, 70)))
    stream = StreamingKMeans(k, decay, policy=GivenCentroids(centroids), metric=metric)
    seen, labels, weights = np.empty((0, 70)), np.empty(0, int), np.empty(0)
    for _ in range(5):
        batch, fresh = rng.normal(size=(400, 70)) * (rng.random((400, 70)) < 0.4), rng.integers(3, size=400) / 3
        batch[:, rng.random(70) < 0.3] = 0
        stream.update(form(batch), fresh).save(file := io.BytesIO())
        stream, rows = StreamingKMeans.load(file), placed(batch)
        seen, labels, weights = (
            np.r_[seen, rows],
            np.r_[labels, nearest(rows, centroids)],
            np.r_[weights * decay, fresh],
        )
        centroids = placed([np.average(seen, 0, weights * (labels == c)) for c in range(k)])
        costs = np.bincount(labels, weights * ((seen - centroids[labels]) ** 2).sum(axis=1))
        np.testing.assert_allclose(stream.model.centroids, centroids, rtol=0, atol=1e-12)
        own = 2 * stream.model.radii if metric == "cosine" else stream.model.radii**2
        np.testing.assert_allclose(own * stream.weights, costs)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("n", [1, 40, 140_000])
def test_a_mean_is_as_accurate_as_a_fits(kind, n):
    rng, stream = np.random.default_rng(n), StreamingKMeans(1)
    rows, weights = KINDS[kind](rng, 4 * n, 2)[: 2 * n], 10.0 ** rng.integers(-20, 20, size=2 * n)
    model = stream.update(rows[:n], weights[:n]).update(rows[n:], weights[n:]).model
    mean, spread = mean_and_spread(rows, weights)
    assert (np.abs(model.centroids[0] - mean) <= 4 * np.spacing(np.abs(mean)) + 2e-9 * spread).all()


def test_rows_that_cancel_out_leave_a_cosine_centroid_in_place():
    stream = StreamingKMeans(1, metric="cosine").update([[2.0, 0.0]])
    assert stream.update([[-1.0, 0.0]]).model.centroids.tolist() == [[1, 0]]
    assert stream.update([[0.0, 3.0]]).model.centroids.tolist() == [[0, 1]]


@pytest.mark.parametrize("k", [1, 7, 40])
def test_merging_is_wards_method(k):
    rng = np.random.default_rng(k)
    means, weights, prices = rng.normal(size=(40, 3)), rng.integers(1, 4, size=40), np.full((40, 48), np.inf)
    rows, prices[:, :40] = means.repeat(weights, axis=0), cdist(means, means)
    labels = hierarchy.cut_tree(hierarchy.ward(rows), k).ravel()
    merge_cheapest(means, left := weights.astype(float), prices, 40 - k, np.full(48, np.inf), np.empty(40, np.int64))
    expected = sorted([*rows[labels == c].mean(axis=0), (labels == c).sum()] for c in range(k))
    np.testing.assert_allclose(sorted(np.c_[means, left][left > 0].tolist()), expected)


@pytest.mark.parametrize("d", [8, 200])
def test_the_start_finds_every_clear_cluster(d):
    rng = np.random.default_rng(d)
    centres = 10 * rng.normal(size=(50, d))
    batch = centres[rng.integers(50, size=1000)] + rng.normal(size=(1000, d))
    for seed in range(5):
        assert len(set(StreamingKMeans(50, seed=seed).update(batch).model.predict(centres))) == 50


def test_a_starved_centroid_moves_but_not_one_that_holds_a_far_outlier():
    rng = np.random.default_rng(0)
    starved, far = np.full(100, 1.5), np.full(100, 1e3)
    stream = StreamingKMeans(3, policy=GivenCentroids([0 * far, starved, far])).update([starved, far])
    for batch in rng.normal(size=(5, 200, 100)):
        stream.update(batch)
    assert stream.model.sizes[1] > 100
    np.testing.assert_array_equal(stream.model.centroids[2], far)


def test_workers_do_not_change_a_bit():
    batches = np.random.default_rng(0).normal(size=(3, 4000, 200)).astype(np.float32)
    one, many = (StreamingKMeans(30, workers=n).update(batches[0]).update(batches[1]).model for n in (1, 4))
    assert (one.centroids.tobytes(), one.radii.tobytes()) == (many.centroids.tobytes(), many.radii.tobytes())


def test_a_past_whose_cost_could_overflow_is_refused():
    stream = StreamingKMeans(1).update([[1e150], [-1e150]])
    with pytest.raises(ValueError, match="range of float64"):
        stream.update([[1.0]], [1e20])


@pytest.mark.parametrize("jump", [1e3, 1e18])
def test_a_stream_that_jumps_far_loses_no_digits(jump):
    batch = np.random.default_rng(0).normal(size=(1000, 2))
    model = StreamingKMeans(1, decay=0).update(batch + jump).update(batch).model
    np.testing.assert_allclose(model.centroids[0], batch.mean(axis=0), rtol=0, atol=1e-9)
    assert model.radii[0] ** 2 == pytest.approx(batch.var(axis=0).sum())


def test_frames_are_matched_by_name_after_a_save_too():
    frame, file = pd.DataFrame({"a": [0.0, 2.0], "b": [10.0, 30.0]}), io.BytesIO()
    StreamingKMeans(1).update(frame).save(file)
    stream = StreamingKMeans.load(file).update(frame[["b", "a"]])
    assert (stream.model.columns, stream.model.centroids.tolist()) == (("a", "b"), [[1, 20]])
    with pytest.raises(ValueError, match="no column 'b'"):
        stream.update(frame.rename(columns={"b": "c"}))


def test_centroids_are_added_until_there_are_k():
    stream = StreamingKMeans(3)
    counts = [len(stream.update(batch).model.centroids) for batch in ([[1.0]], [[1.0], [1.0]], [[5.0]], [[9.0], [5.0]])]
    assert counts == [1, 1, 2, 3]
    assert stream.model.centroids.ravel().tolist() == [1, 5, 9]
    assert stream.weights.tolist() == [3, 2, 1]


def test_a_dead_centroid_is_refilled_but_not_one_that_missed_a_small_batch():
    stream = StreamingKMeans(2, 0.1, policy=GivenCentroids([[0.0], [1000.0]]))
    assert stream.update([[1.0]]).model.centroids.ravel().tolist() == [1, 1000]
    for _ in range(30):
        stream.update(np.tile([[0.0], [10.0]], (20, 1)))
    assert sorted(stream.model.centroids.ravel()) == pytest.approx([0, 10])


def test_a_saved_or_pickled_stream_goes_on_with_the_same_bits():
    first, *batches = np.split(KINDS["clustered"](np.random.default_rng(0), 4000, 6), 10)
    stream, file = StreamingKMeans(8, 0.9).update(first), io.BytesIO()
    stream.save(file)
    copies = StreamingKMeans.load(file, workers=3), pickle.loads(pickle.dumps(stream))
    for each in (stream, *copies):
        for batch in batches:
            each.update(batch)
        assert each.model.centroids.tobytes() == stream.model.centroids.tobytes()
    with pytest.raises(ValueError, match=r"kmeans_engine\.stream"):
        KMeansModel.load(file)


def test_a_sparse_cosine_stream_follows_the_dense_one_and_keeps_its_metric():
    batches, file = np.split(np.random.default_rng(0).normal(size=(1200, 20)), 4), io.BytesIO()
    dense, sparse = (StreamingKMeans(5, policy=GivenCentroids(batches[0][:5]), metric="cosine") for _ in range(2))
    for batch in batches:
        dense.update(batch)
        sparse.update(csr_array(7 * batch))
    sparse.save(file)
    model = StreamingKMeans.load(file).model
    assert model.metric == "cosine"
    np.testing.assert_allclose(model.centroids, dense.model.centroids)
    np.testing.assert_allclose(np.linalg.norm(model.centroids, axis=1), 1)


def test_a_refused_batch_changes_nothing():
    stream = StreamingKMeans(2)
    with pytest.raises(ValueError, match="update"):
        stream.model  # noqa: B018
    before = stream.update([[0.0], [1.0]]).model
    for batch, cause in ([[np.nan]], "NaN"), ([[1.0, 2.0]], "2 columns"):
        with pytest.raises(ValueError, match=cause):
            stream.update(batch)
    assert stream.model is before
    with pytest.raises(ValueError, match="decay"):
        StreamingKMeans(2, 1.5)


def test_no_concurrent_update_is_lost():
    stream, batch = StreamingKMeans(4), np.random.default_rng(0).random((500, 3))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(stream.update, [batch] * 200))
    assert stream.weights.sum() == 100_000


def texts(n, d=3000):
    """Rows of about twelve words by Zipf's law. No two are alike in length, so distances do not tie."""
    rng = np.random.default_rng(0)
    rows = np.zeros((n, d))
    rows[np.arange(n)[:, None], (d ** rng.random((n, 12))).astype(int)] = 0.5 + rng.random((n, 12))
    return rows


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_a_sparse_stream_refills_as_the_dense_one_does(metric):
    rows = texts(2400)
    rows[:, -5:] = 0
    start = np.r_[[part.mean(axis=0) for part in np.split(rows, 15)], 9 * np.eye(3000)[-5:]]
    dense, one, three = (StreamingKMeans(20, policy=GivenCentroids(start), metric=metric, workers=w) for w in (1, 1, 3))
    for batch in np.split(rows, 8):
        dense.update(batch)
        one.update(csr_array(batch))
        three.update(csr_array(batch))
    assert not dense.model.centroids[:, -5:].any()
    np.testing.assert_allclose(one.model.centroids, dense.model.centroids, rtol=0, atol=1e-12)
    np.testing.assert_array_equal(one.model.centroids, three.model.centroids)


def test_a_spent_state_gives_the_same_bits_and_no_other_is_changed():
    rows = texts(1500, 500)
    batches = [GivenPoints(csr_array(batch)) for batch in np.split(rows, 5)]
    kept, spent = (StreamState.starting(rows[:20].copy(), batches[0]) for _ in range(2))
    for batch in batches:
        before, copy = kept, kept.centroids.copy()
        kept = kept.after(batch, 1.0)
        spent = spent.after(batch, 1.0, spend=True)
        np.testing.assert_array_equal(before.centroids, copy)
        np.testing.assert_array_equal(spent.centroids, kept.centroids)

"""StreamingKMeans against Spark's update rule in plain numpy."""

import io
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from oracle import KINDS, nearest
from scipy.sparse import csr_array

from kmeans_engine import GivenCentroids, KMeansModel, StreamingKMeans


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

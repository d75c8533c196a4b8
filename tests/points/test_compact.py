"""Sparse rows that use few of their columns: the same answers as without the others, which cost next to nothing."""

import io
import tracemalloc

import numpy as np
import pytest
from oracle import bits, squares
from scipy import sparse

from kmeans_engine import (
    BisectingKMeansClustering,
    Breathing,
    GivenCentroids,
    KMeansClustering,
    KMeansModel,
    KMeansPlusPlus,
    SizeLimits,
    StreamingKMeans,
)
from kmeans_engine.sklearn import BisectingKMeans, KMeans, MiniBatchKMeans

N, USED, D = 400, 150, 20_000
each_metric = pytest.mark.parametrize("metric", ["euclidean", "cosine"])


def hashed(d=D, used=USED, seed=0):
    """Rows in d columns, the same rows as an array in those that they use, and which those are."""
    rng = np.random.default_rng(seed)
    small = np.zeros((N, used))
    words = (used ** rng.random((N, 6))).astype(int) + rng.integers(3, size=(N, 1)) * (used // 3)
    small[np.arange(N)[:, None], words % used] = rng.random((N, 6)) + 0.1
    small = small[:, small.any(axis=0)]
    columns = np.sort(rng.choice(d, small.shape[1], replace=False))
    rows = sparse.csr_array(small)
    return sparse.csr_array((rows.data, columns[rows.indices], rows.indptr), (N, d)), small, columns


ROWS, SMALL, COLUMNS = hashed()


def assert_spread(wide, small):
    np.testing.assert_allclose(wide[..., COLUMNS], small, atol=1e-12)
    assert not np.delete(wide, COLUMNS, axis=-1).any()


@each_metric
@pytest.mark.parametrize("more", [{}, {"size_limits": SizeLimits.equal()}], ids=["plain", "limits"])
def test_a_fit_is_that_of_the_dense_rows_without_the_unused_columns(metric, more):
    weights = np.linspace(0.5, 2, N)
    start = ROWS[:5].toarray() + ROWS.mean(axis=0)
    wide, small = (
        KMeansClustering(5, policy=GivenCentroids(first), metric=metric, **more).fit(rows, weights, trace=True)
        for rows, first in ((ROWS, start), (SMALL, start[:, COLUMNS]))
    )
    np.testing.assert_array_equal(wide.labels, small.labels)
    assert wide.cost == pytest.approx(small.cost)
    assert_spread(wide.centroids, small.centroids)
    assert_spread(wide.trace, small.trace)


@pytest.mark.parametrize("policy", ["kmeans++", "random", "kmeans||"])
@pytest.mark.parametrize("more", [{}, {"sample": 100, "restarts": 2}, {"refine": Breathing()}])
def test_labels_are_the_nearest_on_any_workers(policy, more):
    result, other = (KMeansClustering(4, policy=policy, workers=count, **more).fit(ROWS) for count in (1, 3))
    table = squares(SMALL, result.centroids[:, COLUMNS])
    np.testing.assert_array_equal(result.labels, table.argmin(axis=1))
    assert result.cost == pytest.approx(table.min(axis=1).sum(), rel=1e-9)
    assert bits(result) == bits(other)


@pytest.mark.parametrize("kind", [KMeansClustering, BisectingKMeansClustering])
def test_plug_ins_see_every_column(kind):
    widths = set()

    class Policy(KMeansPlusPlus):
        def select(self, k, points, rng):
            widths.add(points.dimension)
            return super().select(k, points, rng)

    def rule(history):
        widths.update({history.centroids.shape[1], history.previous_centroids.shape[1], len(history.scale)})
        return len(history) > 2

    kind(3, policy=Policy()).fit(ROWS)
    kind(3, stop=rule).fit(ROWS)
    assert widths == {D}


def test_the_variance_is_the_mean_over_every_column():
    seen = []
    KMeansClustering(3, stop=lambda history: not seen.append(history.variance)).fit(ROWS)
    assert seen == [pytest.approx(SMALL.var(axis=0).sum() / D)]


def test_a_start_counts_in_columns_that_no_row_uses():
    start = ROWS[:3].toarray()
    start[0, np.setdiff1d(range(D), COLUMNS)[7]] = 100
    result = KMeansClustering(3, policy=GivenCentroids(start)).fit(ROWS, trace=True)
    np.testing.assert_array_equal(result.trace[0], start)
    assert result.reseeded == (0,)
    assert result.history[0].max_shift > 100


def test_rows_without_entries_are_one_cluster():
    empty = sparse.csr_array((5, D))
    assert not KMeansClustering(1).fit(empty).centroids.any()
    assert StreamingKMeans(2).update(empty).update(ROWS).model.centroids.shape == (2, D)


@pytest.mark.parametrize("k", [1, 2, 3, 16, 17, 33, 50])
def test_a_model_measures_columns_that_no_centroid_uses(k):
    centroids = np.zeros((k, D))
    centroids[:, COLUMNS[::2]] = SMALL[:k, ::2]
    model = KMeansModel(centroids)
    table = squares(SMALL, centroids[:, COLUMNS])
    np.testing.assert_array_equal(model.predict(ROWS), table.argmin(axis=1))
    np.testing.assert_allclose(model.distances(ROWS), np.sqrt(table), rtol=1e-10)
    assert model.cost(ROWS) == pytest.approx(table.min(axis=1).sum(), rel=1e-9)


def test_each_split_has_the_means_of_its_rows_in_all_columns():
    rows, small, columns = hashed(2**16, used=30_000)
    result = BisectingKMeansClustering(12, stop="unchanged-centroids").fit(rows)
    members = {result.tree.root: np.arange(N)}
    for (parent, halves, _), iteration in zip(result.tree.splits, result.history[1:], strict=True):
        own = members[parent]
        centroids = np.array([half.centroid for half in halves])
        sides = squares(small[own], centroids[:, columns]).argmin(axis=1)
        for side, half in enumerate(halves):
            members[half] = own[sides == side]
            np.testing.assert_allclose(half.centroid, rows[members[half]].mean(axis=0), atol=1e-12)
        assert iteration.max_shift == pytest.approx(np.linalg.norm(centroids - parent.centroid, axis=1).max())
    np.testing.assert_array_equal(result.centroids, [leaf.centroid for leaf in result.tree.cut(12)])


@each_metric
def test_a_stream_takes_in_new_columns_and_dense_batches(metric):
    start = ROWS[:4].toarray() + ROWS[:20].mean(axis=0)
    wide = StreamingKMeans(4, 0.9, policy=GivenCentroids(start), metric=metric)
    small = StreamingKMeans(4, 0.9, policy=GivenCentroids(start[:, COLUMNS]), metric=metric)
    for first in range(0, 200, 20):
        batch = ROWS[first : first + 20]
        wide.update(batch.toarray() if first == 100 else batch)
        small.update(SMALL[first : first + 20])
        assert_spread(wide.model.centroids, small.model.centroids)


@pytest.mark.parametrize("d", [USED + 10, D])
def test_a_loaded_stream_goes_on_with_the_same_bits(d):
    rows, _, _ = hashed(d)
    stream = StreamingKMeans(4, decay=0.0).update(rows[:50]).update(rows[50:70])
    stream.save(file := io.BytesIO())
    loaded = StreamingKMeans.load(file)
    for first in range(70, 150, 10):
        assert stream.update(rows[first : first + 10]).model == loaded.update(rows[first : first + 10]).model


@pytest.mark.parametrize("used", [[], [D], [5, 5], [0], [[0, 1]]])
def test_a_stream_file_must_list_the_columns_of_its_centroids(used):
    StreamingKMeans(4).update(ROWS).save(file := io.BytesIO())
    file.seek(0)
    np.savez(changed := io.BytesIO(), **dict(np.load(file)) | {"used": np.array(used, np.uint32)})
    with pytest.raises(ValueError, match="used must be"):
        StreamingKMeans.load(changed)


@pytest.mark.parametrize("kind", [KMeans, MiniBatchKMeans, BisectingKMeans])
def test_the_estimators_give_centres_in_all_columns(kind):
    fit = kind(4, random_state=0).fit(ROWS)
    table = squares(SMALL, fit.cluster_centers_[:, COLUMNS])
    np.testing.assert_array_equal(fit.labels_, table.argmin(axis=1))
    assert fit.inertia_ == pytest.approx(table.min(axis=1).sum())


def tables_held_by(call, k, d):
    """The peak of memory, in tables of k x d."""
    call()  # compiles
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1] / (8 * k * d)
    finally:
        tracemalloc.stop()


def test_unused_columns_take_memory_only_in_the_start_and_the_result():
    k, d = 16, 2**17
    rows, _, _ = hashed(d)
    stream = StreamingKMeans(k).update(rows[:200])
    centroids = stream.model.centroids
    models = [KMeansModel(centroids), KMeansModel(centroids)]
    assert tables_held_by(lambda: KMeansClustering(k).fit(rows), k, d) < 2.5
    assert tables_held_by(lambda: BisectingKMeansClustering(k).fit(rows), k, d) < 2.5
    assert tables_held_by(lambda: stream.update(rows[200:]), k, d) < 0.2
    assert tables_held_by(lambda: models.pop().distances(rows), k, d) < 0.2

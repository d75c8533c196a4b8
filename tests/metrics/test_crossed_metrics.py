"""Every feature under every metric that is no squared distance: it answers to plain numpy, or is refused."""

import io
import pickle

import numpy as np
import pytest
from scipy.sparse import csr_array

from kmeans_engine import (
    BisectingKMeansClustering,
    Breathing,
    CentroidCalculator,
    FewerClustersWarning,
    GivenCentroids,
    KMeansClustering,
    KMeansModel,
    Metric,
    Optimal,
    PointSet,
    SizeLimits,
    StreamingKMeans,
    calinski_harabasz_score,
    davies_bouldin_score,
    run_fit,
    silhouette_score,
    squared_silhouette_score,
)
from kmeans_engine.metrics.names import as_metric
from kmeans_engine.plot import scatter
from kmeans_engine.sklearn import BisectingKMeans, KMeans, MiniBatchKMeans
from kmeans_engine.testing import check_metric


class Warped(Metric):
    """Squared distances after arcsinh. Its centre is no mean."""

    rooted = True

    def costs(self, rows, centroids):
        return ((np.arcsinh(rows)[:, None] - np.arcsinh(centroids)) ** 2).sum(axis=2)

    def centre(self, rows, weights):
        return np.sinh(np.average(np.arcsinh(rows), axis=0, weights=weights))


class Plain(CentroidCalculator):
    pass


CONVERGED = "unchanged-centroids"

pytestmark = pytest.mark.parametrize("metric", ["manhattan", "haversine", Warped()], ids=str)


def places(rng, n=400):
    """Around the date line, where the Euclidean answer is far from any other."""
    rows = rng.uniform([-70, 100], [70, 260], (6, 2))[rng.integers(6, size=n)] + rng.uniform(-15, 15, (n, 2))
    rows[:, 1] = (rows[:, 1] + 180) % 360 - 180
    return rows


ROWS = places(np.random.default_rng(0))


def close(found, expected):
    np.testing.assert_allclose(found, expected, rtol=1e-8, atol=1e-8)


def costs_of(metric, rows, centroids, scale=1.0):
    return as_metric(metric).costs(np.asarray(rows, float) * scale, centroids * scale)


def assert_centred(metric, rows, weights, labels, centroids):
    for cluster, centroid in enumerate(centroids):
        own = (labels == cluster) & (weights > 0)
        close(centroid, as_metric(metric).centre(rows[own].astype(float), weights[own]))


def drawn_settings(rng, metric):
    settings = {
        "policy": rng.choice(["kmeans++", "kmeans++(trials=1)", "kmeans||", "random"]).item(),
        "stop": rng.choice([CONVERGED, "centroid-shift(1e-30, relative=true)", "patience(moving-rate(0), 2)"]).item(),
        "restarts": rng.choice([1, 3]),
        "sample": rng.choice([None, None, 150]),
        "standardize": as_metric(metric).scalable and bool(rng.integers(2)),
        "seed": rng.integers(100),
    }
    if rng.random() < 0.25:
        return BisectingKMeansClustering, settings
    return KMeansClustering, settings | {
        "refine": rng.choice([None, None, Breathing()]),
        "calculator": rng.choice([CentroidCalculator, CentroidCalculator, Plain]),
    }


@pytest.mark.parametrize("seed", range(16))
def test_drawn_settings(metric, seed, small_blocks, tmp_path):
    rng = np.random.default_rng(seed)
    rows = places(rng).astype(rng.choice([np.float32, np.float64]))
    given = rng.integers(4, size=len(rows)) / 3 if rng.integers(2) else None
    weights = np.ones(len(rows)) if given is None else given
    k = rng.integers(1, 9)
    kind, settings = drawn_settings(rng, metric)
    result = kind(k, metric=metric, workers=1, **settings).fit(rows, given)

    model = result.model
    table = costs_of(metric, rows, result.centroids, model.scale)
    np.testing.assert_array_equal(result.labels, table.argmin(axis=1))
    np.testing.assert_array_equal(result.labels, model.predict(rows))
    np.testing.assert_array_equal(result.sizes, np.bincount(result.labels, minlength=k))
    close(result.cluster_weights, np.bincount(result.labels, weights))
    close(result.cluster_costs, np.bincount(result.labels, weights * table.min(axis=1)))
    close([result.cost, model.cost(rows, given)], weights @ table.min(axis=1))
    close(result.points.costs(rows, result.centroids), table)
    if kind is KMeansClustering and settings["sample"] is None:
        assert_centred(metric, rows, weights, result.labels, result.centroids)

    distances = as_metric(metric).to_distances(table)
    close(model.distances(rows), distances)
    close(result.distances, distances.min(axis=1))
    for m in {1, k}:
        ids, nearest = model.nearest(rows, m)
        close(nearest, np.sort(distances, axis=1)[:, :m])
        close(np.take_along_axis(distances, ids, axis=1), nearest)

    np.save(tmp_path / "rows.npy", rows)
    again = kind(k, metric=metric, workers=4, **settings).fit(np.load(tmp_path / "rows.npy", mmap_mode="r"), given)
    assert (again.centroids.tobytes(), again.cost) == (result.centroids.tobytes(), result.cost)


def test_it_passes_its_own_check(metric):
    check_metric(metric)


def test_seeding_measures_by_its_costs(metric):
    weights = np.random.default_rng(0).random(len(ROWS))
    nearest = PointSet(ROWS, weights, metric=metric).nearest(ROWS[:1])
    nearest.add(ROWS[1:4])
    nearest.grow(6, 3, np.random.default_rng(0))
    assert all(centroid in ROWS.tolist() for centroid in nearest.centroids.tolist())
    table = costs_of(metric, ROWS, nearest.centroids)
    close(nearest.at(np.arange(len(ROWS))), table.min(axis=1))
    close(nearest.cluster_weights, np.bincount(table.argmin(axis=1), weights))
    stock = nearest.candidates(5, np.random.default_rng(1))
    before = nearest.total
    gain = stock.gains([3, 1])[1]
    stock.add(1)
    close(before - nearest.total, gain)


def test_rules_measure_in_one_unit(metric):
    def rule(history):
        close(history.shifts, history.distances(history.previous_centroids, history.centroids).diagonal())
        close(history[-1].max_shift, history.shifts.max())
        close(history[-1].cost, history.costs(ROWS, history.centroids)[np.arange(len(ROWS)), history.labels].sum())
        np.testing.assert_array_equal(history.labels, costs_of(metric, ROWS, history.previous_centroids).argmin(axis=1))
        return False

    result = KMeansClustering(5, policy="random", stop=rule, metric=metric).fit(ROWS, trace=True)
    assert len(result.history) > 2
    close(result.trace[-1], result.centroids)


@pytest.mark.parametrize("stop", [None, CONVERGED])
def test_empty_clusters_are_refilled_or_dropped(metric, stop):
    run = run_fit(PointSet([[1.0, 2.0], [1.0, 2.0], [9.0, 9.0]], metric=metric), [[1.0, 2.0]] * 4, stop)
    assert sorted(run.sizes.tolist()) == [1, 2]
    assert run.reseeded
    close(run.cost, 0)
    with pytest.warns(FewerClustersWarning):
        assert len(KMeansClustering(5, metric=metric).fit(ROWS[np.arange(50) % 3]).centroids) == 3


def test_fit_many_and_refits_equal_a_fit(metric):
    settings = KMeansClustering(4, stop=CONVERGED, metric=metric)
    result = settings.fit(ROWS)
    np.testing.assert_array_equal(settings.fit_many([ROWS[:50], ROWS])[1].centroids, result.centroids)
    close(KMeansClustering.from_model(result.model).fit(ROWS).centroids, result.centroids)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(result)).distances, result.distances)
    assert pickle.loads(pickle.dumps(result.model)) == result.model


def test_size_limits_keep_its_centres(metric):
    result = KMeansClustering(4, stop=CONVERGED, metric=metric, size_limits=SizeLimits.equal()).fit(ROWS)
    assert result.sizes.tolist() == [100] * 4
    assert_centred(metric, ROWS, np.ones(len(ROWS)), result.labels, result.centroids)


def test_the_scikit_learn_classes_and_plots(metric):
    for kind in (KMeans, BisectingKMeans):
        estimator = kind(4, metric=metric, random_state=0).fit(ROWS)
        table = costs_of(metric, ROWS, estimator.cluster_centers_)
        np.testing.assert_array_equal(estimator.predict(ROWS), table.argmin(axis=1))
        close([estimator.inertia_, -estimator.score(ROWS)], table.min(axis=1).sum())
        close(estimator.transform(ROWS), as_metric(metric).to_distances(table))
    result = KMeansClustering(4, metric=metric).fit(ROWS)
    drawn = scatter(result).axes[0].collections[0].get_offsets()
    close(np.sort(drawn, axis=0), np.sort(ROWS[:, ::-1] if metric == "haversine" else ROWS, axis=0))


def test_scores_use_its_distances(metric):
    from sklearn import metrics

    labels = KMeansClustering(4, metric=metric).fit(ROWS).labels
    distances = as_metric(metric).to_distances(costs_of(metric, ROWS, ROWS))
    expected = metrics.silhouette_score(distances, labels, metric="precomputed")
    close(silhouette_score(ROWS, labels, metric=metric), expected)
    for score in (squared_silhouette_score, calinski_harabasz_score, davies_bouldin_score):
        if as_metric(metric).has_means:
            close(score(ROWS, labels, metric=metric), score(as_metric(metric).embedded(ROWS), labels))
        else:
            with pytest.raises(ValueError, match="rests on means"):
                score(ROWS, labels, metric=metric)


def test_batches_need_means(metric):
    start = ROWS[:4]
    learners = (
        lambda: StreamingKMeans(4, policy=GivenCentroids(start), metric=metric).update(ROWS).model.centroids,
        lambda: MiniBatchKMeans(4, init=start, metric=metric).partial_fit(ROWS).cluster_centers_,
    )
    for learn in learners:
        if as_metric(metric).has_means:
            labels = costs_of(metric, ROWS, start).argmin(axis=1)
            assert_centred(metric, ROWS, np.ones(len(ROWS)), labels, learn())
        else:
            with pytest.raises(ValueError, match="rests on means"):
                learn()


def test_what_cannot_work_is_refused(metric):
    with pytest.raises(ValueError, match="reads dense rows"):
        KMeansClustering(2, metric=metric).fit(csr_array(ROWS))
    with pytest.raises(ValueError, match="reads dense rows"):
        KMeansModel(ROWS[:2], metric=metric).predict(csr_array(ROWS))
    with pytest.raises(ValueError, match=r"Euclidean|takes two"):
        KMeansClustering(2, metric=metric, policy=Optimal()).fit(ROWS[:, :1])
    if not as_metric(metric).scalable:
        with pytest.raises(ValueError, match="do not go together"):
            KMeansClustering(2, metric=metric, standardize=True)


def test_a_file_is_too_new_for_readers_of_format_1(metric, monkeypatch):
    model = KMeansClustering(3, metric=metric).fit(ROWS).model
    file = io.BytesIO()
    if not isinstance(metric, str):
        with pytest.raises(ValueError, match="no package registers Warped"):
            model.save(file)
        assert not file.getvalue()
        return
    model.save(file)
    assert KMeansModel.load(file) == model
    monkeypatch.setattr("kmeans_engine.runtime.storage.VERSION", 1)
    with pytest.raises(ValueError, match="version is 2"):
        KMeansModel.load(file)

"""Under each metric that is no squared distance, the features that the table in test_crossed.py does not reach."""

import io
import pickle

import numpy as np
import pytest
from scipy.sparse import csr_array
from warped import Warped

from kmeans_engine import (
    FewerClustersWarning,
    GivenCentroids,
    KMeansClustering,
    KMeansModel,
    PointSet,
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


def costs_of(metric, rows, centroids):
    return as_metric(metric).costs(rows, centroids)


def assert_centred(metric, rows, weights, labels, centroids):
    for cluster, centroid in enumerate(centroids):
        own = (labels == cluster) & (weights > 0)
        close(centroid, as_metric(metric).centre(rows[own].astype(float), weights[own]))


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


def test_a_model_refuses_sparse_rows(metric):
    with pytest.raises(ValueError, match="reads dense rows"):
        KMeansModel(ROWS[:2], metric=metric).predict(csr_array(ROWS))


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

"""Fits give what a single machine gives."""

import numpy as np
import oracle
import pytest
from spark_sessions import MARKS, assert_released, assert_same_fit, frame

from kmeans_engine import FewerClustersWarning, GivenCentroids, KMeansClustering, MaxIterations
from kmeans_engine.spark import KMeans, jobs

from .cases import POINTS, WEIGHTS, fit_both, labels

pytestmark = MARKS


def test_the_default_fit_matches_a_single_machine_in_a_few_jobs(spark, folder, monkeypatch):
    calls, run_job = [], jobs.PackedFrame.run
    monkeypatch.setattr(jobs.PackedFrame, "run", lambda *given: calls.append(1) or run_job(*given))
    dataset = frame(spark, POINTS, cuts=[0, 3, 3], vectors=True)
    model = KMeans(k=40, maxIter=2).fit(dataset)
    result = KMeansClustering(40, policy="kmeans||", stop=MaxIterations(2)).fit(POINTS)
    assert_same_fit(model, result)
    np.testing.assert_array_equal(labels(model, dataset), result.labels)
    assert len(calls) == 6 + 2 + 1
    assert_released(spark, folder)


@pytest.mark.parametrize(
    ("kind", "d", "k", "dtype", "metric"),
    [
        ("far away", 2, 200, np.float64, "euclidean"),
        ("heavy tails", 9, 20, np.float32, "euclidean"),
        ("uniform", 70, 60, np.float64, "euclidean"),
        ("clustered", 20, 8, np.float32, "cosine"),
    ],
)
def test_each_screen_keeps_its_bounds_between_tasks(spark, kind, d, k, dtype, metric):
    points = oracle.KINDS[kind](np.random.default_rng(d), len(WEIGHTS), d).astype(dtype)
    start = GivenCentroids(points[:k])
    fit_both(frame(spark, points, WEIGHTS), points, k, start, WEIGHTS, iterations=4, metric=metric)


def test_one_iteration_gives_the_oracle_means_on_tied_data(spark):
    points = oracle.KINDS["lattice"](np.random.default_rng(0), 500, 3)
    start = np.unique(points, axis=0)[::40]
    model = KMeans(k=len(start), policy=GivenCentroids(start), maxIter=1).fit(frame(spark, points, cuts=[1, 1, 499]))
    nearest = oracle.nearest(points, start)
    np.testing.assert_allclose(model.clusterCenters(), [points[nearest == id].mean(0) for id in range(len(start))])


@pytest.mark.parametrize("setting", [{"restarts": 3}, {"sample": 300, "standardize": True}], ids=str)
def test_the_course_of_a_fit_is_that_of_a_single_machine(spark, setting):
    points = POINTS * [1, 100, 0.01]
    settings = {"k": 5, "policy": "random", "stop": MaxIterations(1), "seed": 2, **setting}
    dataset = frame(spark, points, WEIGHTS)
    model = KMeans(**settings, weightCol="weight").fit(dataset)
    result = KMeansClustering(**settings).fit(points, WEIGHTS)
    assert_same_fit(model, result)
    np.testing.assert_array_equal(labels(model, dataset), result.labels)


def test_places_are_clustered_on_the_globe(spark):
    rng = np.random.default_rng(0)
    places = np.column_stack([rng.uniform(-30, 30, 400), (rng.uniform(170, 190, 400) + 180) % 360 - 180])
    places[[7, 300, 301]] = -48.1, 11.3
    dataset = frame(spark, places)
    model = fit_both(dataset, places, 4, "kmeans||", iterations=2, metric="haversine")
    assert [-48.1, 11.3] in model.localModel.centroids.tolist()
    np.testing.assert_array_equal(labels(model, dataset), model.localModel.predict(places))


def test_empty_clusters_are_refilled_or_dropped(spark):
    points, start = np.array([[0.0], [0], [5], [5], [6], [6]]), GivenCentroids([[0], [100], [200], [300]])
    with pytest.warns(FewerClustersWarning, match="only 3 distinct"):
        model = KMeans(k=4, policy=start, maxIter=1).fit(frame(spark, points))
    assert sorted(np.ravel(model.clusterCenters())) == [0, 5, 6]
    assert (model.summary.trainingCost, model.summary.clusterSizes) == (0, [2, 2, 2])


def test_sums_keep_their_digits_far_from_the_start(spark):
    points = np.tile([0.0, 1, 10, 11], 50)[:, None] + 1.7e9
    model = KMeans(k=1, policy=GivenCentroids([[0.0]]), maxIter=1).fit(frame(spark, points))
    assert (model.clusterCenters()[0][0], model.history[0].cost) == (1.7e9 + 5.5, pytest.approx(5050, rel=1e-9))


@pytest.mark.parametrize("setting", [{"maxIter": 0}, {"stop": MaxIterations(0)}], ids=str)
def test_without_an_iteration_the_start_only_labels_the_rows(spark, setting):
    model = KMeans(k=4, policy=GivenCentroids(POINTS[:4]), **setting).fit(frame(spark, POINTS))
    np.testing.assert_array_equal(model.clusterCenters(), POINTS[:4])
    assert model.summary.clusterSizes == np.bincount(oracle.nearest(POINTS, POINTS[:4])).tolist()
    assert (model.summary.numIter, model.summary.stopReason) == (0, MaxIterations(0))

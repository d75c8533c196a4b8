"""The compiled fits and models agree with each metric's own `costs` and `centre`, which are plain numpy."""

import numpy as np
import oracle
import pytest
from scipy.sparse import csr_array

from kmeans_engine import GivenCentroids, KMeansClustering, MaxIterations, StreamingKMeans
from kmeans_engine.metrics.names import METRICS, as_metric

K = 7
ROWS = oracle.KINDS["clustered"](np.random.default_rng(0), 3000, 9)
WEIGHTS = np.random.default_rng(1).integers(4, size=len(ROWS)) / 3

pytestmark = pytest.mark.parametrize("metric", [metric for metric in METRICS.values() if metric.squared], ids=str)
in_each_form = pytest.mark.parametrize("form", [np.asarray, csr_array], ids=["dense", "sparse"])


def close(found, expected):
    np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-12)


def next_centroids(metric, centroids):
    labels = metric.costs(ROWS, centroids).argmin(axis=1)
    return np.array([metric.centre(ROWS[labels == id], WEIGHTS[labels == id]) for id in range(K)])


def test_its_name_stands_for_it(metric):
    assert as_metric(str(metric)) is metric
    assert KMeansClustering(2, metric=metric).metric == metric.name


def test_no_point_near_the_centre_costs_less(metric):
    centre = metric.centre(ROWS, WEIGHTS)
    others = centre + 1e-3 * np.random.default_rng(2).normal(size=(50, len(centre)))
    assert (WEIGHTS @ metric.costs(ROWS, others)).min() > WEIGHTS @ metric.costs(ROWS, centre[None])[:, 0]


@in_each_form
def test_a_fit_alternates_costs_and_centres(metric, form):
    clustering = KMeansClustering(K, policy=GivenCentroids(ROWS[:K]), stop=MaxIterations(2), metric=metric.name)
    result = clustering.fit(form(ROWS), WEIGHTS)
    centroids = next_centroids(metric, next_centroids(metric, ROWS[:K]))
    costs = metric.costs(ROWS, centroids)
    close(result.centroids, centroids)
    np.testing.assert_array_equal(result.labels, costs.argmin(axis=1))
    close(result.cluster_costs, np.bincount(result.labels, WEIGHTS * costs.min(axis=1)))
    close(result.cost, WEIGHTS @ costs.min(axis=1))


@in_each_form
def test_a_stream_moves_to_the_centres(metric, form):
    stream = StreamingKMeans(K, policy=GivenCentroids(ROWS[:K]), metric=metric.name).update(form(ROWS), WEIGHTS)
    close(stream.model.centroids, next_centroids(metric, ROWS[:K]))


@in_each_form
def test_a_model_measures_by_the_costs(metric, form):
    model = KMeansClustering(K, metric=metric.name).fit(ROWS).model
    costs = metric.costs(ROWS, model.centroids)
    distances = np.sqrt(costs) if metric.rooted else costs
    labels = costs.argmin(axis=1)
    np.testing.assert_array_equal(model.predict(form(ROWS)), labels)
    close(model.distances(form(ROWS)), distances)
    close(model.cost(form(ROWS), WEIGHTS), WEIGHTS @ costs.min(axis=1))
    close(model.radii ** (2 if metric.rooted else 1), np.bincount(labels, costs.min(axis=1)) / np.bincount(labels))
    ids, nearest = model.nearest(form(ROWS), 3)
    np.testing.assert_array_equal(ids, costs.argsort(axis=1)[:, :3])
    close(nearest, np.sort(distances, axis=1)[:, :3])

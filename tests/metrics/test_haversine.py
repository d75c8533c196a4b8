"""Places on the Earth, against the haversine formula."""

import io

import numpy as np
import pandas as pd
import pytest

from kmeans_engine import (
    CentroidCalculator,
    FewerClustersWarning,
    GivenCentroids,
    KMeansClustering,
    KMeansModel,
    PointSet,
    StreamingKMeans,
    run_fit,
)
from kmeans_engine.metrics.haversine import EARTH_RADIUS, Haversine

PLACES = np.random.default_rng(0).uniform([-90, -180], [90, 180], (2000, 2))


def kilometres(rows, centroids):
    (lat, lon), (other_lat, other_lon) = np.radians(rows).T[:, :, None], np.radians(centroids).T
    haversine = (
        np.sin((lat - other_lat) / 2) ** 2 + np.cos(lat) * np.cos(other_lat) * np.sin((lon - other_lon) / 2) ** 2
    )
    return 2 * EARTH_RADIUS * np.arcsin(np.sqrt(haversine))


def fit(rows, k, weights=None, **settings):
    return KMeansClustering(k, metric="haversine", **settings).fit(rows, weights)


def test_unit_vectors_are_good_to_a_few_ulps():
    lat, lon = (PLACES.astype(np.longdouble) * (np.arctan(np.longdouble(1)) / 45)).T
    expected = np.stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)], axis=1)
    assert np.abs(Haversine().embedded(PLACES) - expected).max() < 1e-15


def test_distances_are_great_circle_kilometres():
    model = KMeansModel(PLACES[:9], metric="haversine")
    np.testing.assert_allclose(model.distances(PLACES), kilometres(PLACES, PLACES[:9]), rtol=1e-10)
    quarter = np.pi / 2 * EARTH_RADIUS
    found = KMeansModel([[0, 0]], metric="haversine").distances([[90, 5], [0, 180], [0, 1e-7]])
    np.testing.assert_allclose(found[:, 0], [quarter, 2 * quarter, quarter / 9e8])


@pytest.mark.parametrize("k", [5, 200])
def test_the_cost_is_the_squared_chord(k):
    result = fit(PLACES, k)
    table = kilometres(PLACES, result.centroids)
    np.testing.assert_array_equal(result.labels, table.argmin(axis=1))
    chords = 2 * EARTH_RADIUS * np.sin(table.min(axis=1) / EARTH_RADIUS / 2)
    assert result.cost == pytest.approx((chords**2).sum(), rel=1e-9)


def test_a_cluster_may_span_the_date_line_or_a_pole():
    fiji = [[-17, 179], [-17, -179], [-18, 180], [-16, -180]]
    arctic = [[89, 0], [89, 90], [89, 180], [89, -90]]
    result = fit(fiji + arctic, 2, policy=GivenCentroids([[0, 170], [60, 0]]))
    assert result.labels.tolist() == [0] * 4 + [1] * 4
    np.testing.assert_allclose(kilometres(result.centroids, [[-17, 180], [90, 0]]).diagonal(), 0, atol=0.2)


def test_labels_equal_predict_among_ties():
    """A grid has many rows that are equally far from two centroids, so the rounding of a centroid would show."""
    grid = np.stack(np.meshgrid(np.arange(-20.0, 21), np.arange(-20.0, 21)), axis=2).reshape(-1, 2)
    for seed in range(10):
        result = fit(grid, 4 + seed, seed=seed, stop="unchanged-centroids")
        np.testing.assert_array_equal(result.labels, result.model.predict(grid))


@pytest.mark.parametrize("policy", ["kmeans++", "kmeans||", "random", GivenCentroids([[0, 0], [1, 1], [2, 2], [3, 3]])])
def test_one_place_under_two_names_is_one_cluster(policy):
    rows = [[90, 10], [90, -70], [12.3, 180], [12.3, -180], [48.8566, 2.3522], [48.8566, 2.3522]]
    with pytest.warns(FewerClustersWarning):
        result = fit(rows, 4, policy=policy)
    assert result.cost == 0
    assert len(result.centroids) == 3
    assert all(centroid in rows for centroid in result.centroids.tolist())


def test_opposite_places_keep_a_valid_centroid():
    result = fit([[10, 20], [-10, -160]], 1)
    assert result.cost == pytest.approx(4 * EARTH_RADIUS**2)


def test_a_last_assignment_keeps_given_centroids_and_refills_with_a_row():
    start = [[10.1, 20.2], [10.1, 20.2], [-33.3, 150.7]]
    run = run_fit(PointSet(PLACES, metric="haversine"), start, None)
    assert run.reseeded == (1,)
    assert run.centroids[[0, 2]].tolist() == [start[0], start[2]]
    assert run.centroids[1].tolist() in PLACES.tolist()


def test_plug_ins_and_results_see_degrees():
    seen = []

    def policy(k, points, rng):
        seen.append(points.take(range(k)))
        return seen[-1]

    def rule(history):
        seen.extend([history.previous_centroids, history.centroids])
        np.testing.assert_allclose(history.shifts, kilometres(*seen[-2:]).diagonal(), rtol=0.05)
        return True

    class Watching(CentroidCalculator):
        def assign(self, block, centroids):
            np.testing.assert_array_equal(block.rows, PLACES[block.indices])
            return super().assign(block, centroids)

    result = fit(PLACES, 8, policy=policy, stop=rule)
    np.testing.assert_array_equal(seen, [PLACES[:8], PLACES[:8], result.centroids])
    np.testing.assert_allclose(fit(PLACES, 8, policy=policy, stop=rule, calculator=Watching).centroids, seen[2])
    centroid, cluster = result.clusters.peekitem(0)
    assert centroid.coordinates == tuple(result.centroids[0])
    np.testing.assert_array_equal(list(cluster), PLACES[result.labels == 0])


def test_a_stream_remembers_its_past_as_a_sum_of_unit_vectors():
    rows = PLACES / [4, 2] + [30, 90]
    stream = StreamingKMeans.from_model(fit(rows[:500], 1).model).update(rows[500:900])
    stream.save(file := io.BytesIO())
    model = StreamingKMeans.load(file).update(rows[900:]).model
    whole = fit(rows, 1).model
    np.testing.assert_allclose(model.centroids, whole.centroids, rtol=1e-9)
    np.testing.assert_allclose(model.radii, whole.radii, rtol=1e-9)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([[0, 0], [90.5, 0]], "latitude 90.5 in row 1"),
        ([[0, 0], [0, -181]], "longitude -181.0 in row 1"),
        ([[0, 0], [0, np.nan]], "NaN .* row 1, column 1"),
        ([[0, 0, 0]], "3 columns"),
    ],
)
def test_what_is_no_place_is_refused(rows, message):
    model = KMeansModel([[0, 0]], metric="haversine")
    uses = lambda rows: fit(rows, 1), model.predict, lambda rows: KMeansModel(rows, metric="haversine")
    for use in (*uses, lambda rows: fit(PLACES, 2, policy=GivenCentroids(rows))):
        with pytest.raises(ValueError, match=message):
            use(rows)


def test_named_columns_in_the_wrong_order_are_refused():
    with pytest.raises(ValueError, match="latitude first"):
        fit(pd.DataFrame({"lng": [2.0], "lat": [48.0]}), 1)
    model = fit(pd.DataFrame({"lat": [48.0], "lng": [2.0]}), 1).model
    assert model.distances(pd.DataFrame({"lng": [2.0], "lat": [48.0]})) == 0

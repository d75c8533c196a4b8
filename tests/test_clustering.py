"""A fit as its caller sees it: settings, result, controller and refusals."""

import dataclasses
import logging
import threading
import tracemalloc

import numpy as np
import pytest
from oracle import KINDS, assert_sound, bits

from kmeans_engine import (
    Centroid,
    CentroidCalculator,
    FewerClustersWarning,
    GivenCentroids,
    KMeansClustering,
    KMeansModel,
    MaxIterations,
    PointSet,
    UnchangedCentroids,
)

POINTS = KINDS["clustered"](np.random.default_rng(0), 2000, 3)
FOUR = [[0.0], [1.0], [10.0], [11.0]]


def test_each_iteration_is_recorded_reported_and_logged_but_not_printed(caplog, capfd):
    seen = []
    with caplog.at_level(logging.INFO, "kmeans_engine"):
        result = KMeansClustering(20, stop=MaxIterations(4)).fit(POINTS, on_iteration=seen.append)
    assert tuple(seen) == result.history
    assert [iteration.number for iteration in seen] == [1, 2, 3, 4]
    assert (seen[0].moved, seen[0].moving_rate) == (2000, 1)
    assert sum(iteration.seconds for iteration in seen) <= seen[-1].elapsed
    assert caplog.messages == [str(iteration) for iteration in seen]
    assert (result.stop_reason, result.converged) == (MaxIterations(4), False)
    assert capfd.readouterr() == ("", "")


def test_an_iteration_that_changes_nothing_ends_the_fit_and_outranks_a_budget():
    result = KMeansClustering(2, policy=GivenCentroids([[0], [11]]), stop=MaxIterations(2)).fit(FOUR)
    assert (result.stop_reason, result.converged, len(result.history)) == (UnchangedCentroids(), True, 2)


def test_clusters_are_multisets_in_order_of_id():
    result = KMeansClustering(2, policy=GivenCentroids([[9, 9], [0, 0]])).fit([[0, 0], [9, 9], [0, 0], [0, 3]])
    assert list(result.clusters) == [Centroid(0, (9, 9)), Centroid(1, (0, 1))]
    cluster = result.clusters[Centroid(1, [0, 1])]
    assert (len(cluster), cluster.indices.tolist()) == (3, [0, 2, 3])
    assert [point.tolist() for point in cluster] == [[0, 0], [0, 0], [0, 3]]
    assert (cluster.count([0, 0]), cluster.count([9, 9]), [0, 3] in cluster) == (2, 0, True)


def test_the_lowest_cost_among_restarts_wins():
    starts = iter([[[0], [1], [10]], [[0], [10], [100]], [[0], [1], [10]]])
    clustering = KMeansClustering(3, policy=lambda k, points, rng: next(starts), restarts=3)
    assert clustering.fit([*FOUR, [100], [101], [18]]).centroids.ravel().tolist() == [0.5, 13, 100.5]


def test_a_drawn_seed_repeats_its_fit():
    result = KMeansClustering(9, seed=None).fit(POINTS)
    assert bits(KMeansClustering(9, seed=result.seed).fit(POINTS)) == bits(result)
    assert len({KMeansClustering(1, seed=None).fit(FOUR).seed for _ in range(4)}) > 1


def test_whole_weights_are_repeats():
    weights, start = np.random.default_rng(0).integers(4, size=2000), GivenCentroids(POINTS[:7])
    clustering = KMeansClustering(7, policy=start)
    weighted, repeated = clustering.fit(POINTS, weights), clustering.fit(np.repeat(POINTS, weights, axis=0))
    np.testing.assert_allclose(weighted.centroids, repeated.centroids)
    assert [it.moving_rate for it in weighted.history] == [it.moving_rate for it in repeated.history]


def test_a_shortfall_is_filled_with_the_farthest_distinct_rows():
    clustering = KMeansClustering(3, policy=lambda k, points, rng: [Centroid(0, [0])], stop=MaxIterations(1))
    assert clustering.fit([*FOUR, [11.0]]).centroids.ravel().tolist() == [0.5, 11, 10]


def test_a_sample_is_fitted_and_every_row_assigned():
    weights = np.arange(2000) % 2
    result = KMeansClustering(12, sample=300).fit(POINTS, weights)
    assert result.history[0].moved == 300
    assert_sound(result, POINTS, weights)
    assert bits(KMeansClustering(12, sample=2000).fit(POINTS)) == bits(KMeansClustering(12).fit(POINTS))


def test_a_sample_that_misses_rare_rows_still_gives_k_clusters():
    points = np.r_[np.zeros(5000), 1, 2][:, None]
    assert sorted(KMeansClustering(3, sample=5).fit(points).sizes) == [1, 1, 5000]
    with pytest.warns(FewerClustersWarning):
        KMeansClustering(4, sample=5).fit(points)


def test_a_subset_fits_like_a_copy_of_its_rows():
    weights, chosen = np.random.default_rng(0).random(2000), np.arange(2000)[::-3]
    subset = PointSet(POINTS, weights).subset(chosen)
    np.testing.assert_array_equal(np.asarray(subset), POINTS[chosen])
    assert bits(KMeansClustering(5).fit(subset)) == bits(KMeansClustering(5).fit(POINTS[chosen], weights[chosen]))


def test_real_fits_go_through_calculators_on_several_threads():
    threads, both = set(), threading.Barrier(2, timeout=30)

    class Watched(CentroidCalculator):
        def assign(self, block, centroids):
            if threading.current_thread() not in threads:
                threads.add(threading.current_thread())
                both.wait()
            return super().assign(block, centroids)

    KMeansClustering(30, workers=2, stop=MaxIterations(2), calculator=Watched).fit(np.tile(POINTS, (100, 1)))
    assert [thread.is_alive() for thread in threads - {threading.current_thread()}] == [False]


@pytest.mark.parametrize("settings", [{}, {"standardize": True}, {"metric": "cosine"}], ids=str)
def test_the_input_is_not_copied(settings):
    points = np.random.default_rng(0).random((400_000, 64), np.float32)
    clustering = KMeansClustering(20, stop=MaxIterations(2), workers=1, **settings)
    clustering.fit(points[:9000])
    tracemalloc.start()
    clustering.fit(points)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 24 * len(points) + points.nbytes / 2


def test_settings_and_models_cannot_change():
    with pytest.raises(dataclasses.FrozenInstanceError):
        KMeansClustering(2).k = 3
    with pytest.raises(AttributeError, match="cannot change"):
        KMeansModel(FOUR).centroids = None


@pytest.mark.parametrize(
    ("points", "error", "message"),
    [
        ([[0, 1], [2, np.nan]], ValueError, "points has NaN .* row 1, column 1; drop"),
        (np.r_[np.zeros(900_000), -np.inf][:, None], ValueError, "points has infinity in row 900000"),
        ([], ValueError, "points has no rows"),
        (np.empty((0, 3)), ValueError, "points has no rows"),
        (np.empty((3, 0)), ValueError, "points has 0 columns"),
        ([1, 2, 3], ValueError, r"points has shape \(3,\).*reshape\(-1, 1\)"),
        (np.zeros((2, 2, 2)), ValueError, r"points has shape \(2, 2, 2\)"),
        ([[1, 2], [3, 4], [5]], ValueError, "points has 1 values in row 2, but 2 in row 0"),
        ([[1, 2], [3, "4"]], TypeError, "points has '4' in row 1; replace"),
        ([[1, 2], [None, 4]], TypeError, "points has None in row 1"),
        ([[1j], [2]], TypeError, "points has dtype complex"),
        ([[10**400], [1]], ValueError, "points has a number too large"),
        ("points.csv", TypeError, "points is a str; pass an array"),
        (None, TypeError, "points is a NoneType"),
        (np.ma.masked_equal([[1], [2], [3]], 3), ValueError, "points has a masked value in row 2"),
        (np.zeros((2, 250_001), np.float32), ValueError, "limit is 250,000"),
        ([[1.0]], ValueError, r"k=2 exceeds the number of points \(1\); lower k"),
    ],
)
def test_bad_points(points, error, message):
    with pytest.raises(error, match=message):
        KMeansClustering(2).fit(points)


@pytest.mark.parametrize(
    ("weights", "error", "message"),
    [
        ([0, 0, 0, 0], ValueError, "weights are all zero"),
        ([1, -1, 1, 1], ValueError, "weights has -1.0 in row 1"),
        ([1, 1, np.nan, 1], ValueError, "weights has nan in row 2"),
        ([1, 1, 1, np.inf], ValueError, "weights has inf in row 3"),
        ([1, 1], ValueError, r"weights has shape \(2,\), but there are 4"),
        ([1, "a", 1, 1], TypeError, "weights has 'a' in row 1"),
        ([1e308] * 4, ValueError, "weights.*range of float64"),
    ],
)
def test_bad_weights(weights, error, message):
    with pytest.raises(error, match=message):
        KMeansClustering(2).fit(FOUR, weights)


@pytest.mark.parametrize(
    ("start", "message"),
    [
        ([[1, 2]], "has 2 columns, but 1 are expected"),
        (FOUR, "has 4 rows, but k=2"),
        ([], "no rows"),
        ([[np.nan]], "NaN"),
    ],
)
def test_bad_results_of_a_policy(start, message):
    with pytest.raises(ValueError, match=f"policy.*{message}"):
        KMeansClustering(2, policy=lambda k, points, rng: start).fit(FOUR)


@pytest.mark.parametrize(
    ("name", "value"),
    [("k", 0), ("k", 2.0), ("k", True), ("workers", 0), ("seed", -1), ("restarts", 0), ("sample", 1), ("stop", 5)],
)
def test_bad_settings(name, value):
    with pytest.raises((TypeError, ValueError), match=f"{name}={value}.*; pass"):
        KMeansClustering(**{"k": 2, name: value})

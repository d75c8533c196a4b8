"""Each iteration against a plain numpy Lloyd."""

import numpy as np
import pytest
from oracle import KINDS, assert_sound, bits, mean_and_spread, squares

from kmeans_engine import CentroidCalculator, GivenCentroids, KMeansClustering, MaxIterations, PointSet
from kmeans_engine.convergence.triggers import ALWAYS
from kmeans_engine.engine.lloyd import Lloyd

SHAPES = [(1500, 1, 7), (3000, 2, 150), (900, 9, 20), (700, 37, 50), (300, 130, 3)]


def assert_iterations_match(points, weights, start, count):
    lloyd = Lloyd(PointSet(points, weights), start.copy(), CentroidCalculator, once=False)
    before = np.full(len(points), -1)
    weights, centroids = np.ones(len(points)) if weights is None else weights, start
    for number in range(1, count + 1):
        [iteration] = lloyd.iterate(ALWAYS)
        assert iteration.number == number
        labels = squares(points, centroids).argmin(axis=1)
        np.testing.assert_array_equal(lloyd.assigner.labels, labels)
        moved = (labels != before) & (weights > 0)
        assert iteration.moved == moved.sum()
        assert iteration.moving_rate == pytest.approx(weights[moved].sum() / weights.sum())
        filled = np.unique(labels[weights > 0])
        for cluster in filled:
            mean, spread = mean_and_spread(points[labels == cluster], weights[labels == cluster])
            assert (np.abs(lloyd.centroids[cluster] - mean) <= 2 * np.spacing(np.abs(mean)) + 1e-9 * spread).all()
        own = ((points - lloyd.centroids[labels]) ** 2).sum(axis=1)
        assert iteration.cost == pytest.approx(weights @ own, rel=1e-9, abs=0)
        assert iteration.max_shift == pytest.approx(np.linalg.norm(lloyd.centroids - centroids, axis=1).max())
        before, centroids = labels, lloyd.centroids.copy()


@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("kind", KINDS)
def test_each_iteration_matches_numpy(kind, shape):
    (n, d, k), rng = shape, np.random.default_rng([*shape, len(kind)])
    points = KINDS[kind](rng, n, d).astype(rng.choice([np.float32, np.float64]))
    uneven = 10.0 ** rng.integers(-9, 9, size=n) * (rng.random(n) < 0.8)
    for weights in (None, uneven):
        assert_iterations_match(points, weights, points[:k].astype(float), 7)


@pytest.mark.filterwarnings("ignore::kmeans_engine.FewerClustersWarning")
@pytest.mark.parametrize("kind", KINDS)
def test_whole_fits_are_sound_on_random_shapes(kind):
    for seed in range(8):
        rng = np.random.default_rng(seed)
        n, d, k = (int(2 ** rng.uniform(*limits)) for limits in [(7, 12), (0, 6), (0, 7)])
        points, weights = KINDS[kind](rng, n, d), rng.integers(3, size=n) if seed % 2 else None
        clustering = KMeansClustering(k, seed=seed, standardize=seed % 3 == 0)
        assert_sound(clustering.fit(points, weights), points, weights)


@pytest.mark.parametrize("outlier", [1e9, 1e30, 1e100])
def test_an_outlier_that_passes_through_leaves_no_trace(outlier):
    points = np.r_[np.random.default_rng(0).normal(size=500) * 1e-6, outlier, 2.2 * outlier][:, None]
    assert_iterations_match(points, None, np.array([[0.0], [2.1 * outlier]]), 3)
    assert_iterations_match(points, np.r_[np.ones(500), 1e20, 1], np.array([[-0.3 * outlier], [2.2 * outlier]]), 3)


@pytest.mark.parametrize("value", [0.0, 0.1, 1e-140])
def test_copies_of_one_row_have_it_as_their_exact_mean(value):
    points = np.r_[np.full(1001, value), 7.0][:, None]
    result = KMeansClustering(2, policy=GivenCentroids([[-0.7], [7.3]])).fit(points)
    assert (result.centroids.tolist(), result.cost) == ([[value], [7.0]], 0)


@pytest.mark.parametrize(("n", "d", "k"), [(150_000, 2, 200), (60_000, 6, 12), (12_000, 96, 70)])
def test_any_number_of_workers_gives_the_same_bits(n, d, k):
    rng = np.random.default_rng(0)
    points, weights = KINDS["clustered"](rng, n, d), rng.random(n)
    one, *others = (KMeansClustering(k, stop=MaxIterations(8), workers=w).fit(points, weights) for w in (1, 2, 7))
    assert_sound(one, points, weights)
    assert all(bits(other) == bits(one) for other in others)


def test_float32_rows_on_disk_and_their_float64_copy_give_the_same_bits(tmp_path):
    points = np.random.default_rng(0).normal(size=(9000, 40)).astype(np.float32)
    np.save(tmp_path / "points.npy", points)
    clustering = KMeansClustering(60, stop=MaxIterations(10))
    assert bits(clustering.fit(np.load(tmp_path / "points.npy", "r"))) == bits(clustering.fit(points.astype(float)))


def test_a_cluster_emptied_by_the_last_assignment_is_refilled():
    points = np.array([[-1.1], [-1.0], [1.0], [1.1]])
    start = GivenCentroids([[-2.1], [0.0], [2.1]])
    result = KMeansClustering(3, policy=start, stop=MaxIterations(1)).fit(points)
    assert result.centroids.ravel().tolist() == [-1.1, -1.0, 1.1]
    assert_sound(result, points)

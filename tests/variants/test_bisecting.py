"""Bisecting k-means and its tree."""

import pickle
import threading

import numpy as np
import pytest
from oracle import KINDS, assert_sound, bits, mean_and_spread, nearest
from sklearn.cluster import BisectingKMeans
from threadpoolctl import threadpool_limits

from kmeans_engine import (
    BisectingKMeansClustering,
    Breathing,
    FewerClustersWarning,
    FitCancelled,
    MaxIterations,
    PointSet,
    UnchangedCentroids,
)
from kmeans_engine.variants.halving import Halves, HartiganHalves

SETTINGS = [{}, {"split": "largest", "standardize": True}, {"sample": 200}, {"policy": "kmeans++", "restarts": 2}]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("settings", SETTINGS, ids=str)
def test_labels_are_the_nearest_centroids(kind, settings):
    rng = np.random.default_rng(len(kind))
    points = KINDS[kind](rng, 3000, 3)
    weights = rng.integers(3, size=3000) * 10.0 ** rng.integers(-8, 8, size=3000) if settings else None

    result = BisectingKMeansClustering(12, **settings).fit(points, weights)

    assert_sound(result, points, weights)
    assert len(result.centroids) == len(result.tree.splits) + 1 == 12


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("n", [300, 1000, 2000])
def test_halves_are_a_fixed_point_of_lloyd(kind, n):
    rng = np.random.default_rng(n)
    points, weights = KINDS[kind](rng, n, 18), rng.random(n)

    halves = Halves.of(PointSet(points, weights), HartiganHalves(), UnchangedCentroids(), rng)

    np.testing.assert_array_equal(halves.labels, nearest(points, halves.centroids))
    for side, centroid in enumerate(halves.centroids):
        rows, own = points[halves.labels == side], weights[halves.labels == side]
        mean, spread = mean_and_spread(rows, own)
        assert (np.abs(centroid - mean) <= 2 * np.spacing(np.abs(mean)) + 1e-9 * spread).all()
        assert (halves.weights[side], halves.costs[side]) == pytest.approx((own.sum(), own.sum() * spread**2), rel=1e-9)


@pytest.mark.parametrize(("split", "measure"), [("costliest", "cost"), ("largest", "weight")])
def test_the_tree_splits_in_order_and_adds_up(split, measure):
    points, seen = KINDS["clustered"](np.random.default_rng(0), 4000, 2), []

    result = BisectingKMeansClustering(15, split=split).fit(points, on_iteration=seen.append)

    tree = result.tree
    assert tree.root.cost == pytest.approx(points.var(axis=0).sum() * 4000)
    for k, (parent, halves, _) in enumerate(tree.splits, 1):
        assert parent is max(tree.cut(k), key=lambda leaf: getattr(leaf, measure))
        assert [half.id for half in halves] == [parent.id, k]
        assert sum(half.weight for half in halves) == parent.weight
        np.testing.assert_allclose(sum(half.weight * half.centroid for half in halves) / parent.weight, parent.centroid)
        assert result.history[k].moved == halves[1].weight
        assert result.history[k].cost == pytest.approx(sum(leaf.cost for leaf in tree.cut(k + 1)))
    np.testing.assert_array_equal(result.centroids, [leaf.centroid for leaf in tree.cut(15)])
    assert tuple(seen) == result.history
    assert result.cost <= result.history[-1].cost


@pytest.mark.parametrize("k", [1, 2, 7, 10])
def test_a_cut_is_the_fit_with_that_k(k):
    points = np.random.default_rng(0).random((3000, 4))
    whole = pickle.loads(pickle.dumps(BisectingKMeansClustering(10).fit(points)))
    assert bits(whole.cut(k)) == bits(BisectingKMeansClustering(k).fit(points))


def test_workers_do_not_change_a_bit():
    points = np.random.default_rng(0).normal(size=(80_000, 3)).astype(np.float32)
    one, many = (BisectingKMeansClustering(9, workers=workers).fit(points) for workers in (1, 4))
    assert bits(one) == bits(many)


def test_costs_no_more_than_scikit_learn():
    """On one thread, since OpenMP crawls on a busy machine."""
    points = KINDS["clustered"](np.random.default_rng(0), 5000, 3)
    ours = sum(BisectingKMeansClustering(20, seed=seed).fit(points).cost for seed in range(3))
    with threadpool_limits(1):
        assert ours <= sum(BisectingKMeans(20, random_state=seed).fit(points).inertia_ for seed in range(3))


@pytest.mark.parametrize("copies", [2, 5000])
@pytest.mark.parametrize("split", ["costliest", "largest"])
def test_every_distinct_row_is_found_and_no_more(copies, split):
    points = np.repeat([[0.1], [0.3], [np.nextafter(0.3, 1)], [7]], [copies, copies, 1, 1], axis=0)

    with pytest.warns(FewerClustersWarning, match="only 4"):
        result = BisectingKMeansClustering(6, split=split).fit(points)

    assert (result.cost, len(result.tree.splits)) == (0, 3)


def test_a_budget_in_any_split_is_reported():
    points = np.random.default_rng(0).random((4000, 2))
    assert BisectingKMeansClustering(20).fit(points).converged
    assert BisectingKMeansClustering(20, stop=MaxIterations(1)).fit(points).stop_reason == MaxIterations(1)


def test_cancel_stops_between_small_splits():
    cancel, seen = threading.Event(), []

    def cancel_at_five(iteration):
        seen.append(iteration.number)
        if iteration.number == 5:
            cancel.set()

    with pytest.raises(FitCancelled):
        BisectingKMeansClustering(50).fit(np.arange(200).reshape(-1, 1), on_iteration=cancel_at_five, cancel=cancel)
    assert seen == [1, 2, 3, 4, 5]


def test_bad_settings_are_named():
    with pytest.raises(ValueError, match=r"split='widest'.*'largest'"):
        BisectingKMeansClustering(3, split="widest")
    with pytest.raises(ValueError, match="refine"):
        BisectingKMeansClustering(3, refine=Breathing())
    with pytest.raises(ValueError, match="k=4 exceeds the tree's 3"):
        BisectingKMeansClustering(3).fit(np.eye(5)).cut(4)

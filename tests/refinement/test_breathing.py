"""Refinement lowers costs and keeps the engine's promises."""

import threading

import numpy as np
import pytest
from oracle import KINDS, assert_sound, bits, mean_and_spread, nearest, squares

from kmeans_engine import (
    Breathing,
    FewerClustersWarning,
    FitCancelled,
    KMeansClustering,
    MaxIterations,
    PointSet,
    RandomPoints,
    UnchangedCentroids,
)
from kmeans_engine.kernels.update.hartigan import move_singly
from kmeans_engine.points.labelling import Labelling


def grid_of_blobs(side, rng):
    centres = 10.0 * np.indices((side, side)).reshape(2, -1).T
    return centres, np.repeat(centres, 40, axis=0) + rng.normal(size=(40 * side**2, 2))


@pytest.mark.parametrize(("side", "seed"), [(6, 0), (6, 1), (6, 2), (15, 0)])
def test_finds_every_cluster_that_lloyd_misses(side, seed):
    centres, points = grid_of_blobs(side, np.random.default_rng(seed))

    plain, refined = (
        KMeansClustering(side**2, policy=RandomPoints(), seed=seed, refine=refine).fit(points)
        for refine in (None, Breathing())
    )

    assert len(set(nearest(plain.centroids, centres))) < side**2
    assert len(set(nearest(refined.centroids, centres))) == side**2


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "settings", [{}, {"standardize": True}, {"sample": 60}, {"restarts": 3, "stop": MaxIterations(1)}], ids=str
)
def test_is_sound_and_never_worse(kind, settings):
    rng = np.random.default_rng(len(kind))
    points = KINDS[kind](rng, 400, 3)
    weights = rng.integers(3, size=400) * 10.0 ** rng.integers(-8, 8, size=400) if settings else None

    plain, refined = (KMeansClustering(9, refine=r, **settings).fit(points, weights) for r in (None, Breathing()))

    assert_sound(refined, points, weights)
    assert len(refined.centroids) == 9
    assert refined.cost <= plain.cost


def test_centroids_end_as_means():
    points = KINDS["far away"](np.random.default_rng(0), 900, 4)

    result = KMeansClustering(20, stop=UnchangedCentroids(), refine=Breathing()).fit(points)

    for label, centroid in enumerate(result.centroids):
        mean, spread = mean_and_spread(points[result.labels == label], np.ones(result.sizes[label]))
        assert (np.abs(centroid - mean) <= 2 * np.spacing(mean) + 1e-9 * spread).all()


def test_more_effort_finds_lower_costs():
    points = np.random.default_rng(0).random((800, 2))

    def total(refine):
        return sum(KMeansClustering(40, seed=seed, refine=refine).fit(points).cost for seed in range(4))

    assert total(Breathing(effort=5)) < total(Breathing()) < 0.98 * total(None)


def test_workers_do_not_change_a_bit():
    points = np.random.default_rng(0).normal(size=(30_000, 3)).astype(np.float32)
    one, many = (KMeansClustering(12, workers=w, refine=Breathing()).fit(points) for w in (1, 4))
    assert bits(one) == bits(many)


@pytest.mark.parametrize("k", [1, 2, 5, 6])
def test_any_k_up_to_the_number_of_rows(k):
    points = np.array([[0.0], [1], [3], [10], [14], [30]])
    result = KMeansClustering(k, refine=Breathing()).fit(points)
    assert result.cost == pytest.approx({1: 1206 - 58**2 / 6, 2: 149.2, 5: 0.5, 6: 0}[k])


def test_too_few_distinct_rows():
    with pytest.warns(FewerClustersWarning):
        result = KMeansClustering(5, refine=Breathing()).fit(np.arange(30.0).reshape(-1, 1) % 3)
    assert (len(result.centroids), result.cost) == (3, 0)


def test_cancel_stops_the_search():
    cancel, threads = threading.Event(), threading.active_count()

    class Cancelling(Breathing):
        def improve(self, *arguments):
            cancel.set()
            super().improve(*arguments)
            pytest.fail("the search went on")

    with pytest.raises(FitCancelled):
        KMeansClustering(8, refine=Cancelling()).fit(np.random.default_rng(0).random((50_000, 2)), cancel=cancel)
    assert threading.active_count() == threads


def test_bad_settings_are_named():
    with pytest.raises(ValueError, match="effort=0"):
        Breathing(0)
    with pytest.raises(TypeError, match=r"refine=True.*pass a Breathing"):
        KMeansClustering(2, refine=True)


@pytest.mark.parametrize(("k", "d"), [(2, 1), (16, 3), (17, 20), (40, 2)])
def test_runners_up_match_brute_force(k, d):
    rng = np.random.default_rng(k)
    points, centroids, scale = rng.integers(4, size=(300, d)), rng.integers(4, size=(k, d)), 2.0 ** (np.arange(d) % 3)
    labels, surcharges = rng.integers(k, size=300, dtype=np.int32), rng.integers(3, size=k)

    runners_up = Labelling(PointSet(points).scaled(scale), labels, centroids.astype(float)).runners_up(surcharges)

    table = squares(points, centroids, scale) + surcharges
    table[np.arange(300), labels] = np.inf
    np.testing.assert_array_equal(runners_up.ids, table.argmin(axis=1))
    np.testing.assert_array_equal(runners_up.squares, table.min(axis=1))


def test_single_moves_save_what_they_claim_and_leave_no_saving():
    rng = np.random.default_rng(0)
    points, weights, labels = rng.normal(size=(60, 3)), rng.random(60), rng.integers(3, size=60, dtype=np.int32)

    def means_of(labels):
        return np.array([np.average(points, 0, weights * (labels == label)) for label in range(3)])

    def cost_of(labels):
        return weights @ ((points - means_of(labels)[labels]) ** 2).sum(axis=1)

    pairs, means = np.stack([labels, (labels + 1) % 3], axis=1), means_of(labels)
    totals, rows = np.bincount(labels, weights), np.arange(len(points), dtype=np.uint32)
    saved = sum(move_singly(points, weights, pairs, means, totals, np.ones(3), rows, np.inf)[0] for _ in range(100))

    assert 0 < saved == pytest.approx(cost_of(labels) - cost_of(pairs[:, 0]))
    np.testing.assert_allclose(means, means_of(pairs[:, 0]))
    assert min(cost_of(np.where(move, pairs[:, 1], pairs[:, 0])) for move in np.eye(60)) > cost_of(pairs[:, 0])

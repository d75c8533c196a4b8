"""The built-in policies, and the parts of a PointSet that they are made of."""

import csv
import itertools
import os
from collections import Counter
from pathlib import Path

import numpy as np
import oracle
import pytest
from odds import SIX, assert_distributed, plus_plus_odds

from kmeans_engine import (
    Centroid,
    GivenCentroids,
    KMeansClustering,
    KMeansParallel,
    KMeansPlusPlus,
    PointSet,
    RandomPoints,
    UnchangedCentroids,
)
from kmeans_engine.points.seeding import Seeding
from kmeans_engine.points.values import first_distinct

DRAWING = [RandomPoints(), KMeansPlusPlus(), KMeansPlusPlus(trials=1), KMeansParallel(), KMeansParallel(5, 0.5)]
DATA = Path(os.environ.get("KMEANS_ENGINE_DATA", "data"))


def stock_of(nearest, count):
    """Candidates, and the index of each one's row."""
    return nearest.candidates(count, np.random.default_rng(1)), nearest.draw(count, np.random.default_rng(1))[0]


@pytest.mark.parametrize("policy", [*DRAWING, GivenCentroids(SIX[:2]), GivenCentroids(SIX[:1])], ids=str)
def test_six_points_in_two_groups(policy):
    for seed in range(10):
        centroids = KMeansClustering(2, policy=policy, seed=seed).fit(SIX).centroids
        np.testing.assert_allclose(np.sort(centroids, axis=0), [[0.1] * 3, [9.1] * 3])


@pytest.mark.parametrize("policy", DRAWING, ids=str)
def test_rows_of_zero_weight_are_never_chosen(policy):
    rng = np.random.default_rng(0)
    weights = rng.random(500) < 0.1
    points = PointSet(rng.random((500, 2)) + 100 * ~weights[:, None], weights)
    assert max(policy.select(20, points, rng).max() for _ in range(10)) < 1


@pytest.mark.parametrize("policy", DRAWING, ids=str)
def test_heavy_rows_are_preferred(policy):
    rng = np.random.default_rng(0)
    rows, weights = rng.random((300, 2)), np.r_[[1e9] * 4, np.ones(296)]
    for _ in range(10):
        assert oracle.squares(rows[:4], policy.select(4, PointSet(rows, weights), rng)).min(axis=1).max() < 1e-9


@pytest.mark.parametrize("policy", DRAWING, ids=str)
@pytest.mark.parametrize("k", [5, 12, 20])
def test_rows_are_distinct_though_one_crowds_out_the_rest(policy, k):
    rows = np.r_[np.zeros(1000), -np.zeros(1000), np.arange(1, 12)][:, None]
    for seed in range(5):
        chosen = policy.select(k, PointSet(rows), np.random.default_rng(seed))
        assert len(np.unique(chosen)) == len(chosen) == min(k, 12)


def test_random_points_draws_by_weight_without_replacement():
    weights, rng = np.array([20.0, 1, 2, 3]), np.random.default_rng(0)
    points, total = PointSet(np.arange(4.0)[:, None], weights), weights.sum()
    counts = Counter(tuple(RandomPoints().select(2, points, rng)[:, 0]) for _ in range(3000))
    pairs = itertools.permutations(range(4), 2)
    assert_distributed(counts, {(a, b): weights[a] / total * weights[b] / (total - weights[a]) for a, b in pairs})


@pytest.mark.parametrize("trials", [1, 2])
def test_plus_plus_draws_with_the_exact_distribution(trials):
    """With k=4, later centroids come from a stock of candidates that was drawn before the earlier ones."""
    rng = np.random.default_rng(0)
    rows, weights = np.c_[np.arange(6), rng.normal(size=6)], np.array([1, 2.1, 0.5, 0, 3.3, 1.2])
    points, policy = PointSet(rows, weights), KMeansPlusPlus(trials)
    counts = Counter(tuple(policy.select(4, points, rng)[:, 0]) for _ in range(4000))
    assert_distributed(counts, plus_plus_odds(rows, weights, 4, trials))


def test_bad_settings_are_refused():
    with pytest.raises(ValueError, match="trials=2147483648 is too large"):
        KMeansPlusPlus(2**31)
    for columns in (3, "xy", ["x"]):
        with pytest.raises(ValueError, match="columns must be 2 strings"):
            GivenCentroids([[1, 2]], columns)


def test_distinct_rows_are_told_by_value():
    rows = np.array([[1, 2], [2, 1], [0.0, 3], [-0.0, 3], [1, 2], [-1, 2], [5, 5]])
    assert first_distinct(rows).tolist() == [0, 1, 2, 5, 6]


def test_candidates_that_outlive_a_centroid_are_drawn_afresh_in_effect():
    rng = np.random.default_rng(0)
    rows, weights = rng.normal(size=(12, 2)), rng.random(12)
    nearest = PointSet(rows, weights).nearest(rows[:1])
    stock, indices = stock_of(nearest, 20_000)
    nearest.add(rows[1:3])
    counts = Counter(indices[stock.draw(3000)])
    shares = weights * oracle.squares(rows, rows[:3]).min(axis=1)
    assert_distributed(counts, dict(enumerate(shares / shares.sum())))


@pytest.mark.parametrize("kind", oracle.KINDS)
@pytest.mark.parametrize(("d", "dtype"), [(2, np.float64), (9, np.float32), (21, np.float64), (70, np.float32)])
def test_marked_rows_give_the_gains_of_all_rows(kind, d, dtype):
    rng = np.random.default_rng(0)
    rows, weights = oracle.KINDS[kind](rng, 3000, d).astype(dtype), rng.integers(3, size=3000)
    nearest = PointSet(rows, weights).nearest(rows[:5])
    stock, indices = stock_of(nearest, 64)
    assert bool(len(stock._seeding.trial.marks)) == (d > 9)  # fewer columns go 16 rows abreast instead
    for candidate in range(3):
        before = oracle.squares(rows, nearest.centroids).min(axis=1)
        np.testing.assert_allclose(nearest.at(np.arange(3000)), before, rtol=1e-12)
        gains = weights @ np.maximum(before[:, None] - oracle.squares(rows, rows[indices]), 0)
        np.testing.assert_allclose(stock.gains(np.arange(64)), gains, rtol=1e-9, atol=1e-12 * (weights @ before))
        stock.add(candidate)


@pytest.mark.parametrize("trials", [1, 4])
def test_marking_rows_changes_no_choice(trials, monkeypatch):
    points, seedings, plan = PointSet(np.random.default_rng(0).normal(size=(20_000, 17))), [], Seeding.plan

    def watched(seeding, uniforms):
        seedings.append(seeding)
        seeding.trial.marks.fill(0)
        return plan(seeding, uniforms)

    monkeypatch.setattr(Seeding, "plan", watched)
    quick = KMeansPlusPlus(trials).select(60, points, np.random.default_rng(1))
    assert seedings[0].trial.marks.any()
    monkeypatch.setattr("kmeans_engine.kernels.plus_plus.marks_pay", lambda *_: False)
    np.testing.assert_array_equal(quick, KMeansPlusPlus(trials).select(60, points, np.random.default_rng(1)))
    assert seedings[1].trial.marks.size == 0


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("count", [1, 3])
def test_largest_values_tie_to_the_lowest_index(weighted, count):
    rng = np.random.default_rng(0)
    rows = np.c_[rng.integers(9, size=2_000_000), np.arange(2_000_000)].astype(np.float32)
    rows[:1_200_000, 0] //= 2
    weights = rng.integers(2, size=len(rows)) if weighted else None
    points = PointSet(rows, weights)
    indices, values = points.values(lambda block: block.rows[:, 0]).largest(count)
    np.testing.assert_array_equal(indices, np.flatnonzero(rows[:, 0] * (weights if weighted else 1) == 8)[:count])
    assert list(values) == [8] * count
    assert len(points.values(lambda block: 0 * block.rows[:, 0]).largest(count)[0]) == 0


def test_centroids_are_taken_in_order_of_id_and_a_shortfall_is_filled():
    def policy(k, points, rng):
        return [Centroid(1, SIX[0]), Centroid(0, SIX[2])]

    result = KMeansClustering(3, policy=policy).fit(SIX[[0, 2, 5]])
    np.testing.assert_allclose(result.centroids, SIX[[2, 0, 5]])


@pytest.mark.parametrize("chosen", [SIX[:3], SIX[:2, :2], SIX[:0], SIX[:2] * np.nan, None])
def test_a_bad_choice_names_the_policy(chosen):
    def mine(k, points, rng):
        return chosen

    with pytest.raises((TypeError, ValueError), match="the result of policy mine"):
        KMeansClustering(2, policy=mine).fit(SIX)


@pytest.mark.skipif(not (DATA / "reference_costs.csv").exists(), reason="KMEANS_ENGINE_DATA names no data folder")
@pytest.mark.parametrize(("method", "policy"), [("k-means++", KMeansPlusPlus(1)), ("k-means||", KMeansParallel(5))])
def test_costs_match_the_papers(method, policy):
    with open(DATA / "reference_costs.csv") as file:
        papers = [row for row in csv.DictReader(file) if row["method"].startswith(method)]
    assert papers
    for paper in papers:
        points, k = np.load(DATA / f"{paper['dataset']}.npz")["X"], int(paper["k"])
        fits = [KMeansClustering(k, policy=policy, stop=UnchangedCentroids(), seed=s).fit(points) for s in range(21)]
        assert np.median([fit.cost for fit in fits]) <= 1.15 * float(paper["cost"])

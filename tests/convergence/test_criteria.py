"""The built-in stopping rules, and what a rule can see."""

import tracemalloc

import numpy as np
import oracle
import pytest
from scipy.sparse import csr_array
from sklearn.cluster import KMeans

from kmeans_engine import (
    CentroidShift,
    CostImprovement,
    GivenCentroids,
    Iteration,
    KMeansClustering,
    MaxIterations,
    MovingPointRate,
    Patience,
    TimeLimit,
    UnchangedCentroids,
)

POINTS = np.random.default_rng(0).random((2000, 3)) * [1, 2, 3]
START = GivenCentroids(POINTS[:12])


def history(field, *values):
    usual = {"moved": 5, "moving_rate": 0.5, "cost": 1.0, "max_shift": 1.0, "seconds": 1.0, "elapsed": 1.0}
    return [Iteration(number, **usual | {field: value}) for number, value in enumerate(values, 1)]


def fit(stop, weights=None, **settings):
    return KMeansClustering(12, policy=START, stop=stop, **settings).fit(POINTS, weights)


@pytest.mark.parametrize(
    ("rule", "field", "values", "expected"),
    [
        (MovingPointRate(0.25), "moving_rate", [1, 0.26, 0.25, 0.3, 0], "--x-x"),
        (UnchangedCentroids(), "max_shift", [1, 1e-300, 0], "--x"),
        (CentroidShift(0.5), "max_shift", [0.6, 0.5, 0.1, 2], "-xx-"),
        (CostImprovement(0.25), "cost", [16, 8, 6, 4.4, 4.4, 0, 0], "--x-x-x"),
        (MaxIterations(3), "cost", [1, 1, 1, 1], "--xx"),
        (TimeLimit(2), "elapsed", [1.9, 2, 3], "-xx"),
        (Patience(MovingPointRate(0.1), 2), "moving_rate", [0, 1, 0, 0, 0, 1, 0], "---xx--"),
        (Patience(Patience(MovingPointRate(0.1), 2), 2), "moving_rate", [0, 0, 0, 1, 0, 0, 0], "--x---x"),
        (MovingPointRate(0.1) | MaxIterations(3), "moving_rate", [0, 1, 1], "x-x"),
        (MovingPointRate(0.1) & MaxIterations(3), "moving_rate", [0, 1, 1, 0], "---x"),
    ],
    ids=str,
)
def test_when_a_rule_is_met(rule, field, values, expected):
    steps = history(field, *values)
    assert "".join("-x"[rule.is_met(steps[:n])] for n in range(len(steps) + 1)) == "-" + expected


@pytest.mark.parametrize(
    ("stop", "reason", "converged"),
    [
        (MaxIterations(2), MaxIterations(2), False),
        (TimeLimit(0), TimeLimit(0), False),
        (MaxIterations(1) | MovingPointRate(1), MovingPointRate(1), True),
        (MaxIterations(10_000), UnchangedCentroids(), True),
        (MaxIterations(2) & MovingPointRate(1), MaxIterations(2) & MovingPointRate(1), True),
        (Patience(MovingPointRate(1), 2), Patience(MovingPointRate(1), 2), True),
        (Patience(MovingPointRate(0) | MaxIterations(2), 2), Patience(MaxIterations(2), 2), False),
    ],
    ids=str,
)
def test_a_budget_is_the_reason_only_if_nothing_else_is(stop, reason, converged):
    result = fit(stop)
    assert (result.stop_reason, result.converged) == (reason, converged)


@pytest.mark.parametrize("tolerance", [1e-1, 1e-2, 1e-3, 1e-4])
def test_relative_shift_stops_where_scikit_learn_does(tolerance):
    theirs = KMeans(12, init=START.centroids, tol=tolerance).fit(POINTS)
    ours = fit(CentroidShift(tolerance, relative=True))
    assert len(ours.history) == theirs.n_iter_
    np.testing.assert_allclose(ours.centroids, theirs.cluster_centers_)


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("offset", [0, 1e7])
def test_a_rule_sees_the_latest_clusters(standardize, offset):
    points, weights = POINTS + offset, np.random.default_rng(1).integers(3, size=len(POINTS))
    variances = np.average((POINTS - np.average(POINTS, 0, weights)) ** 2, 0, weights)
    scale, seen = variances**-0.5 if standardize else np.ones(3), [points[:12]]

    def rule(history):
        labels = oracle.nearest(points, seen[-1], scale)
        np.testing.assert_array_equal(history.sizes, np.bincount(labels[weights > 0], minlength=12))
        np.testing.assert_allclose(history.weights, np.bincount(labels, weights, 12))
        np.testing.assert_allclose(history.shifts, np.linalg.norm((history.centroids - seen[-1]) * scale, axis=1))
        assert history.variance == pytest.approx((variances * scale**2).mean())
        assert not history.centroids.flags.writeable
        seen.append(history.centroids)
        return len(history) == 5

    settings = KMeansClustering(12, policy=GivenCentroids(seen[0]), stop=rule, standardize=standardize)
    np.testing.assert_array_equal(settings.fit(points, weights).centroids, seen[5])


@pytest.mark.parametrize("form", [np.asarray, csr_array])
def test_variance_under_cosine_is_that_of_the_unit_rows_in_units_of_cost(form):
    points, seen = POINTS - 0.3, []
    KMeansClustering(4, metric="cosine", stop=lambda history: seen.append(history.variance)).fit(form(points))
    assert seen[-1] == pytest.approx((points / np.linalg.norm(points, axis=1)[:, None]).var(axis=0).mean() / 2)


def test_patience_works_with_a_rule_that_reads_the_clusters():
    rule, answers = CentroidShift(1e-3, relative=True), []
    fit(lambda history: answers.append("-x"[rule.is_met(history)]))
    assert len(fit(Patience(rule, 4)).history) == "".join(answers).index("xxxx") + 4


def test_history_keeps_no_earlier_centroids():
    points, held = np.random.default_rng(0).normal(size=(4000, 200)), []

    def rule(history):
        held.append(tracemalloc.get_traced_memory()[0])
        return history.shifts.sum() + history.sizes.sum() > 0

    KMeansClustering(20).fit(points)  # compiling is slow under tracemalloc
    tracemalloc.start()
    try:
        result = KMeansClustering(20, stop=Patience(rule, 1000), workers=1).fit(points)
    finally:
        tracemalloc.stop()
    assert len(held) > 12
    assert held[-1] - held[2] < 2 * result.centroids.nbytes


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: MovingPointRate(1.5), "rate=1.5"),
        (lambda: MaxIterations(-1), "iterations=-1"),
        (lambda: MaxIterations(2.5), "iterations=2.5"),
        (lambda: CentroidShift(-1), "tolerance=-1"),
        (lambda: CentroidShift(1, "yes"), "relative='yes'"),
        (lambda: CostImprovement(float("nan")), "share=nan"),
        (lambda: TimeLimit("1s"), "seconds='1s'"),
        (lambda: Patience(UnchangedCentroids(), 0), "iterations=0"),
        (lambda: Patience(3, 3), "rule=3"),
        (lambda: MaxIterations(3) | 0.1, "rule=0.1"),
    ],
)
def test_a_bad_argument_is_named(make, message):
    with pytest.raises((TypeError, ValueError), match=message):
        make()

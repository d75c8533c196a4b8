"""Plug-ins can measure as the fit does, and the checks catch those that mix units."""

import numpy as np
import oracle
import pytest
from scipy.sparse import csr_array

from kmeans_engine import KMeansClustering, PointSet
from kmeans_engine.testing import check_criterion, check_policy

ROWS = oracle.KINDS["clustered"](np.random.default_rng(0), 500, 3)


def settled(history, gaps):
    return bool(history.shifts.max() <= 0.01 * gaps.max())


def mixed_rule(history):
    return settled(history, np.linalg.norm(history.centroids[:, None] - history.centroids, axis=2))


def sound_rule(history):
    return settled(history, history.distances(history.centroids, history.centroids))


def scaled_rule(history):
    return bool(np.abs((history.centroids - history.previous_centroids) * history.scale).max() < 0.05)


def farthest(costs):
    def policy(k, points, rng):
        drawn = points.take(points.draw(200, rng)[0])
        chosen = drawn[:1]
        while len(chosen) < k:
            chosen = np.r_[chosen, drawn[[costs(points, drawn, chosen).min(axis=1).argmax()]]]
        return chosen

    return policy


def test_a_rule_that_mixes_units_fails_the_check():
    with pytest.raises(AssertionError, match="column's unit"):
        check_criterion(mixed_rule)
    check_criterion(mixed_rule, fixed_units=True)


@pytest.mark.parametrize("rule", [sound_rule, scaled_rule])
def test_a_rule_in_one_unit_passes_and_stops_alike(rule):
    check_criterion(rule)
    settings = KMeansClustering(20, policy="random", stop=rule, standardize=True)
    one, other = (settings.fit(ROWS * units) for units in (1, [1, 2**20, 1]))
    assert len(one.history) == len(other.history) > 1


def test_a_policy_must_measure_as_the_fit_does():
    unscaled = farthest(lambda points, rows, centroids: oracle.squares(rows, centroids))
    with pytest.raises(AssertionError, match="column's unit"):
        check_policy(unscaled)
    check_policy(unscaled, fixed_units=True)
    check_policy(farthest(PointSet.costs))


def test_costs_follow_the_scale_and_the_metric():
    scale = np.array([1.0, 0.1, 3.0])
    found = PointSet(ROWS).scaled(scale).costs(ROWS, ROWS[:4].tolist())
    np.testing.assert_allclose(found, oracle.squares(ROWS, ROWS[:4], scale))
    units = ROWS / np.linalg.norm(ROWS, axis=1, keepdims=True)
    found = PointSet(ROWS, metric="cosine").costs(csr_array(ROWS), ROWS[:4])
    np.testing.assert_allclose(found, 1 - units @ units[:4].T, atol=1e-12)
    with pytest.raises(ValueError, match="3 are expected"):
        PointSet(ROWS).costs(ROWS[:, :2], ROWS[:4])

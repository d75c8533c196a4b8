"""A time limit bounds refinement. The clock is a counter here, so that nothing is timed."""

import itertools
import math

import numpy as np
import pytest

from kmeans_engine import Breathing, KMeansClustering, TimeLimit, as_criterion
from kmeans_engine.refinement import deadline

ROWS = np.random.default_rng(0).random((3000, 2))


def test_refinement_ends_at_the_limit_with_the_best_result_so_far(monkeypatch):
    costs = []
    for seconds in (100, 2000, 6000):
        clock = itertools.count(step=100)
        monkeypatch.setattr(deadline, "perf_counter", clock.__next__)
        stop = KMeansClustering(40).stop | TimeLimit(seconds)

        result = KMeansClustering(40, stop=stop, refine=Breathing(effort=10**9)).fit(ROWS)

        assert next(clock) <= seconds + 1000
        assert (result.stop_reason, result.converged) == (TimeLimit(seconds), False)
        np.testing.assert_array_equal(result.model.predict(ROWS), result.labels)
        costs.append(result.cost)
    assert KMeansClustering(40).fit(ROWS).cost == costs[0] > costs[1] > costs[2]


def test_a_limit_that_is_not_reached_changes_nothing():
    plain = KMeansClustering(20, refine=Breathing()).fit(ROWS)
    limited = KMeansClustering(20, refine=Breathing(), stop=KMeansClustering(20).stop | TimeLimit(1e6)).fit(ROWS)
    assert (limited.cost, limited.stop_reason) == (plain.cost, plain.stop_reason)


@pytest.mark.parametrize(
    ("stop", "seconds"),
    [
        ("moving-rate", math.inf),
        ("moving-rate | time-limit(3) | time-limit(2)", 2),
        ("moving-rate & time-limit(3)", math.inf),
        ("patience(time-limit(1) & time-limit(4))", 4),
    ],
)
def test_the_limit_that_a_rule_sets(stop, seconds):
    assert deadline.Deadline.of(as_criterion(stop), 0.0).seconds == seconds

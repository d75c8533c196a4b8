"""compare_criteria and compare_policies."""

import sys

import numba
import numpy as np
import oracle
import pandas as pd
import pytest
from scipy.sparse import csr_array

from kmeans_engine import (
    GivenCentroids,
    KMeansClustering,
    PointSet,
    as_policy,
    compare_criteria,
    compare_policies,
    plot,
    run_fit,
)

POINTS = np.random.default_rng(0).random((1500, 3))
RULES = [
    *(f"max-iterations({n})" for n in [1, 2, 3, 4, 6, 1000]),
    "moving-rate(0.01) | max-iterations(9)",
    "moving-rate(0)",
    "unchanged-centroids",
    "cost-improvement(0.001)",
    "patience(centroid-shift(0.001, relative=true), 3)",
    lambda history: history.sizes.min() > 60,
]


def assert_records_match_real_fits(points, k, rules, weights=None, seeds=(0, 7), **settings):
    records = compare_criteria(points, k, dict(enumerate(rules)), seeds=seeds, weights=weights, **settings)
    assert [(record.rule, record.seed) for record in records] == [(str(n), s) for n in range(len(rules)) for s in seeds]
    for record in records:
        real, full = (
            KMeansClustering(k, stop=stop, seed=record.seed, **settings).fit(points, weights)
            for stop in (rules[int(record.rule)], "unchanged-centroids")
        )
        assert (record.iterations, record.stop_reason) == (len(real.history), str(real.stop_reason))
        assert record.cost == pytest.approx(real.cost, rel=1e-9, abs=0)
        assert record.excess_cost == pytest.approx(real.cost / full.cost - 1, rel=1e-8, abs=1e-8)
        assert record.changed_labels == np.mean(real.labels != full.labels)
    return records


@pytest.mark.parametrize("kind", oracle.KINDS)
def test_records_equal_real_fits(kind):
    assert_records_match_real_fits(oracle.KINDS[kind](np.random.default_rng(0), 1200, 3), 14, RULES, policy="random")


def test_records_equal_real_fits_with_weights_and_scaling():
    weights = np.random.default_rng(0).integers(3, size=len(POINTS))
    assert_records_match_real_fits(POINTS * [1, 10, 100], 300, RULES[:7], weights, seeds=[1], standardize=True)


@pytest.mark.parametrize(("form", "metric"), [(np.asarray, "cosine"), (csr_array, "cosine"), (csr_array, "euclidean")])
def test_records_equal_real_fits_on_sparse_rows_and_under_cosine(form, metric):
    assert_records_match_real_fits(form(POINTS), 9, RULES, seeds=[0], metric=metric)


def test_records_equal_real_fits_when_the_last_assignment_empties_a_cluster():
    points, start = np.array([[-1.2], [-1.1], [-1], [1], [1.1], [1.3]]), np.array([[-2.1], [0], [2.1]])
    run = run_fit(PointSet(points), start, "max-iterations(1)", last_assignment=False)
    assert 1 not in oracle.nearest(points, run.centroids)
    assert_records_match_real_fits(points, 3, RULES, policy=GivenCentroids(start))


def test_a_rule_that_never_fires_says_so():
    last = len(KMeansClustering(8, stop="unchanged-centroids").fit(POINTS).history)
    rules = [f"max-iterations({n})" for n in (2, last, last + 1)]
    early, just, never = assert_records_match_real_fits(POINTS, 8, rules, seeds=[0])
    assert (early.fired, just.fired, never.fired) == (True, True, False)
    assert (never.iterations, never.excess_cost, never.changed_labels) == (last, 0, 0)
    assert 0 < early.seconds < just.seconds == never.seconds


def test_policy_records_equal_real_fits():
    weights = np.random.default_rng(0).random(len(POINTS))
    records = compare_policies(POINTS, 8, ["random", "kmeans||"], seeds=2, weights=weights, stop="moving-rate(0.02)")
    assert len(records) == 4
    for record in records:
        settings = KMeansClustering(8, policy=record.policy, seed=record.seed, stop="moving-rate(0.02)")
        real = settings.fit(POINTS, weights)
        start = as_policy(record.policy).select(8, PointSet(POINTS, weights), np.random.default_rng(record.seed))
        assert (record.iterations, record.cost) == (len(real.history), real.cost)
        assert record.seeding_cost == pytest.approx(weights @ oracle.squares(POINTS, start).min(axis=1))
        assert 0 < record.seeding_seconds < record.seconds


@pytest.mark.parametrize("settings", [{"standardize": True}, {"metric": "cosine"}, {"sample": 200}])
def test_policies_are_compared_on_a_source_that_is_read_once(settings):
    records = compare_policies(iter(np.split(POINTS, 3)), 5, ["kmeans++"], seeds=2, **settings)
    assert [r.cost for r in records] == [KMeansClustering(5, seed=s, **settings).fit(POINTS).cost for s in (0, 1)]


@pytest.mark.parametrize(
    "compare",
    [
        lambda policy: compare_policies(POINTS, 4, [policy], seeds=3),
        lambda policy: compare_criteria(POINTS, 4, ["moving-rate"], seeds=3, policy=policy),
    ],
)
def test_a_run_that_compiled_is_made_again(compare):
    calls, first_rows = [], numba.njit(lambda k: k)

    def policy(k, points, rng):
        calls.append(first_rows(k))
        return points.take(range(k))

    compare(policy)
    assert len(calls) == 4
    compare(policy)
    assert len(calls) == 4 + 3


def test_records_make_a_data_frame_and_equal_labels_stay_apart():
    frame = pd.DataFrame(compare_criteria(POINTS, 8, [lambda h: len(h) == 2, lambda h: len(h) == 3], seeds=2))
    assert frame.groupby("rule")["iterations"].mean().to_dict() == {"<lambda>": 2, "<lambda> #2": 3}


@pytest.mark.parametrize(
    ("compare", "arguments", "message"),
    [
        (compare_criteria, {"criteria": "moving-rate"}, "pass a list"),
        (compare_criteria, {"criteria": []}, "criteria is empty"),
        (compare_criteria, {"criteria": RULES, "seeds": [1, 1]}, "distinct seeds"),
        (compare_criteria, {"criteria": RULES, "seeds": 0}, "seeds=0"),
        (compare_criteria, {"criteria": RULES, "restarts": 3}, "restarts=3"),
        (compare_criteria, {"criteria": RULES, "sample": 100}, "sample=100"),
        (compare_criteria, {"criteria": RULES, "stop": "moving-rate"}, "put it in `criteria`"),
        (compare_policies, {"policies": ["random"], "seed": 0}, "pass `seeds`"),
    ],
)
def test_bad_arguments_are_named(compare, arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        compare(POINTS, 4, **arguments)


def test_a_missing_matplotlib_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)
    monkeypatch.delitem(sys.modules, "kmeans_engine.plot.notebook", raising=False)  # which holds what it imported
    with pytest.raises(ImportError, match=r'pip install "\.\[plot\]"'):
        plot.cost_against_time(compare_policies(POINTS, 4, ["random"], seeds=1))

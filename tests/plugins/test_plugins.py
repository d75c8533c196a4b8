"""Plug-ins: plain functions, installed packages, and the conformance checks."""

import threading
import traceback
from collections import Counter

import numpy as np
import oracle
import pytest
from odds import SIX, assert_distributed, plus_plus_odds
from scipy.sparse import csr_array

from kmeans_engine import (
    ConvergenceCriterion,
    GivenCentroids,
    KMeansClustering,
    MaxIterations,
    PointSet,
    as_criterion,
    as_policy,
    compare_criteria,
    compare_policies,
)
from kmeans_engine.plugins.registry import CRITERIA, POLICIES
from kmeans_engine.testing import check_criterion, check_policy

POINTS = np.random.default_rng(0).random((1000, 3))


@pytest.mark.parametrize("policy", ["farthest-first", "afk-mc2(chain=50)"])
def test_installed_policies_work_by_name(site, policy):
    settings = KMeansClustering(2, policy=policy)
    np.testing.assert_allclose(np.sort(settings.fit(SIX).centroids[:, 0]), [0.1, 9.1])
    assert str(settings.policy) == policy
    check_policy(policy)


@pytest.mark.parametrize("policy", ["farthest-first", "afk-mc2"])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_installed_policies_do_not_care_where_the_rows_live(site, policy, metric, tmp_path):
    np.save(tmp_path / "points.npy", POINTS)
    settings = KMeansClustering(20, policy=policy, metric=metric)
    for elsewhere in np.load(tmp_path / "points.npy", mmap_mode="r"), csr_array(POINTS):
        np.testing.assert_array_equal(settings.fit(elsewhere).labels, settings.fit(POINTS).labels)


def test_an_installed_criterion_works_by_name(site):
    result = KMeansClustering(20, policy="random", stop="explained-variance(0.86) | max-iterations(50)").fit(POINTS)
    explained = [1 - iteration.cost / (POINTS.var(axis=0).sum() * len(POINTS)) for iteration in result.history]
    assert explained[-2] < 0.86 <= explained[-1]
    assert str(result.stop_reason) == "explained-variance(0.86)"
    assert as_criterion(CRITERIA.load("explained-variance")) == as_criterion("explained-variance(share=0.9)")
    check_criterion("explained-variance")


def test_farthest_first_matches_brute_force(site):
    chosen = as_policy("farthest-first").select(15, PointSet(POINTS), np.random.default_rng(0))
    for count in range(1, 15):
        assert (chosen[count] == POINTS[oracle.squares(POINTS, chosen[:count]).min(axis=1).argmax()]).all()


def test_afk_mc2_approaches_the_distribution_of_plus_plus(site):
    rng = np.random.default_rng(0)
    rows, weights = np.c_[np.arange(5), rng.normal(size=5)], np.array([1, 2.1, 0.5, 3.3, 1.2])
    points, policy = PointSet(rows, weights), as_policy("afk-mc2")
    counts = Counter(tuple(policy.select(3, points, rng)[:, 0]) for _ in range(2000))
    assert_distributed(counts, plus_plus_odds(rows, weights, 3, trials=1))


def test_a_broken_plugin_breaks_only_those_who_ask_for_it(site):
    site("cracked", "policies", "cracked = cracked:policy\nrandom = cracked:policy", "import not_installed")
    assert [str(as_policy(name)) for name in ["random", "farthest-first"]] == ["random", "farthest-first"]
    with pytest.raises(ValueError, match="given, afk-mc2, cracked, farthest-first"):
        as_policy("nearest-first")
    with pytest.raises(ImportError, match=r"'cracked' failed to load.*not_installed.*reinstall cracked") as caught:
        as_policy("cracked")
    assert isinstance(caught.value.__cause__, ModuleNotFoundError)
    listings = {listing.name: listing for listing in POLICIES.listings()}
    assert [name for name, listing in listings.items() if listing.error] == ["cracked"]
    assert listings["afk-mc2"].package == "kmeans-extras"


def test_a_name_that_two_packages_claim_is_refused(site):
    site("rival", "policies", "afk-mc2 = rival:policy")
    with pytest.raises(ImportError, match="kmeans-extras and rival"):
        as_policy("afk-mc2")


def test_an_entry_point_may_name_a_ready_rule_but_no_other_object(site):
    code = "import kmeans_engine\nbrief = kmeans_engine.MaxIterations(3)\nnumber = 3"
    site("ready", "criteria", "brief = ready:brief\nnumber = ready:number", code)
    assert as_criterion("brief") == MaxIterations(3)
    with pytest.raises(TypeError, match=r"brief takes \(\)"):
        as_criterion("brief(4)")
    with pytest.raises(TypeError, match="must register a ConvergenceCriterion or a function"):
        as_criterion("number")


def test_a_text_form_that_loses_an_argument_fails_the_check(site):
    code = """
from kmeans_engine import ConvergenceCriterion
class Lossy(ConvergenceCriterion):
    def __init__(self, rows=1):
        self.limit = rows
    def is_met(self, history):
        return history[-1].moved < self.limit
"""
    site("lossy", "criteria", "lossy = lossy:Lossy", code)
    with pytest.raises(AssertionError, match="attribute of the same name"):
        check_criterion("lossy(5)")


def explode(*_):
    raise ZeroDivisionError("mine")


def explode_in_a_worker(k, points, rng):
    return points.fold(lambda block: explode() if block.start else 0)


@pytest.mark.parametrize(
    "run",
    [
        lambda points: KMeansClustering(5, policy=explode, workers=4).fit(points),
        lambda points: KMeansClustering(5, policy=explode_in_a_worker, workers=4).fit(points),
        lambda points: KMeansClustering(5, stop=explode | MaxIterations(3), workers=4).fit(points),
        lambda points: compare_criteria(points, 5, [explode], workers=4),
        lambda points: compare_policies(points, 5, [explode_in_a_worker], workers=4),
    ],
)
def test_an_exception_arrives_with_its_traceback_and_leaves_no_thread(run):
    threads = threading.enumerate()
    with pytest.raises(ZeroDivisionError, match="mine") as caught:
        run(np.random.default_rng(0).random((200_000, 4)))
    assert traceback.extract_tb(caught.tb)[-1].name == "explode"
    assert threading.enumerate() == threads


@pytest.mark.parametrize("policy", ["random", "kmeans++", "kmeans++(1)", "kmeans||", GivenCentroids(np.eye(4))])
def test_built_in_policies_conform(policy):
    check_policy(policy)


@pytest.mark.parametrize(
    "rule",
    [
        "moving-rate | unchanged-centroids | max-iterations(5)",
        "centroid-shift",
        "centroid-shift(relative=true)",
        "cost-improvement & time-limit(1)",
        "patience(centroid-shift(0.01, true))",
    ],
)
def test_built_in_rules_conform(rule):
    check_criterion(rule)


def drawn(k, points, rng):
    return points.take(points.draw(k, rng)[0])


def divides_by_cost(k, points, rng):
    return drawn(k, points, rng) + 0 / points.nearest(drawn(1, points, rng)).total


def follows_thread_order(k, points, rng):
    """It is steady in one thread, and sees whether there are others."""
    return drawn(k, points, rng) + points.fold(lambda block: threading.active_count(), max)


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        (lambda k, points, rng: drawn(k + 1, points, rng), "has 9 rows, but k=8"),
        (lambda k, points, rng: drawn(k, points, rng)[:, :1], "has 1 columns"),
        (lambda k, points, rng: drawn(k, points, rng) * np.nan, "NaN"),
        (lambda k, points, rng: drawn(k, points, np.random.default_rng()), "two answers for one seed"),
        (lambda k, points, rng: points.take(rng.integers(len(points), size=k)), "zero weight"),
        (lambda k, points, rng: rng.shuffle(np.asarray(points)), "read-only"),
        (divides_by_cost, "identical rows: ZeroDivisionError"),
        (follows_thread_order, "depends on the workers"),
    ],
)
def test_faulty_policies_fail(policy, message):
    with pytest.raises(AssertionError, match=message):
        check_policy(policy)


class Counts(ConvergenceCriterion):
    calls = 0

    def is_met(self, history):
        self.calls += 1
        return self.calls > 10**6


def remembers_cost():
    costs = {}

    def rule(history):
        costs[len(history)] = history[-1].cost
        return costs.get(len(history) - 1, np.inf) < 1.01 * history[-1].cost

    return rule


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        (lambda history: history[-2].cost == history[-1].cost, "iteration 1 on plain points: IndexError"),
        (lambda history: history[-1].max_shift / history[-1].cost < 0.1, "ZeroDivisionError"),
        (lambda history: history[-1].moving_rate, "returned 1.0"),
        (lambda history: None, "returned None"),
        (lambda history: history.pop().moved == 0, "changed the history"),
        (lambda history: np.random.default_rng().random() < 0.5, "keep no state"),
        (Counts(), "keep no state"),
        (remembers_cost(), "keep no state"),
    ],
)
def test_faulty_rules_fail(rule, message):
    with pytest.raises(AssertionError, match=message):
        check_criterion(rule)

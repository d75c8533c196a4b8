"""The sweep that recommends a k."""

import math
import threading
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from oracle import KINDS, assert_sound, bits
from other_settings import Stretched
from scipy.sparse import csr_array, random_array
from sklearn import datasets, metrics

from kmeans_engine import (
    Breathing,
    FewerClustersWarning,
    FitCancelled,
    KMeansClustering,
    NoClearClustersWarning,
    PointSet,
    Preparation,
    RandomPoints,
    SizeLimits,
    choose_k,
    plot,
    silhouette_score,
)
from kmeans_engine.evaluation.axes import PrincipalAxes
from kmeans_engine.evaluation.sweep.shortlist import Fitted, shortlist


def blobs(k, d, n=900, spread=1.0):
    return datasets.make_blobs(n, d, centers=k, cluster_std=spread, random_state=k)[0]


@pytest.mark.parametrize(("k", "d", "spread"), [(2, 1, 0.5), (4, 3, 1), (12, 10, 1), (7, 50, 8), (10, 200, 12)])
def test_recommends_the_true_k(k, d, spread):
    points = blobs(k, d, spread=spread)

    choice = choose_k(points, range(1, 25))

    assert (choice.k, choice.clear, len(choice.result.centroids)) == (k, True, k)
    assert str(choice).endswith(f"k={k} is recommended.")
    assert_sound(choice.result, points)


def test_finds_small_clusters_beside_large_ones_in_many_dimensions():
    points, truth = datasets.make_blobs([400, 30] * 6, 100, cluster_std=5, random_state=0)
    assert metrics.adjusted_rand_score(truth, choose_k(points, range(2, 17)).result.labels) == 1
    assert metrics.adjusted_rand_score(truth, KMeansClustering(12, refine=Breathing()).fit(points).labels) == 1


def test_looks_inside_far_groups_of_unequal_clusters():
    centres = np.array([[0, 0], [12, 0], [6, 11], [150, 0], [180, 0], [165, 30]])
    points = centres.repeat([900, 900, 900, 50, 50, 50], axis=0) + np.random.default_rng(0).normal(size=(2850, 2))
    choice = choose_k(points, range(2, 13))
    assert max(choice.records, key=lambda record: record.silhouette).k < choice.k == 6


@pytest.mark.parametrize("noise", ["random", "standard_normal"])
@pytest.mark.parametrize("shape", [(60, 2), (400, 1), (3000, 2), (1000, 5), (300, 40)])
def test_says_when_there_are_no_clusters(noise, shape):
    points = getattr(np.random.default_rng(0), noise)(shape) * np.arange(1, shape[1] + 1)
    with pytest.warns(NoClearClustersWarning, match="No clear clusters"):
        choice = choose_k(points, range(2, 12))
    assert not choice.clear


def test_a_few_long_rows_are_no_clusters_but_a_small_far_group_is():
    rng = np.random.default_rng(0)
    with pytest.warns(NoClearClustersWarning):
        assert not choose_k(random_array((1500, 20_000), density=0.001, rng=rng), range(2, 6)).clear
    choice = choose_k(rng.normal(size=(2000, 2)) + [14, 0] * (np.arange(2000) < 30)[:, None], range(2, 6))
    assert (choice.k, choice.clear) == (2, True)


def test_records_describe_their_models():
    points, weights, seen = blobs(5, 4) * [1, 10, 100, 1000], np.arange(900) % 3, []

    choice = choose_k(points, [8, 1, 5, 2, 5, 30], weights, standardize=True, on_record=seen.append)

    assert [record.k for record in seen] == [record.k for record in choice.records] == [1, 2, 5, 8, 30]
    assert math.isnan(seen[0].silhouette)
    for record in seen[1:]:
        scaled, labels = points * record.model.scale, record.model.predict(points)
        repeated = scaled.repeat(weights, axis=0), labels.repeat(weights)
        np.testing.assert_allclose(repeated[0].std(axis=0), 1)
        assert record.cost == pytest.approx(record.model.cost(points, weights))
        assert record.silhouette == pytest.approx(metrics.silhouette_score(*repeated), abs=1e-6)
        assert record.calinski_harabasz == pytest.approx(metrics.calinski_harabasz_score(*repeated))
        assert record.davies_bouldin == pytest.approx(metrics.davies_bouldin_score(*repeated))


def test_a_given_policy_fits_each_k_afresh():
    points, settings = blobs(4, 3), {"policy": RandomPoints(), "refine": Breathing(), "seed": 3}
    choice = choose_k(points, range(2, 7), **settings)
    assert bits(choice.result) == bits(KMeansClustering(4, **settings).fit(points))


def test_one_seed_repeats_a_sweep_on_any_workers():
    points = blobs(4, 3, n=40_000)
    first = choose_k(points, range(2, 7), seed=None, workers=4)
    again = choose_k(points, range(2, 7), seed=first.result.seed, workers=1)
    assert (first.records, bits(first.result)) == (again.records, bits(again.result))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("settings", [{}, {"sample": 100}], ids=str)
def test_hard_data_gets_finite_scores(kind, settings):
    points = KINDS[kind](np.random.default_rng(0), 400, 3)
    with warnings.catch_warnings(action="ignore", category=NoClearClustersWarning):
        choice = choose_k(points, [2, 3, 9], **settings)
    assert_sound(choice.result, points)
    assert np.isfinite([[r.silhouette, r.calinski_harabasz, r.davies_bouldin] for r in choice.records]).all()


def test_ks_up_to_the_number_of_rows_do_not_win():
    assert choose_k(blobs(3, 4, n=24), range(2, 25)).k == 3


def test_the_sweep_ends_with_the_distinct_rows():
    with pytest.warns(FewerClustersWarning) as caught:
        choice = choose_k(np.eye(4).repeat(20, axis=0), range(2, 10))
    assert ([record.k for record in choice.records], choice.k, len(caught)) == ([2, 3, 4], 4, 1)
    with pytest.warns(FewerClustersWarning), pytest.warns(NoClearClustersWarning):
        assert choose_k(np.ones((9, 2)), [2, 3]).k == 1


def test_says_when_the_range_may_be_too_short():
    assert "try larger" in choose_k(blobs(12, 10), range(2, 11)).verdict


def test_cancel_stops_the_sweep():
    cancel = threading.Event()
    with pytest.raises(FitCancelled):
        choose_k(blobs(3, 2), range(2, 9), cancel=cancel, on_record=lambda _: cancel.set())


@pytest.mark.parametrize(
    ("ks", "error", "words"),
    [
        (5, TypeError, r"range\(2, 11\)"),
        ([], ValueError, "no k of 2"),
        ([2, 2.5], TypeError, "k=2.5"),
        ([0, 2], ValueError, "k=0"),
        ([2, 6], ValueError, "k=6 exceeds the number of points"),
        (range(2, 10**12), ValueError, "more than 10,000"),
    ],
)
def test_bad_ks_are_named(ks, error, words):
    with pytest.raises(error, match=words):
        choose_k(np.eye(5), ks)


def skewed_table(seed, n):
    """Amounts and yes-or-no answers, from a few groups that overlap."""
    rng = np.random.default_rng(seed)
    groups = rng.integers(4, size=n)
    amounts = np.exp(0.6 * rng.normal(size=(4, 5))[groups] + rng.normal(size=(n, 5)))
    return np.c_[amounts, rng.random((n, 4)) < rng.beta(1, 2, (4, 4))[groups]]


@pytest.mark.filterwarnings("ignore::kmeans_engine.NoClearClustersWarning")
@pytest.mark.parametrize(("n", "ks"), [(300, range(2, 13)), (5000, range(1, 13)), (5000, [3, 10, 25])])
def test_each_k_is_fitted_as_well_as_by_ten_starts(n, ks):
    points = skewed_table(n, n)
    costs = [record.cost for record in choose_k(points, ks, standardize=True).records]
    assert costs == sorted(costs, reverse=True)
    for k, cost in zip(ks, costs, strict=True):
        assert cost <= 1.01 * KMeansClustering(k, restarts=10, standardize=True).fit(points).cost


@pytest.mark.filterwarnings("ignore::kmeans_engine.NoClearClustersWarning")
@pytest.mark.parametrize("settings", [{"policy": "random", "stop": "max-iterations(1)"}, {"sample": 30}], ids=str)
def test_the_cost_never_rises_even_after_poor_fits(settings):
    costs = [record.cost for record in choose_k(skewed_table(0, 400), range(2, 20), **settings).records]
    assert costs == sorted(costs, reverse=True)


@pytest.mark.filterwarnings("ignore::kmeans_engine.NoClearClustersWarning")
def test_the_seed_does_not_decide():
    points = skewed_table(1, 1000)
    first, *others = (choose_k(points, range(2, 16), standardize=True, seed=seed) for seed in (0, 1, None))
    assert [(other.shortlist, other.records) for other in others] == [(first.shortlist, first.records)] * 2


def test_close_ks_are_listed_and_the_smallest_is_preferred():
    def listed(*silhouettes):
        fits = [Fitted(k, 1000 / k**0.51, silhouette) for k, silhouette in enumerate([np.nan, *silhouettes, np.nan], 1)]
        return shortlist(fits, 10**6, dimension=4, power=2)

    assert listed(0.3, 0.5, 0.3, 0.3) == (3,)
    assert listed(0.3, 0.5, 0.3, 0.505) == (3, 5)
    assert listed(0.3, 0.5, 0.3, 0.53) == (5,)
    assert listed(0.3, 0.5, 0.3, 0.501, 0.502, 0.503) == (3, 7)  # a slope is no list of rivals


def test_a_shortlist_is_not_clear_and_shows_in_the_table():
    choice = replace(choose_k(blobs(3, 4), range(1, 6)), shortlist=(3, 5))
    lines = str(choice).splitlines()
    assert not choice.clear
    assert lines[0].split() == ["k", "cost", "silhouette", "Calinski-Harabasz", "Davies-Bouldin"]
    assert [line.split()[-1] for line in lines[3:6:2]] == ["recommended", "shortlist"]
    assert lines[-1] == "k=3 is recommended as the smallest of a shortlist in which none stands out: 3, 5."
    assert choice._repr_html_().count("<tr") == 6


def test_the_result_is_the_one_that_was_scored():
    points = blobs(6, 3, spread=2)
    choice = choose_k(points, range(2, 10))
    [record] = [record for record in choice.records if record.k == choice.k]
    assert (record.cost, record.model.centroids.tobytes()) == (choice.result.cost, choice.result.centroids.tobytes())
    assert record.silhouette == pytest.approx(metrics.silhouette_score(points, choice.result.labels), abs=1e-6)


@pytest.mark.parametrize(("form", "ks"), [(np.asarray, [4, 200]), (csr_array, [4])])
@pytest.mark.parametrize("weights", [None, np.arange(4000) % 3 * np.linspace(1, 9, 4000)], ids=["even", "weighted"])
def test_the_silhouette_of_many_rows_is_close_to_the_exact_one(form, ks, weights):
    points = blobs(4, 3, n=4000)
    for record in choose_k(form(points), ks, weights, policy="kmeans++").records:
        exact = silhouette_score(points, record.model.predict(points), weights)
        assert record.silhouette == pytest.approx(exact, abs=0.02 if record.k == 4 else 0.1)


@pytest.mark.filterwarnings("ignore::kmeans_engine.NoClearClustersWarning")
def test_a_cluster_that_the_sample_misses_is_still_scored():
    points = np.r_[np.random.default_rng(0).normal(size=(60_000, 2)), [[1e4, 0], [1e4, 1]]]
    choice = choose_k(points, range(2, 5))
    assert (choice.k, sorted(choice.result.sizes)) == (2, [2, 60_000])
    assert choice.records[0].silhouette == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("n", [600, 3000])
@pytest.mark.parametrize("metric", ["manhattan", "haversine"])
def test_other_metrics_choose_by_their_own_distances(metric, n):
    rng = np.random.default_rng(0)
    centres = np.array([[0, 180], [40, -100], [-30, 20], [60, 90], [-50, -60]]) * (metric == "haversine" or [1, 0.5])
    points = (centres[rng.integers(5, size=n)] + rng.normal(scale=3, size=(n, 2)) + 180) % 360 - 180
    choice = choose_k(points, range(2, 10), metric=metric)
    record = choice.records[3]
    assert (choice.k, choice.clear) == (5, True)
    assert record.cost == pytest.approx(record.model.cost(points))
    expected = metrics.silhouette_score(np.radians(points), choice.result.labels, metric=metric)
    assert record.silhouette == pytest.approx(expected, abs=1e-6 if n < 2000 else 0.005)
    assert ("Davies" in str(choice)) == (metric == "haversine")
    assert len(plot.scores_against_k(choice).axes) == (4 if metric == "haversine" else 2)
    with pytest.warns(NoClearClustersWarning):
        choose_k(rng.uniform(-10, 10, (n, 2)) @ [[1, -1], [4, 4]], range(2, 10), metric=metric)


def test_many_sparse_rows_of_few_columns_have_the_axes_of_dense_ones():
    points = blobs(3, 4, n=100_000)
    for dense, sparse in zip(
        *(PrincipalAxes.of(PointSet(form(points))) for form in (np.asarray, csr_array)), strict=True
    ):
        np.testing.assert_allclose(sparse, dense)


def test_a_mixed_table_is_prepared_once_for_all_ks():
    rng = np.random.default_rng(0)
    groups = rng.integers(3, size=2500)
    table = pd.DataFrame({"plan": np.array(list("abc"))[groups], "spend": np.exp(3 * groups + rng.random(2500))})
    choice = choose_k(table, range(2, 7), prepare=Preparation(["plan"], log=["spend"]), standardize=True)
    assert metrics.adjusted_rand_score(groups, choice.result.labels) == 1
    np.testing.assert_array_equal(choice.records[1].model.predict(table), choice.result.labels)


def test_settings_that_the_scores_cannot_judge_are_refused():
    with pytest.raises(ValueError, match="size_limits would force the sizes"):
        choose_k(np.eye(5), [2, 3], size_limits=SizeLimits.equal())
    with pytest.raises(ValueError, match="cannot know what noise is"):
        choose_k(np.eye(5), [2, 3], metric=Stretched())

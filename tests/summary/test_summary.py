"""A summary holds what plain numpy finds, in the table's own terms."""

import pickle
from dataclasses import dataclass

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.sparse import csr_array

from kmeans_engine import (
    BisectingKMeansClustering,
    FewerClustersWarning,
    GivenCentroids,
    KMeansClustering,
    Preparation,
)
from kmeans_engine.metrics.metric import Metric
from kmeans_engine.summary import whole

RNG = np.random.default_rng(0)
GROUPS = np.repeat([0, 1, 2], [300, 200, 100])
CENTRES = np.array([[1.0, 50, 7], [9, 50, 7], [5, 90, 7]])
POINTS = CENTRES[GROUPS] + RNG.normal(size=(600, 3)) * [0.5, 2, 1]
WEIGHTS = RNG.integers(0, 4, 600).astype(float)
FRAME = pd.DataFrame(POINTS, columns=["visits", "spend", "noise"])


def fit(points, weights=None, start=CENTRES, **settings):
    return KMeansClustering(len(start), policy=GivenCentroids(start), **settings).fit(points, weights)


def deviations(points, weights=None):
    return np.sqrt(np.average((points - np.average(points, 0, weights)) ** 2, 0, weights))


def overall(summary):
    return [summary.measure(place).overall for place in range(len(summary.columns))]


def test_it_prints_sizes_traits_and_centres():
    frame = pd.DataFrame({"age": [20, 22, 60, 62, 64, 66], "income": [3000, 5000, 3000, 5000, 3000, 5000]})
    result = fit(frame, start=[[20, 4000], [60, 4000]], standardize=True).with_names(["young", "old"])

    assert str(result.summary()).splitlines() == [
        "cluster  name   rows  share  what sets it apart",
        "      0  young     2  33.3%  low age (21.0)",
        "      1  old       4  66.7%  high age (63.0)",
        "",
        "centre   age  income",
        "     0  21.0   4,000",
        "     1  63.0   4,000",
        "   all  49.0   4,000",
    ]


@pytest.mark.parametrize("library", [pd, pl])
def test_it_goes_straight_into_a_frame(library):
    result = fit(FRAME, WEIGHTS)

    frame = library.DataFrame(result.summary())

    assert list(frame.columns) == ["cluster", "rows", "share", "traits", "visits", "spend", "noise"]
    assert list(frame["rows"]) == [300, 200, 100]
    np.testing.assert_allclose(frame["share"], np.bincount(GROUPS, WEIGHTS) / WEIGHTS.sum())
    np.testing.assert_array_equal(frame[["visits", "spend", "noise"]], result.centroids)


def test_no_column_hides_another():
    summary = fit(POINTS).summary(["rows", "rows (2)", "rows"])
    assert list(summary[-1])[4:] == ["rows (2)", "rows (2) (2)", "rows (3)"]
    assert [record["rows"] for record in summary[1:]] == [200, 100]


@pytest.mark.parametrize("weights", [None, WEIGHTS])
@pytest.mark.parametrize("form", ["dense", "float32", "standardized", "sparse", "mapped", "bisected"])
def test_scores_are_standard_deviations_from_the_mean(form, weights, tmp_path):
    points = np.where(POINTS > [0, 0, 7], POINTS, 0).astype(np.float32 if form == "float32" else float)
    np.save(tmp_path / "points.npy", points)
    given = {"sparse": csr_array(points), "mapped": np.load(tmp_path / "points.npy", mmap_mode="r")}.get(form, points)
    kind = BisectingKMeansClustering if form == "bisected" else KMeansClustering
    result = kind(7, standardize=form == "standardized").fit(given, weights)

    summary = result.summary()

    points = points.astype(float)
    mean = np.average(points, 0, weights)
    np.testing.assert_allclose(overall(summary), mean)
    np.testing.assert_allclose(summary.scores, (result.centroids - mean) / deviations(points, weights))


@pytest.mark.parametrize("form", [np.asarray, csr_array])
def test_a_column_far_from_zero_keeps_its_spread_and_a_constant_one_is_no_trait(form):
    points = np.column_stack([1e12 + GROUPS, np.full(600, 0.1), np.where(GROUPS, 0.3, 0.1 + 0.2)])
    summary = KMeansClustering(3).fit(form(points), WEIGHTS).summary()
    np.testing.assert_allclose(summary.deviations, [deviations(GROUPS, WEIGHTS), 0, 0], rtol=1e-6)
    assert {trait.column for cluster in range(3) for trait in summary.traits(cluster)} == {"column 0"}


def test_a_standardized_column_counts_however_tiny_its_unit():
    unit = [1, 1e-200, 1]
    tiny = fit(POINTS * unit, start=CENTRES * unit, standardize=True).summary()
    np.testing.assert_allclose(tiny.scores, fit(POINTS, standardize=True).summary().scores)


def test_a_far_value_does_not_round_the_other_centres_away():
    summary = fit([[0.2], [0.4], [0.7], [0.9], [99_999]], start=[[0.2], [0.9], [99_999]]).summary()
    assert [line.split()[1] for line in str(summary).splitlines()[-4:-1]] == ["0.30", "0.80", "99,999.00"]


def test_a_sample_keeps_heavy_rows_and_a_small_far_cluster(monkeypatch):
    monkeypatch.setattr(whole, "_SAMPLE_VALUES", 3000)
    points = np.random.default_rng(0).normal(size=(100_000, 3)) * [1, 1, 0]
    points[:2] = [[30, 0, 0], [0, 0, 1e4]]
    weights = np.r_[50_000, np.ones(99_999)]

    summary = fit(points, weights, start=points[:3]).summary()

    np.testing.assert_allclose(summary.deviations, deviations(points, weights), rtol=0.1)
    assert summary[1]["traits"].startswith("high column 2 (10,000.0)")


def test_under_cosine_rows_count_at_unit_length():
    lengths = np.random.default_rng(0).lognormal(0, 3, (600, 1))
    summary = fit(POINTS * lengths, metric="cosine").summary()
    np.testing.assert_allclose(summary.deviations, deviations(POINTS / np.linalg.norm(POINTS, axis=1)[:, None]))
    assert summary[1]["traits"].startswith("high column 0 (0.17")


def test_under_manhattan_clusters_are_set_against_the_median():
    points = np.r_[POINTS, [[1, 50, 1e4]]]
    assert overall(fit(points, metric="manhattan").summary()) == np.median(points, axis=0).tolist()


def test_a_metric_of_the_users_defines_the_centre_of_all_rows():
    @dataclass(frozen=True)
    class Ratios(Metric):
        def costs(self, rows, centroids):
            return (np.log(rows[:, None] / centroids) ** 2).sum(axis=2)

        def centre(self, rows, weights):
            return np.exp(np.average(np.log(rows), 0, weights))

    summary = fit(POINTS + 5, start=CENTRES + 5, metric=Ratios()).summary()

    np.testing.assert_allclose(overall(summary), np.exp(np.log(POINTS + 5).mean(axis=0)))


def test_east_of_the_date_line_is_high_longitude():
    places = [[-17.0, 177], [-17, 178], [-17, -179], [-17, -178]]
    summary = fit(places, start=places[::3], metric="haversine").summary(["latitude", "longitude"])
    assert [record["traits"] for record in summary] == ["low longitude (177.50)", "high longitude (-178.50)"]


def test_prepared_columns_are_read_back():
    frame = pd.DataFrame(
        {
            "plan": ["gold", "gold", "gold", "free", "free", "free", "free", "trial"],
            "spend": [999, 99_999, 999, 99_999, 0, 3, 0, 3],
        }
    )
    result = KMeansClustering(2, prepare=Preparation(categories=["plan"], log=["spend"])).fit(frame)
    rich = result.labels[0]

    summary = result.summary()

    assert summary[rich] == {
        "cluster": rich,
        "rows": 4,
        "share": 0.5,
        "traits": "high spend (9,999), plan = gold (75%)",
        "plan": "gold",
        "plan share": pytest.approx(0.75),
        "spend": pytest.approx(9999),
    }
    assert summary[1 - rich]["spend"] == pytest.approx(1)
    assert str(summary).splitlines()[-1].split() == ["all", "free", "(50%)", "140"]
    assert pickle.loads(pickle.dumps(summary))[rich] == summary[rich]


def test_wide_rows_print_their_traits_alone():
    points = csr_array((np.ones(600), (np.arange(600), 1000 * GROUPS)), shape=(600, 500_000))
    text = str(KMeansClustering(3).fit(points).summary())
    assert "high column 2000 (1.000)" in text
    assert text.endswith("The centres have 500,000 columns, too many to show.")


def test_a_large_cluster_is_told_by_where_it_leans():
    frame = pd.DataFrame({"age": [20] * 21 + [60] * 4, "plan": ["free"] * 21 + ["gold"] * 4, "noise": 1})
    summary = KMeansClustering(2, prepare=Preparation(categories=["plan"])).fit(frame).by_size().summary()
    assert set(summary[0]["traits"].split(", ")) == {"somewhat low age (20.0)", "more often plan = free (100%)"}
    assert set(summary[1]["traits"].split(", ")) == {"high age (60.0)", "plan = gold (100%)"}


def test_one_cluster_of_equal_rows_is_near_the_average():
    with pytest.warns(FewerClustersWarning):
        summary = KMeansClustering(2).fit(np.zeros((5, 2))).summary()
    assert [record["traits"] for record in summary] == ["near the average"]


def test_a_notebook_gets_escaped_tables_of_bounded_length():
    result = KMeansClustering(250).fit(POINTS)
    summary = result.with_names([f"<i>{n}" for n in range(250)]).summary(["<b>", "a", "b"])

    html = summary._repr_html_()

    assert "<i>" not in html
    assert "&lt;i&gt;199" in html
    assert "&lt;b&gt;" in html
    assert "first 200 of 250" in html
    assert "<i>249" in str(summary)
    assert "<i>249" not in repr(summary)


def test_wrong_names_are_refused():
    with pytest.raises(ValueError, match="3 columns"):
        fit(POINTS).summary(["a"])

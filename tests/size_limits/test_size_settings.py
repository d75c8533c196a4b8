"""SizeLimits as a setting: its refusals, and how it goes with the others."""

import json
import pickle
import threading
import tracemalloc

import numpy as np
import pytest
from programmes import cost_of, least_cost, squares
from scipy.sparse import csr_array

from kmeans_engine import (
    BisectingKMeansClustering,
    Breathing,
    CentroidCalculator,
    FitCancelled,
    KMeansClustering,
    KMeansModel,
    MaxIterations,
    PointSet,
    SizeLimits,
)
from kmeans_engine.metrics.metric import Metric

EQUAL = SizeLimits.equal()
POINTS = np.random.default_rng(0).exponential(size=(240, 2)) * [3, 10]


class Cubes(Metric):
    def __repr__(self):
        return "Cubes()"  # part of a test's name, which must be the same in every process

    def costs(self, rows, centroids):
        return (np.abs(rows[:, None] - centroids) ** 3).sum(axis=2)

    def centre(self, rows, weights):
        return np.average(rows, axis=0, weights=weights)


def test_limits_are_values():
    limits = SizeLimits(np.int64(2), np.array([5, 6]), [1, 2.5])
    assert limits == SizeLimits(2, (5, 6), (1.0, 2.5)) == pickle.loads(pickle.dumps(limits))
    assert len({limits, SizeLimits(2, [5, 6], [1, 2.5]), EQUAL}) == 2
    assert repr(limits) == "SizeLimits(min_rows=2, max_rows=(5, 6), max_weight=(1.0, 2.5))"
    settings = KMeansClustering(2, size_limits=limits)
    assert KMeansClustering.from_dict(json.loads(json.dumps(settings.to_dict()))) == settings


@pytest.mark.parametrize(
    ("arguments", "error", "words"),
    [
        ({"min_rows": -1}, ValueError, "min_rows=-1 is too small"),
        ({"max_rows": 2.5}, TypeError, "max_rows=2.5 is not a whole number"),
        ({"max_rows": "12"}, TypeError, "max_rows='12' is not a whole number"),
        ({"max_rows": {0: 5}}, TypeError, "is not a whole number"),
        ({"max_rows": []}, ValueError, "max_rows is empty"),
        ({"max_weight": [1, np.nan]}, ValueError, r"max_weight\[1\]=nan is out of range"),
        ({"min_rows": 5, "max_rows": 4}, ValueError, "min_rows=5 exceeds max_rows=4;"),
        ({"min_rows": 5, "max_rows": [9, 4]}, ValueError, "min_rows=5 exceeds max_rows=4 for cluster 1"),
        ({"min_rows": [1, 2], "max_rows": [5, 6, 7]}, ValueError, "max_rows has 3 limits for 2 clusters"),
        ({"max_rows": 5, "equal_rows": True}, ValueError, "Equal sizes leave no choice"),
    ],
)
def test_senseless_limits_are_refused(arguments, error, words):
    with pytest.raises(error, match=words):
        SizeLimits(**arguments)


@pytest.mark.parametrize(
    ("limits", "weights", "words"),
    [
        (SizeLimits(min_rows=4), None, "min_rows needs 3 x 4 = 12 rows in all, but there are only 10"),
        (SizeLimits(max_rows=3), None, "max_rows allows 3 x 3 = 9 rows in all, but there are 10"),
        (SizeLimits(max_rows=[1, 2, 3]), None, "max_rows allows 6 rows in all"),
        (SizeLimits(max_weight=6), [2] * 10, "max_weight allows 3 x 6 = 18 in all, but the rows weigh 20"),
        (SizeLimits(max_weight=8), [1] * 9 + [9], "Row 9 weighs 9, but max_weight allows no cluster more than 8"),
        (SizeLimits(max_weight=7.5), [2] * 10, "multiple of 2, so max_weight allows only 18 in all"),
        (SizeLimits([4, 0, 0], None, [3, 20, 20]), [1] * 9 + [2], "Cluster 0 needs 4 rows.* only 3 fit"),
        (SizeLimits(None, [9, 9, 2], [3, 3, 20]), [1] * 9 + [2], "only 8 in all fit .* there are 10"),
        (SizeLimits(max_weight=[0.3, 0.3, 0.4]), [0.1] * 10, "a little room for rounding"),
    ],
)
def test_limits_that_cannot_be_met_are_refused_before_seeding(limits, weights, words):
    def policy(k, points, rng):
        pytest.fail("The fit began.")

    with pytest.raises(ValueError, match=words):
        KMeansClustering(3, size_limits=limits, policy=policy).fit(POINTS[:10], weights)
    with pytest.raises(ValueError, match=words):
        KMeansModel(POINTS[:3]).assign(POINTS[:10], limits, weights)


def test_settings_that_cannot_keep_limits_are_refused():
    with pytest.raises(ValueError, match="max_rows has 2 limits for 3 clusters"):
        KMeansClustering(3, size_limits=SizeLimits(max_rows=[5, 5]))
    with pytest.raises(TypeError, match="size_limits=50 is not a SizeLimits"):
        KMeansClustering(3, size_limits=50)
    with pytest.raises(ValueError, match="calculator labels a block at a time"):
        KMeansClustering(3, size_limits=EQUAL, calculator=type("Mine", (CentroidCalculator,), {}))
    with pytest.raises(ValueError, match="do not bisect"):
        BisectingKMeansClustering(3, size_limits=EQUAL)
    with pytest.raises(ValueError, match="row 1"):
        KMeansModel([[0], [1]]).assign([[0], [np.nan]], EQUAL)


@pytest.mark.parametrize(
    "settings",
    [
        {"metric": "cosine"},
        {"metric": "haversine"},
        {"metric": "manhattan"},
        {"metric": "manhattan", "standardize": True},
        {"metric": Cubes(), "stop": MaxIterations(5)},
        {"standardize": True},
        {"restarts": 4},
        {"sample": 50},
        {"refine": Breathing()},
    ],
    ids=str,
)
@pytest.mark.parametrize("limits", [EQUAL, SizeLimits(20, 45)], ids=str)
def test_other_settings_end_with_the_cheapest_labels(settings, limits):
    weights = np.random.default_rng(1).integers(1, 4, len(POINTS)) * 1.0

    result = KMeansClustering(6, size_limits=limits, **settings).fit(POINTS, weights)

    least, most = limits.min_rows or 40, limits.max_rows or 40
    assert least <= result.sizes.min() <= result.sizes.max() <= most
    costs = result.points.costs(POINTS, result.centroids)
    best = least_cost(costs / costs.mean(), least, most, weights) * costs.mean()
    assert result.cost == pytest.approx(best, rel=1e-8)
    assert cost_of(costs, result.model.assign(POINTS, limits, weights), weights) == pytest.approx(best, rel=1e-8)


def test_a_sample_gets_its_share_of_max_weight():
    weights = np.random.default_rng(1).random(len(POINTS))
    cap = 1.02 * weights.sum() / 6
    result = KMeansClustering(6, size_limits=SizeLimits(max_weight=cap), sample=60).fit(POINTS, weights)
    assert np.bincount(result.labels, weights).max() <= cap


def test_every_kind_of_rows_gives_the_same_labels(tmp_path):
    np.save(tmp_path / "rows.npy", POINTS)
    subset = PointSet(np.r_[POINTS[:7], POINTS]).subset(np.arange(7, 7 + len(POINTS)))
    settings = KMeansClustering(6, size_limits=EQUAL)
    labels = settings.fit(POINTS).labels
    for rows in (csr_array(POINTS), np.load(tmp_path / "rows.npy", mmap_mode="r"), subset):
        np.testing.assert_array_equal(settings.fit(rows).labels, labels)
    np.testing.assert_array_equal(settings.fit_many([POINTS, POINTS[:100]])[0].labels, labels)


def test_predict_stays_the_nearest_centroid():
    result = KMeansClustering(6, size_limits=EQUAL).fit(POINTS)
    nearest = squares(POINTS, result.centroids).argmin(axis=1)
    np.testing.assert_array_equal(result.model.predict(POINTS), nearest)
    assert (result.labels != nearest).any()
    assert not result.exact


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("limits", [EQUAL, SizeLimits(max_rows=900), SizeLimits(max_weight=640)], ids=str)
def test_any_number_of_workers_gives_the_same_bits(limits, monkeypatch):
    monkeypatch.setattr("kmeans_engine.size_limits.placing._CHUNK_NANOSECONDS", 1000)
    rng = np.random.default_rng(0)
    points = rng.poisson(1.0, size=(12_000, 10)).astype(float)
    weights = rng.random(12_000) * 2 if limits.max_weight else None
    settings = {"size_limits": limits, "stop": MaxIterations(5)}
    alone, *others = (KMeansClustering(20, workers=count, **settings).fit(points, weights) for count in (1, 2, 5))
    monkeypatch.setattr("kmeans_engine.size_limits.transport.PATIENCE_NANOSECONDS", 20_000)
    for other in [*others, KMeansClustering(20, **settings).fit(points, weights)]:
        np.testing.assert_array_equal(other.labels, alone.labels)
        np.testing.assert_array_equal(other.centroids, alone.centroids)
        assert other.cost == alone.cost


def test_memory_does_not_grow_as_n_times_k():
    points = np.random.default_rng(0).random((40_000, 2))
    model = KMeansModel(points[:200])
    model.assign(points, EQUAL)  # fewer rows would not be sampled, and so leave a kernel to load
    tracemalloc.start()
    try:
        model.assign(points, EQUAL, workers=1)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 40_000 * 200


def test_cancel_ends_the_search_for_paths(monkeypatch):
    cancel = threading.Event()
    monkeypatch.setattr("kmeans_engine.kernels.size_limits.paths.balance", lambda *_: cancel.set() or 1)
    with pytest.raises(FitCancelled):
        KMeansClustering(6, size_limits=EQUAL).fit(POINTS, cancel=cancel)


@pytest.mark.parametrize("value", [np.nan, np.inf, 1e300])
@pytest.mark.parametrize("limits", [EQUAL, SizeLimits(max_rows=200), SizeLimits(max_weight=80)], ids=str)
def test_rows_that_change_under_a_fit_end_in_an_error_or_a_result(limits, value):
    rng = np.random.default_rng(0)
    points = rng.random((3000, 12))

    def overwrite(iteration):
        points[:: 1 + iteration.number] = value

    settings = KMeansClustering(20, size_limits=limits, stop=MaxIterations(4))
    weights = rng.random(3000) if limits.max_weight else None
    with np.errstate(all="ignore"):
        try:
            labels = settings.fit(points, weights, on_iteration=overwrite).labels
        except ValueError as error:
            message = str(error)
        else:
            message = "changed after they were checked" if 0 <= labels.min() <= labels.max() < 20 else "bad labels"
    assert "changed after they were checked" in message


@pytest.mark.parametrize("far", [1e4, 1e12, 1e20])
@pytest.mark.parametrize(
    "limits",
    [SizeLimits.equal(), SizeLimits(max_rows=55), SizeLimits(min_rows=30), SizeLimits(max_weight=56)],
    ids=repr,
)
def test_one_far_value_leaves_the_other_clusters_their_cheapest_labels(limits, far):
    rng = np.random.default_rng(0)
    points = rng.normal(size=(300, 3))
    points[7, 1] = far
    weights = rng.uniform(0.5, 1.5, 300) if limits.max_weight else np.ones(300)

    result = KMeansClustering(6, size_limits=limits).fit(points, weights if limits.max_weight else None)

    rows = result.labels != result.labels[7]
    others = np.arange(6) != result.labels[7]
    bounds = (50, 50) if limits.equal_rows else (limits.min_rows or 0, limits.max_rows)
    least = least_cost(squares(points[rows], result.centroids[others]), *bounds, weights[rows], limits.max_weight)
    assert result.cluster_costs[others].sum() == pytest.approx(least, rel=0.03 if limits.max_weight else 1e-8)
    assert result.converged

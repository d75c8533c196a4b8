"""The default k-means++, where it chooses many centroids in each round."""

import logging
from contextlib import suppress
from threading import Event

import numpy as np
import pytest
from oracle import KINDS, squares

from kmeans_engine import FitCancelled, KMeansClustering, KMeansPlusPlus, PointSet
from kmeans_engine.kernels.proposals import SAMPLED, TALLY, Samples, sample_clusters
from kmeans_engine.many.seats import Recipe
from kmeans_engine.points import rounds
from kmeans_engine.rows.arrays import read_only

FORMS = {
    "float64": (np.asarray, {}),
    "float32": (np.float32, {}),
    "scaled": (np.asarray, {"standardize": True}),
    "cosine": (np.asarray, {"metric": "cosine"}),
}


@pytest.fixture
def small_rounds(monkeypatch):
    monkeypatch.setattr(rounds, "_FEWEST_TERMS", 0)
    monkeypatch.setattr(rounds, "_MEASURED_IN_PAIRS", 40)


def blobs(rng, sizes, d, width):
    return np.repeat(rng.normal(size=(len(sizes), d)), sizes, axis=0) + width * rng.normal(size=(sum(sizes), d))


def mean_cost(points, k, policy, seeds):
    return np.mean([KMeansClustering(k, policy=policy, seed=seed).fit(points).cost for seed in range(seeds)])


@pytest.mark.usefixtures("small_blocks", "small_rounds")
@pytest.mark.parametrize("form", FORMS)
def test_it_adds_distinct_rows_that_have_weight_the_same_on_any_workers(form):
    convert, settings = FORMS[form]
    for seed, kind in enumerate(KINDS.values()):
        rng = np.random.default_rng(seed)
        n, d, k = rng.integers(300, 2000), int(2 ** rng.uniform(1, 5.5)), rng.integers(16, 120)
        rows = kind(rng, n, d)
        rows[~rows.any(axis=1), 0] = 1
        weights = np.r_[1, rng.integers(3, size=n - 1) * rng.random(n - 1)] if seed % 2 else None
        picked = np.r_[0, rng.integers(n, size=n // 2)] if seed % 3 == 0 else None
        found = []
        for workers in (1, 3):
            with KMeansClustering(1, workers=workers, **settings).open(convert(rows), weights) as points:
                chosen = points if picked is None else points.subset(picked)
                nearest = chosen.nearest(chosen.take([0]))
                nearest.fill(k, np.random.default_rng(seed))
                found.append(nearest.centroids)
        np.testing.assert_array_equal(*found)
        every = np.arange(len(chosen))
        table = squares(chosen.take(every), nearest.centroids, chosen.scale)
        assert not table[chosen.weights_at(every) > 0].min(axis=0).any()
        assert len(np.unique(nearest.centroids, axis=0)) == nearest.count
        assert nearest.count == k or nearest.total == 0
        np.testing.assert_allclose(nearest.at(every), table.min(axis=1), rtol=1e-9)
        assert nearest.cluster_weights.sum() == pytest.approx(chosen.total_weight)


@pytest.mark.usefixtures("small_rounds")
@pytest.mark.parametrize("distinct", [1, 2, 19])
def test_it_ends_with_the_distinct_rows(distinct):
    points = PointSet(np.tile(np.eye(distinct, 20), (90, 1)))
    assert len(KMeansPlusPlus().select(30, points, np.random.default_rng(0))) == distinct


@pytest.mark.usefixtures("small_rounds")
def test_values_can_grow_further_after_it():
    rng = np.random.default_rng(0)
    rows = rng.random((500, 3))
    nearest = PointSet(rows).nearest(rows[:3])
    nearest.fill(20, rng)
    nearest.grow(24, 2, rng)
    nearest.fill(25, rng)
    nearest.add(rows[-1:])
    table = squares(rows, nearest.centroids)
    np.testing.assert_allclose(nearest.at(np.arange(500)), table.min(axis=1), rtol=1e-12)
    np.testing.assert_array_equal(nearest.cluster_weights, np.bincount(table.argmin(axis=1), minlength=26))


@pytest.mark.parametrize(("convert", "metric"), [(np.float16, "euclidean"), (np.int8, "cosine")])
def test_narrow_rows_give_the_centroids_of_their_values(convert, metric):
    rows = convert(np.random.default_rng(0).uniform(1, 100, (9000, 8)))
    found = [
        KMeansPlusPlus().select(60, PointSet(each, metric=metric), np.random.default_rng(0))
        for each in (rows, np.float32(rows))
    ]
    np.testing.assert_array_equal(*found)


def test_places_get_distinct_rows_in_degrees():
    places = np.random.default_rng(0).uniform(-90, 90, (12_000, 2))
    chosen = KMeansPlusPlus().select(60, PointSet(places, metric="haversine"), np.random.default_rng(0))
    assert len(set(map(tuple, chosen)) & set(map(tuple, places))) == 60


def test_samples_stand_for_their_clusters():
    rng = np.random.default_rng(0)
    owners = rng.choice(20, 5000, p=[0.8, 0.195, 0.005] + [0] * 17).astype(np.int32)
    values, weights = rng.lognormal(0, 1.5, 5000), read_only(rng.integers(3, size=5000) * 1.0)
    costs = values * weights
    samples = Samples.empty(5000, 20)
    sample_clusters(values, owners, weights, rng.random(20), np.zeros((20, TALLY)), samples)
    used = samples.stops > samples.starts
    assert np.bincount(samples.clusters[used]).tolist() in ([3, 1, 1], [4, 1, 1])
    assert (samples.stops - samples.starts).max() == SAMPLED
    for cluster in range(3):
        own = np.flatnonzero((owners == cluster) & (costs > 0))
        numbers = np.flatnonzero(used & (samples.clusters == cluster))
        taken = np.concatenate([samples.rows[samples.starts[at] : samples.stops[at]] for at in numbers])
        step = samples.steps[numbers[0]]
        assert set(own[costs[own] >= step]) <= set(taken) <= set(own)
        assert np.maximum(costs[taken], step).sum() == pytest.approx(costs[own].sum(), abs=step + 1e-9)
        assert samples.weights[numbers].sum() == pytest.approx(weights[owners == cluster].sum())


@pytest.mark.usefixtures("small_rounds")
@pytest.mark.parametrize(("count", "d"), [(1, 2), (16, 1), (37, 3), (300, 40)])
def test_squares_to_earlier_rows(count, d):
    table = np.random.default_rng(0).normal(size=(count, d))
    expected = np.where(np.tri(count, k=-1), squares(table, table), np.inf).min(axis=1)
    np.testing.assert_allclose(rounds._squares_to_earlier(table, PointSet(table).blocks), expected, rtol=1e-12)


@pytest.mark.usefixtures("small_rounds")
@pytest.mark.parametrize(
    ("make", "k"),
    [
        (lambda rng: rng.normal(size=(5000, 2)), 300),
        (lambda rng: rng.standard_cauchy((4000, 6)), 100),
        (lambda rng: blobs(rng, [40] * 100, 32, 0.7), 100),
        (lambda rng: np.where(rng.random((5000, 2)) < 0.002, 1e20, rng.normal(size=(5000, 2))), 30),
    ],
    ids=["noise", "heavy tails", "groups that clusters share", "fill values"],
)
def test_fits_cost_no_more_than_with_one_centroid_at_a_time(make, k):
    points = make(np.random.default_rng(0))
    one_at_a_time = KMeansPlusPlus(2 + int(np.log(k)))
    assert mean_cost(points, k, KMeansPlusPlus(), 12) < 1.003 * mean_cost(points, k, one_at_a_time, 12)


@pytest.mark.parametrize("d", [2, 40])
def test_rare_groups_are_found(d):
    sizes = [6000, 4000] + [2] * 58
    points = blobs(np.random.default_rng(0), sizes, d, 1e-5)
    groups = np.repeat(np.arange(60), sizes)
    for seed in range(3):
        chosen = KMeansPlusPlus().select(60, PointSet(points), np.random.default_rng(seed))
        assert len(set(groups[squares(chosen, points).argmin(axis=1)])) == 60


@pytest.mark.parametrize("fill", [0.0, 1e20, 9.97e36])
def test_it_logs_each_of_its_few_rounds(fill, caplog):
    rows = np.random.default_rng(0).normal(size=(10_000, 2))
    rows[5, 0] = fill
    with caplog.at_level(logging.INFO, "kmeans_engine"):
        KMeansPlusPlus().select(1000, PointSet(rows), np.random.default_rng(0))
    assert 4 <= len(caplog.messages) <= 8
    assert caplog.messages[-1] == "chose 1,000 of 1,000 centroids"


def test_rounds_stay_few_where_one_centroid_is_nearest_to_all_rows(caplog):
    rows = np.random.default_rng(0).normal(size=(6000, 100))
    rows[:1000] = 0
    with caplog.at_level(logging.INFO, "kmeans_engine"):
        PointSet(rows).nearest(rows[:1]).fill(600, np.random.default_rng(0))
    assert len(caplog.messages) <= 12


def after_each_round(monkeypatch, action):
    monkeypatch.setattr(logging.getLogger("kmeans_engine.seeding"), "info", lambda *_: action())


def test_it_can_be_cancelled_on_its_way(monkeypatch):
    cancel = Event()
    after_each_round(monkeypatch, cancel.set)
    opening = KMeansClustering(1).open(np.random.default_rng(0).normal(size=(10_000, 2)), cancel=cancel)
    with opening as points, pytest.raises(FitCancelled):
        KMeansPlusPlus().select(1000, points, np.random.default_rng(0))


@pytest.mark.parametrize("value", [np.nan, np.inf, -1e300, 0.0])
@pytest.mark.parametrize("spoiled", ["rows", "weights"])
def test_input_that_changes_between_rounds_gives_an_error_or_centroids(value, spoiled, monkeypatch):
    rng = np.random.default_rng(0)
    given = {"rows": rng.normal(size=(5000, 3)), "weights": rng.random(5000)}
    after_each_round(monkeypatch, lambda: given[spoiled].put(rng.integers(5000, size=300), value))
    with suppress(ValueError), np.errstate(all="ignore"):
        assert 1 <= len(KMeansPlusPlus().select(200, PointSet(*given.values()), rng)) <= 200


@pytest.mark.parametrize("d", [1, 2, 16, 300])
@pytest.mark.parametrize("k", [16, 200])
def test_no_seat_of_fit_many_takes_a_dataset_that_fit_seeds_in_rounds(k, d):
    rows = Recipe(k, KMeansPlusPlus(), None, [], 0, 1).most_rows(d)
    assert not rounds.rounds_pay(PointSet(np.zeros((rows, d))).blocks, k)

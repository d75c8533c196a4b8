"""`Hierarchical`, and `MaxIterations(0)`, which keeps its centroids."""

import threading

import numpy as np
import pytest
from scipy.sparse import csr_array

from kmeans_engine import (
    BisectingKMeansClustering,
    Breathing,
    FewerClustersWarning,
    GivenCentroids,
    Hierarchical,
    KMeansClustering,
    MaxIterations,
    PointSet,
    SizeLimits,
    as_policy,
    run_fit,
)
from kmeans_engine.policies.hierarchical import _dealt
from kmeans_engine.runtime.cpus import available_cpus

ONLY_LABEL = {"policy": Hierarchical(), "stop": MaxIterations(0)}
ROWS = np.random.default_rng(0).normal(size=(6000, 4))


def select(k, rows, weights=None, policy="hierarchical"):
    return as_policy(policy).select(k, PointSet(rows, weights), np.random.default_rng(0))


def test_it_costs_little_more_than_a_flat_fit_and_much_less_than_its_start():
    unseen = np.random.default_rng(1).normal(size=(6000, 4))
    ours = KMeansClustering(200, **ONLY_LABEL).fit(ROWS).model.cost(unseen)
    assert ours < 1.06 * KMeansClustering(200).fit(ROWS).model.cost(unseen)
    assert ours < 0.9 * KMeansClustering(200, policy="random", stop=MaxIterations(0)).fit(ROWS).model.cost(unseen)


@pytest.mark.parametrize("k", [1, 2, 3, 4, 17, 299, 300])
def test_it_gives_k_distinct_centroids(k):
    assert len(np.unique(select(k, ROWS[:300]), axis=0)) == k


def test_cells_of_few_distinct_rows_leave_their_share_to_the_others():
    copies = np.random.default_rng(1).integers(3, size=(5000, 4)) * 5.0 + 100
    assert len(np.unique(select(400, np.r_[copies, ROWS[:400]]), axis=0)) == 400


def test_fewer_distinct_rows_than_k_are_all_found():
    with pytest.warns(FewerClustersWarning):
        result = KMeansClustering(100, **ONLY_LABEL).fit(np.tile(ROWS[:30], (50, 1)))
    assert len(result.centroids) == 30
    assert result.cost == 0


@pytest.mark.parametrize("seed", range(20))
def test_shares_add_up_to_k_within_their_limits(seed):
    rng = np.random.default_rng(seed)
    most = rng.integers(1, 50, size=10)
    claims = rng.random(10) * rng.integers(2, size=10)
    k = rng.integers(10, 300)
    shares = _dealt(k, np.ones(10, int), claims, most)
    assert shares.sum() == min(k, most.sum())
    assert ((shares >= 1) & (shares <= most)).all()


def test_weights_draw_the_centroids_and_rows_without_weight_get_none():
    rows = np.r_[ROWS[:2000], ROWS[2000:4000] + 50, ROWS[4000:] + 100]
    for policy in ("hierarchical", "hierarchical(rows=10)"):
        centroids = select(100, rows, np.repeat([1.0, 9.0, 0.0], 2000), policy)
        light, heavy, weightless = np.bincount(np.round(centroids[:, 0] / 50).astype(int), minlength=3)
        assert heavy > 2 * light > weightless == 0


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"metric": "cosine"},
        {"metric": "manhattan"},
        {"metric": "haversine"},
        {"standardize": True},
        {"sample": 2000},
        {"restarts": 2},
    ],
    ids=str,
)
def test_any_setting_gives_the_same_bits_on_any_workers(settings):
    rows = ROWS[:, :2] * [10, 30]
    one, two = (KMeansClustering(150, workers=n, **ONLY_LABEL, **settings).fit(rows) for n in (1, 2))
    np.testing.assert_array_equal(one.centroids, two.centroids)
    np.testing.assert_array_equal(one.labels, two.model.predict(rows))
    assert len(one.centroids) == 150
    assert one.cost < KMeansClustering(150, policy="random", stop=MaxIterations(0), **settings).fit(rows).cost


def test_sparse_and_mapped_rows(tmp_path):
    np.save(tmp_path / "rows.npy", ROWS)
    dense = select(100, ROWS)
    np.testing.assert_array_equal(select(100, np.load(tmp_path / "rows.npy", mmap_mode="r")), dense)
    np.testing.assert_allclose(select(100, csr_array(ROWS)), dense, atol=1e-9)


@pytest.mark.skipif(available_cpus() < 2, reason="needs two CPUs")
def test_the_small_fits_run_side_by_side():
    meeting = threading.Barrier(2, timeout=60)
    fits = iter(range(1000))

    class Meeting(Hierarchical):
        def _fitted(self, points, start):
            if next(fits) in (1, 2):  # the first is the coarse one
                meeting.wait()
            return super()._fitted(points, start)

    assert len(KMeansClustering(100, policy=Meeting(), stop=MaxIterations(0), workers=2).fit(ROWS).centroids) == 100


@pytest.mark.parametrize("name", ["iterations", "rows"])
def test_its_settings_are_checked(name):
    with pytest.raises(ValueError, match=f"{name}=0"):
        Hierarchical(**{name: 0})


@pytest.mark.parametrize("stop", ["max-iterations(0)", "moving-rate(0.1) | max-iterations(0)"])
@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "haversine"])
def test_no_iterations_only_label(metric, stop):
    rows = ROWS[:500, :2]
    start = rows[:7] + 0.01
    result = KMeansClustering(7, policy=GivenCentroids(start), stop=stop, metric=metric).fit(rows, trace=True)
    np.testing.assert_array_equal(result.centroids, start)
    np.testing.assert_array_equal(result.trace, [start])
    np.testing.assert_array_equal(result.labels, result.model.predict(rows))
    assert result.cost == pytest.approx(result.model.cost(rows))
    assert (result.history, result.stop_reason, result.converged) == ((), MaxIterations(0), False)


def test_no_iterations_still_refill_an_empty_cluster():
    rows = np.array([[0.0], [1.0], [10.0]])
    result = KMeansClustering(2, policy=GivenCentroids([[0.25], [99.0]]), stop=MaxIterations(0)).fit(rows)
    assert result.centroids.tolist() == [[0.25], [10.0]]
    assert (result.labels.tolist(), result.reseeded) == ([0, 0, 1], (1,))


@pytest.mark.parametrize("kind", ["dense", "sparse", "cosine", "weighted"])
@pytest.mark.parametrize("distinct", [1050, 4000])
def test_labels_mended_after_a_refill_are_those_of_a_whole_pass(monkeypatch, kind, distinct):
    rng = np.random.default_rng(distinct)
    rows = np.resize(rng.integers(1, 12, size=(distinct, 4)).astype(float), (4000, 4))  # with many ties
    weights = rng.integers(3, size=4000) if kind == "weighted" else None
    metric = "cosine" if kind == "cosine" else "euclidean"
    points = PointSet(csr_array(rows) if kind == "sparse" else rows, weights, metric=metric)
    start = rng.integers(1, 13, size=(1100, 4)).astype(float)

    mended = run_fit(points, start, MaxIterations(0))

    monkeypatch.setattr("kmeans_engine.engine.lloyd._MENDED_CLUSTERS", np.inf)
    whole = run_fit(points, start, MaxIterations(0))
    assert mended.exact
    assert mended.reseeded == whole.reseeded != ()
    np.testing.assert_array_equal(mended.centroids, whole.centroids)
    np.testing.assert_array_equal(mended.labels, whole.labels)
    assert mended.cost == pytest.approx(whole.cost, rel=1e-9, abs=1e-20)


def test_a_rule_that_must_also_be_met_takes_its_iterations():
    assert len(run_fit(PointSet(ROWS), ROWS[:5], MaxIterations(0) & MaxIterations(2)).history) == 2


def test_no_iterations_go_with_the_other_features():
    rows = ROWS[:200]
    clustering = KMeansClustering(4, stop=MaxIterations(0))
    plain = clustering.fit(rows)
    np.testing.assert_array_equal(clustering.fit_many([rows] * 20)[0].centroids, plain.centroids)
    assert KMeansClustering(4, stop=MaxIterations(0), refine=Breathing()).fit(rows).cost < plain.cost
    assert (KMeansClustering(4, stop=MaxIterations(0), size_limits=SizeLimits.equal()).fit(rows).sizes == 50).all()
    assert len(BisectingKMeansClustering(4, stop=MaxIterations(0)).fit(rows).centroids) == 4

"""fit_many gives each dataset what fit gives it."""

import logging
import pickle
import threading
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from oracle import KINDS, assert_sound, bits
from scipy.sparse import csr_array

from kmeans_engine import (
    BisectingKMeansClustering,
    Breathing,
    ClusteringResult,
    FewerClustersWarning,
    FitCancelled,
    KMeansClustering,
)
from kmeans_engine.many.results import SmallResult


def groups(count, d=3, most=400, kind="clustered", seed=0):
    rng = np.random.default_rng(seed)
    return [KINDS[kind](rng, int(n), d) for n in np.geomspace(8, most, count)]


def assert_as_fit(clustering, datasets):
    results = clustering.fit_many(datasets)
    assert len(results) == len(datasets)
    for points, result in zip(datasets, results, strict=True):
        alone = replace(clustering, k=min(clustering.k, points.shape[0])).fit(points)
        assert bits(result) == bits(alone)
        assert (result.stop_reason, result.seed, result.converged) == (alone.stop_reason, alone.seed, alone.converged)
        for name in ("sizes", "cluster_weights", "cluster_costs"):
            np.testing.assert_array_equal(getattr(result, name), getattr(alone, name), strict=True)
        assert (len(result.points), result.points.extent) == (len(alone.points), alone.points.extent)
    return results


def seated(results):
    return np.mean([isinstance(result, SmallResult) for result in results])


@pytest.mark.filterwarnings("ignore::kmeans_engine.FewerClustersWarning")
@pytest.mark.parametrize("kind", KINDS)
def test_each_result_equals_that_of_fit(kind):
    for seed, (d, k) in enumerate([(1, 3), (4, 1), (7, 12), (14, 16), (20, 5)]):
        datasets = [table.astype([np.float32, float][seed % 2]) for table in groups(40, d, 3000, kind, seed)]
        assert_as_fit(KMeansClustering(k, seed=seed, restarts=1 + seed % 3), datasets)


def test_small_datasets_take_seats_and_are_sound():
    datasets = groups(100)
    results = assert_as_fit(KMeansClustering(4), datasets)
    assert seated(results) > 0.9
    for points, result in zip(datasets, results, strict=True):
        assert_sound(result, points)
    assert len(results[-1].clusters) == 4
    assert not results[-1].centroids.flags.writeable


@pytest.mark.parametrize(
    ("settings", "takes_seats"),
    [
        ({"stop": "max-iterations(2)"}, True),
        ({"stop": "centroid-shift(0.1) | (moving-rate(0.05) & max-iterations(3))"}, True),
        ({"policy": "kmeans++(trials=1)"}, True),
        ({"stop": "centroid-shift(0.01, relative=true)"}, False),
        ({"stop": "patience(moving-rate(0.1), 2)"}, False),
        ({"policy": "random"}, False),
        ({"metric": "cosine"}, False),
        ({"standardize": True}, False),
        ({"sample": 50}, False),
        ({"refine": Breathing()}, False),
    ],
    ids=str,
)
def test_every_setting_holds(settings, takes_seats):
    assert (seated(assert_as_fit(KMeansClustering(4, **settings), groups(12))) > 0) == takes_seats


def test_bisecting_bisects():
    assert all(result.tree for result in assert_as_fit(BisectingKMeansClustering(4), groups(6)))


def test_k_is_lowered_to_the_rows():
    datasets = [np.arange(n, dtype=float)[:, None] for n in (1, 2, 2, 2, 2, 3, 9)]
    assert [len(result.centroids) for result in assert_as_fit(KMeansClustering(4), datasets)] == [1, 2, 2, 2, 2, 3, 4]


def test_datasets_of_any_kind_and_size_may_be_mixed():
    rng = np.random.default_rng(0)
    table = rng.random((300, 4))
    odd = [table[:, ::2], (9 * table).astype(int), np.asfortranarray(table), csr_array(table), pd.DataFrame(table)]
    assert_as_fit(KMeansClustering(8), [*odd * 3, *rng.random((5, 6000, 4)), rng.random((60_000, 30))])


def test_a_mapping_gives_a_dict_and_a_cube_a_list():
    cube = np.random.default_rng(0).random((5, 30, 2))
    clustering = KMeansClustering(3)
    by_name = clustering.fit_many(dict(zip("edcba", cube, strict=True)))
    assert list(by_name) == list("edcba")
    assert list(map(bits, by_name.values())) == list(map(bits, assert_as_fit(clustering, cube)))
    assert (clustering.fit_many([]), clustering.fit_many({})) == ([], {})


def test_any_number_of_workers_gives_the_same_bits():
    datasets = groups(300, most=5000)
    one, *others = (list(map(bits, KMeansClustering(6, workers=w).fit_many(datasets))) for w in (1, 2, 7))
    assert others == [one, one]


def test_without_a_seed_the_results_say_which_was_drawn():
    datasets = groups(5)
    result = KMeansClustering(3, seed=None).fit_many(datasets)[-1]
    assert bits(result) == bits(KMeansClustering(3, seed=result.seed).fit(datasets[-1]))


def test_a_pickled_result_leaves_the_others_behind():
    result = KMeansClustering(3).fit_many(groups(200))[0]
    again = pickle.loads(saved := pickle.dumps(result))
    assert (type(again), bits(again)) == (ClusteringResult, bits(result))
    assert len(saved) < 5000


@pytest.mark.parametrize("value", [np.nan, np.inf, 1e200])
def test_an_error_names_the_dataset(value):
    datasets = dict(zip("abcde", groups(5), strict=True))
    datasets["d"][2, 1] = value
    with pytest.raises(ValueError, match="In dataset 'd', points has"):
        KMeansClustering(2).fit_many(datasets)


@pytest.mark.parametrize("datasets", [np.ones((5, 2)), pd.DataFrame({"x": [1.0]}), "rows", 7])
def test_one_table_is_refused(datasets):
    with pytest.raises(TypeError, match="call fit for one table"):
        KMeansClustering(2).fit_many(datasets)


def test_too_few_distinct_rows_warn_once():
    with pytest.warns(FewerClustersWarning) as caught:
        results = KMeansClustering(3).fit_many(np.ones((6, 10, 2)))
    assert ([len(result.centroids) for result in results], [w.filename for w in caught]) == ([1] * 6, [__file__])


def test_it_can_be_cancelled_and_logs(caplog):
    (cancel := threading.Event()).set()
    with pytest.raises(FitCancelled):
        KMeansClustering(2).fit_many(groups(50), cancel=cancel)
    with caplog.at_level(logging.INFO, "kmeans_engine"):
        results = KMeansClustering(2).fit_many(groups(5))
    assert len(caplog.records) == sum(len(result.history) for result in results)


def test_restarts_side_by_side_give_the_bits_of_one_after_another():
    points = np.random.default_rng(0).random((5000, 4))
    clustering = KMeansClustering(10, restarts=20)
    assert bits(clustering.fit(points)) == bits(clustering.fit(points, on_iteration=lambda _: None))

"""`calculator=`: a user's workers label the blocks, and the engine does the rest."""

import itertools
import threading
from dataclasses import replace
from functools import partial

import numpy as np
import oracle
import pytest
from processes import PATIENCE
from scipy.sparse import csr_array

from kmeans_engine import (
    BisectingKMeansClustering,
    Breathing,
    CentroidCalculator,
    GivenCentroids,
    KMeansClustering,
    MaxIterations,
    PointSet,
    choose_k,
    compare_criteria,
)
from kmeans_engine.runtime.cpus import available_cpus
from kmeans_engine.testing import check_calculator

ROWS = oracle.KINDS["clustered"](np.random.default_rng(0), 20_000, 6)
MANY_ROWS = oracle.KINDS["clustered"](np.random.default_rng(0), 200_000, 6)
WEIGHTS = np.random.default_rng(1).integers(4, size=len(ROWS)) / 3

two_cpus = pytest.mark.skipif(available_cpus() < 2, reason="With one CPU there is one worker")


class Unchanged(CentroidCalculator):
    pass


def answering(function):
    """A calculator whose answer is a function of the block and of its nearest labels."""

    class Answering(CentroidCalculator):
        def assign(self, block, centroids):
            return function(block, super().assign(block, centroids))

    return Answering


def assert_same_bits(points, weights=None, k=9, **settings):
    built_in = KMeansClustering(k, stop="moving-rate(0.001) | max-iterations(8)", **settings)
    plugged_in = replace(built_in, calculator=Unchanged)
    assert oracle.bits(plugged_in.fit(points, weights)) == oracle.bits(built_in.fit(points, weights))


@pytest.mark.parametrize(
    "settings",
    [
        {}, {"workers": 1}, {"sample": 3000}, {"restarts": 2}, {"refine": Breathing()}, {"standardize": True},
        {"metric": "cosine"}, {"policy": "kmeans||"}, {"policy": GivenCentroids([ROWS[0], ROWS[0], ROWS[0] + 1e3])},
    ],
    ids=str,
)  # fmt: skip
@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["unweighted", "weighted"])
def test_a_subclass_that_changes_nothing_gives_the_same_bits_under_each_setting(settings, weights):
    assert_same_bits(ROWS, weights, **settings)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("kind", ["float32", "sparse", "subset", "mapped"])
def test_a_subclass_that_changes_nothing_gives_the_same_bits_on_each_kind_of_points(kind, metric, tmp_path):
    np.save(tmp_path / "rows.npy", ROWS)
    points = {
        "float32": ROWS.astype(np.float32),
        "sparse": csr_array(ROWS),
        "subset": PointSet(ROWS, WEIGHTS, metric=metric).subset(np.arange(0, len(ROWS), 2)),
        "mapped": np.load(tmp_path / "rows.npy", mmap_mode="r"),
    }
    assert_same_bits(points[kind], metric=metric)


@pytest.mark.parametrize(("kind", "d", "k"), [("uniform", 2, 600), ("far away", 40, 20), ("heavy tails", 160, 100)])
def test_a_subclass_that_changes_nothing_gives_the_same_bits_as_each_screen(kind, d, k):
    assert_same_bits(oracle.KINDS[kind](np.random.default_rng(0), 8000 if d < 100 else 3000, d), k=k)


def test_choosing_k_and_comparing_rules_use_the_calculator():
    asked = []
    noting = answering(lambda block, labels: asked.append(block.start) or labels)
    rows = ROWS[:2000]
    assert choose_k(rows, [3, 12], calculator=noting).records == choose_k(rows, [3, 12]).records
    assert asked

    def outcomes(**settings):
        records = compare_criteria(rows, 20, ["max-iterations(2)", "moving-rate(0.01)"], seeds=1, **settings)
        return [replace(record, seconds=0) for record in records]

    asked.clear()
    assert outcomes(calculator=noting) == outcomes()
    assert asked


def test_the_centroids_are_the_means_of_its_labels_and_it_counts_every_distance():
    by_index = answering(lambda block, labels: block.indices % 3)
    result = KMeansClustering(3, calculator=by_index).fit(ROWS, WEIGHTS)
    labels = np.arange(len(ROWS)) % 3
    means = np.array([np.average(ROWS[id::3], axis=0, weights=WEIGHTS[id::3]) for id in range(3)])
    np.testing.assert_array_equal(result.labels, labels)
    np.testing.assert_allclose(result.centroids, means, rtol=1e-9)
    assert result.cost == pytest.approx(WEIGHTS @ ((ROWS - means[labels]) ** 2).sum(axis=1))
    assert {iteration.evaluations for iteration in result.history} == {len(ROWS) * 3}


def test_a_block_names_its_rows_even_in_a_sample_and_nothing_can_be_written():
    seen = set()

    class Looking(CentroidCalculator):
        def assign(self, block, centroids):
            np.testing.assert_array_equal(block.rows, ROWS[block.indices])
            np.testing.assert_array_equal(block.weights, WEIGHTS[block.indices])
            assert not block.rows.flags.writeable
            assert not centroids.flags.writeable
            seen.update(block.indices.tolist())
            return super().assign(block, centroids)

    KMeansClustering(3, sample=500, calculator=Looking).fit(ROWS, WEIGHTS)
    assert seen == set(range(len(ROWS)))


@two_cpus
def test_each_worker_is_an_instance_of_its_own():
    made = []
    both_working = threading.Barrier(2, timeout=PATIENCE)

    class Noting(CentroidCalculator):
        def __init__(self, instances):
            self.threads = set()
            instances.append(self)

        def assign(self, block, centroids):
            if not self.threads:
                both_working.wait()
            self.threads.add(threading.current_thread())
            return super().assign(block, centroids)

    KMeansClustering(9, workers=2, stop=MaxIterations(4), calculator=partial(Noting, made)).fit(MANY_ROWS)
    assert [len(calculator.threads) for calculator in made] == [1, 1]
    assert made[0].threads != made[1].threads


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (lambda block, labels: labels[:-1], "one integer for each"),
        (lambda block, labels: labels[:, None], "one integer for each"),
        (lambda block, labels: labels * 1.0, "returned float64"),
        (lambda block, labels: labels > 0, "returned bool"),
        (lambda block, labels: None, "returned object"),
        (lambda block, labels: np.where(block.indices == 19_000, -1, labels), "-1 for row 19000; .* 0 to 2"),
        (lambda block, labels: np.where(block.indices == 7, 3, labels), "3 for row 7; .* 0 to 2"),
        (lambda block, labels: labels.astype(np.int64) + 2**32, "for row 0; .* 0 to 2"),
    ],
)
def test_a_bad_answer_is_refused(answer, message):
    with pytest.raises(ValueError, match=f"Answering.assign .*{message}"):
        KMeansClustering(3, calculator=answering(answer)).fit(ROWS)


@pytest.mark.parametrize("form", [list, np.uint8, np.int64])
def test_any_integers_will_do(form):
    result = KMeansClustering(3, calculator=answering(lambda block, labels: form(labels))).fit(ROWS[:500])
    assert oracle.bits(result) == oracle.bits(KMeansClustering(3).fit(ROWS[:500]))


def test_an_error_reaches_the_caller_after_the_workers_have_ended():
    def failing(block, labels):
        if block.start:
            raise KeyError("from the calculator")
        return labels

    with pytest.raises(KeyError, match="from the calculator"):
        KMeansClustering(9, workers=2, calculator=answering(failing)).fit(MANY_ROWS)
    assert "CentroidCalculator" not in [thread.name for thread in threading.enumerate()]


def test_a_cluster_that_it_leaves_empty_stays():
    shunning = answering(lambda block, labels: np.minimum(labels, 1))
    result = KMeansClustering(3, stop=MaxIterations(5), calculator=shunning).fit(ROWS)
    assert (result.sizes[2], result.cluster_weights[2], result.cluster_costs[2]) == (0, 0, 0)
    assert [len(cluster) for cluster in result.clusters.values()] == np.bincount(result.labels, minlength=3).tolist()
    assert np.isfinite(result.model.centroids).all()
    assert result.cost == pytest.approx(((ROWS - result.centroids[result.labels]) ** 2).sum())


@pytest.mark.parametrize(
    ("given", "message"),
    [(Unchanged(), "pass the class Unchanged"), (dict, "not a calculator"), (3, "not a calculator"),
     (lambda: 3, "made a")],
)  # fmt: skip
def test_what_makes_no_calculator_is_refused(given, message):
    with pytest.raises(TypeError, match=message):
        KMeansClustering(2, calculator=given).fit(ROWS[:9])


def test_comparing_rules_gives_up_on_a_calculator_that_never_converges():
    passes = itertools.count()
    restless = answering(lambda block, labels: (block.indices + next(passes)) % 2)
    with pytest.raises(ValueError, match="has not lowered the cost"):
        compare_criteria([[0.0], [1], [4], [5]], 2, ["max-iterations(2)"], seeds=1, calculator=restless)


def test_bisecting_refuses_one():
    with pytest.raises(ValueError, match="two clusters at a time"):
        BisectingKMeansClustering(3, calculator=Unchanged)


def test_the_check_passes_a_sound_calculator_on_many_cases():
    shapes = set()
    check_calculator(answering(lambda block, labels: shapes.add((block.rows.shape[1], block.rows.dtype)) or labels))
    assert shapes == {(3, np.dtype(np.float64)), (3, np.dtype(np.float32)), (1, np.dtype(np.float64))}


def test_the_check_names_a_bad_label_and_an_error():
    with pytest.raises(AssertionError, match=r"Answering failed on plain points: .* from 0 to 7"):
        check_calculator(answering(lambda block, labels: labels + 1))
    with pytest.raises(AssertionError, match="failed on one column: IndexError"):
        check_calculator(answering(lambda block, labels: np.where(block.rows[:, 1] > 9, 0, labels)))


def test_the_check_catches_state_that_outlives_a_fit():
    calls = itertools.count()
    with pytest.raises(AssertionError, match="gave two answers on the given points"):
        check_calculator(answering(lambda block, labels: block.indices // (1 + next(calls)) % 8), points=ROWS[:600])


@two_cpus
def test_the_check_catches_an_answer_that_depends_on_the_workers():
    def by_company(block, labels):
        shared = "CentroidCalculator" in [thread.name for thread in threading.enumerate()]
        return (block.indices + shared) % 8

    with pytest.raises(AssertionError, match="depends on the workers on the given points"):
        check_calculator(answering(by_company), points=MANY_ROWS)

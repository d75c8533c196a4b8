"""What a run reports besides its clusters: reseeded ids, the trace, and what rules can read."""

import numpy as np
import oracle
import pytest

from kmeans_engine import MaxIterations, PointSet, run_fit

ROWS = oracle.KINDS["clustered"](np.random.default_rng(0), 500, 3)
LINE = [[0.0], [0.0], [10.0], [10.0], [30.0]]


def test_a_plain_run_has_no_trace_and_reseeds_nothing():
    run = run_fit(PointSet(ROWS), ROWS[:4], MaxIterations(3))
    assert (run.trace, run.reseeded, run.exact) == (None, (), True)


@pytest.mark.parametrize("stop", [None, MaxIterations(5)])
def test_a_centroid_without_rows_is_reseeded(stop):
    run = run_fit(PointSet(LINE), [[0.0], [-1e3], [12.0]], stop)
    assert run.reseeded == (1,)
    assert run.sizes.tolist() == [2, 1, 2]


@pytest.mark.parametrize("stop", [None, MaxIterations(5)])
def test_ids_close_ranks_when_a_cluster_is_dropped(stop):
    """Both spare centroids begin again, and between them take all the rows of the first."""
    run = run_fit(PointSet([[0.0], [10.0]]), [[5.0], [1e3], [2e3]], stop, trace=True)
    assert run.centroids.tolist() == [[0.0], [10.0]]
    assert run.reseeded == (0, 1)
    assert run.trace.shape == (len(run.history) + 1, 2, 1)
    assert run.trace[0].tolist() == [[1e3], [2e3]]


def test_the_trace_holds_the_start_and_each_iteration():
    seen = []
    run = run_fit(PointSet(ROWS), ROWS[:4], MaxIterations(3), trace=True, on_iteration=seen.append)
    shorter = [run_fit(PointSet(ROWS), ROWS[:4], MaxIterations(count)).centroids for count in (1, 2, 3)]
    np.testing.assert_array_equal(run.trace, [ROWS[:4], *shorter])
    assert tuple(seen) == run.history


def test_a_rule_reads_the_labels_and_the_centroids_that_gave_them():
    scale = np.array([1.0, 0.1, 3.0])
    seen = []

    def record(history):
        seen.append((history.labels, history.previous_centroids, history.centroids, history.shifts, history.scale))
        return len(history) == 4

    run = run_fit(PointSet(ROWS).scaled(scale), ROWS[:6], record, trace=True)
    for before, (labels, previous, latest, shifts, factors) in zip(run.trace, seen, strict=False):
        np.testing.assert_array_equal(previous, before)
        np.testing.assert_array_equal(labels, oracle.nearest(ROWS, previous, scale))
        np.testing.assert_allclose(shifts, np.linalg.norm((latest - previous) * factors, axis=1))


def test_a_labeller_takes_the_place_of_the_calculators():
    fixed = np.arange(len(ROWS), dtype=np.int32) % 2
    run = run_fit(PointSet(ROWS), ROWS[:3], MaxIterations(2), labeller=lambda points: lambda centroids: (fixed, 7))
    np.testing.assert_array_equal(run.labels, fixed)
    np.testing.assert_allclose(run.centroids[:2], [ROWS[::2].mean(axis=0), ROWS[1::2].mean(axis=0)])
    assert (run.sizes.tolist(), run.exact) == ([250, 250, 0], False)
    assert {iteration.evaluations for iteration in run.history} == {7}

"""Whatever values the input takes during a call, kernels stay within their arrays and come to an end.

Each check runs in a process of its own, where a crash or an endless loop is only a failed test.
"""

import threading
from contextlib import contextmanager
from pathlib import Path

import numba
import numpy as np
import pytest
from processes import run
from screens import SCREENS, UNWRITTEN, Driven

from kmeans_engine.kernels.assign.slack import Losses, renew
from kmeans_engine.kernels.assign.top_m import TopM
from kmeans_engine.kernels.draws import accumulate, locate
from kmeans_engine.kernels.measure import squares_to_own
from kmeans_engine.kernels.queue.jobs import Rooms, Step
from kmeans_engine.kernels.silhouette import add_by_label, sum_silhouettes
from kmeans_engine.kernels.simd.memory import load
from kmeans_engine.kernels.simd.vector import padded
from kmeans_engine.kernels.update import streaming
from kmeans_engine.kernels.update.hartigan import halve, move_singly
from kmeans_engine.kernels.update.ward import merge_cheapest
from kmeans_engine.rows import passes
from kmeans_engine.rows.arrays import read_only
from kmeans_engine.rows.blocks import RowBlocks
from kmeans_engine.rows.kinds import Rows
from kmeans_engine.workers.plan import Plan
from kmeans_engine.workers.pool import WorkerPool

BAD = np.array([np.nan, -np.nan, np.inf, -np.inf, 1e308, -1e300, 1e160, 1e38, 1e19])


def spoil(values, rng):
    """Overwrite none, one, a few or nearly all of the values, in place."""
    count = rng.choice([0, 1, 5, 3 * values.size])
    values.flat[rng.integers(values.size, size=count)] = rng.choice(rng.choice(BAD, 2), count)
    return values


def cases(count, most_columns=40):
    """A generator of random numbers, points and centroids. The shapes seldom fill their last vector."""
    for seed in range(count):
        rng = np.random.default_rng(seed)
        n, d, k = rng.integers(2, 200), rng.integers(1, most_columns), rng.integers(2, 90)
        yield rng, rng.normal(size=(n, d)), rng.normal(size=(k, d))


def ones(count):
    return read_only(np.ones(count))


def assert_within(indices, low, stop):
    assert ((low <= indices) & (indices < stop)).all(), indices


@contextmanager
def flickering(values):
    """Another thread keeps spoiling and restoring these values."""
    good = np.tile(values, (4000, 1))
    good[::2] = np.resize(BAD, 2000)[:, None]
    # All rows of this view are the same memory, so one copy overwrites it thousands of times without the GIL.
    target = np.lib.stride_tricks.as_strided(values, good.shape, (0, values.itemsize))
    done = threading.Event()

    def overwrite():
        while not done.is_set():
            np.copyto(target, good)

    thread = threading.Thread(target=overwrite)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def screens():
    for screen, (_, most_columns) in SCREENS.items():
        for rng, points, centroids in cases(150, most_columns):
            points = points.astype(rng.choice([np.float32, np.float64]))
            n, k = len(points), len(centroids)
            first = spoil(centroids, rng) if rng.random() < 0.3 else centroids
            once = Driven(screen, spoil(points.copy(), rng), first, words=1)
            assert_within(once.label_once(), -1, k)
            assert (once.fence == UNWRITTEN).all()
            method, centroids = Driven(screen, changing := points.copy(), first, words=rng.integers(1, 4)), first
            for _ in range(4):
                changing[:] = spoil(points.copy(), rng)
                moves = method.assign(centroids)
                assert_within(method.labels, -1, k)
                assert_within(moves.rows, 0, n)
                assert_within(moves.previous, -1, k)
                assert 0 <= moves.evaluations <= 2 * n * k + n
                assert (method.fence == UNWRITTEN).all()
                centroids = spoil(rng.normal(size=centroids.shape), rng)


def screens_beside_a_writer():
    """The last row is read once for each spare lane, so it may differ from one lane to the next."""
    rng = np.random.default_rng(0)
    points, centroids = rng.normal(size=(17, 3)), rng.normal(size=(5, 3))
    with flickering(points[-1]):
        for screen in SCREENS:
            method = Driven(screen, points, centroids)
            for _ in range(2000):
                method.labels.fill(-1)  # which starts the bounds afresh
                method.assign(centroids)
                assert_within(method.labels, -1, 5)


def top_m():
    for rng, points, centroids in cases(200):
        shape = len(points), rng.integers(1, len(centroids) + 1)
        ids, squares = np.full(shape, UNWRITTEN, np.int32), np.empty(shape)
        TopM(spoil(centroids, rng), ones(points.shape[1])).rank(read_only(spoil(points, rng)), ids, squares)
        assert_within(ids, -1, len(centroids))
        np.testing.assert_array_equal(ids >= 0, np.isfinite(squares))


def draws():
    for rng, points, _ in cases(200):
        n = len(points)
        values, weights = spoil(rng.random(n), rng), rng.random(n)
        totals = np.empty(-(-n // 64))
        accumulate(values, read_only(weights), totals)
        rows = np.full(20, UNWRITTEN)
        locate(values, read_only(spoil(weights, rng)), totals, rng.random(20), rows)
        assert_within(rows, 0, n)


def runners_up():
    for rng, points, centroids in cases(200):
        n, (k, d) = len(points), centroids.shape
        rows = RowBlocks(Rows(read_only(spoil(points, rng))), WorkerPool(), ones(d))
        labels = rng.integers(-1, k, n, np.int32)
        found = passes.runners_up(rows, spoil(centroids, rng), labels, spoil(np.zeros(k), rng))
        assert_within(found.ids, 0, k)


def rows_without_a_label():
    """Each table is the tail of a larger one, whose head a label of -1 would reach."""
    points, labels = read_only(np.ones((2, 1))), np.array([-1, 0], np.int32)
    squares = np.empty(2)
    squares_to_own(points, np.zeros((2, 1))[1:], ones(1), labels, squares)
    np.testing.assert_array_equal(squares, [np.nan, 1])
    totals = np.zeros(2)
    add_by_label(labels, np.ones(2), ones(0), totals[1:])
    assert totals.tolist() == [0, 1]
    assert sum_silhouettes(labels, ones(0), np.ones(2), np.full(2, 2.0), np.zeros(2)[1:], np.ones(2)[1:]) == 0.5
    pairs, rows = np.array([[-1, 0], [0, -1]]).astype(np.uint32), np.arange(2, dtype=np.uint32)
    assert move_singly(np.ones((2, 1)), np.ones(2), pairs, np.zeros((2, 1)), np.ones(2), ones(1), rows, np.inf) == (
        0,
        0,
    )


def halves():
    for rng, points, _ in cases(200):
        points = np.tile(points, (rng.choice([1, 8]), 1))
        n, d = points.shape
        pairs = np.full((n, 2), 7, np.uint32)
        scratch = np.empty((4, d)), np.empty((2, 2)), np.empty(n, np.uint32)
        halve(spoil(points, rng), spoil(np.ones(n), rng), ones(d), rng.random(), pairs, *scratch)
        assert_within(pairs, 0, 2)


def batches():
    for rng, points, centroids in cases(200):
        n, (k, d) = len(points), centroids.shape
        weights, labels = spoil(rng.random(n), rng), rng.integers(-1, k, n, np.int32)
        spherical = rng.random() < 0.5
        batch = streaming.Arrivals.of(read_only(spoil(points, rng)), read_only(weights), ones(d), spherical, labels, k)
        before = spoil(centroids, rng), np.ones((streaming.STATISTICS, k))
        after = np.empty((k, d)), np.empty((streaming.STATISTICS, k))
        rooms = Rooms.like(streaming.OneCluster.pattern(d, sparse=False), 1)
        WorkerPool().run(Plan([Step(streaming.absorb_batch(batch, 0.5, before, after, rooms, None, 2), 2)]))
        assert after[1][streaming.SIZES].sum() == k + np.count_nonzero((labels >= 0) & (weights > 0))
        dead = np.full(k, UNWRITTEN, np.int32)
        assert_within(dead[: streaming.find_dead(*after, ones(d), 0, 0.3, dead)], 0, k)


def merges():
    for rng, _, means in cases(200):
        m = len(means)
        prices = np.full((m, padded(m)), np.inf)
        prices[:, :m] = spoil(rng.random((m, m)), rng)
        partners, lowest = np.full(m, UNWRITTEN), np.full(padded(m), np.inf)
        merge_cheapest(spoil(means, rng), spoil(np.ones(m), rng), prices, m - 1, lowest, partners)
        assert_within(partners, 0, m)


CHECKS = [screens, screens_beside_a_writer, top_m, draws, runners_up, rows_without_a_label, halves, batches, merges]


@pytest.mark.parametrize("check", [check.__name__ for check in CHECKS])
def test_no_value_leads_a_kernel_astray(check):
    script = f"import numpy, test_overwritten; numpy.seterr(all='ignore'); test_overwritten.{check}(); print('held')"
    assert run(script, cwd=Path(__file__).parent) == "held"


def test_spare_lanes_leave_no_trace():
    """They repeat the last row, but may differ from it: it can change between two reads."""

    @numba.njit
    def ties(kept, rows, labels, upper, lower, losses):
        return renew(kept, rows, 0, 3, (load(labels, 0), load(upper, 0), load(lower, 0)), losses)

    kept = np.zeros(16, np.float32), np.zeros(16, np.int32)
    rows = np.minimum(np.arange(16, dtype=np.uint32), 2)
    upper, lower = np.zeros(16, np.float32), np.ones(16, np.float32)
    upper[15] = np.nan
    assert ties(kept, rows, np.arange(16, dtype=np.int32), upper, lower, Losses(upper, upper, 1.0, 0)) == 0
    assert kept[1][:3].tolist() == [0, 1, 2]
    assert kept[0][2] == kept[0][0] > 0.9

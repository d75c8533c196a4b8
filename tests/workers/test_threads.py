"""Concurrent callers, small calls, errors and stopping."""

import asyncio
import gc
import signal
import sys
import threading
import time
import tracemalloc
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from crowding import ALL_WORKERS
from oracle import bits
from processes import PATIENCE, posix_only, run

from kmeans_engine import FitCancelled, KMeansClustering, KMeansModel, KMeansParallel, StreamingKMeans
from kmeans_engine.workers.pool import THREAD_NANOSECONDS, WorkerPool

POINTS = np.random.default_rng(0).random((20_000, 8), np.float32)
CLUSTERING = KMeansClustering(16, workers=3, stop="max-iterations(8)")
SPANS = [slice(at, at + 1) for at in range(40)]


def busy_pool(workers):
    pool = WorkerPool(workers)
    pool.expect(workers * THREAD_NANOSECONDS)
    return pool


@pytest.fixture(autouse=True)
def no_thread_outlives_a_test():
    before = threading.enumerate()
    yield
    assert threading.enumerate() == before


@pytest.fixture
def started_threads(monkeypatch):
    started, start = [], threading.Thread.start
    monkeypatch.setattr(threading.Thread, "start", lambda thread: started.append(thread) or start(thread))
    return started


@pytest.mark.parametrize(("d", "k"), [(8, 16), (2, 300), (140, 20)])
def test_threads_that_share_settings_and_a_model_get_the_bits_they_would_get_alone(d, k):
    tables = np.random.default_rng(0).random((6, 4000, d))
    clustering = KMeansClustering(k, workers=2, stop="max-iterations(4)")
    alone = [clustering.fit(table) for table in tables]
    labels, shared = [alone[0].model.predict(table) for table in tables], KMeansModel(alone[0].centroids)
    with ThreadPoolExecutor(6) as pool:
        assert list(map(bits, pool.map(clustering.fit, tables))) == list(map(bits, alone))
        np.testing.assert_array_equal(list(pool.map(shared.predict, [*tables] * 4)), labels * 4)


def test_threads_may_make_the_first_import_and_the_first_call_together():
    script = """
        import threading
        from concurrent.futures import ThreadPoolExecutor
        import kmeans_engine

        def first_call(name):
            together.wait()
            getattr(kmeans_engine, name)
            return kmeans_engine.KMeansClustering(2, policy="random").fit([[0], [1], [10], [11]]).cost

        together = threading.Barrier(len(kmeans_engine.__all__))
        print(set(ThreadPoolExecutor(together.parties).map(first_call, kmeans_engine.__all__)))
    """
    assert run(script) == "{1.0}"


def test_small_calls_start_no_thread(started_threads):
    points = np.random.default_rng(0).random((100, 4))
    model = KMeansClustering(3, workers=8, standardize=True).fit(points).model
    for method in (model.predict, model.nearest, model.distances, model.cost):
        method(points, workers=8), method(points[0], workers=8)
    StreamingKMeans(3, workers=8).update(points).update(points)
    assert started_threads == []


@pytest.mark.parametrize("workers", [1, 3])
def test_a_large_fit_uses_its_workers_and_no_more(started_threads, workers):
    KMeansClustering(64, workers=workers, stop="max-iterations(2)").fit(np.tile(POINTS, (5, 1)))
    assert len(started_threads) == workers - 1


@pytest.mark.parametrize(("cpus", "threads"), [(1, 0), (2, 1), (5, 4)])
def test_there_are_no_more_workers_than_cpus(monkeypatch, started_threads, cpus, threads):
    monkeypatch.setattr("kmeans_engine.workers.pool.available_cpus", lambda: cpus)
    KMeansClustering(64, workers=16, stop="max-iterations(2)").fit(np.tile(POINTS, (5, 1)))
    assert len(started_threads) == threads


def test_threads_start_as_the_work_grows(started_threads):
    with WorkerPool(4) as pool:
        for expected, threads in [(0.5, 0), (0.75, 1), (1, 2), (100, 3)]:
            pool.expect(expected * THREAD_NANOSECONDS)
            assert list(pool.map(lambda span: span.start, SPANS)) == list(range(40))
            assert len(started_threads) == threads


def test_an_error_in_a_worker_reaches_the_caller():
    caller, failed = threading.current_thread(), threading.Event()

    def job(block):
        if threading.current_thread() is not caller:
            failed.set()
            raise LookupError("from a worker")
        return failed.wait(PATIENCE)

    with pytest.raises(LookupError, match="from a worker"):
        KMeansClustering(2, workers=2, policy=lambda k, points, rng: list(points.map(job, 1e4))).fit(POINTS)


def test_the_error_of_the_earliest_block_is_the_one_raised():
    later_failed = threading.Event()

    def job(span):
        later_failed.wait(PATIENCE) if span.start == 0 else later_failed.set() if span.start == 3 else None
        raise LookupError(f"block {span.start}")

    for _ in range(20):
        later_failed.clear()
        with pytest.raises(LookupError, match="block 0"), busy_pool(3) as pool:
            list(pool.map(job, SPANS))


def test_a_job_whose_error_was_caught_does_not_fail_the_next():
    with busy_pool(2) as pool:
        for _ in range(50):
            with pytest.raises(ZeroDivisionError):
                list(pool.map(lambda span: 1 / 0, SPANS))
            assert list(pool.map(lambda span: span.start, SPANS)) == list(range(40))


def test_jobs_may_run_jobs_and_fail_in_them():
    script = """
        import time
        from kmeans_engine.workers.pool import WorkerPool

        def inner(span):
            time.sleep(1e-4)
            return 1 // (span.start != failing)

        spans = [slice(at, at + 1) for at in range(8)]
        for failing in [None, *range(8)] * 8:
            try:
                with WorkerPool(3) as pool:
                    pool.expect(1e12)
                    assert list(pool.map(lambda _: sum(pool.map(inner, spans)), spans)) == [8] * 8
            except ZeroDivisionError:
                continue
            assert failing is None
        print("done")
    """
    assert run(script, prelude=ALL_WORKERS) == "done"


def test_an_error_in_a_callback_reaches_the_caller_and_the_next_fit_works():
    expected = bits(CLUSTERING.fit(POINTS))
    with pytest.raises(ZeroDivisionError):
        CLUSTERING.fit(POINTS, on_iteration=lambda iteration: 1 / (iteration.number - 3))
    assert bits(CLUSTERING.fit(POINTS)) == expected


class Countdown:
    """An event that is set from the moment when it has been looked at this often."""

    def __init__(self, looks):
        self.looks = looks

    def is_set(self):
        self.looks -= 1
        return self.looks < 0


@pytest.mark.parametrize("options", [{}, {"policy": KMeansParallel()}, {"standardize": True, "sample": 9000}])
def test_a_fit_can_be_cancelled_at_any_stage(options):
    clustering = KMeansClustering(16, workers=2, stop="max-iterations(3)", **options)
    expected, stage = bits(clustering.fit(POINTS)), 0
    while True:
        try:
            result = clustering.fit(POINTS, cancel=(cancel := Countdown(stage)))
            break
        except FitCancelled:
            stage += 1 + stage // 20
    assert cancel.looks >= 0  # no fit that saw the event set went on
    assert stage > 10
    assert bits(result) == expected


def test_no_iteration_follows_a_cancel_and_a_late_one_spares_the_result():
    cancel, seen = threading.Event(), []
    result = CLUSTERING.fit(POINTS, cancel=cancel)
    with pytest.raises(FitCancelled):
        CLUSTERING.fit(POINTS, cancel=cancel, on_iteration=lambda iteration: seen.append(iteration) or cancel.set())
    assert len(seen) == 1
    assert sum(map(len, result.clusters.values())) == len(POINTS)


@posix_only
@pytest.mark.parametrize("policy", ["random", "kmeans++"])
def test_ctrl_c_at_any_moment_ends_a_fit_and_the_next_one_works(policy):
    points = np.random.default_rng(0).random((40_000, 32), np.float32)
    clustering = KMeansClustering(200, policy=policy, workers=2, stop="max-iterations(3)")
    expected = bits(clustering.fit(points))

    def fit_until_interrupted(seconds):
        signal.setitimer(signal.ITIMER_REAL, seconds)
        for _ in range(100):
            clustering.fit(points)

    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        for seconds in np.geomspace(1e-4, 0.05, 25):
            with pytest.raises(KeyboardInterrupt):
                fit_until_interrupted(seconds)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
    assert bits(clustering.fit(points)) == expected


def test_an_ended_thread_leaves_no_callback_in_which_a_ctrl_c_would_be_lost():
    with busy_pool(2) as pool:
        list(pool.map(str, SPANS))
        [thread] = [each for each in threading.enumerate() if each.name == "CentroidCalculator"]
    assert weakref.getweakrefs(thread) == []


@pytest.mark.parametrize("moment", ["start", "join"])
def test_ctrl_c_as_a_thread_starts_or_is_joined_leaves_none_behind(moment, monkeypatch):
    """Python then takes the thread for one that has not started, or has ended, although it is running."""
    run, original = threading.Thread.run, getattr(threading.Thread, moment)

    def interrupted(thread):
        if threading.current_thread() is not threading.main_thread():  # no other gets a signal
            return original(thread)
        if moment == "start":
            original(thread)
        thread.is_alive = lambda: False
        raise KeyboardInterrupt

    monkeypatch.setattr(threading.Thread, "run", lambda thread: run(thread) or time.sleep(0.05))
    monkeypatch.setattr(threading.Thread, moment, interrupted)
    before = threading.enumerate()
    with pytest.raises(KeyboardInterrupt), busy_pool(3) as pool:
        list(pool.map(str, SPANS))
    assert threading.enumerate() == before


def test_an_event_loop_runs_beside_a_fit_and_can_cancel_it():
    async def main():
        cancel, fitting = threading.Event(), threading.Event()
        endless = KMeansClustering(16, workers=2, restarts=10**9)
        work = asyncio.to_thread(endless.fit, POINTS, cancel=cancel, on_iteration=lambda _: fitting.set())
        task = asyncio.create_task(work)
        while not (fitting.is_set() or task.done()):
            await asyncio.sleep(0.001)
        cancel.set()
        await task

    with pytest.raises(FitCancelled):
        asyncio.run(main())


def test_fits_and_predictions_leave_no_memory_behind():
    def work(rounds):
        for seed in range(rounds):
            model = KMeansClustering(3, seed=seed).fit(POINTS[:100]).model
            model.predict(POINTS[seed]), model.nearest(POINTS), stream.update(POINTS[:100]).model
        gc.collect()
        # Python's bounded cache of attribute names slowly fills with strings that numba makes on each call.
        (getattr(sys, "_clear_internal_caches", None) or sys._clear_type_cache)()
        return tracemalloc.get_traced_memory()[0]

    stream = StreamingKMeans(3)
    work(2)
    tracemalloc.start()
    try:
        early, late = work(20), work(200)
    finally:
        tracemalloc.stop()
    assert late - early < 20_000

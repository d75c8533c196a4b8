"""The queue under many more workers than cores, with cancels, Ctrl-C, errors and forks at random moments.

Each check runs in a process of its own, where a crash or a hang is only a failed test. For a longer run:
`PYTHONPATH=tests python tests/workers/test_stress.py CHECK ROUNDS`.
"""

import os
import signal
import sys
import threading
import time
import traceback
from contextlib import contextmanager, nullcontext
from unittest import mock

import numpy as np
import pytest
from crowding import MANY_CPUS, crowd_workers
from oracle import KINDS, bits
from processes import PATIENCE, holds_in_a_child, output, posix_only, started
from scipy.sparse import csr_array

from kmeans_engine import FitCancelled, KMeansClustering
from kmeans_engine.kernels.queue.jobs import GO_ON, STOP, Step, job
from kmeans_engine.kernels.queue.system import add, read
from kmeans_engine.workers.plan import Plan
from kmeans_engine.workers.pool import WorkerPool

DONE, OUT_OF_TURN, LAPS = range(3)

with mock.patch("kmeans_engine.kernels.compiler.jit.keep_on_disk"):  # the cache would not notice a change to this file

    @job
    def count(block, worker, runs, busy, words, before, size, lap, spins):
        """Count a run of this block. All `before` blocks of this lap's earlier steps must be done, and no later one."""
        first = words[LAPS] * lap + before
        alone = add(busy, worker, 1) == 0
        runs[before + block] += 1
        for _ in range(spins * (block % 3)):
            read(words, DONE)
        add(busy, worker, -1)
        if not (first <= add(words, DONE, 1) < first + size and alone):
            add(words, OUT_OF_TURN, 1)
        return 0

    @job
    def end_lap(block, worker, words, laps):
        words[LAPS] += 1
        return STOP if words[LAPS] == laps else GO_ON


class Laps:
    """A plan of random steps that repeats, and counts what is run."""

    def __init__(self, rng, laps):
        sizes = rng.choice([1, 2, 3, 15, 64, 65, 300], rng.integers(1, 6)).tolist()
        self.runs, self.words = np.zeros(sum(sizes), np.int64), np.zeros(3, np.int64)
        shared = self.runs, np.zeros(MANY_CPUS, np.int64), self.words
        steps = [
            Step(count(*shared, sum(sizes[:at]), size, sum(sizes), int(rng.choice([0, 300, 30_000]))), size)
            for at, size in enumerate(sizes)
        ]
        self.plan = Plan([*steps, Step(end_lap(self.words, laps), decides=True)], repeats=True)

    def assert_in_order(self):
        assert self.words[OUT_OF_TURN] == 0
        assert self.runs.sum() == self.words[DONE]
        assert set(self.runs - self.words[LAPS]) <= {0, 1}


def crowd(rng, cancel=None):
    pool = WorkerPool(int(rng.integers(16, MANY_CPUS + 1)), cancel)
    pool.expect(1e12)
    return pool


def assert_no_worker_is_left():
    assert [thread for thread in threading.enumerate() if thread.name == "CentroidCalculator"] == []


@contextmanager
def cancelled_soon(rng):
    cancel = threading.Event()
    (timer := threading.Timer(10 ** rng.uniform(-4, -1.5), cancel.set)).start()
    with pytest.raises(FitCancelled):
        yield cancel
    timer.join()


@contextmanager
def interrupted_soon(rng):
    """A Ctrl-C comes a little later if it falls where Python itself mishandles one.

    `Thread.start` can be left holding a lock, and the callback for a thread's weak reference swallows errors.
    """

    def interrupt(_, frame):
        starting = any(each.f_code is threading.Thread.start.__code__ for each, _ in traceback.walk_stack(frame))
        if starting or frame.f_globals["__name__"] == "_weakrefset":
            signal.setitimer(signal.ITIMER_REAL, 1e-4)
        else:
            raise KeyboardInterrupt

    signal.signal(signal.SIGALRM, interrupt)
    try:
        signal.setitimer(signal.ITIMER_REAL, 10 ** rng.uniform(-4, -1.5))
        yield None
    except KeyboardInterrupt:
        return
    raise AssertionError("The Ctrl-C was lost.")


def random_fit(rng):
    """A function that fits on a crowd of workers, and the bits that one worker gets."""
    d, k = [(2, 200), (6, 12), (48, 40), (100, 130)][rng.integers(4)]
    points = KINDS["clustered"](rng, 120_000 // (d + 4), d)
    points = csr_array(points * (points > 4)) if rng.random() < 0.25 else points
    settings = {"stop": "max-iterations(6)", "policy": rng.choice(["kmeans++", "kmeans||"]).item()}
    clustering = KMeansClustering(k, workers=int(rng.integers(16, MANY_CPUS + 1)), **settings)
    expected = bits(KMeansClustering(k, workers=1, **settings).fit(points))
    return lambda **options: bits(clustering.fit(points, **options)), expected


def each_block_runs_once_and_in_turn(rng):
    with crowd(rng) as pool:
        for _ in range(10):
            laps = Laps(rng, wanted := int(rng.integers(1, 20)))
            pool.run(laps.plan)
            laps.assert_in_order()
            assert (laps.runs == wanted).all()
            time.sleep(rng.choice([0, 1e-4, 2e-3]))  # workers are met spinning, dozing off and asleep


def nothing_is_touched_after_a_stop(rng):
    laps = Laps(rng, -1)
    stopping = interrupted_soon if os.name == "posix" and rng.random() < 0.5 else cancelled_soon
    with stopping(rng) as cancel, crowd(rng, cancel) as pool:
        pool.run(laps.plan)
    assert_no_worker_is_left()
    laps.assert_in_order()
    laps.runs.fill(0)
    time.sleep(0.002)
    assert not laps.runs.any()


def the_first_error_is_raised_and_the_pool_goes_on(rng):
    def call(item):
        calls.append(item)
        time.sleep(1e-4 * (item % 7 == 0))
        if item in failing:
            raise LookupError(item)
        return sum(pool.map(abs, [item, -item]))

    with crowd(rng) as pool:
        for errors in (3, 0, 1):
            calls, results, failing = [], [], set(rng.integers(600, size=errors).tolist())
            with pytest.raises(LookupError, match=f"^{min(failing)}$") if errors else nullcontext():
                results.extend(pool.map(call, range(600)))
            assert results == [2 * item for item in range(min(failing, default=600))]
            assert len(calls) == len(set(calls))


def fits_keep_their_bits_between_stops(rng):
    fit, expected = random_fit(rng)
    for stopping in [cancelled_soon, interrupted_soon] if os.name == "posix" else [cancelled_soon]:
        with stopping(rng) as cancel:
            for _ in range(1000):
                assert fit(cancel=cancel) == expected
        assert_no_worker_is_left()
    assert fit() == expected


def a_child_of_another_thread_can_fit(rng):
    fit, expected = random_fit(rng)
    done, found = threading.Event(), []

    def keep_fitting():
        while not done.is_set() or not found:
            found.append(fit() == expected)

    (thread := threading.Thread(target=keep_fitting)).start()
    time.sleep(rng.uniform(0, 0.03))
    held = holds_in_a_child(lambda: fit() == expected)
    done.set()
    thread.join()
    assert held
    assert set(found) == {True}


def a_child_goes_on_with_the_fit(rng):
    fit, expected = random_fit(rng)
    children, number = [], rng.integers(1, len(expected[-1]) + 1)
    same = False
    try:
        same = fit(on_iteration=lambda iteration: iteration.number == number and children.append(os.fork())) == expected
    finally:
        if children == [0]:
            os._exit(0 if same and threading.active_count() == 1 else 1)
    assert same
    assert os.waitpid(children[0], 0)[1] == 0


ROUNDS = {
    each_block_runs_once_and_in_turn: 2,
    nothing_is_touched_after_a_stop: 20,
    the_first_error_is_raised_and_the_pool_goes_on: 5,
    fits_keep_their_bits_between_stops: 5,
    a_child_of_another_thread_can_fit: 3,
    a_child_goes_on_with_the_fit: 3,
}
FORKING = a_child_of_another_thread_can_fit, a_child_goes_on_with_the_fit


@pytest.mark.parametrize("check", [pytest.param(each, marks=[posix_only] * (each in FORKING)) for each in ROUNDS])
def test_under_stress(check):
    with started(__file__, check.__name__, ROUNDS[check]) as process:
        assert output(process) == "held"


@pytest.mark.skipif(not hasattr(time, "pthread_getcpuclockid"), reason="needs each thread's CPU time")
def test_idle_workers_sleep():
    """Threads that kept spinning would between them use a core for as long as the pause lasts."""
    before = set(threading.enumerate())
    with WorkerPool(8) as pool:
        pool.expect(1e12)
        assert list(pool.map(abs, range(100))) == list(range(100))
        while sum(thread.is_alive() for thread in set(threading.enumerate()) - before) < pool.workers - 1:
            time.sleep(0.001)  # workers start each other
        clocks = [time.pthread_getcpuclockid(thread.ident) for thread in set(threading.enumerate()) - before]
        used = sum(map(time.clock_gettime, clocks))
        time.sleep(0.3)
        assert len(clocks) == 7
        assert sum(map(time.clock_gettime, clocks)) - used < 0.02


def test_the_owner_sleeps_while_another_worker_holds_the_last_block():
    owner, taken = threading.get_ident(), threading.Event()

    def call(_):
        if threading.get_ident() == owner:
            assert taken.wait(PATIENCE)
        else:
            taken.set()
            time.sleep(pause)

    with WorkerPool(2) as pool:
        pool.expect(1e12)
        for pause in (0, 0.4):  # noqa: B007 - the first round loads the compiled code
            taken.clear()
            used = time.thread_time()
            list(pool.map(call, range(2)))
        assert time.thread_time() - used < 0.04


if __name__ == "__main__":
    crowd_workers(pytest.MonkeyPatch())
    with crowd(np.random.default_rng(0)) as first:  # so that no Ctrl-C falls into the compiler
        first.run(Laps(np.random.default_rng(0), 1).plan)
    for seed in range(int(sys.argv[2])):
        globals()[sys.argv[1]](np.random.default_rng(seed))
        assert_no_worker_is_left()
    print("held")

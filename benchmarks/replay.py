"""A simulation of many workers: a fit's real jobs are timed one block at a time, and then laid out on ideal cores.

All that the owner does between plans counts as serial, and so does each step of a lone block. Cores share no memory
bandwidth and no cache here, so a real machine gains less.
"""

import heapq
from collections.abc import Callable, Iterator, Sequence
from time import perf_counter_ns
from typing import Any

import numba
import numpy as np

from kmeans_engine import KMeansClustering
from kmeans_engine.kernels.queue.jobs import STOP, call
from kmeans_engine.kernels.queue.system import now
from kmeans_engine.points.local import GivenPoints
from kmeans_engine.runtime.types import Array
from kmeans_engine.workers.plan import Plan
from kmeans_engine.workers.pool import WorkerPool

# Assumed costs, in nanoseconds
_STEP = 1000  # handing a step to the others, and hearing back
_STEP_A_WORKER = 60  # writing its lane
_PYTHON_BLOCK = 15_000  # the GIL, for each block of a function in Python
_FIRST_THREAD = 100_000  # the owner waits for it to start
_THREAD_END = 25_000  # each takes the GIL to end


@numba.njit
def _timed(table: Array, repeats: bool, counts: Array, times: Array) -> tuple[int, int]:
    """Run a plan in this thread. Returns how many steps and blocks it noted."""
    step = steps = blocks = 0
    while repeats or step < len(table):
        job, count, first, decides = table[step % len(table)]
        answer = 0
        for block in range(count):
            began = now()
            answer = call(job, first + block, 0)
            times[blocks + block] = now() - began
        counts[steps] = count
        steps += 1
        blocks += count
        if (decides and answer == STOP) or steps == len(counts) or blocks + table[:, 1].max() > len(times):
            break
        step += 1 + (answer if decides else 0)
    return steps, blocks


class Recorder(WorkerPool):
    """Has jobs cut for some workers, but runs them alone.

    Attributes:
        steps: The nanoseconds of each block of each step.
        in_jobs: The nanoseconds spent in those, and in timing them.
    """

    def __init__(self, workers: int) -> None:
        super().__init__()
        self.workers = workers
        self.steps: list[Array] = []
        self.in_jobs = 0
        self._counts = np.zeros(2**20, np.int64)
        self._times = np.zeros(2**23, np.int64)
        self._in_python = False

    def run(self, plan: Plan, python_job: Callable[[int], None] | None = None) -> None:
        if self._in_python:
            super().run(plan)
            return
        began = perf_counter_ns()
        steps, blocks = _timed(plan.table, plan.repeats, self._counts, self._times)
        assert max(steps / len(self._counts), blocks / len(self._times)) < 0.9, "the plan is too long to record"
        self.steps += np.split(self._times[:blocks].copy(), np.cumsum(self._counts[: steps - 1]))
        self.in_jobs += perf_counter_ns() - began

    def map(self, function: Callable[[Any], Any], items: Sequence[Any]) -> Iterator[Any]:
        if self._in_python or len(items) < 2:
            return map(function, items)
        results, times = [], []
        self._in_python = True
        for item in items:
            began = perf_counter_ns()
            results.append(function(item))
            times.append(perf_counter_ns() - began)
        self._in_python = False
        self.steps.append(np.maximum(np.array(times) - _PYTHON_BLOCK, 0))
        self.in_jobs += int(self.steps[-1].sum())
        return iter(results)


def replay(clustering: KMeansClustering, points: Array, workers: int) -> tuple[float, float, float]:
    """A fit's seconds on one worker, its serial share, and its simulated seconds on this many."""
    recorder = Recorder(workers)
    began = perf_counter_ns()
    clustering.fit_opened(GivenPoints(points, pool=recorder))
    python = perf_counter_ns() - began - recorder.in_jobs
    serial = python + sum(int(step[0]) for step in recorder.steps if len(step) == 1)
    shared = [step for step in recorder.steps if len(step) > 1]
    alone = serial + sum(int(step.sum()) for step in shared)
    handing = len(shared) * (_STEP + _STEP_A_WORKER * workers) + _FIRST_THREAD + _THREAD_END * (workers - 1)
    return alone / 1e9, serial / alone, (serial + handing + sum(_span(step, workers) for step in shared)) / 1e9


def _span(times: Array, workers: int) -> int:
    """How long a step takes when each block goes to the worker that is free first."""
    free = [0] * min(workers, len(times))
    for time in times.tolist():
        heapq.heapreplace(free, free[0] + time)
    return max(free)

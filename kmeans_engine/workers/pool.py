"""The pool of workers. `kernels/queue/loop.py` has the queue that they consume, and why it is sound."""

import os
from collections.abc import Callable, Iterator, Sequence
from threading import Event, get_ident
from typing import Any, TypeVar

from kmeans_engine.kernels.queue import loop
from kmeans_engine.kernels.queue.jobs import IN_PYTHON, Job, Step
from kmeans_engine.runtime.cpus import available_cpus
from kmeans_engine.runtime.types import Array
from kmeans_engine.workers.crew import Crew
from kmeans_engine.workers.plan import Plan

Item = TypeVar("Item")
Result = TypeVar("Result")

PATIENCE_NANOSECONDS = 10_000_000
"""After this long the owner returns to Python, once its block is done, to notice a cancel or a Ctrl-C."""

THREAD_NANOSECONDS = 1_000_000
"""A thread is started for each this much work. Starting and joining one takes a quarter of that."""

_BLOCKS_AHEAD = 8
"""The bound on `map`: how many results for each worker may wait for their turn."""

_PYTHON_JOB = Job(IN_PYTHON)


class FitCancelled(Exception):
    """The `cancel` event was set before the fit ended."""


class WorkerPool:
    """Workers for the length of a `with` block.

    The caller's thread, the *owner*, is one of them. The others start once there is enough work for them, so a
    small fit starts none. Outside the `with` block, within a job and in any other thread, the caller works alone.

    Attributes:
        workers: How many there may be. Threads beyond the CPUs would only take turns, so there are no more than those.
    """

    def __init__(self, workers: int = 1, cancel: Event | None = None) -> None:
        if cancel is not None and not hasattr(cancel, "is_set"):
            raise TypeError(f"cancel={cancel!r} is not an event; pass a threading.Event.")
        self.workers = workers if workers == 1 else min(workers, available_cpus())
        self._cancel = cancel
        self._owner = get_ident() if self.workers > 1 else None
        self._expected = 0.0
        self._crew: Crew | None = None

    def __enter__(self) -> "WorkerPool":
        return self

    def __exit__(self, *_: object) -> None:
        self._owner = None
        self._cancel = None
        self._dismiss()

    def __reduce__(self) -> tuple[Any, ...]:
        """Threads stay behind when a point set or a result is pickled."""
        return WorkerPool, ()

    def expect(self, nanoseconds: float) -> None:
        """Say that about this much work which could be shared is coming. It decides only when threads start."""
        self._expected += nanoseconds

    def run(self, plan: Plan, python_job: Callable[[int], None] | None = None) -> None:
        """Take the steps of a plan. `python_job` gets the blocks of any step that has no compiled job."""
        self.check_cancel()
        if not (plan.shared and get_ident() == self._owner):
            self._work(loop.new_queue(1), plan, python_job, lambda _: PATIENCE_NANOSECONDS)
            return
        owner = self._owner
        try:
            self._owner = None  # a job that starts another runs it alone
            if self._crew is None or self._crew.process != os.getpid():
                self._crew = Crew(self.workers)
            self._crew.plan, self._crew.python_job = plan, python_job
            self._work(self._crew.queue, plan, python_job, self._staff)
        except BaseException:
            self._dismiss()
            raise
        finally:
            self._owner = owner

    def map(self, function: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
        """Yield `function(item)` for each item in order. Calls may run side by side. The first item to fail raises."""
        if len(items) < 2 or self._expected < THREAD_NANOSECONDS or get_ident() != self._owner:
            for item in items:
                self.check_cancel()
                yield function(item)
            return
        outcomes: dict[int, tuple[Any, BaseException | None]] = {}
        owner = get_ident()

        def call(number: int) -> None:
            try:
                outcomes[number] = function(items[number]), None
            except BaseException as error:
                if get_ident() == owner and not isinstance(error, Exception):
                    raise  # a Ctrl-C does not wait for its turn
                outcomes[number] = None, error

        wave = _BLOCKS_AHEAD * self.workers
        for first in range(0, len(items), wave):
            count = min(wave, len(items) - first)
            self.run(Plan([Step(_PYTHON_JOB, count, first)]), call)
            for number in range(first, first + count):
                result, error = outcomes.pop(number)
                if error is not None:
                    raise error
                yield result

    def check_cancel(self) -> None:
        """Called between blocks, and before other steps that can take long."""
        if self._cancel is not None and self._cancel.is_set():
            raise FitCancelled("The fit was cancelled through its `cancel` event.")

    def _staff(self, outlasted: bool) -> int:
        """Start the threads that the work is worth, which is more if it has `outlasted` the owner's patience.

        Returns the patience for the owner's next turn.
        """
        assert self._crew is not None
        if outlasted and self._crew.size < self.workers:
            self._expected = max(2 * self._expected, THREAD_NANOSECONDS)
        self._crew.grow(min(self.workers, 1 + int(self._expected / THREAD_NANOSECONDS)))
        return (
            PATIENCE_NANOSECONDS if self._crew.size == self.workers else min(PATIENCE_NANOSECONDS, THREAD_NANOSECONDS)
        )

    def _work(self, queue: Array, plan: Plan, python_job: Any, patience: Callable[[bool], int]) -> None:
        block = loop.begin(queue, plan.table, plan.repeats, patience(False))
        while block != loop.ENDED:
            self.check_cancel()
            paused = block == loop.PAUSED
            if not paused:
                python_job(block)
            block = loop.work(queue, loop.OWNER, int(not paused), patience(paused))

    def _dismiss(self) -> None:
        try:
            if self._crew is not None and self._crew.process == os.getpid():  # a forked child has none of the threads
                self._crew.end()
        finally:
            self._crew = None  # a closed queue would skip every later plan

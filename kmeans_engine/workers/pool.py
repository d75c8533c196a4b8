"""The pool of calculators."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from queue import Empty, SimpleQueue
from threading import Event, Thread, get_ident
from time import perf_counter
from typing import Any, TypeVar

from kmeans_engine.engine.calculator import CentroidCalculator, Task

Result = TypeVar("Result")

_BLOCKS_AHEAD = 3
"""The queue's bound: how many blocks a worker may be queued, in hand or waiting for their turn to merge."""

_SECONDS_ALONE = 0.0004
"""Starting and joining a thread takes about this long, so a job of just two blocks starts none sooner."""


class FitCancelled(Exception):
    """The `cancel` event was set before the fit ended."""


class CalculatorPool:
    """Up to `workers` calculators, for the length of a `with` block.

    The caller's thread is one of them. The others start when a job first has blocks for them, so a
    small fit starts none. Outside the `with` block, and in any other thread, the caller does all the work.
    """

    def __init__(self, workers: int = 1, cancel: Event | None = None) -> None:
        self._workers, self._cancel, self._owner = workers, cancel, get_ident()
        self._queue: SimpleQueue[Task | None] = SimpleQueue()
        self._threads: list[Thread] = []
        self._worth_threads = perf_counter() + _SECONDS_ALONE

    def __enter__(self) -> "CalculatorPool":
        return self

    def __exit__(self, *_: object) -> None:
        self._workers, self._cancel = 1, None
        while self._threads and self._take():  # blocks left by an error
            pass
        for _thread in self._threads:
            self._queue.put(None)
        for thread in self._threads:
            if thread.ident is not None:
                thread.join()
        self._threads.clear()

    def __reduce__(self) -> tuple[Any, ...]:
        """Threads stay behind when a point set or a result is pickled."""
        return CalculatorPool, ()

    def map(self, job: Callable[[slice], Result], spans: Sequence[slice]) -> Iterator[Result]:
        """Run a job on each block, and yield the results in block order. The first block to fail raises."""
        worth_sharing = len(spans) > 2 or (len(spans) == 2 and perf_counter() > self._worth_threads)
        if worth_sharing and self._workers > 1 and get_ident() == self._owner:
            yield from self._share(job, spans)
        else:
            for span in spans:
                self.check_cancel()
                yield job(span)

    def _share(self, job: Callable[[slice], Result], spans: Sequence[slice]) -> Iterator[Result]:
        while len(self._threads) < min(self._workers, len(spans)) - 1:
            # As a daemon it cannot hang the process's exit, should a Ctrl-C cut `__exit__` short.
            thread = Thread(target=CentroidCalculator(self._queue).run, name="CentroidCalculator", daemon=True)
            self._threads.append(thread)
            thread.start()
        replies: SimpleQueue[tuple[int, Any, BaseException | None]] = SimpleQueue()
        waiting: dict[int, tuple[Result, BaseException | None]] = {}
        sent = 0
        for turn in range(len(spans)):
            while sent < min(len(spans), turn + _BLOCKS_AHEAD * self._workers):
                self._queue.put(Task(sent, job, spans[sent], replies))
                sent += 1
            while turn not in waiting:
                self.check_cancel()
                if replies.empty() and (task := self._take()):
                    task.run(Exception)  # a Ctrl-C does not wait for its turn
                else:
                    number, result, error = replies.get()
                    waiting[number] = result, error
            result, error = waiting.pop(turn)
            if error is not None:
                raise error
            yield result

    def _take(self) -> Task | None:
        with suppress(Empty):
            return self._queue.get_nowait()
        return None

    def check_cancel(self) -> None:
        """Called between blocks, and before other steps that can take long."""
        if self._cancel is not None and self._cancel.is_set():
            raise FitCancelled("The fit was cancelled through its `cancel` event.")

"""The threads behind a pool: starting them, and making sure that they have ended."""

import os
import threading
import time
from contextlib import suppress
from threading import Thread
from typing import Any

from kmeans_engine.kernels.queue import loop
from kmeans_engine.kernels.queue.system import free_lock, new_lock
from kmeans_engine.workers.plan import Plan

_STRAGGLER_SECONDS = 1.0
"""How long to wait for a thread that cannot be joined. It may never have started."""


class Crew:
    """A queue and its threads. They refer to the crew, and it to the plan, so no job's memory goes before they end."""

    def __init__(self, workers: int) -> None:
        self.process = os.getpid()
        self.plan: Plan | None = None
        self.python_job: Any = None
        self.queue = loop.new_queue(workers)
        self._locks: list[int] = []
        self._threads: list[Thread] = []

    @property
    def size(self) -> int:
        """The workers so far, the owner included."""
        return len(self._locks)

    def grow(self, workers: int) -> None:
        """Start threads until there are this many workers, the owner included."""
        new = range(self.size, workers)
        for worker in new:
            self._locks.append(new_lock())
            loop.enrol(self.queue, worker, self._locks[worker])
        self._start([worker for worker in new if worker != loop.OWNER], self._threads)

    def end(self) -> None:
        try:
            loop.close(self.queue)
            _join(self._threads)
        finally:
            if self._threads_have_ended():
                while self._locks:
                    free_lock(self._locks.pop())
                _forget(self._threads)

    def _threads_have_ended(self) -> bool:
        """After a Ctrl-C within its `start` or `join`, a thread may run although it says that it is not alive."""
        deadline = time.monotonic() + _STRAGGLER_SECONDS
        while self._threads and not set(self._threads).isdisjoint(threading.enumerate()):
            if time.monotonic() > deadline:
                return False
            loop.close(self.queue)
            time.sleep(1e-4)
        return True

    def _start(self, workers: list[int], threads: list[Thread]) -> None:
        """Start the first of these workers, which starts the others. So the owner waits for only one."""
        if workers:
            # As a daemon it cannot hang the process's exit, should a Ctrl-C cut `end` short.
            threads.append(Thread(target=self._serve, args=workers, name="CentroidCalculator", daemon=True))
            with suppress(RuntimeError):  # the system has no more threads, and the others take over their lanes
                threads[-1].start()

    def _serve(self, worker: int, *others: int) -> None:
        started: list[Thread] = []
        self._start(list(others[::2]), started)
        self._start(list(others[1::2]), started)
        block = loop.work(self.queue, worker, 0, 0)
        while block != loop.ENDED:
            self.python_job(block)
            block = loop.work(self.queue, worker, 1, 0)
        _join(started)


def _join(threads: list[Thread]) -> None:
    for thread in threads:
        if thread.is_alive():
            thread.join()


def _forget(ended: list[Thread]) -> None:
    """Python keeps threads in a weak set, and drops a Ctrl-C that arrives in the callback which takes one out."""
    known: Any = getattr(threading, "_dangling", set())
    for thread in ended:
        known.discard(thread)

"""The worker."""

from collections.abc import Callable
from queue import SimpleQueue
from typing import Any, NamedTuple

import numpy as np

from kmeans_engine.engine.multiset import LocalMultiset
from kmeans_engine.kernels.assign.screen import Moves, Screen
from kmeans_engine.points.blocks import Block
from kmeans_engine.runtime.types import Array


class Task(NamedTuple):
    """A job to do on one block, and where to send `(number, result, error)`."""

    number: int
    job: Callable[[slice], Any]
    span: slice
    replies: SimpleQueue[tuple[int, Any, BaseException | None]]

    def run(self, caught: type[BaseException]) -> None:
        """Do the job. An error of this class goes back to whoever sent the task."""
        try:
            self.replies.put((self.number, self.job(self.span), None))
        except caught as error:
            self.replies.put((self.number, None, error))


class CentroidCalculator:
    """Takes blocks of points from a bounded queue and returns their local cluster multisets.

    Seeding and prediction send their jobs through the same queue.
    """

    def __init__(self, queue: SimpleQueue[Task | None]) -> None:
        self._queue = queue

    def run(self) -> None:
        """Work until the queue yields None."""
        while task := self._queue.get():
            task.run(BaseException)

    @staticmethod
    def calculate(block: Block, labels: Array, bounds: object, screen: Screen, origins: Array) -> LocalMultiset:
        """Assign a block's points, and report how its clusters differ from those of its last labels."""
        return LocalMultiset.of(block, labels, screen.assign(block.source.data, labels, bounds), origins)

    @staticmethod
    def recount(block: Block, labels: Array, wanted: Array, origins: Array) -> LocalMultiset:
        """Report the whole of each cluster for which `wanted` is true."""
        rows = np.flatnonzero(wanted.take(labels)).astype(np.uint32)
        return LocalMultiset.of(block, labels, Moves(rows, np.full(len(rows), -1, np.int32)), origins)

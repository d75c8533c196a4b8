"""The worker."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from kmeans_engine.kernels.assign.screen import Screen
from kmeans_engine.rows import passes
from kmeans_engine.rows.arrays import as_centroids
from kmeans_engine.rows.blocks import Block, RowBlocks
from kmeans_engine.runtime.types import Array
from kmeans_engine.workers.pool import WorkerPool


class CentroidCalculator:
    """Takes blocks of points from the queue and labels them.

    From the labels the engine makes each block's local cluster multiset, and it merges those in block order.
    Each worker is an instance of its own, so a subclass may keep state without a lock. This class itself, not
    subclassed, runs in a compiled form that gives the same labels: see `threads.py`.
    """

    __last: tuple[Array, Array, dict[object, Screen]] | None = None  # centroids, scale, and the screens for those

    def assign(self, block: Block, centroids: Array) -> ArrayLike:
        """The cluster of each row of the block, from 0 to k - 1. Here it is the nearest centroid, exactly."""
        last = self.__last
        if last is None or not (np.array_equal(last[0], centroids) and np.array_equal(last[1], block.scale)):
            last = self.__last = as_centroids("centroids", centroids, len(block.scale)), block.scale, {}
        return passes.labels(RowBlocks(block.stored, WorkerPool(), block.scale), last[0], last[2])


CalculatorLike = Callable[[], CentroidCalculator]
"""A subclass, or anything else that makes a new calculator, such as a `functools.partial` of one."""


def check_maker(given: object) -> None:
    if isinstance(given, CentroidCalculator):
        raise TypeError(
            f"calculator is an instance, but each worker needs its own; pass the class {type(given).__name__}, "
            "or a functools.partial of it."
        )
    if not callable(given) or (isinstance(given, type) and not issubclass(given, CentroidCalculator)):
        raise TypeError(f"calculator={given!r} is not a calculator; pass a subclass of CentroidCalculator.")


def new_calculator(make: CalculatorLike) -> CentroidCalculator:
    check_maker(make)
    if not isinstance(calculator := make(), CentroidCalculator):
        raise TypeError(f"calculator made a {type(calculator).__name__}; pass a subclass of CentroidCalculator.")
    return calculator


def checked_labels(calculator: CentroidCalculator, block: Block, centroids: Array) -> Array:
    """A calculator's answer, in a form that kernels can trust."""
    labels = np.array(calculator.assign(block, centroids))
    name = f"{type(calculator).__name__}.assign"
    rows = len(block.stored)
    k = len(centroids)
    if labels.shape != (rows,) or labels.dtype.kind not in "iu":
        raise ValueError(
            f"{name} returned {labels.dtype} of shape {labels.shape} for {rows} rows; return one integer for each."
        )
    if labels.min() < 0 or labels.max() >= k:
        at = np.argmax((labels < 0) | (labels >= k))
        raise ValueError(f"{name} returned {labels[at]} for row {block.indices[at]}; return labels from 0 to {k - 1}.")
    return labels

"""What the screens share.

A screen finds each point's nearest centroid in low precision, under a proven error bound, and
hands the near ties to `exact_square`. It keeps bounds for each point between passes, so that a
point whose label cannot have changed is not even read.
"""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from kmeans_engine.kernels.blocks import ROWS, SIZE, Blocks, span_of
from kmeans_engine.kernels.compiler.jit import inlined, signed
from kmeans_engine.kernels.queue.jobs import Job, Step, call, job
from kmeans_engine.kernels.simd.lanes import count_bits, mask, splat
from kmeans_engine.kernels.simd.memory import load, load_first, store
from kmeans_engine.kernels.simd.vector import LANES
from kmeans_engine.runtime.types import Array

WORD_ROWS = 64
"""The rows in a *word*: one int64 holds a bit for each. Blocks are made of whole words."""

ROUNDING = 2.0**-24
"""The relative error of one float32 operation: `u` in the derivations."""

SHRINK, GROW = np.float32(1 - 16 * ROUNDING), np.float32(1 + 16 * ROUNDING)
"""Factors that push a bound to its safe side by more than the rounding of the step that made it."""

FLOOR = np.float32(2.0**-50)
"""The absolute term of the error bounds: it covers squares that underflow."""

FAR = np.float32(2.0**120)
"""No bound below a square is higher than this, so none is infinite."""

ZERO = np.float32(0)
INFINITY = np.float32(np.inf)


class Screen(ABC):
    """Makes the jobs that label blocks of points. While it is not being aimed, any number of threads may share it.

    Attributes:
        centroids: Those that it is aimed at: the array that it was made with, which aiming changes in place.
        usual_work: If a model keeps it, the evaluations for a row of the first batch.
    """

    usual_work = 0.0

    def __init__(self, centroids: Array) -> None:
        self.centroids = centroids

    @abstractmethod
    def aiming(self, centroids: Array, workers: int) -> list[Step]:
        """The steps that take these centroids in place of the last. They must precede each pass that keeps bounds.

        A screen that keeps none needs them once, with its own `centroids`.
        """

    @abstractmethod
    def new_bounds(self, blocks: int, rows: int) -> Any:
        """Room for the bounds of this many blocks, of this many rows each."""

    @abstractmethod
    def labelling(self, blocks: Blocks, labels: Array, bounds: Any, workers: int) -> Job:
        """The job that brings a block's labels and bounds up to date, and answers how many distances it worked out.

        A label of -1 is none: it stays where no distance is finite. A block whose first row has none starts its
        bounds afresh.
        """

    def labelling_once(self, blocks: Blocks, labels: Array, workers: int) -> Job:
        """`labelling` for points that are seen only once, so that each worker's blocks can share their bounds."""
        return self.labelling(blocks, labels, self.new_bounds(workers, blocks.cut[SIZE]), workers)


@job
def label_once(
    block: int,
    worker: int,
    cut: Array,  # read
    labelling: int,  # read: the job of `Screen.labelling_once`
    labels: Array,  # written: n
    lowest: Array,  # written: each block's lowest label
    evaluations: Array,  # written: each block's
) -> int:
    start, stop = span_of(cut, block)
    own = labels[start:stop]
    fill(own, -1)
    evaluations[block] = call(labelling, block, worker)
    lowest[block] = lowest_label(own)
    return 0


@inlined
def owner_of(count: int, blocks: Blocks, block: int, worker: int) -> int:
    """Which of `count` sets of bounds to use: the block's, if there is one for each, and else the worker's."""
    return block if count * blocks.cut[SIZE] >= blocks.cut[ROWS] else worker


@inlined
def fill(values: Array, value: Any) -> None:
    for at in range(len(values)):
        values[at] = value


@inlined
def lowest_label(labels: Array) -> int:
    lowest = labels[0]
    for at in range(len(labels)):
        lowest = min(lowest, labels[at])
    return lowest


@inlined
def follow(centroids: Array, aimed: Array, cluster: int) -> None:
    """Copy one centroid into a screen's own array, unless that is where it lies."""
    for j in range(centroids.shape[1] if centroids.ctypes.data != aimed.ctypes.data else 0):
        aimed[cluster, j] = centroids[cluster, j]


_SET_BITS = np.argsort(~np.arange(257)[:, None] >> np.arange(8) & 1, kind="stable").astype(np.int32)
"""For each byte, the positions of its set bits, and after them the others."""


@inlined
def first_bits(count: int) -> int:
    """An integer whose lowest `count` bits are set: all 64, if `count` is larger. It masks off padding."""
    return -1 if count >= WORD_ROWS else (1 << count) - 1


@inlined
def append_lanes(out: Array, count: int, first: int, lanes: int, width: int) -> int:
    """Append `first + lane` to `out[:count]` for each bit that is set among the lowest `width` of `lanes`.

    Returns the new count. To avoid a branch it stores whole vectors, so `out` needs 16 spare elements.
    """
    for start in range(0, width, 8):
        byte = lanes >> start & 255
        store(out, count, load(_SET_BITS, 8 * byte) + splat(np.int32(first + start)))
        count += count_bits(byte)
    return count


@inlined
def list_moves(labels: Array, previous: Array, rows: Array) -> int:
    """List the rows whose label differs from `previous`, and cut that down to those rows. Returns their count."""
    n = len(labels)
    count = signed(0)
    for first in range(0, n, WORD_ROWS):
        changed = 0
        for at in range(first, first + WORD_ROWS, LANES):
            changed |= mask(load_first(labels, at, n - at) != load_first(previous, at, n - at)) << at - first
        count = append_lanes(rows, count, first, changed, WORD_ROWS)
    for at in range(count):
        previous[at] = previous[rows[at]]
    return count

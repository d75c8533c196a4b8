"""What the screens share.

A screen finds each point's nearest centroid in low precision, under a proven error bound, and
hands the near ties to `exact_square`. It keeps bounds for each point between passes, so that a
point whose label cannot have changed is not even read.
"""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from kmeans_engine.kernels.compiler.jit import inlined, signed
from kmeans_engine.kernels.simd.lanes import count_bits, mask, maximum, minimum, splat, to_bits, where
from kmeans_engine.kernels.simd.memory import load, load_first, store
from kmeans_engine.kernels.simd.vector import LANES
from kmeans_engine.runtime.types import Array

Scratch = TypeVar("Scratch")

WORD_ROWS = 64
"""The rows in a *word*: one int64 holds a bit for each. Blocks are made of whole words."""

ROUNDING = 2.0**-24
"""The relative error of one float32 operation: `u` in the derivations."""

SHRINK, GROW = np.float32(1 - 16 * ROUNDING), np.float32(1 + 16 * ROUNDING)
"""Factors that push a bound to its safe side by more than the rounding of the step that made it."""

FLOOR = np.float32(2.0**-50)
"""The absolute term of the error bounds: it covers squares that underflow."""

ZERO = np.float32(0)
INFINITY = np.float32(np.inf)


class Moves(NamedTuple):
    """What one `assign` did to a block."""

    rows: Array  # those whose label changed, in ascending order
    previous: Array  # the labels that they had
    evaluations: int = 0  # point-to-centroid distances worked out: each score, and each recheck in float64


class PerThread(threading.local, Generic[Scratch]):
    """Scratch that each thread makes for itself on first use."""

    def __init__(self, make: Callable[..., Scratch], *arguments: Any) -> None:
        self.room = make(*arguments)
        self._recipe = (make, *arguments)

    def __reduce__(self) -> tuple[Any, ...]:
        return PerThread, self._recipe


class Screen(ABC):
    """Assigns blocks of points to centroids. Between calls of `aim`, any number of threads may share it."""

    @abstractmethod
    def aim(self, centroids: Array) -> None:
        """Take these centroids in place of the last. Every block's bounds must then see one `assign`."""

    @abstractmethod
    def new_bounds(self, rows: int) -> Any:
        """The bounds of a block that has no labels yet."""

    @abstractmethod
    def assign(self, points: Any, labels: Array, bounds: Any) -> Moves:
        """Bring labels and bounds up to date. -1 is no label: it stays where no distance is finite."""

    def label(self, points: Any, out: Array) -> None:
        """Write the labels of points that are seen only once."""
        out.fill(-1)
        self.assign(points, out, self.new_bounds(len(out)))


@inlined
def no_ranks() -> Any:
    """The *ranks* before any centroid is scored: each lane's best score, second score and label.

    The scores are held as their bits, because integers compare faster.
    """
    far = to_bits(splat(np.float32(2.0**120)))
    return far, far, splat(np.int32(0))


@inlined
def rank(ranks: Any, scores: Any, cluster: int) -> Any:
    """Add a centroid to the ranks.

    As bits, negative scores come first, but in reverse order among themselves. A NaN comes first or last, by its sign.
    """
    best, second, label = ranks
    bits = to_bits(scores)
    return minimum(bits, best), minimum(maximum(bits, best), second), where(bits < best, splat(cluster), label)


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

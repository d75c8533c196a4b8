"""A projected bound: a wide row as its first principal coordinates, and the length of the rest as one more.

With W a matrix whose norm is below 1, a vector y becomes (sqrt(|y|^2 - |W y|^2), W y). The first coordinate is the
length of (I - W'W)^(1/2) y, so by the triangle inequality no distance grows. That holds for any such W: the axes
decide only how little a distance shrinks.

**Error bound.** What is projected is a row's int16 code, which lies within h Y / M of it (see `codes.py`). The axes
are int16 too, so the products are exact, and what follows is good to 24u Y^2 in the square of the first coordinate.
Since |W|^2 <= 1 - 2^-10, that coordinate is at least Y / 32, and so good to 2^-15 Y.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from kmeans_engine.kernels.assign.codes import CODE_LENGTH, Coder, Coding, encode, end_to_end, roots
from kmeans_engine.kernels.assign.rescaling import Rescaling
from kmeans_engine.kernels.assign.screen import INFINITY, ZERO
from kmeans_engine.kernels.compiler.jit import inlined, kernel
from kmeans_engine.kernels.simd.dots import STRIP, add_squares, dot_chosen
from kmeans_engine.kernels.simd.fetching import Fetching, next_fetches
from kmeans_engine.kernels.simd.lanes import fma, splat, to_float32, total, where
from kmeans_engine.kernels.simd.memory import aligned, load, shaped, store
from kmeans_engine.kernels.simd.rows import add, clear, dot, normalize
from kmeans_engine.kernels.simd.vector import LANES, padded
from kmeans_engine.runtime.types import Array

_ROUNDS = 2  # of power iteration, for each axis
_FAR_REST = np.float32(2.0**49)  # puts a far centroid no further from a point that is not far than it truly is
_NUMBERS = np.arange(64, dtype=np.uint32)


class Axes(NamedTuple):
    """W in int16, 16 axes to a panel. The first is zero, and leaves a place for the length of the rest."""

    codes: Array  # panel x width x lane
    factor: float  # W is the codes times this
    coding: Coding

    @classmethod
    def none(cls) -> "Axes":
        return cls(np.empty((0, 0, LANES), np.int32), 0.0, Coding.of(1))

    @classmethod
    def along(cls, sample: Array, rescaling: Rescaling, columns: int) -> "Axes":
        """Those along which these rows spread most, for a multiple of 16 `columns`."""
        d = sample.shape[1]
        axes = aligned(columns, padded(d))
        _find_axes(sample, rescaling.origin.astype(float), rescaling.scale, aligned(len(sample) + 2, padded(d)), axes)
        coding = Coding.of(d)
        pairs = axes.astype(np.int16).view(np.int32)[:, : coding.width]
        codes = aligned(columns // LANES, coding.width, LANES, dtype=np.int32)
        codes[:] = pairs.reshape(-1, LANES, coding.width).transpose(0, 2, 1)
        return cls(codes, math.sqrt((1 - 2.0**-10) / _bound_square(axes)), coding)

    def first(self, columns: int) -> "Axes":
        """Those that give fewer columns."""
        return self._replace(codes=self.codes[: columns // LANES])

    @property
    def columns(self) -> int:
        return LANES * len(self.codes)

    @property
    def error(self) -> float:
        """How far a projected row may lie from where it belongs, as a share of its norm."""
        return 1.01 * self.coding.error / CODE_LENGTH + 2.0**-15


class Projector(NamedTuple):
    """A thread's scratch for projecting up to 48 rows."""

    coder: Coder
    codes: Array  # row x width, padded with zeros
    steps: Array  # by row
    squares: Array  # by row: of the rest, in steps
    fetching: Fetching

    @classmethod
    def pattern(cls, count: int, d: int) -> "Projector":
        codes = shaped(count, padded(d, 2 * LANES) // 2, dtype=np.int32)
        return cls(Coder.pattern(d), codes, shaped(count), shaped(count), Fetching.pattern(count, d))


@inlined
def project(
    points: Any, rows: Array, count: int, rescaling: Rescaling, axes: Axes, room: Projector, places: Array, norms: Array
) -> None:
    """Fill the first rows of `places` and `norms` for `rows[:count]`."""
    for first in range(0, count, LANES):
        end_to_end(first, room.codes, room.coder)
        size = min(LANES, count - first)
        own_norms, steps, _ = encode(points, rows, first, size, rescaling, axes.coding, room.coder, room.codes)
        store(norms, first, own_norms)
        store(room.steps, first, steps)
    width = places.shape[1]
    for panel in range(len(axes.codes)):
        for first in range(0, count, STRIP):
            ahead = next_fetches(room.fetching, axes.coding.width)
            dots = dot_chosen(axes.codes, panel, False, ahead, room.codes, _NUMBERS, first)
            for at in range(STRIP):
                store(
                    places, (first + at) * width + panel * LANES, to_float32(dots[at]) * splat(np.float32(axes.factor))
                )
    for slot in range(count):
        whole = splat(np.int32(0))
        for j in range(0, room.codes.shape[1], LANES):
            whole = add_squares(whole, load(room.codes, slot * room.codes.shape[1] + j))
        squares = splat(ZERO)
        for j in range(slot * width, (slot + 1) * width, LANES):
            along = load(places, j)
            squares = fma(along, along, squares)
            store(places, j, along * splat(room.steps[slot]))
        room.squares[slot] = total(to_float32(whole) - squares)
    for first in range(0, count, LANES):
        rests = roots(load(room.squares, first)) * load(room.steps, first)
        store(room.squares, first, where(load(norms, first) < splat(INFINITY), rests, splat(_FAR_REST)))
    for slot in range(count):
        places[slot, 0] = room.squares[slot]


@kernel
def _find_axes(
    sample: Array,  # read: rows x d
    origin: Array,  # read: d
    scale: Array,  # read: d
    rest: Array,  # scratch: (rows + 2) x padded d, zeros at first
    axes: Array,  # written: columns x padded d, zeros at first; whole numbers, of length M or zero
) -> None:
    """Power iteration, on what the earlier axes leave of the rows. Each starts at length 1, lest one outweigh all."""
    n, d = sample.shape
    for row in range(n):
        peak = 0.0
        for j in range(d):
            peak = max(peak, abs((sample[row, j] - origin[j]) * scale[j]))
        for j in range(d):
            rest[row, j] = (sample[row, j] - origin[j]) * (scale[j] / peak)
        normalize(rest[row])
    guess, better = rest[n], rest[n + 1]
    for axis in range(1, len(axes)):
        clear(guess)
        for row in range(axis % 4, n, 4):
            add(guess, rest[row], 1.0 if dot(guess, rest[row]) >= 0 else -1.0)
        for _ in range(_ROUNDS):
            clear(better)
            for row in range(n):
                add(better, rest[row], dot(guess, rest[row]))
            normalize(better)
            guess, better = better, guess
        for _ in range(2):  # where the rows have no more directions, only rounding is left, and it points anywhere
            for earlier in range(1, axis):
                add(guess, axes[earlier], -dot(guess, axes[earlier]))
            normalize(guess)
        add(axes[axis], guess, 1.0)
        for row in range(n):
            add(rest[row], guess, -dot(guess, rest[row]))
    for axis in range(len(axes)):
        for j in range(d):
            axes[axis, j] = np.rint(axes[axis, j] * CODE_LENGTH)


@kernel
def _bound_square(
    axes: Array,  # read: columns x padded d
) -> float:
    """A bound above the square of the matrix's norm, by Gershgorin's circles."""
    largest = 1.0
    for one in range(len(axes)):
        summed = 0.0
        for other in range(len(axes)):
            products = splat(0.0)
            for j in range(0, axes.shape[1], LANES):
                products = products + splat(1.0) * load(axes[one], j) * load(axes[other], j)
            summed += abs(total(products))
        largest = max(largest, summed)
    return largest

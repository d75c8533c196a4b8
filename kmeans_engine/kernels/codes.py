"""Squared distances from int16 codes, whose dot products run at twice the speed of float32.

**Error bound.** Let y and z be a point and a centroid in the frame, and Y and Z their computed
norms, raised to 2^-50 where smaller. A code is the vector stretched to length M and rounded:

    y = (Y / M)(q + e),    z = (Z / M)(p + f),    |e|, |f| <= h = sqrt(d) / 2 + 0.02,

the 0.02 being the float32 roundings on the way. Norms are good to 0.1% for any d that the engine
takes, so by Cauchy-Schwarz q.p fits an int32, and

    |y.z - (Y Z / M^2) q.p| <= (Y Z / M^2) H,    H = h (2.002 M + h).

With s = (d/8 + 64)u, which covers the rounding of the norms, of the formulas below, of a square
root and of `exact_square`, the squared distance lies between

    score   = (Y^2 + Z^2)(1 - s) - 2^-97 - (2 Y Z / M^2)(q.p + H)    and
    ceiling = score + 4 Y Z H / M^2 + 2 s (Y^2 + Z^2) + 2^-96.

A row too long for float32, or not finite, gets the norm infinity and must not be judged by its scores.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from kmeans_engine.kernels.dots import TILE_ROWS, dot_tile, to_int16
from kmeans_engine.kernels.jit import Array, inlined, kernel, signed, unsigned
from kmeans_engine.kernels.lanes import fma, maximum, splat, sqrt, to_float32, total, where
from kmeans_engine.kernels.memory import load, load_first, store
from kmeans_engine.kernels.rows import as_read, stored
from kmeans_engine.kernels.screen import ROUNDING, Frame, padded
from kmeans_engine.kernels.vector import LANES

_M = 32700.0
_SHORTEST, _LONGEST = np.float32(2.0**-50), np.float32(2.0**50)
INFINITY = np.float32(np.inf)


class Panels(NamedTuple):
    """Coded centroids, 16 across the lanes of a panel, padded with infinitely distant ones."""

    ids: Array  # the cluster at each position
    codes: Array  # panel x pair of columns x lane
    norms: Array  # Z
    squares: Array  # Z^2 (1 - s) - 2^-98
    doubt: int  # H
    spare: float  # s

    @classmethod
    def empty(cls, ids: Array, d: int) -> "Panels":
        size, h = padded(len(ids)), math.sqrt(d) / 2 + 0.02
        codes = _aligned((size // LANES, (d + 1) // 2, LANES), np.int32)
        doubt, spare = math.ceil(h * (2.002 * _M + h)), (d / 8 + 64) * ROUNDING
        return cls(ids, codes, np.zeros(size, np.float32), np.full(size, INFINITY), doubt, spare)


class Batch(NamedTuple):
    """Room for the points that are scored together, each in a slot."""

    codes: Array  # slot x pair of columns
    norms: Array  # Y
    terms: Array  # by slot: M / Y, then -2 Y / M^2, then Y^2 (1 - s) - 2^-98
    scores: Array  # slot x position
    chosen: Array  # the slots to score next
    lines: Array  # where the cache lines of the next batch's rows start
    fetching: Array  # the place in `lines`, its end and the pace, in 256ths

    @classmethod
    def empty(cls, slots: int, d: int, panels: Panels) -> "Batch":
        """`slots` is a multiple of 16."""
        return cls(
            np.empty((slots, padded(d) // 2), np.int32),
            np.zeros(slots, np.float32),
            np.empty((3, slots), np.float32),
            _aligned((slots, len(panels.norms) + LANES), np.float32),  # rows 2^n apart would share cache sets
            np.zeros(slots + 2 * LANES, np.uint32),
            np.zeros(slots * (d // 8 + 2) + 2 * d + LANES, np.uint32),
            np.zeros(3, np.int64),
        )


def _aligned(shape: tuple[int, ...], dtype: type) -> Array:
    """Zeros, four bytes each, that start on a cache line."""
    size = math.prod(shape)
    room: Array = np.zeros(size + LANES, dtype)
    start = -room.ctypes.data % 64 // 4
    return room[start : start + size].reshape(shape)


@inlined
def _in_frame(points: Any, row: int, j: int, frame: Frame) -> Any:
    d = points.shape[1]
    values = as_read(points, row, load_first(stored(points), row * d + j, d - j))
    return to_float32((values - load(frame.origin, j)) * load(frame.stretch, j))


@inlined
def measure(points: Any, rows: Array, first: int, size: int, frame: Frame, batch: Batch) -> None:
    """Put the norms of `rows[first : first + size]` into the slots."""
    d = points.shape[1]
    for slot in range(size):
        row, squares = signed(rows[first + slot]), splat(np.float32(0))
        for j in range(0, d, LANES):
            y = _in_frame(points, row, j, frame)
            squares = fma(y, y, squares)
        batch.norms[slot] = total(squares)
    for slot in range(0, size, LANES):
        norms = sqrt(load(batch.norms, slot))
        store(batch.norms, slot, where(norms < splat(_LONGEST), maximum(norms, splat(_SHORTEST)), splat(INFINITY)))


@inlined
def encode(points: Any, rows: Array, first: int, size: int, frame: Frame, panels: Panels, batch: Batch) -> None:
    """Put the codes of `rows[first : first + size]` into the slots, which hold their norms."""
    d = points.shape[1]
    for slot in range(size):
        norm = batch.norms[slot]
        batch.terms[0, slot], batch.terms[1, slot] = np.float32(_M) / norm, norm * np.float32(-2 / _M**2)
        batch.terms[2, slot] = norm * norm * np.float32(1 - panels.spare) - np.float32(2.0**-98)
    for slot in range(size):
        row = signed(rows[first + slot])
        factor = splat(batch.terms[0, slot])
        for j in range(0, d, LANES):
            store(
                batch.codes, slot * batch.codes.shape[1] + (j >> 1), to_int16(_in_frame(points, row, j, frame) * factor)
            )


@kernel
def fill_panels(centroids: Array, frame: Frame, panels: Panels, batch: Batch) -> None:
    for panel in range(len(panels.codes)):
        first = panel * LANES
        size = min(LANES, len(panels.ids) - first)
        measure(centroids, panels.ids, first, size, frame, batch)
        encode(centroids, panels.ids, first, size, frame, panels, batch)
        for slot in range(size):
            panels.norms[first + slot], panels.squares[first + slot] = batch.norms[slot], batch.terms[2, slot]
            for pair in range(panels.codes.shape[1]):
                panels.codes[panel, pair, slot] = batch.codes[slot, pair]


@inlined
def plan_fetching(points: Any, rows: Array, first: int, count: int, panels: Panels, batch: Batch) -> None:
    """Have `score` fetch the batch that starts at `rows[first]`, at an even pace."""
    d, step, listed = points.shape[1], 64 // stored(points).itemsize, 0
    for at in range(first, min(first + len(batch.norms), count) if d > 2 * step else 0):
        start = rows[at] * d
        for line in range(d // step + 1):
            batch.lines[unsigned(listed + line)] = start + line * step
        listed += d // step + 1
    steps = len(batch.norms) // TILE_ROWS * panels.codes.shape[1] * (1 + len(panels.codes) // 4)
    batch.fetching[0], batch.fetching[1], batch.fetching[2] = 0, 256 * listed, min(512, 1 + 256 * listed // steps)


@inlined
def score(points: Any, batch: Batch, count: int, panels: Panels, start: int, stop: int) -> None:
    """Fill `batch.scores` for the first `count` chosen slots and the panels from `start` to `stop`."""
    store(batch.chosen, count, splat(batch.chosen[count - 1]))
    cached, one, two = 1 + 256 // panels.codes.shape[1], unsigned(1), unsigned(2)  # about 16 KB of panels
    for begin in range(start, stop, cached):
        for first in range(0, count, TILE_ROWS):
            for panel in range(begin, min(begin + cached, stop)):
                place = batch.fetching[0]
                pace = batch.fetching[2] * (place < batch.fetching[1])
                batch.fetching[0] = place + pace * panels.codes.shape[1]
                ahead = stored(points), batch.lines, place, pace
                dots = dot_tile(batch.codes, batch.chosen, first, panels.codes, panel, panels.doubt, ahead)
                norms, squares = load(panels.norms, panel * LANES), load(panels.squares, panel * LANES)
                for at in range(TILE_ROWS):
                    slot = batch.chosen[unsigned(first + at)]
                    products = to_float32(dots[at]) * splat(batch.terms[one, slot])
                    scores = fma(products, norms, squares + splat(batch.terms[two, slot]))
                    store(batch.scores, slot * batch.scores.shape[1] + panel * LANES, scores)


@inlined
def ceilings(scores: Any, y: Any, z: Any, panels: Panels) -> Any:
    """The most that squared distances can be, given vectors of their scores and of the two norms."""
    doubt = y * z * splat(np.float32(panels.doubt * 4 / _M**2)) + splat(np.float32(2.0**-96))
    return scores + fma(fma(y, y, z * z), splat(np.float32(2 * panels.spare)), doubt)

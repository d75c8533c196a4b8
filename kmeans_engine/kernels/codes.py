"""Squared distances from int16 codes, whose dot products run at twice the speed of float32.

**Error bound.** Let y and z be a point and a centroid in the frame, and Y and Z their computed
norms, raised to 2^-50 where smaller. A code is the vector stretched to length M and rounded:

    y = (Y / M)(q + e),    z = (Z / M)(p + f),    |e|, |f| <= h = sqrt(d) / 2 + 0.02,

the 0.02 being the float32 roundings on the way. Norms are good to 0.1% for any d that the engine
takes, so by Cauchy-Schwarz q.p fits an int32, and

    |y.z - (Y Z / M^2) q.p| <= (Y Z / M^2) H,    H = h (2.002 M + h).

With s = (d/8 + 64)u, which covers the rounding of the norms, of the formulas below, of a square
root and of `exact_square`, the squared distance lies between

    score   = (Y^2 + Z^2)(1 - s) - 2^-98 - (2 Y Z / M^2)(q.p + H)    and
    ceiling = score + 4 Y Z H / M^2 + 2 s (Y^2 + Z^2) + 2^-96.

A row too long for float32, or not finite, gets the norm infinity and must not be judged by its scores.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from kmeans_engine.kernels.dots import TILE_ROWS, dot_tile, to_int16
from kmeans_engine.kernels.jit import Array, inlined, kernel
from kmeans_engine.kernels.lanes import (
    LANES,
    fma,
    load,
    load_first,
    minimum,
    prefetch,
    splat,
    store,
    to_bits,
    to_float32,
    total,
)
from kmeans_engine.kernels.screen import ROUNDING, Frame, padded

_M = 32700.0
_SHORTEST, _LONGEST = np.float32(2.0**-50), np.float32(2.0**50)
INFINITY = np.float32(np.inf)


class Panels(NamedTuple):
    """Coded centroids, 16 across the lanes of a panel, padded with infinitely distant ones."""

    ids: Array  # the cluster at each position
    codes: Array  # panel x pair of columns x lane
    norms: Array  # Z
    squares: Array  # Z^2 (1 - s)
    doubt: np.float32  # H
    spare: np.float32  # s

    @classmethod
    def empty(cls, ids: Array, d: int) -> "Panels":
        size, h = padded(len(ids)), math.sqrt(d) / 2 + 0.02
        codes = _aligned((size // LANES, (d + 1) // 2, LANES), np.int32)
        codes.fill(0)
        doubt, spare = np.float32(h * (2.002 * _M + h)), np.float32((d / 8 + 64) * ROUNDING)
        return cls(ids, codes, np.zeros(size, np.float32), np.full(size, INFINITY), doubt, spare)

    def fill(self, centroids: Array, frame: Frame) -> None:
        _fill(centroids, frame, self, Batch.empty(1, centroids.shape[1], LANES))


class Batch(NamedTuple):
    """Room for the points that are scored together, each in a slot."""

    values: Array  # the row being coded
    codes: Array  # slot x pair of columns
    norms: Array  # Y
    scores: Array  # slot x position
    chosen: Array  # the slots to score next, with room to pad them to a whole tile

    @classmethod
    def empty(cls, slots: int, d: int, positions: int) -> "Batch":
        return cls(
            np.empty(padded(d), np.float32),
            np.empty((slots, padded(d) // 2), np.int32),
            np.empty(slots, np.float32),
            _aligned((slots, positions + LANES), np.float32),  # rows a power of two apart would share cache sets
            np.empty(slots + TILE_ROWS, np.uint32),
        )


def _aligned(shape: tuple[int, ...], dtype: type) -> Array:
    """An empty array of four-byte numbers that starts on a cache line."""
    size = math.prod(shape)
    room: Array = np.empty(size + LANES, dtype)
    start = -room.__array_interface__["data"][0] % 64 // 4
    return room[start : start + size].reshape(shape)


@inlined
def encode(points: Array, row: int, upcoming: int, frame: Frame, batch: Batch, slot: int) -> None:
    """Put a row's code and norm into a slot, while fetching the row `upcoming` from memory."""
    d, squares = points.shape[1], splat(np.float32(0))
    for j in range(0, d, LANES):
        prefetch(points, upcoming * d + j)
        y = to_float32((load_first(points, row * d + j, d - j) - load(frame.origin, j)) * load(frame.stretch, j))
        store(batch.values, j, y)
        squares = squares + y * y
    norm = np.float32(math.sqrt(total(squares)))
    norm = _SHORTEST if norm < _SHORTEST else norm if norm < _LONGEST else INFINITY
    batch.norms[slot], factor = norm, splat(np.float32(_M) / norm)
    for j in range(0, d, LANES):
        store(batch.codes, slot * batch.codes.shape[1] + (j >> 1), to_int16(load(batch.values, j) * factor))


@kernel
def _fill(centroids: Array, frame: Frame, panels: Panels, batch: Batch) -> None:
    slot = np.int64(0)
    for position in range(len(panels.ids)):
        cluster = np.int64(panels.ids[position])
        encode(centroids, cluster, cluster, frame, batch, slot)
        norm = batch.norms[slot]
        panels.norms[position], panels.squares[position] = norm, norm * norm * (1.0 - panels.spare)
        for pair in range(panels.codes.shape[1]):
            panels.codes[position // LANES, pair, position % LANES] = batch.codes[slot, pair]


@inlined
def multiply(batch: Batch, count: int, panels: Panels, start: int, stop: int) -> None:
    """Leave q.p in `batch.scores` for the first `count` chosen slots and the panels from `start` to `stop`."""
    for spare in range(TILE_ROWS):
        batch.chosen[count + spare] = batch.chosen[count - 1]
    for panel in range(start, stop):
        for first in range(0, count, TILE_ROWS):
            dot_tile(batch.codes, batch.chosen, first, panels.codes, panel, batch.scores)


@inlined
def score(batch: Batch, slot: int, panels: Panels, start: int, stop: int) -> Any:
    """Turn a slot's products into scores. Returns the lowest in each lane."""
    norm, lowest = batch.norms[slot], splat(INFINITY)
    square = splat(norm * norm * (np.float32(1) - panels.spare) - np.float32(2.0**-98))
    factor = splat(norm * np.float32(-2 / _M**2))
    for position in range(start * LANES, stop * LANES, LANES):
        at = slot * batch.scores.shape[1] + position
        product = (to_float32(to_bits(load(batch.scores, at))) + splat(panels.doubt)) * factor
        scores = fma(product, load(panels.norms, position), load(panels.squares, position) + square)
        store(batch.scores, at, scores)
        lowest = minimum(scores, lowest)
    return lowest


@inlined
def ceiling(lowest: float, norm: float, panels: Panels, position: int) -> float:
    """The most that a squared distance with this score can be."""
    other = panels.norms[position]
    doubt = norm * other * (panels.doubt * np.float32(4 / _M**2))
    return lowest + doubt + np.float32(2) * panels.spare * (norm * norm + other * other) + np.float32(2.0**-96)

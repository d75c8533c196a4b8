"""Scalar quantization: squared distances from int16 codes, whose dot products are twice as fast as in float32.

**Error bound.** Let y and z be a point and a centroid after rescaling, and Y and Z their computed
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

from kmeans_engine.kernels.assign.rescaling import Rescaling
from kmeans_engine.kernels.assign.screen import FLOOR, INFINITY, ROUNDING, ZERO
from kmeans_engine.kernels.compiler.jit import inlined, signed, unsigned
from kmeans_engine.kernels.rows import as_read, stored
from kmeans_engine.kernels.simd.dots import to_int16
from kmeans_engine.kernels.simd.lanes import fma, maximum, splat, sqrt, to_float32, total, where
from kmeans_engine.kernels.simd.memory import load, load_first, shaped, store
from kmeans_engine.kernels.simd.vector import LANE_NUMBERS, LANES, padded
from kmeans_engine.runtime.types import Array

_M = 32700.0
_LONGEST = np.float32(2.0**50)


class Margins(NamedTuple):
    """The terms of the error bound that depend only on d."""

    doubt: int  # H
    spare: float  # s
    width: float  # from a score to its ceiling, as a share of Y Z

    @classmethod
    def of(cls, d: int) -> "Margins":
        h = math.sqrt(d) / 2 + 0.02
        doubt = math.ceil(h * (2.002 * _M + h))
        return cls(doubt, (d / 8 + 64) * ROUNDING, 4 * doubt / _M**2)


class Coder(NamedTuple):
    """A thread's scratch for coding 16 rows."""

    rescaled: Array  # lane x column
    norms: Array  # by lane
    starts: Array  # by lane: where its code goes, in ascending order

    @classmethod
    def pattern(cls, d: int) -> "Coder":
        return cls(shaped(LANES, padded(d) | LANES), shaped(LANES), shaped(LANES, dtype=np.uint32))


@inlined
def end_to_end(first: int, codes: Array, coder: Coder) -> None:
    """Have the lanes' codes go to the rows of `codes` from `first` on."""
    store(coder.starts, 0, (load(LANE_NUMBERS, 0) + splat(np.int32(first))) * splat(np.int32(codes.shape[1])))


@inlined
def encode(points: Any, rows: Array, first: int, size: int, rescaling: Rescaling, coder: Coder, codes: Array) -> None:
    """Code up to 16 rows, `rows[first : first + size]`, and leave their norms in the coder.

    Each code goes to its lane's start in `codes`, two int16 to an element. Eight elements are stored at a time, so
    up to seven past its end are overwritten.
    """
    d = points.shape[1]
    width = coder.rescaled.shape[1]
    for lane in range(size):
        row = signed(rows[unsigned(first + lane)])
        squares = splat(ZERO)
        for j in range(0, d, LANES):
            values = as_read(points, row, load_first(stored(points), row * d + j, d - j))
            y = to_float32((values - load(rescaling.origin, j)) * load(rescaling.stretch, j))
            store(coder.rescaled, lane * width + j, y)
            squares = fma(y, y, squares)
        coder.norms[lane] = total(squares)
    norms = sqrt(load(coder.norms, 0))
    store(coder.norms, 0, where(norms < splat(_LONGEST), maximum(norms, splat(FLOOR)), splat(INFINITY)))
    for lane in range(size):
        factor = splat(np.float32(_M) / coder.norms[lane])
        start = signed(coder.starts[lane])
        for j in range(0, d, LANES):
            store(codes, start + (j >> 1), to_int16(load(coder.rescaled, lane * width + j), factor))


@inlined
def slopes(norms: Any) -> Any:
    """-2 Y / M^2. A score is this times Z (q.p + H), plus the offsets of both."""
    return norms * splat(np.float32(-2 / _M**2))


@inlined
def offsets(norms: Any, margins: Margins) -> Any:
    """Y^2 (1 - s) - 2^-98."""
    return norms * norms * splat(np.float32(1 - margins.spare)) - splat(np.float32(2.0**-98))


@inlined
def ceilings(scores: Any, y: Any, z: Any, margins: Margins) -> Any:
    """The most that squared distances can be, given vectors of their scores and of the two norms."""
    doubt = y * z * splat(np.float32(margins.width)) + splat(np.float32(2.0**-96))
    return scores + fma(fma(y, y, z * z), splat(np.float32(2 * margins.spare)), doubt)


@inlined
def roots(squares: Any) -> Any:
    """Square roots, with zero for a negative number or NaN."""
    return sqrt(maximum(squares, splat(ZERO)))

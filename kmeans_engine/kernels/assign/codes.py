"""Scalar quantization: squared distances from the dot products of integer codes.

Products of int16 are twice as fast as those of float32. Products of bytes are twice as fast again, on a CPU that has
an instruction for them, but leave more near ties.

**Codes.** Let y and z be a point and a centroid after rescaling, and Y and Z their computed norms, raised to 2^-50
where smaller. Norms are good to 0.1% for any d that the engine takes. A code is a vector in whole *steps*:

    y = s (q + e),    z = t (p + f),    |y.z - s t q.p| <= s t (|e| |z| / t + |f| |y| / s + |e| |f|).

In int16, s = Y / M, so that q.p fits an int32, and |e| <= h = sqrt(d) / 2 + 0.02, the 0.02 being the float32
roundings on the way. In bytes, s is a 127th of the largest coordinate. There h is a little above sqrt(d / 12), which
|e| seldom passes, and x is by how much it does. Since |z| / t + |f| < 128 sqrt(d), each code has an *allowance*

    a = 1.001 h Y / s + h^2 / 2 + 128 sqrt(d) x,    such that    |y.z - s t q.p| <= s t (a + b).

**Error bound.** With r = (d/8 + 64)u, which covers the rounding of the norms, of the formulas below, of a square
root and of `exact_square`, the squared distance lies between

    score   = (Y^2 + Z^2)(1 - r) - 2^-97 - 2 s t (q.p + a + b)    and
    ceiling = score + 4 s t (a + b) + 2 r (Y^2 + Z^2) + 2^-96.

**Far vectors.** A point with a norm of 2^48 or more, or with none, scores below zero against everything. A centroid
with one of 2^50 or more is at least 2^49 from every other point, and scores so. The ceilings of both are infinite.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from kmeans_engine.kernels.assign.rescaling import Rescaling, rescaled
from kmeans_engine.kernels.assign.screen import FLOOR, INFINITY, ROUNDING, ZERO
from kmeans_engine.kernels.compiler.jit import inlined, signed, unsigned
from kmeans_engine.kernels.simd.dots import BYTE_ZERO, rounded, to_bytes, to_int16
from kmeans_engine.kernels.simd.lanes import absolute, fma, largest, maximum, splat, sqrt, to_float32, total, where
from kmeans_engine.kernels.simd.memory import load, pick, shaped, store
from kmeans_engine.kernels.simd.vector import LANE_NUMBERS, LANES, padded
from kmeans_engine.runtime.types import Array

CODE_LENGTH = 32700.0
"""M: the length of an int16 code."""

BYTE_COLUMNS = 2**16
"""With more columns, a product of bytes might not fit an int32."""

FAR_POINT = np.float32(2.0**48)
_FAR_CENTROID = np.float32(2.0**50)
_FAR_SQUARE = np.float32(2.0**98)

NORM, STEP, ALLOWANCE, FACTOR, ADDEND, OFFSET, TERMS = range(7)
"""The rows of a table of *terms*, which has a column for each code. TERMS is how many there are.

The first three describe a code. The others are what `scores` takes from it, as a point or as a centroid.
"""


class Coding(NamedTuple):
    """How rows of d columns are coded."""

    bytewise: bool  # four bytes to an int32, or else two int16
    width: int  # the int32 in a code
    error: float  # h
    spare: float  # r

    @classmethod
    def of(cls, d: int, *, bytewise: bool = False) -> "Coding":
        spare = (d / 8 + 64) * ROUNDING
        if bytewise:
            return cls(True, -(-d // 4), math.sqrt(d / 12) + 0.3, spare)
        return cls(False, -(-d // 2), math.sqrt(d) / 2 + 0.02, spare)


class Coder(NamedTuple):
    """A thread's scratch for coding 16 rows."""

    rescaled: Array  # lane x column
    terms: Array  # TERMS x lane
    starts: Array  # by lane: where its code goes, in ascending order

    @classmethod
    def pattern(cls, d: int) -> "Coder":
        return cls(shaped(LANES, padded(d) | LANES), shaped(TERMS, LANES), shaped(LANES, dtype=np.uint32))


@inlined
def end_to_end(first: int, codes: Array, coder: Coder) -> None:
    """Have the lanes' codes go to the rows of `codes` from `first` on."""
    store(coder.starts, 0, (load(LANE_NUMBERS, 0) + splat(np.int32(first))) * splat(np.int32(codes.shape[1])))


@inlined
def encode(
    points: Any, rows: Array, first: int, size: int, rescaling: Rescaling, coding: Coding, coder: Coder, codes: Array
) -> Any:
    """Code up to 16 rows, `rows[first : first + size]`. Returns their norms, steps and allowances.

    Each code goes to its lane's start in `codes`. Whole vectors are stored, so up to seven elements past its end are
    overwritten. Bytes are stored as those of a point: BYTE_ZERO more than their value.
    """
    d = points.shape[1]
    width = coder.rescaled.shape[1]
    for lane in range(size):
        row = signed(rows[unsigned(first + lane)])
        squares = splat(ZERO)
        for j in range(0, d, LANES):
            y = rescaled(points, row, j, rescaling)
            store(coder.rescaled, lane * width + j, y)
            squares = fma(y, y, squares)
        coder.terms[NORM, lane] = total(squares)
    norms = sqrt(load(coder.terms, NORM * LANES))
    norms = where(norms < splat(_FAR_CENTROID), maximum(norms, splat(FLOOR)), splat(INFINITY))
    if coding.bytewise:
        return _encode_bytes(norms, size, d, coding, coder, codes)
    store(coder.terms, NORM * LANES, norms)
    for lane in range(size):
        factor = splat(np.float32(CODE_LENGTH) / coder.terms[NORM, lane])
        start = signed(coder.starts[lane])
        for j in range(0, d, LANES):
            store(codes, start + (j >> 1), to_int16(load(coder.rescaled, lane * width + j), factor))
    return _int16_terms(norms, coding)


@inlined
def _int16_terms(norms: Any, coding: Coding) -> Any:
    steps = where(norms < splat(INFINITY), norms * splat(np.float32(1 / CODE_LENGTH)), splat(ZERO))
    return norms, steps, splat(np.float32(coding.error * (1.0011 * CODE_LENGTH + coding.error / 2)))


@inlined
def _encode_bytes(norms: Any, size: int, d: int, coding: Coding, coder: Coder, codes: Array) -> Any:
    """The second half of `encode`. Meanwhile FACTOR holds one over each step, and ALLOWANCE the square of |e|."""
    width = coder.rescaled.shape[1]
    for lane in range(size):
        peaks = splat(FLOOR)
        for j in range(0, d, LANES):
            peaks = maximum(absolute(load(coder.rescaled, lane * width + j)), peaks)
        coder.terms[STEP, lane] = largest(peaks) * np.float32(1 / 127)
        coder.terms[FACTOR, lane] = np.float32(1) / coder.terms[STEP, lane]
    for lane in range(size):
        factor = splat(coder.terms[FACTOR, lane])
        start = signed(coder.starts[lane])
        errors = splat(ZERO)
        for j in range(0, d, LANES):
            exact = load(coder.rescaled, lane * width + j) * factor
            store(codes, start + (j >> 2), to_bytes(exact))
            error = exact - rounded(exact)
            errors = fma(error, error, errors)
        coder.terms[ALLOWANCE, lane] = total(errors)
    root = math.sqrt(d)
    usual = np.float32(coding.error - root / 1000)  # less the float32 roundings in measuring |e|
    excess = maximum(sqrt(load(coder.terms, ALLOWANCE * LANES)) - splat(usual), splat(ZERO))
    lengths = norms * load(coder.terms, FACTOR * LANES)
    fixed = np.float32(coding.error**2 / 2 + d / 128)  # and the rounding of a product that BYTE_ZERO has swollen
    allowances = fma(lengths, splat(np.float32(1.0011 * coding.error)), splat(fixed))
    allowances = fma(excess, splat(np.float32(128 * root)), allowances)
    near = norms < splat(INFINITY)
    return norms, where(near, load(coder.terms, STEP * LANES), splat(ZERO)), where(near, allowances, splat(ZERO))


@inlined
def terms_at(terms: Array, places: Any, coding: Coding) -> Any:
    """What `encode` returned for the code at each lane of `places`. In int16 only the row of norms is read."""
    norms = pick(terms[NORM], places)
    if coding.bytewise:
        return norms, pick(terms[STEP], places), pick(terms[ALLOWANCE], places)
    return _int16_terms(norms, coding)


@inlined
def three_terms(terms: Array, first: int, at: int) -> Any:
    """Three rows of a table, from NORM or from FACTOR, for the 16 codes from `at`."""
    start = first * terms.shape[1] + at
    return load(terms, start), load(terms, start + terms.shape[1]), load(terms, start + 2 * terms.shape[1])


@inlined
def three_terms_of(terms: Array, first: int, at: int) -> Any:
    """`three_terms` for one code, in every lane."""
    place = unsigned(at)
    return splat(terms[first, place]), splat(terms[first + 1, place]), splat(terms[first + 2, place])


@inlined
def note_points(terms: Array, at: int, described: Any, coding: Coding) -> None:
    """Fill 16 columns of a table from what `encode` returned, for codes that are scored as points."""
    norms, steps, allowances = described
    judged = norms < splat(FAR_POINT)
    factors = where(judged, steps * splat(np.float32(-2)), splat(ZERO))
    offsets = where(judged, _offsets(norms, coding), splat(np.float32(-(2.0**110))))
    columns = where(judged, norms, splat(INFINITY)), steps, allowances, factors, factors * allowances, offsets
    for term in range(TERMS):
        store(terms, term * terms.shape[1] + at, columns[term])


@inlined
def note_centroids(terms: Array, at: int, described: Any, coding: Coding) -> None:
    """The same for codes that are scored as centroids. Each must then go through `as_centroid`."""
    norms, steps, allowances = described
    offsets = where(norms < splat(INFINITY), _offsets(norms, coding), splat(_FAR_SQUARE))
    columns = norms, steps, allowances, steps, allowances, offsets
    for term in range(TERMS):
        store(terms, term * terms.shape[1] + at, columns[term])


@inlined
def as_centroid(code: Array, terms: Array, at: int, coding: Coding) -> None:
    """A centroid's bytes are signed. Its ADDEND takes away what the BYTE_ZERO in a point's bytes adds to a product."""
    if coding.bytewise:
        summed = 0
        for j in range(coding.width):
            four = signed(np.uint32(code[j]))
            summed += (four & 255) + (four >> 8 & 255) + (four >> 16 & 255) + (four >> 24) - 4 * BYTE_ZERO
            code[j] = four ^ BYTE_ZERO * 0x01010101
        terms[ADDEND, at] -= BYTE_ZERO * summed


@inlined
def _offsets(norms: Any, coding: Coding) -> Any:
    return norms * norms * splat(np.float32(1 - coding.spare)) - splat(np.float32(2.0**-98))


@inlined
def scores(dots: Any, point: Any, centroid: Any) -> Any:
    """The least that squared distances can be, given the products of their codes and the terms from FACTOR."""
    products = fma(to_float32(dots) + centroid[1], point[0], point[1])
    return fma(products, centroid[0], point[2] + centroid[2])


@inlined
def ceilings(lowest: Any, point: Any, centroid: Any, coding: Coding) -> Any:
    """The most that they can be, given their scores and the terms from NORM."""
    (y, s, a), (z, t, b) = point, centroid
    doubt = fma((a + b) * s, t * splat(np.float32(4)), splat(np.float32(2.0**-96)))
    return lowest + fma(fma(y, y, z * z), splat(np.float32(2 * coding.spare)), doubt)


@inlined
def roots(squares: Any) -> Any:
    """Square roots, with zero for a negative number or NaN."""
    return sqrt(maximum(squares, splat(ZERO)))

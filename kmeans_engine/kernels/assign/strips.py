"""Scores with 16 coded points across the lanes, against a strip of a few centroids at a time."""

from typing import Any, NamedTuple

import numpy as np

from kmeans_engine.kernels.assign.codes import Coder, Margins, encode, end_to_end, offsets, slopes
from kmeans_engine.kernels.assign.rescaling import Rescaling
from kmeans_engine.kernels.compiler.jit import inlined, signed, unsigned
from kmeans_engine.kernels.rows import stored
from kmeans_engine.kernels.simd.dots import STRIP, dot_strip
from kmeans_engine.kernels.simd.fetching import Fetching, next_fetches, plan_fetching, whereabouts
from kmeans_engine.kernels.simd.lanes import fma, minimum, splat, to_float32, transpose
from kmeans_engine.kernels.simd.memory import gather_quads, load, shaped, store
from kmeans_engine.kernels.simd.vector import LANE_NUMBERS, LANES, padded
from kmeans_engine.runtime.types import Array


class Strips(NamedTuple):
    """Coded centroids, padded to whole strips."""

    codes: Array  # strip x pair of columns x centroid
    norms: Array  # k + 16
    offsets: Array  # k + 16
    margins: Margins

    @classmethod
    def empty(cls, k: int, d: int) -> "Strips":
        codes = np.zeros((-(-k // STRIP), (d + 1) // 2, STRIP), np.int32)
        return cls(codes, np.zeros(k + LANES, np.float32), np.zeros(k + LANES, np.float32), Margins.of(d))


class CodedTile(NamedTuple):
    """A thread's scratch for 16 points."""

    coder: Coder
    rows: Array  # 32 x pair of columns: the codes of 16 rows, and space for stores that overshoot
    lanes: Array  # 32: the rows to code, then the next 16
    terms: Array  # 2 x 16: the slopes, then the offsets
    reach: Array  # by lane: the highest score that matters
    codes: Array  # pair of columns x lane
    scores: Array  # centroid x lane
    fetching: Fetching

    @classmethod
    def pattern(cls, k: int, d: int) -> "CodedTile":
        pairs = (d + 1) // 2
        return cls(
            Coder.pattern(d),
            shaped(2 * LANES, pairs, dtype=np.int32),
            shaped(2 * LANES, dtype=np.uint32),
            shaped(2, LANES),
            shaped(LANES),
            shaped(pairs + 3, LANES, dtype=np.int32),
            shaped(padded(k, STRIP), LANES),
            Fetching.pattern(LANES, d),
        )


@inlined
def fill_strips(points: Any, first: int, size: int, rescaling: Rescaling, strips: Strips, tile: CodedTile) -> None:
    """Code up to 16 rows, those that `tile.lanes` lists, as the centroids from `first`."""
    end_to_end(signed(0), tile.rows, tile.coder)
    encode(points, tile.lanes, signed(0), size, rescaling, tile.coder, tile.rows)
    store(strips.norms, first, load(tile.coder.norms, 0))
    store(strips.offsets, first, offsets(load(tile.coder.norms, 0), strips.margins))
    for cluster in range(first, first + size):
        for pair in range(strips.codes.shape[1]):
            strips.codes[cluster // STRIP, pair, cluster % STRIP] = tile.rows[cluster - first, pair]


@inlined
def fill_strips_from(centroids: Array, first: int, rescaling: Rescaling, strips: Strips, tile: CodedTile) -> None:
    """Code the 16 centroids from `first`, or as many as are left."""
    store(tile.lanes, 0, load(LANE_NUMBERS, 0) + splat(np.int32(first)))
    fill_strips(centroids, first, min(LANES, len(centroids) - first), rescaling, strips, tile)


@inlined
def score_rows(points: Any, first: int, rescaling: Rescaling, strips: Strips, tile: CodedTile) -> None:
    """Code and score the 16 rows from `first`. Lanes past the end repeat the last row."""
    for at in range(0, 2 * LANES, LANES):
        rows = load(LANE_NUMBERS, 0) + splat(np.int32(first + at))
        store(tile.lanes, at, minimum(rows, splat(np.int32(points.shape[0] - 1))))
    end_to_end(signed(0), tile.rows, tile.coder)
    encode(points, tile.lanes, signed(0), signed(LANES), rescaling, tile.coder, tile.rows)
    plan_fetching(whereabouts(stored(points)), tile.lanes, LANES, 2 * LANES, strips.codes.size // STRIP, tile.fetching)
    score_codes(tile.rows, strips, tile)


@inlined
def _transpose_codes(codes: Array, tile: CodedTile) -> None:
    """Lay the codes at the coder's starts across the lanes. Reads up to three pairs past the end of each."""
    starts = tile.coder.starts
    for j in range(0, codes.shape[1], 4):
        a, b = gather_quads(codes, starts, 0, j), gather_quads(codes, starts, 1, j)
        columns = transpose(a, b, gather_quads(codes, starts, 2, j), gather_quads(codes, starts, 3, j))
        for at in range(4):
            store(tile.codes, (j + at) * LANES, columns[at])


@inlined
def score_codes(codes: Array, strips: Strips, tile: CodedTile) -> None:
    """Fill `tile.scores` for the codes at the coder's starts, whose norms it holds."""
    _transpose_codes(codes, tile)
    store(tile.terms, 0, slopes(load(tile.coder.norms, 0)))
    store(tile.terms, LANES, offsets(load(tile.coder.norms, 0), strips.margins))
    for strip in range(len(strips.codes)):
        ahead = next_fetches(tile.fetching, strips.codes.shape[1])
        dots = dot_strip(tile.codes, strips.margins.doubt, ahead, strips.codes, strip)
        slope = load(tile.terms, 0)
        offset = load(tile.terms, LANES)
        for at in range(STRIP):
            cluster = unsigned(strip * STRIP + at)
            products = to_float32(dots[at]) * slope
            both = offset + splat(strips.offsets[cluster])
            store(tile.scores, (strip * STRIP + at) * LANES, fma(products, splat(strips.norms[cluster]), both))

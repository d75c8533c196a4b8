"""Scores with 16 coded points across the lanes, against a strip of a few centroids at a time."""

from typing import Any, NamedTuple

import numpy as np

from kmeans_engine.kernels.assign.codes import (
    FACTOR,
    TERMS,
    Coder,
    Coding,
    as_centroid,
    encode,
    end_to_end,
    note_centroids,
    note_points,
    scores,
    three_terms,
    three_terms_of,
)
from kmeans_engine.kernels.assign.rescaling import Rescaling
from kmeans_engine.kernels.compiler.jit import inlined, signed
from kmeans_engine.kernels.rows import stored
from kmeans_engine.kernels.simd.dots import STRIP, dot_strip
from kmeans_engine.kernels.simd.fetching import Fetching, next_fetches, plan_fetching, whereabouts
from kmeans_engine.kernels.simd.lanes import minimum, splat, transpose
from kmeans_engine.kernels.simd.memory import gather_quads, load, shaped, store
from kmeans_engine.kernels.simd.vector import LANE_NUMBERS, LANES, padded
from kmeans_engine.runtime.types import Array


class Strips(NamedTuple):
    """Coded centroids, padded to whole strips."""

    codes: Array  # strip x width x centroid
    terms: Array  # TERMS x (k + 16)
    coding: Coding

    @classmethod
    def empty(cls, k: int, d: int, *, bytewise: bool = False) -> "Strips":
        coding = Coding.of(d, bytewise=bytewise)
        codes = np.zeros((-(-k // STRIP), coding.width, STRIP), np.int32)
        return cls(codes, np.zeros((TERMS, k + LANES), np.float32), coding)


class CodedTile(NamedTuple):
    """A thread's scratch for 16 points. Their terms are in the coder."""

    coder: Coder
    rows: Array  # 32 x width: the codes of 16 rows, and space for stores that overshoot
    lanes: Array  # 32: the rows to code, then the next 16
    codes: Array  # width x lane
    scores: Array  # centroid x lane
    fetching: Fetching

    @classmethod
    def pattern(cls, k: int, d: int, *, bytewise: bool = False) -> "CodedTile":
        width = Coding.of(d, bytewise=bytewise).width
        return cls(
            Coder.pattern(d),
            shaped(2 * LANES, width, dtype=np.int32),
            shaped(2 * LANES, dtype=np.uint32),
            shaped(width + 3, LANES, dtype=np.int32),
            shaped(padded(k, STRIP), LANES),
            Fetching.pattern(LANES, d),
        )


@inlined
def first_strips(strips: Strips, count: int) -> Strips:
    """The strips that hold the first `count` centroids."""
    return Strips(strips.codes[: -(-count // STRIP)], strips.terms, strips.coding)


@inlined
def fill_strips(points: Any, first: int, size: int, rescaling: Rescaling, strips: Strips, tile: CodedTile) -> None:
    """Code up to 16 rows, those that `tile.lanes` lists, as the centroids from `first`."""
    end_to_end(signed(0), tile.rows, tile.coder)
    described = encode(points, tile.lanes, signed(0), size, rescaling, strips.coding, tile.coder, tile.rows)
    note_centroids(strips.terms, first, described, strips.coding)
    for cluster in range(first, first + size):
        code = tile.rows[cluster - first]
        as_centroid(code, strips.terms, cluster, strips.coding)
        for j in range(strips.coding.width):
            strips.codes[cluster // STRIP, j, cluster % STRIP] = code[j]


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
    described = encode(points, tile.lanes, signed(0), signed(LANES), rescaling, strips.coding, tile.coder, tile.rows)
    plan_fetching(whereabouts(stored(points)), tile.lanes, LANES, 2 * LANES, strips.codes.size // STRIP, tile.fetching)
    score_codes(tile.rows, described, strips, tile)


@inlined
def _transpose_codes(codes: Array, tile: CodedTile) -> None:
    """Lay the codes at the coder's starts across the lanes. Reads up to three elements past the end of each."""
    starts = tile.coder.starts
    for j in range(0, codes.shape[1], 4):
        a, b = gather_quads(codes, starts, 0, j), gather_quads(codes, starts, 1, j)
        columns = transpose(a, b, gather_quads(codes, starts, 2, j), gather_quads(codes, starts, 3, j))
        for at in range(4):
            store(tile.codes, (j + at) * LANES, columns[at])


@inlined
def score_codes(codes: Array, described: Any, strips: Strips, tile: CodedTile) -> None:
    """Fill `tile.scores` for the codes at the coder's starts, given what `encode` returned for them."""
    _transpose_codes(codes, tile)
    note_points(tile.coder.terms, signed(0), described, strips.coding)
    for strip in range(len(strips.codes)):
        ahead = next_fetches(tile.fetching, strips.coding.width)
        dots = dot_strip(tile.codes, strips.coding.bytewise, ahead, strips.codes, strip)
        points = three_terms(tile.coder.terms, FACTOR, signed(0))
        for at in range(STRIP):
            cluster = strip * STRIP + at
            store(tile.scores, cluster * LANES, scores(dots[at], points, three_terms_of(strips.terms, FACTOR, cluster)))

"""Scores with 16 coded points across the lanes, against a strip of a few centroids at a time."""

from typing import NamedTuple

import numpy as np

from kmeans_engine.kernels.codes import Coder, Margins, encode, end_to_end, offsets, slopes
from kmeans_engine.kernels.dots import STRIP, dot_strip
from kmeans_engine.kernels.fetching import Fetching, next_fetches
from kmeans_engine.kernels.jit import Array, inlined, kernel, signed, unsigned
from kmeans_engine.kernels.lanes import fma, splat, to_float32, transpose
from kmeans_engine.kernels.memory import aligned, gather_quads, load, store
from kmeans_engine.kernels.screen import Frame, padded
from kmeans_engine.kernels.vector import LANE_NUMBERS, LANES


class Strips(NamedTuple):
    """Coded centroids, padded to whole strips."""

    codes: Array  # strip x pair of columns x centroid
    norms: Array
    offsets: Array
    margins: Margins

    @classmethod
    def empty(cls, k: int, d: int) -> "Strips":
        codes, size = np.zeros((-(-k // STRIP), (d + 1) // 2, STRIP), np.int32), k + LANES
        return cls(codes, np.zeros(size, np.float32), np.zeros(size, np.float32), Margins.of(d))


class CodedTile(NamedTuple):
    """A thread's room for 16 points."""

    coder: Coder
    rows: Array  # lane x pair of columns, and room to spare
    lanes: Array  # the centroid in each, while they are coded
    terms: Array  # the slopes, then the offsets
    reach: Array  # the highest score that matters to each lane
    codes: Array  # pair of columns x lane
    scores: Array  # centroid x lane
    fetching: Fetching

    @classmethod
    def empty(cls, k: int, d: int) -> "CodedTile":
        pairs = (d + 1) // 2
        return cls(
            Coder.empty(d),
            np.empty((2 * LANES, pairs), np.int32),
            np.empty(LANES, np.uint32),
            np.empty(2 * LANES, np.float32),
            np.empty(LANES, np.float32),
            aligned((pairs + 3, LANES), np.int32),
            aligned((padded(k, STRIP), LANES), np.float32),
            Fetching.empty(LANES, d),
        )


@kernel
def fill_strips(centroids: Array, frame: Frame, strips: Strips, tile: CodedTile) -> None:
    end_to_end(signed(0), tile.rows, tile.coder)
    for first in range(0, len(centroids), LANES):
        size = min(LANES, len(centroids) - first)
        store(tile.lanes, 0, load(LANE_NUMBERS, 0) + splat(np.int32(first)))
        encode(centroids, tile.lanes, signed(0), size, frame, tile.coder, tile.rows)
        store(strips.norms, first, load(tile.coder.norms, 0))
        store(strips.offsets, first, offsets(load(tile.coder.norms, 0), strips.margins))
        for cluster in range(first, first + size):
            for pair in range(strips.codes.shape[1]):
                strips.codes[cluster // STRIP, pair, cluster % STRIP] = tile.rows[cluster - first, pair]


@inlined
def turn(codes: Array, tile: CodedTile) -> None:
    """Lay the codes at the coder's starts across the lanes. Reads up to three pairs past the end of each."""
    starts = tile.coder.starts
    for j in range(0, codes.shape[1], 4):
        a, b = gather_quads(codes, starts, 0, j), gather_quads(codes, starts, 1, j)
        columns = transpose(a, b, gather_quads(codes, starts, 2, j), gather_quads(codes, starts, 3, j))
        for at in range(4):
            store(tile.codes, (j + at) * LANES, columns[at])


@inlined
def score_tile(strips: Strips, tile: CodedTile) -> None:
    """Fill `tile.scores`."""
    store(tile.terms, 0, slopes(load(tile.coder.norms, 0)))
    store(tile.terms, LANES, offsets(load(tile.coder.norms, 0), strips.margins))
    for strip in range(len(strips.codes)):
        ahead = next_fetches(tile.fetching, strips.codes.shape[1])
        dots = dot_strip(tile.codes, strips.margins.doubt, ahead, strips.codes, strip)
        slope, offset = load(tile.terms, 0), load(tile.terms, LANES)
        for at in range(STRIP):
            cluster = unsigned(strip * STRIP + at)
            products, both = to_float32(dots[at]) * slope, offset + splat(strips.offsets[cluster])
            store(tile.scores, (strip * STRIP + at) * LANES, fma(products, splat(strips.norms[cluster]), both))

"""A tile: 16 points in float32, one column to a vector, scored against four centroids at a time."""

from typing import Any

import numpy as np

from kmeans_engine.kernels.jit import Array, inlined
from kmeans_engine.kernels.lanes import fma, maximum, minimum, splat, to_bits, to_float32, transpose, where
from kmeans_engine.kernels.memory import gather, gather_quads, load, prefetch, repeat_quad, store
from kmeans_engine.kernels.screen import Frame
from kmeans_engine.kernels.vector import LANES

_ZERO = np.float32(0)


@inlined
def fill_tile(tile: Array, points: Array, rows: Array, first: int, count: int, frame: Frame) -> Any:
    """Put `rows[first : first + 16]` into the tile, in the frame. Returns no less than their squared norms."""
    d, squares = points.shape[1], splat(_ZERO)
    if d < 4:
        for j in range(d):
            y = to_float32((gather(points, rows, first, d, j) - splat(frame.origin[j])) * splat(frame.stretch[j]))
            store(tile, j * LANES, y)
            squares = fma(y, y, squares)
        return squares
    for quad in range(0, d, 4):
        j = min(quad, d - 4)  # the last four may overlap those before
        origin, stretch = repeat_quad(frame.origin, j), repeat_quad(frame.stretch, j)
        a, b, c, e = transpose(
            to_float32((gather_quads(points, rows, first, d, j) - origin) * stretch),
            to_float32((gather_quads(points, rows, first + 1, d, j) - origin) * stretch),
            to_float32((gather_quads(points, rows, first + 2, d, j) - origin) * stretch),
            to_float32((gather_quads(points, rows, first + 3, d, j) - origin) * stretch),
        )
        store(tile, j * LANES, a)
        store(tile, (j + 1) * LANES, b)
        store(tile, (j + 2) * LANES, c)
        store(tile, (j + 3) * LANES, e)
        squares = squares + fma(a, a, fma(b, b, fma(c, c, e * e)))
        if first + LANES < count:  # fetch a quarter of the next tile's rows at these columns
            for lane in range(4):
                prefetch(points, rows[np.uint64(first + LANES + (quad & 12) + lane)] * d + (quad & ~15))
                prefetch(points, rows[np.uint64(first + LANES + (quad & 12) + lane)] * d + (quad & ~15) + 8)
    return squares


@inlined
def no_ranks() -> Any:
    """Each lane's best and second scores, as bits because integers compare faster, and its label."""
    far = to_bits(splat(np.float32(2.0**120)))
    return far, far, splat(np.int32(0))


@inlined
def rank_centroids(tile: Array, z: Array, ids: Array, start: int, stop: int, ranks: Any) -> Any:
    """Add to the ranks the centroids `z[start:stop]`, rounded up to a multiple of four."""
    for position in range(start, stop, 4):
        at = np.uint32(position)
        s0 = s1 = s2 = s3 = splat(_ZERO)
        for j in range(z.shape[1]):
            y = load(tile, j * LANES)
            g0, g1 = y - splat(z[at, j]), y - splat(z[at + 1, j])
            s0, s1 = fma(g0, g0, s0), fma(g1, g1, s1)
            g2, g3 = y - splat(z[at + 2, j]), y - splat(z[at + 3, j])
            s2, s3 = fma(g2, g2, s2), fma(g3, g3, s3)
        ranks = _rank(_rank(_rank(_rank(ranks, s0, ids[at]), s1, ids[at + 1]), s2, ids[at + 2]), s3, ids[at + 3])
    return ranks


@inlined
def _rank(ranks: Any, score: Any, cluster: int) -> Any:
    best, second, label = ranks
    bits = to_bits(score)
    return minimum(bits, best), minimum(maximum(bits, best), second), where(bits < best, splat(cluster), label)

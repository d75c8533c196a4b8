"""A tile: 16 points in float32, one column to a vector, scored against four centroids at a time."""

from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from kmeans_engine.kernels.assign.rescaling import Rescaling
from kmeans_engine.kernels.assign.screen import ZERO, rank
from kmeans_engine.kernels.compiler.jit import inlined
from kmeans_engine.kernels.simd.lanes import fma, splat, to_float32, transpose
from kmeans_engine.kernels.simd.memory import gather, gather_quads, load, repeat_quad, store
from kmeans_engine.kernels.simd.vector import LANES, Emitter, Vector, emitting
from kmeans_engine.runtime.types import Array


@inlined
def fill_tile(tile: Array, starts: Array, points: Array, rows: Array, first: int, rescaling: Rescaling) -> Any:
    """Put `rows[first : first + 16]` into the tile, after rescaling. Returns no less than their squared norms."""
    d, squares = points.shape[1], splat(ZERO)
    store(starts, 0, load(rows, first) * splat(np.uint32(d)))
    if d < 4:
        for j in range(d):
            y = to_float32((gather(points, starts, 0, j) - splat(rescaling.origin[j])) * splat(rescaling.stretch[j]))
            store(tile, j * LANES, y)
            squares = fma(y, y, squares)
        return squares
    for quad in range(0, d, 4):
        j = min(quad, d - 4)  # the last four may overlap those before
        origin, stretch = repeat_quad(rescaling.origin, j), repeat_quad(rescaling.stretch, j)
        a, b, c, e = transpose(
            to_float32((gather_quads(points, starts, 0, j) - origin) * stretch),
            to_float32((gather_quads(points, starts, 1, j) - origin) * stretch),
            to_float32((gather_quads(points, starts, 2, j) - origin) * stretch),
            to_float32((gather_quads(points, starts, 3, j) - origin) * stretch),
        )
        store(tile, j * LANES, a)
        store(tile, (j + 1) * LANES, b)
        store(tile, (j + 2) * LANES, c)
        store(tile, (j + 3) * LANES, e)
        squares = squares + fma(a, a, fma(b, b, fma(c, c, e * e)))
    return squares


@inlined
def rank_centroids(tile: Array, quads: Array, ids: Array, start: int, stop: int, ranks: Any, ahead: Any) -> Any:
    """Add to the ranks the centroids of `quads[start:stop]`, which is laid out as quad x column x 4.

    Memory is idle meanwhile, so each step fetches for later: `ahead` is an array, a place in it, and a pace in bytes.
    """
    for quad in range(start, stop):
        at, (a, b, c, d) = np.uint32(4 * quad), _scores(tile, quads, quad, ahead[0], ahead[1], ahead[2])
        ranks = rank(rank(rank(rank(ranks, a, ids[at]), b, ids[at + 1]), c, ids[at + 2]), d, ids[at + 3])
    return ranks


@intrinsic
def _scores(_: Any, tile: Any, quads: Any, quad: Any, later: Any, place: Any, pace: Any) -> Any:
    """The squared distances from the tile's points to each centroid of a quad."""

    def write(e: Emitter, _: Any, __: Any, quad: Any, ___: Any, place: Any, pace: Any) -> Any:
        build, index, d = e.builder, quad.type, e.width(1)
        sums = [cgutils.alloca_once_value(build, e.result.element(None)) for _ in range(4)]
        start = e.element(1, build.mul(quad, build.mul(d, index(4))))
        wanted = build.bitcast(e.element(3, place), cgutils.voidptr_t)
        with e.loop(d) as j:
            e.prefetch(build.gep(wanted, [build.mul(build.add(build.mul(quad, d), j), pace)]))
            y = build.load(e.vector_at(0, build.mul(j, index(LANES))), align=1)
            for at, running in enumerate(sums):
                z = build.load(build.gep(start, [build.add(build.mul(j, index(4)), index(at))]))
                gap = build.fsub(y, e.splat(z))
                build.store(e.call("llvm.fmuladd.v16f32", y.type, gap, gap, build.load(running)), running)
        return e.context.make_tuple(build, e.signature.return_type, [build.load(running) for running in sums])

    return emitting(
        types.UniTuple(Vector(types.float32), 4)(tile, quads, types.intp, later, types.intp, types.intp), write
    )

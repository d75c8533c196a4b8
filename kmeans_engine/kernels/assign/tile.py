"""A tile: 16 points in float32, one column to a vector, scored against four centroids at a time."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from kmeans_engine.kernels.assign.rescaling import Rescaling
from kmeans_engine.kernels.assign.screen import ZERO, no_ranks, rank
from kmeans_engine.kernels.compiler.jit import inlined
from kmeans_engine.kernels.simd.lanes import fma, splat, to_float32, transpose
from kmeans_engine.kernels.simd.memory import gather, gather_quads, load, repeat_quad, store
from kmeans_engine.kernels.simd.vector import BYTE_POINTER, LANES, Emitter, Vector, emitting
from kmeans_engine.runtime.types import Array


@inlined
def fill_tile(tile: Array, starts: Array, points: Array, rows: Array, first: int, rescaling: Rescaling) -> Any:
    """Rescale `rows[first : first + 16]` into the tile. Returns a bound above each one's squared norm.

    `starts` is scratch for 16 indices.
    """
    d = points.shape[1]
    squares = splat(ZERO)
    store(starts, 0, load(rows, first) * splat(np.uint32(d)))
    if d < 4:
        for j in range(d):
            y = to_float32((gather(points, starts, 0, j) - splat(rescaling.origin[j])) * splat(rescaling.stretch[j]))
            store(tile, j * LANES, y)
            squares = fma(y, y, squares)
        return squares
    for quad in range(0, d, 4):
        j = min(quad, d - 4)  # the last four may overlap those before
        origin = repeat_quad(rescaling.origin, j)
        stretch = repeat_quad(rescaling.stretch, j)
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
def rank_centroids(tile: Array, quads: Array, ahead: Any) -> Any:
    """The ranks of all the centroids, which are laid out as quad x column x 4.

    Memory is idle meanwhile, so each step also prefetches. `ahead` says what: an array, the element to start at, and
    the bytes to advance by in a step.
    """
    ranks = no_ranks()
    for quad in range(len(quads)):
        four = score_quad(tile, quads, quad, ahead[0], ahead[1], ahead[2])
        for at in range(4):
            ranks = rank(ranks, four[at], np.int32(4 * quad + at))
    return ranks


@intrinsic
def score_quad(_: Any, tile: Any, quads: Any, quad: Any, later: Any, place: Any, pace: Any) -> Any:
    """The squared distances from the tile's points to each centroid of a quad."""

    def write(e: Emitter, _: Any, __: Any, quad: Any, ___: Any, place: Any, pace: Any) -> Any:
        build = e.builder
        index = quad.type
        d = e.width(1)
        sums = [e.variable(e.result.element(None)) for _ in range(4)]
        start = e.element(1, build.mul(quad, build.mul(d, index(4))))
        wanted = build.bitcast(e.element(3, place), BYTE_POINTER)
        with e.loop(d) as j:
            e.prefetch(build.gep(wanted, [build.mul(build.add(build.mul(quad, d), j), pace)]))
            y = build.load(e.vector_at(0, build.mul(j, index(LANES))), align=1)
            for at, running in enumerate(sums):
                z = build.load(build.gep(start, [build.add(build.mul(j, index(4)), index(at))]))
                gap = build.fsub(y, e.splat(z))
                build.store(e.call("llvm.fmuladd.v16f32", y.type, gap, gap, build.load(running)), running)
        return e.tuple_of([build.load(running) for running in sums])

    return emitting(
        types.UniTuple(Vector(types.float32), 4)(tile, quads, types.intp, later, types.intp, types.intp), write
    )

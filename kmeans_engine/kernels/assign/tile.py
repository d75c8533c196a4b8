"""A tile: 16 points in float32, one column to a vector, scored against four or eight centroids at a time."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from kmeans_engine.kernels.assign.rescaling import Rescaling
from kmeans_engine.kernels.assign.screen import ZERO
from kmeans_engine.kernels.compiler.jit import inlined
from kmeans_engine.kernels.compiler.levels import FAMILY
from kmeans_engine.kernels.simd.lanes import fma, splat, to_float32, transpose
from kmeans_engine.kernels.simd.memory import gather, gather_quads, load, repeat_quad, store
from kmeans_engine.kernels.simd.vector import BYTE_POINTER, LANES, Emitter, emitting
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
def score_tile(tile: Array, quads: Array, ahead: Any, scores: Array) -> None:
    """Fill a table of centroid x lane. The centroids are laid out as quad x column x 4.

    Memory is idle meanwhile, so each step also prefetches. `ahead` says what: an array, the element to start at, and
    the bytes to advance by in a step.
    """
    paired = len(quads) & -2 if FAMILY == "avx512" else 0  # eight sums hide their latency, where registers allow
    for quad in range(0, paired, 2):
        _score_two_quads(tile, quads, quad, ahead[0], ahead[1], ahead[2], scores)
    for quad in range(paired, len(quads)):
        _score_quad(tile, quads, quad, ahead[0], ahead[1], ahead[2], scores)


def _scoring(count: int) -> Any:
    """The intrinsic that stores the squared distances from the tile's points to the centroids of so many quads."""

    def write(e: Emitter, _: Any, __: Any, quad: Any, ___: Any, place: Any, pace: Any, ____: Any) -> None:
        build = e.builder
        index = quad.type
        d = e.width(1)
        sums = [e.variable(ir.VectorType(ir.FloatType(), LANES)(None)) for _ in range(4 * count)]
        starts = [e.element(1, build.mul(build.add(quad, index(at)), build.mul(d, index(4)))) for at in range(count)]
        wanted = build.bitcast(e.element(3, place), BYTE_POINTER)
        with e.loop(d) as j:
            e.prefetch(build.gep(wanted, [build.mul(build.add(build.mul(quad, d), build.mul(j, index(count))), pace)]))
            y = build.load(e.vector_at(0, build.mul(j, index(LANES))), align=1)
            for at, running in enumerate(sums):
                z = build.load(build.gep(starts[at // 4], [build.add(build.mul(j, index(4)), index(at % 4))]))
                gap = build.fsub(y, e.splat(z))
                build.store(e.call("llvm.fmuladd.v16f32", y.type, gap, gap, build.load(running)), running)
        for at, running in enumerate(sums):
            to = build.add(build.mul(quad, index(4 * LANES)), index(at * LANES))
            build.store(build.load(running), e.vector_at(6, to), align=1)

    def score(_: Any, tile: Any, quads: Any, quad: Any, later: Any, place: Any, pace: Any, scores: Any) -> Any:
        return emitting(types.void(tile, quads, types.intp, later, types.intp, types.intp, scores), write)

    return intrinsic(score)


_score_quad = _scoring(1)
_score_two_quads = _scoring(2)

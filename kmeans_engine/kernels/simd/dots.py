"""int16 dot products: the only instructions chosen by CPU family."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from kmeans_engine.kernels.compiler.levels import FAMILY
from kmeans_engine.kernels.simd.vector import BYTE_POINTER, LANES, Emitter, Vector, emitting

STRIP = 8 if FAMILY == "avx512" else 6
"""Codes multiplied with 16 others at once: as many as keep their sums in registers."""

_INTS = ir.VectorType(ir.IntType(32), LANES)
_SHORTS = ir.VectorType(ir.IntType(16), 2 * LANES)
_DOTS = types.UniTuple(Vector(types.int32), STRIP)


def _multiply_pairs(e: Emitter, a: Any, b: Any) -> Any:
    """`a0 * b0 + a1 * b1` in each lane, where a lane holds two int16."""
    if FAMILY == "avx512":
        return e.call("llvm.x86.avx512.pmaddw.d.512", _INTS, *(e.builder.bitcast(v, _SHORTS) for v in (a, b)))
    a, b = e.builder.bitcast(a, _SHORTS), e.builder.bitcast(b, _SHORTS)
    if FAMILY == "avx2":
        halves = [[e.shuffle(v, v, range(at, at + LANES)) for v in (a, b)] for at in (0, LANES)]
        sums = [e.call("llvm.x86.avx2.pmadd.wd", ir.VectorType(_INTS.element, LANES // 2), *half) for half in halves]
        return e.shuffle(sums[0], sums[1], range(LANES))
    wide = ir.VectorType(_INTS.element, 2 * LANES)
    products = e.builder.mul(e.builder.sext(a, wide), e.builder.sext(b, wide))
    return e.builder.add(*(e.shuffle(products, products, range(at, 2 * LANES, 2)) for at in (0, 1)))


def _dots(e: Emitter, lanes: Any, pairs: Any, codes: list[Any], step: int, start: Any, ahead: Any) -> Any:
    """`start` plus the dot products of each of `codes` with the 16 at `lanes`: a vector each.

    The pairs of one code lie `step` apart. Memory is idle meanwhile, so each turn of the loop also
    fetches a cache line for later: `ahead` is what `next_fetches` returns.
    """
    build = e.builder
    index = pairs.type
    lines, place, pace = (build.extract_value(ahead, at) for at in range(3))
    lines = e.members(types.int64[::1], lines).data
    sums = [e.variable(e.splat(start)) for _ in codes]
    with e.loop(pairs) as j:
        line = build.load(build.gep(lines, [build.lshr(build.add(place, build.mul(j, pace)), index(8))]))
        e.prefetch(build.inttoptr(line, BYTE_POINTER))
        across = build.load(build.gep(lanes, [j]), align=1)
        for code, running in zip(codes, sums, strict=True):
            pair = e.splat(build.load(build.gep(code, [build.mul(j, index(step))])))
            build.store(build.add(build.load(running), _multiply_pairs(e, pair, across)), running)
    return e.tuple_of([build.load(running) for running in sums])


@intrinsic
def dot_strip(_: Any, tile: Any, start: Any, ahead: Any, strips: Any, strip: Any) -> Any:
    """The 16 points of a tile with the centroids of `strips[strip]`."""

    def write(e: Emitter, _: Any, start: Any, ahead: Any, __: Any, strip: Any) -> Any:
        index = strip.type
        pairs = e.width(3)
        first = e.builder.mul(strip, e.builder.mul(pairs, index(STRIP)))
        centroids = [e.element(3, e.builder.add(first, index(at))) for at in range(STRIP)]
        return _dots(e, e.vector_at(0, index(0)), pairs, centroids, STRIP, start, ahead)

    return emitting(_DOTS(tile, types.int32, ahead, strips, types.intp), write)


@intrinsic
def dot_chosen(_: Any, panels: Any, panel: Any, start: Any, ahead: Any, codes: Any, slots: Any, first: Any) -> Any:
    """The 16 centroids of `panels[panel]` with the rows `slots[first : first + STRIP]` of `codes`."""

    def write(e: Emitter, _: Any, panel: Any, start: Any, ahead: Any, __: Any, ___: Any, first: Any) -> Any:
        build = e.builder
        index = first.type
        pairs = e.width(0)
        rows = [build.zext(build.load(e.element(5, build.add(first, index(at)))), index) for at in range(STRIP)]
        points = [e.element(4, build.mul(row, e.width(4))) for row in rows]
        return _dots(
            e, e.vector_at(0, build.mul(panel, build.mul(pairs, index(LANES)))), pairs, points, 1, start, ahead
        )

    return emitting(_DOTS(panels, types.intp, types.int32, ahead, codes, slots, types.intp), write)


@intrinsic
def to_int16(_: Any, vector: Any, factors: Any) -> Any:
    """The nearest int16 to the product in each float32 lane, which must be within that type's range."""

    def write(e: Emitter, a: Any, b: Any) -> Any:
        # Adding 1.5 * 2^23 rounds to a whole number and leaves it in the low bits.
        shifted = e.call("llvm.fmuladd.v16f32", a.type, a, b, a.type([1.5 * 2**23] * LANES))
        return e.builder.trunc(e.builder.bitcast(shifted, _INTS), e.result)

    return emitting(Vector(types.int16)(vector, factors), write)

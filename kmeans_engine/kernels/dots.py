"""int16 dot products: the only instructions chosen by CPU family."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic

from kmeans_engine.kernels.vector import LANES, Emitter, Vector, emitting

_, _CPU_NAME, _FEATURE_LIST = cpu_target.target_context.codegen().magic_tuple()
_FEATURES = set(_FEATURE_LIST.split(","))
_AVX512 = "+avx512bw" in _FEATURES
_AVX2 = "+avx2" in _FEATURES or (_CPU_NAME == "haswell" and not _FEATURE_LIST)

TILE_ROWS = 8 if _AVX512 else 6
"""Points multiplied at once: as many as keep their sums in registers."""

_INTS, _SHORTS = ir.VectorType(ir.IntType(32), LANES), ir.VectorType(ir.IntType(16), 2 * LANES)


def _multiply_pairs(e: Emitter, a: Any, b: Any) -> Any:
    """`a0 * b0 + a1 * b1` in each lane, where a lane holds two int16."""
    if _AVX512:
        return e.call("llvm.x86.avx512.pmaddw.d.512", _INTS, *(e.builder.bitcast(v, _SHORTS) for v in (a, b)))
    a, b = e.builder.bitcast(a, _SHORTS), e.builder.bitcast(b, _SHORTS)
    if _AVX2:
        halves = [[e.shuffle(v, v, range(at, at + LANES)) for v in (a, b)] for at in (0, LANES)]
        sums = [e.call("llvm.x86.avx2.pmadd.wd", ir.VectorType(_INTS.element, LANES // 2), *half) for half in halves]
        return e.shuffle(sums[0], sums[1], range(LANES))
    wide = ir.VectorType(_INTS.element, 2 * LANES)
    products = e.builder.mul(e.builder.sext(a, wide), e.builder.sext(b, wide))
    return e.builder.add(*(e.shuffle(products, products, range(at, 2 * LANES, 2)) for at in (0, 1)))


@intrinsic
def dot_tile(_: Any, codes: Any, slots: Any, first: Any, panels: Any, panel: Any, start: Any, ahead: Any) -> Any:
    """`start` plus the dot products of `TILE_ROWS` points with the 16 centroids of `panels[panel]`: a vector each.

    The points are the rows `slots[first:]` of `codes`, two int16 to an element. Memory is idle
    meanwhile, so each step also fetches a cache line for later: `ahead` is an array, the places
    of its wanted lines, and the first place and the pace, both in 256ths.
    """

    def write(e: Emitter, _: Any, __: Any, first: Any, ___: Any, panel: Any, start: Any, later: Any) -> Any:
        build, index, pairs = e.builder, first.type, e.width(3)
        rows = [build.zext(build.load(e.element(1, build.add(first, index(r)))), index) for r in range(TILE_ROWS)]
        points = [e.element(0, build.mul(row, e.width(0))) for row in rows]
        sums = [cgutils.alloca_once_value(build, e.splat(start)) for _ in rows]
        source, lines, cursor, pace = cgutils.unpack_tuple(build, later)
        source, lines = (
            e.context.make_array(ahead[at])(e.context, build, v).data for at, v in enumerate((source, lines))
        )
        with e.loop(pairs) as j:
            line = build.load(build.gep(lines, [build.lshr(build.add(cursor, build.mul(j, pace)), index(8))]))
            e.prefetch(build.gep(source, [build.zext(line, index)]))
            at = build.mul(build.add(build.mul(panel, pairs), j), index(LANES))
            centroids = build.load(e.vector_at(3, at), align=1)
            for point, running in zip(points, sums, strict=True):
                pair = e.splat(build.load(build.gep(point, [j])))
                build.store(build.add(build.load(running), _multiply_pairs(e, pair, centroids)), running)
        return e.context.make_tuple(build, e.signature.return_type, [build.load(running) for running in sums])

    result = types.UniTuple(Vector(types.int32), TILE_ROWS)
    return emitting(result(codes, slots, types.intp, panels, types.intp, types.int32, ahead), write)


@intrinsic
def to_int16(_: Any, vector: Any) -> Any:
    """The nearest int16 to each float32 lane, which must be within that type's range."""

    def write(e: Emitter, value: Any) -> Any:
        # Adding 1.5 * 2^23 rounds to a whole number and leaves it in the low bits.
        shifted = e.builder.fadd(value, value.type([1.5 * 2**23] * LANES))
        return e.builder.trunc(e.builder.bitcast(shifted, _INTS), e.result)

    return emitting(Vector(types.int16)(vector), write)

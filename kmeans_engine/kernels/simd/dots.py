"""Dot products of integer codes: the only instructions chosen by CPU."""

from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.extending import intrinsic

from kmeans_engine.kernels.compiler.levels import FAMILY
from kmeans_engine.kernels.simd.vector import BYTE_POINTER, LANES, Emitter, Vector, emitting

binding.initialize_native_asmparser()

BYTE_ZERO = 128
"""A point's bytes have no sign, so this stands for zero."""

STRIP = 8 if FAMILY == "avx512" else 6
"""Codes multiplied with 16 others at once: as many as keep their sums in registers."""

_WHOLE = 1.5 * 2**23  # adding it rounds a float32 to a whole number, and leaves that in the low bits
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


def _add_pair_products(e: Emitter, sums: Any, point: Any, centroid: Any) -> Any:
    return e.builder.add(sums, _multiply_pairs(e, point, centroid))


def _add_byte_products(e: Emitter, sums: Any, point: Any, centroid: Any) -> Any:
    """`sums` plus the products of the four bytes in each lane. Only a CPU with MULTIPLIES_BYTES may run this.

    It is assembly, so that a kernel can be compiled for a level that lacks the instruction, and not run it there.
    """

    def instruction(prefix: str, register: str, *vectors: Any) -> Any:
        kind = ir.FunctionType(vectors[0].type, [vectors[0].type] * 3)
        return e.builder.asm(
            kind, f"{prefix}vpdpbusd $3, $2, $0", f"={register},0,{register},{register}", vectors, False
        )

    if FAMILY == "avx512":
        return instruction("", "v", sums, point, centroid)
    halves = [[e.shuffle(v, v, range(at, at + LANES // 2)) for v in (sums, point, centroid)] for at in (0, LANES // 2)]
    low, high = (instruction("{vex} ", "x", *half) for half in halves)
    return e.shuffle(low, high, range(LANES))


def _dots(e: Emitter, lanes: Any, width: Any, codes: list[Any], bytewise: Any, ahead: Any, *, of_points: bool) -> Any:
    """The dot products of each of `codes` with the 16 at `lanes`: a vector each.

    The codes are those `of_points`, or else those of a strip. Memory is idle meanwhile, so each turn of the loop also
    fetches a cache line for later: `ahead` is what `next_fetches` returns.
    """
    build = e.builder
    index = width.type
    lines, place, pace = (build.extract_value(ahead, at) for at in range(3))
    lines = e.members(types.int64[::1], lines).data
    sums = [e.variable(_INTS(None)) for _ in codes]

    def multiply(add_products: Any) -> None:
        with e.loop(width) as j:
            line = build.load(build.gep(lines, [build.lshr(build.add(place, build.mul(j, pace)), index(8))]))
            e.prefetch(build.inttoptr(line, BYTE_POINTER))
            across = build.load(build.gep(lanes, [j]), align=1)
            for code, running in zip(codes, sums, strict=True):
                own = e.splat(build.load(build.gep(code, [j if of_points else build.mul(j, index(STRIP))])))
                point, centroid = (own, across) if of_points else (across, own)
                build.store(add_products(e, build.load(running), point, centroid), running)

    if FAMILY == "portable":
        multiply(_add_pair_products)
    else:
        with build.if_else(bytewise) as (in_bytes, in_pairs):
            with in_bytes:
                multiply(_add_byte_products)
            with in_pairs:
                multiply(_add_pair_products)
    return e.tuple_of([build.load(running) for running in sums])


@intrinsic
def dot_strip(_: Any, tile: Any, bytewise: Any, ahead: Any, strips: Any, strip: Any) -> Any:
    """The 16 points of a tile with the centroids of `strips[strip]`."""

    def write(e: Emitter, _: Any, bytewise: Any, ahead: Any, __: Any, strip: Any) -> Any:
        index = strip.type
        width = e.width(3)
        first = e.builder.mul(strip, e.builder.mul(width, index(STRIP)))
        centroids = [e.element(3, e.builder.add(first, index(at))) for at in range(STRIP)]
        return _dots(e, e.vector_at(0, index(0)), width, centroids, bytewise, ahead, of_points=False)

    return emitting(_DOTS(tile, types.boolean, ahead, strips, types.intp), write)


@intrinsic
def dot_chosen(_: Any, panels: Any, panel: Any, bytewise: Any, ahead: Any, codes: Any, rows: Any, first: Any) -> Any:
    """The 16 centroids of `panels[panel]` with the points `rows[first : first + STRIP]` of `codes`."""

    def write(e: Emitter, _: Any, panel: Any, bytewise: Any, ahead: Any, __: Any, ___: Any, first: Any) -> Any:
        build = e.builder
        index = first.type
        width = e.width(0)
        rows = [build.zext(build.load(e.element(5, build.add(first, index(at)))), index) for at in range(STRIP)]
        points = [e.element(4, build.mul(row, e.width(4))) for row in rows]
        lanes = e.vector_at(0, build.mul(panel, build.mul(width, index(LANES))))
        return _dots(e, lanes, width, points, bytewise, ahead, of_points=True)

    return emitting(_DOTS(panels, types.intp, types.boolean, ahead, codes, rows, types.intp), write)


@intrinsic
def add_squares(_: Any, sums: Any, pairs: Any) -> Any:
    """`sums` plus the squares of the two int16 in each lane."""
    return emitting(sums(sums, pairs), lambda e, sums, pairs: _add_pair_products(e, sums, pairs, pairs))


@intrinsic
def to_int16(_: Any, vector: Any, factors: Any) -> Any:
    """The nearest int16 to the product in each float32 lane, which must be within that type's range."""

    def write(e: Emitter, a: Any, b: Any) -> Any:
        shifted = e.call("llvm.fmuladd.v16f32", a.type, a, b, a.type([_WHOLE] * LANES))
        return e.builder.trunc(e.builder.bitcast(shifted, _INTS), e.result)

    return emitting(Vector(types.int16)(vector, factors), write)


def _with_byte_zero(e: Emitter, a: Any) -> Any:
    return e.builder.fadd(a, a.type([_WHOLE + BYTE_ZERO] * LANES))


@intrinsic
def to_bytes(_: Any, a: Any) -> Any:
    """`rounded` plus BYTE_ZERO, for float32 lanes from -127 to 127."""

    def write(e: Emitter, a: Any) -> Any:
        return e.builder.trunc(e.builder.bitcast(_with_byte_zero(e, a), _INTS), e.result)

    return emitting(Vector(types.uint8)(a), write)


@intrinsic
def rounded(_: Any, a: Any) -> Any:
    """The nearest whole numbers to small float32 lanes."""
    return emitting(a(a), lambda e, a: e.builder.fsub(_with_byte_zero(e, a), a.type([_WHOLE + BYTE_ZERO] * LANES)))

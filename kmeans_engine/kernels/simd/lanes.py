"""Arithmetic on vectors. They also add, subtract, multiply, mask, shift and compare with the usual operators."""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, type_callable

from kmeans_engine.kernels.simd.vector import INT, LANES, Emitter, Vector, emitting


@intrinsic
def splat(_: Any, value: Any) -> Any:
    """One number in every lane."""
    return emitting(Vector(value)(value), Emitter.splat)


@intrinsic
def splat_quad(_: Any, value: Any) -> Any:
    return emitting(Vector(value, 4)(value), lambda e, value: e.splat(value, 4))


def _conversion(dtype: Any) -> Any:
    def convert(_: Any, vector: Any) -> Any:
        def write(e: Emitter, value: Any) -> Any:
            if isinstance(vector.dtype, types.Integer):
                return e.builder.sitofp(value, e.result)
            return (e.builder.fpext if vector.dtype < dtype else e.builder.fptrunc)(value, e.result)

        return emitting(Vector(dtype)(vector), write)

    return intrinsic(convert)


to_float32 = _conversion(types.float32)
to_float64 = _conversion(types.float64)


@intrinsic
def to_bits(_: Any, a: Any) -> Any:
    """The bits of float32 lanes as int32. Those of numbers from 0 to infinity keep their order."""
    return emitting(Vector(types.int32)(a), lambda e, a: e.builder.bitcast(a, e.result))


@intrinsic
def from_bits(_: Any, a: Any) -> Any:
    return emitting(Vector(types.float32)(a), lambda e, a: e.builder.bitcast(a, e.result))


@intrinsic
def fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """`a * b + c` fused where the CPU can: never for a label, a centroid or a cost."""
    return emitting(
        a(a, b, c), lambda e, *values: e.call(f"llvm.fmuladd.v{a.lanes}f{a.dtype.bitwidth}", e.result, *values)
    )


@intrinsic
def sqrt(_: Any, a: Any) -> Any:
    return emitting(a(a), lambda e, a: e.call("llvm.sqrt.v16f32", e.result, a))


@intrinsic
def absolute(_: Any, a: Any) -> Any:
    return emitting(a(a), lambda e, value: e.call(f"llvm.fabs.v{a.lanes}f{a.dtype.bitwidth}", e.result, value))


@intrinsic
def minimum(_: Any, a: Any, b: Any) -> Any:
    """The lower of each pair of lanes, or `b` where either is NaN."""
    return emitting(a(a, b), Emitter.lower)


@intrinsic
def maximum(_: Any, a: Any, b: Any) -> Any:
    """The higher of each pair of lanes, or `b` where either is NaN."""
    return emitting(a(a, b), Emitter.higher)


@intrinsic
def where(_: Any, condition: Any, yes: Any, no: Any) -> Any:
    return emitting(yes(condition, yes, no), lambda e, *values: e.builder.select(*values))


@intrinsic
def lane(_: Any, a: Any, at: Any) -> Any:
    return emitting(a.dtype(a, types.int32), lambda e, a, at: e.builder.extract_element(a, at))


@intrinsic
def smallest(_: Any, a: Any) -> Any:
    return emitting(a.dtype(a), lambda e, a: e.fold(e.lower, a))


@intrinsic
def largest(_: Any, a: Any) -> Any:
    return emitting(a.dtype(a), lambda e, a: e.fold(e.higher, a))


@intrinsic
def total(_: Any, a: Any) -> Any:
    return emitting(a.dtype(a), lambda e, a: e.fold(e.builder.fadd, a))


@intrinsic
def mask(_: Any, condition: Any) -> Any:
    """An integer with one bit set for each lane where the condition holds."""
    return emitting(
        types.int64(condition), lambda e, a: e.builder.zext(e.builder.bitcast(a, ir.IntType(LANES)), e.result)
    )


@intrinsic
def lowest_bit(_: Any, bits: Any) -> Any:
    """The position of the lowest set bit, or 64 if there is none."""
    return emitting(types.int64(types.int64), lambda e, bits: e.builder.cttz(bits, ir.IntType(1)(0)))


@intrinsic
def count_bits(_: Any, bits: Any) -> Any:
    return emitting(types.int64(types.int64), lambda e, bits: e.builder.ctpop(bits))


@intrinsic
def evens_and_odds(_: Any, a: Any, b: Any) -> Any:
    """Of two vectors laid end to end: the even lanes, and the odd ones."""

    def write(e: Emitter, a: Any, b: Any) -> Any:
        return e.tuple_of([e.shuffle(a, b, range(at, 2 * LANES, 2)) for at in (0, 1)])

    return emitting(types.UniTuple(a, 2)(a, b), write)


@intrinsic
def transpose(_: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    """Within each four lanes, transpose the 4 x 4 numbers of four vectors."""

    def write(e: Emitter, a: Any, b: Any, c: Any, d: Any) -> Any:
        def mix(first: Any, second: Any, *picks: int) -> Any:
            return e.shuffle(first, second, [quad + pick for quad in range(0, LANES, 4) for pick in picks])

        pairs = [[mix(*two, at, at + 16, at + 1, at + 17) for two in ((a, b), (c, d))] for at in (0, 2)]
        columns = [mix(*two, at, at + 1, at + 16, at + 17) for two in pairs for at in (0, 2)]
        return e.tuple_of(columns)

    return emitting(types.UniTuple(a, 4)(a, b, c, d), write)


def _define(symbol: Any, write: Callable[[Emitter, Any, Any], Any], compares: bool = False) -> None:
    """Give vectors an operator. As with numbers, float32 lanes widen when they meet float64 lanes."""

    def result(a: Any, b: Any) -> Vector | None:
        if not (isinstance(a, Vector) and isinstance(b, Vector)):
            return None
        return Vector(types.boolean if compares else max(a.dtype, b.dtype), a.lanes)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        e = Emitter(context, builder, signature, values)
        return write(e, *(values if compares else (builder.fpext(value, e.result) for value in values)))

    type_callable(symbol)(lambda _: result)
    lower_builtin(symbol, Vector, Vector)(lower)


_define(operator.add, lambda e, a, b: e.builder.add(a, b) if a.type.element == INT else e.builder.fadd(a, b))
_define(operator.sub, lambda e, a, b: e.builder.fsub(a, b))
_define(operator.mul, lambda e, a, b: e.builder.mul(a, b) if a.type.element == INT else e.builder.fmul(a, b))
_define(operator.and_, lambda e, a, b: e.builder.and_(a, b))
_define(operator.rshift, lambda e, a, b: e.builder.lshr(a, b))
_define(operator.ne, lambda e, a, b: e.builder.icmp_signed("!=", a, b), compares=True)
_define(operator.lt, Emitter.less, compares=True)
_define(operator.le, lambda e, a, b: e.builder.fcmp_ordered("<=", a, b), compares=True)

"""A 16-lane vector type for kernels. LLVM lowers it to AVX-512, AVX2 or NEON.

Vectors add, subtract, multiply and compare with the usual operators. An index counts elements
from the start of a C-ordered array, whatever its shape.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 16
_INT = ir.IntType(32)


class Vector(types.Type):
    """numba's type for 16 numbers, or for 16 outcomes of a comparison."""

    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(name=f"Vector({dtype})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(manager.lookup(vector.dtype).get_value_type(), LANES))


class Emitter:
    """Writes the instructions of one intrinsic: LLVM's builder, plus the steps that several share."""

    def __init__(self, context: Any, builder: Any, signature: Any, values: Any) -> None:
        self.context, self.builder, self.signature, self.values = context, builder, signature, values
        self.result = context.get_value_type(signature.return_type)

    def element(self, position: int, index: Any) -> Any:
        """A pointer into the array that is the argument at `position`."""
        array = self.context.make_array(self.signature.args[position])
        return self.builder.gep(array(self.context, self.builder, self.values[position]).data, [index])

    def vector_at(self, position: int, index: Any) -> Any:
        dtype = self.context.get_data_type(self.signature.args[position].dtype)
        return self.builder.bitcast(self.element(position, index), ir.VectorType(dtype, LANES).as_pointer())

    def call(self, name: str, result: Any, *values: Any) -> Any:
        kind = ir.FunctionType(result, [value.type for value in values])
        return self.builder.call(cgutils.get_or_insert_function(self.builder.module, kind, name), values)

    def shuffle(self, first: Any, second: Any, picks: Any) -> Any:
        return self.builder.shuffle_vector(first, second, ir.VectorType(_INT, len(picks))(list(picks)))

    def splat(self, value: Any) -> Any:
        single = self.builder.insert_element(ir.VectorType(value.type, LANES)(None), value, _INT(0))
        return self.shuffle(single, single, [0] * LANES)

    def less(self, a: Any, b: Any) -> Any:
        whole = isinstance(a.type.element, ir.IntType)
        return self.builder.icmp_signed("<", a, b) if whole else self.builder.fcmp_ordered("<", a, b)

    def lower(self, a: Any, b: Any) -> Any:
        return self.builder.select(self.less(a, b), a, b)

    def higher(self, a: Any, b: Any) -> Any:
        return self.builder.select(self.less(b, a), a, b)

    def fold(self, combine: Callable[[Any, Any], Any], vector: Any) -> Any:
        """Combine the halves of a vector until one number is left: the same order on every CPU."""
        while half := vector.type.count // 2:
            vector = combine(*(self.shuffle(vector, vector, range(at, at + half)) for at in (0, half)))
        return self.builder.extract_element(vector, _INT(0))


def emitting(signature: Any, write: Callable[..., Any]) -> tuple[Any, Any]:
    """What an intrinsic returns: its signature, and `write(emitter, *arguments)` as its body."""
    return signature, lambda *call: write(Emitter(*call), *call[3])


@intrinsic
def splat(_: Any, value: Any) -> Any:
    """One number in every lane."""
    return emitting(Vector(value)(value), Emitter.splat)


@intrinsic
def load(_: Any, array: Any, at: Any) -> Any:
    return emitting(
        Vector(array.dtype)(array, types.intp), lambda e, _, at: e.builder.load(e.vector_at(0, at), align=1)
    )


@intrinsic
def load_first(_: Any, array: Any, at: Any, count: Any) -> Any:
    """Like `load`, but lanes from `count` on are zero, and their memory is not touched."""

    def write(e: Emitter, _: Any, at: Any, count: Any) -> Any:
        vector = cgutils.alloca_once(e.builder, e.result)
        with e.builder.if_else(e.builder.icmp_signed(">=", count, _INT(LANES)), likely=True) as (whole, part):
            with whole:
                e.builder.store(e.builder.load(e.vector_at(0, at), align=1), vector)
            with part:
                wanted = e.less(ir.VectorType(_INT, LANES)(list(range(LANES))), e.splat(count))
                name = f"llvm.masked.load.v16f{array.dtype.bitwidth}.p0"
                e.builder.store(e.call(name, e.result, e.vector_at(0, at), _INT(1), wanted, e.result(None)), vector)
        return e.builder.load(vector)

    return emitting(Vector(array.dtype)(array, types.intp, types.int32), write)


@intrinsic
def store(_: Any, array: Any, at: Any, vector: Any) -> Any:
    def write(e: Emitter, _: Any, at: Any, vector: Any) -> None:
        e.builder.store(vector, e.builder.bitcast(e.element(0, at), vector.type.as_pointer()), align=1)

    return emitting(types.void(array, types.intp, vector), write)


def _rows(e: Emitter, first: Any) -> list[Any]:
    pointers = (e.element(1, e.builder.add(first, first.type(lane))) for lane in range(LANES))
    return [e.builder.zext(e.builder.load(pointer), first.type) for pointer in pointers]


@intrinsic
def gather(_: Any, array: Any, rows: Any, first: Any, width: Any, column: Any) -> Any:
    """`array[rows[first + lane], column]` in each lane, where the array has `width` columns."""

    def write(e: Emitter, _: Any, __: Any, first: Any, width: Any, column: Any) -> Any:
        vector = e.result(None)
        for lane, row in enumerate(_rows(e, first)):
            value = e.builder.load(e.element(0, e.builder.add(e.builder.mul(row, width), column)))
            vector = e.builder.insert_element(vector, value, _INT(lane))
        return vector

    return emitting(Vector(array.dtype)(array, rows, types.intp, types.intp, types.intp), write)


@intrinsic
def scatter(_: Any, array: Any, rows: Any, first: Any, vector: Any) -> Any:
    """Store each lane at `array[rows[first + lane]]`."""

    def write(e: Emitter, _: Any, __: Any, first: Any, vector: Any) -> None:
        for lane, row in enumerate(_rows(e, first)):
            e.builder.store(e.builder.extract_element(vector, _INT(lane)), e.element(0, row))

    return emitting(types.void(array, rows, types.intp, Vector(array.dtype)), write)


@intrinsic
def prefetch(_: Any, array: Any, at: Any) -> Any:
    """Ask for the cache line of an element that is needed soon."""

    def write(e: Emitter, _: Any, at: Any) -> None:
        line = e.builder.bitcast(e.element(0, at), cgutils.voidptr_t)
        e.call("llvm.prefetch.p0", ir.VoidType(), line, _INT(0), _INT(3), _INT(1))

    return emitting(types.void(array, types.intp), write)


def _conversion(dtype: Any) -> Any:
    def convert(_: Any, vector: Any) -> Any:
        def write(e: Emitter, value: Any) -> Any:
            if isinstance(vector.dtype, types.Integer):
                return e.builder.sitofp(value, e.result)
            return (e.builder.fpext if vector.dtype < dtype else e.builder.fptrunc)(value, e.result)

        return emitting(Vector(dtype)(vector), write)

    return intrinsic(convert)


to_float32, to_float64 = _conversion(types.float32), _conversion(types.float64)


@intrinsic
def to_bits(_: Any, a: Any) -> Any:
    """The bits of float32 lanes as int32. Those of numbers from 0 to infinity keep their order."""
    return emitting(Vector(types.int32)(a), lambda e, a: e.builder.bitcast(a, e.result))


@intrinsic
def from_bits(_: Any, a: Any) -> Any:
    return emitting(Vector(types.float32)(a), lambda e, a: e.builder.bitcast(a, e.result))


@intrinsic
def fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """`a * b + c` in float32, fused where the CPU can: for screens, never for results."""
    return emitting(a(a, b, c), lambda e, *values: e.call("llvm.fmuladd.v16f32", e.result, *values))


@intrinsic
def sqrt(_: Any, a: Any) -> Any:
    return emitting(a(a), lambda e, a: e.call("llvm.sqrt.v16f32", e.result, a))


@intrinsic
def minimum(_: Any, a: Any, b: Any) -> Any:
    """The lower of each pair of lanes, or `b` where either is NaN."""
    return emitting(a(a, b), Emitter.lower)


@intrinsic
def maximum(_: Any, a: Any, b: Any) -> Any:
    return emitting(a(a, b), Emitter.higher)


@intrinsic
def where(_: Any, condition: Any, yes: Any, no: Any) -> Any:
    return emitting(yes(condition, yes, no), lambda e, *values: e.builder.select(*values))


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
    return emitting(types.int64(types.int64), lambda e, bits: e.builder.cttz(bits, cgutils.false_bit))


def _define(symbol: Any, write: Callable[[Emitter, Any, Any], Any], compares: bool = False) -> None:
    """Give vectors an operator. As with numbers, float32 lanes widen when they meet float64 lanes."""

    def result(a: Any, b: Any) -> Vector | None:
        if not (isinstance(a, Vector) and isinstance(b, Vector)):
            return None
        return Vector(types.boolean if compares else max(a.dtype, b.dtype))

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        e = Emitter(context, builder, signature, values)
        return write(e, *(values if compares else (builder.fpext(value, e.result) for value in values)))

    type_callable(symbol)(lambda _: result)
    lower_builtin(symbol, Vector, Vector)(lower)


_define(operator.add, lambda e, a, b: e.builder.fadd(a, b))
_define(operator.sub, lambda e, a, b: e.builder.fsub(a, b))
_define(operator.mul, lambda e, a, b: e.builder.fmul(a, b))
_define(operator.lt, Emitter.less, compares=True)
_define(operator.le, lambda e, a, b: e.builder.fcmp_ordered("<=", a, b), compares=True)

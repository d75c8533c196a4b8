"""Moving vectors to and from arrays. An index counts elements from the start of a C-ordered array of any shape."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from kmeans_engine.kernels.vector import INT, LANES, Emitter, Vector, emitting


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
        with e.builder.if_else(e.builder.icmp_signed(">=", count, INT(LANES)), likely=True) as (whole, part):
            with whole:
                e.builder.store(e.builder.load(e.vector_at(0, at), align=1), vector)
            with part:
                wanted = e.less(ir.VectorType(INT, LANES)(list(range(LANES))), e.splat(count))
                name = f"llvm.masked.load.v16{array.dtype.name[0]}{array.dtype.bitwidth}.p0"
                e.builder.store(e.call(name, e.result, e.vector_at(0, at), INT(1), wanted, e.result(None)), vector)
        return e.builder.load(vector)

    return emitting(Vector(array.dtype)(array, types.intp, types.int32), write)


@intrinsic
def store(_: Any, array: Any, at: Any, vector: Any) -> Any:
    def write(e: Emitter, _: Any, at: Any, vector: Any) -> None:
        e.builder.store(vector, e.builder.bitcast(e.element(0, at), vector.type.as_pointer()), align=1)

    return emitting(types.void(array, types.intp, vector), write)


def _rows(e: Emitter, first: Any, step: int = 1) -> list[Any]:
    pointers = (e.element(1, e.builder.add(first, first.type(lane))) for lane in range(0, LANES, step))
    return [e.builder.zext(e.builder.load(pointer), first.type) for pointer in pointers]


@intrinsic
def gather(_: Any, array: Any, rows: Any, first: Any, width: Any, column: Any) -> Any:
    """`array[rows[first + lane], column]` in each lane, where the array has `width` columns."""

    def write(e: Emitter, _: Any, __: Any, first: Any, width: Any, column: Any) -> Any:
        vector = e.result(None)
        for lane, row in enumerate(_rows(e, first)):
            value = e.builder.load(e.element(0, e.builder.add(e.builder.mul(row, width), column)))
            vector = e.builder.insert_element(vector, value, INT(lane))
        return vector

    return emitting(Vector(array.dtype)(array, rows, types.intp, types.intp, types.intp), write)


def _quad(e: Emitter, at: Any) -> Any:
    pointer = e.builder.bitcast(e.element(0, at), ir.VectorType(e.result.element, 4).as_pointer())
    return e.builder.load(pointer, align=1)


@intrinsic
def gather_quads(_: Any, array: Any, rows: Any, first: Any, width: Any, column: Any) -> Any:
    """Four columns of each of the rows `rows[first : first + 16 : 4]`, side by side."""

    def write(e: Emitter, _: Any, __: Any, first: Any, width: Any, column: Any) -> Any:
        a, b, c, d = (_quad(e, e.builder.add(e.builder.mul(row, width), column)) for row in _rows(e, first, 4))
        return e.shuffle(e.shuffle(a, b, range(8)), e.shuffle(c, d, range(8)), range(LANES))

    return emitting(Vector(array.dtype)(array, rows, types.intp, types.intp, types.intp), write)


@intrinsic
def repeat_quad(_: Any, array: Any, at: Any) -> Any:
    """Four elements, four times over."""

    def write(e: Emitter, _: Any, at: Any) -> Any:
        quad = _quad(e, at)
        return e.shuffle(quad, quad, [0, 1, 2, 3] * 4)

    return emitting(Vector(array.dtype)(array, types.intp), write)


@intrinsic
def scatter(_: Any, array: Any, rows: Any, first: Any, vector: Any) -> Any:
    """Store each lane at `array[rows[first + lane]]`."""

    def write(e: Emitter, _: Any, __: Any, first: Any, vector: Any) -> None:
        for lane, row in enumerate(_rows(e, first)):
            e.builder.store(e.builder.extract_element(vector, INT(lane)), e.element(0, row))

    return emitting(types.void(array, rows, types.intp, Vector(array.dtype)), write)


@intrinsic
def prefetch(_: Any, array: Any, at: Any) -> Any:
    """Ask for the cache line of an element that is needed soon."""

    def write(e: Emitter, _: Any, at: Any) -> None:
        line = e.builder.bitcast(e.element(0, at), cgutils.voidptr_t)
        e.call("llvm.prefetch.p0", ir.VoidType(), line, INT(0), INT(3), INT(1))

    return emitting(types.void(array, types.intp), write)

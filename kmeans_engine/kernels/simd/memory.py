"""Moving vectors to and from arrays. An index counts elements from the start of a C-ordered array of any shape."""

import ctypes
import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from kmeans_engine.kernels.simd.vector import BYTE_POINTER, INT, LANES, Emitter, Vector, emitting
from kmeans_engine.runtime.types import Array


def aligned(*shape: int, dtype: type = np.float32) -> Array:
    """Zeros that start on a cache line, so that no vector straddles two."""
    buffer = np.zeros(math.prod(shape) * np.dtype(dtype).itemsize + 128, np.uint8)
    return np.ndarray(shape, dtype, buffer, -ctypes.addressof(ctypes.c_char.from_buffer(buffer.data)) % 64)


def shaped(*shape: int, dtype: type = np.float32) -> Array:
    """An array of which only the type and the shape count, for the pattern of some `Rooms`."""
    return np.empty(shape, dtype)


@intrinsic
def load(_: Any, array: Any, at: Any) -> Any:
    return emitting(
        Vector(array.dtype)(array, types.intp), lambda e, _, at: e.builder.load(e.vector_at(0, at), align=1)
    )


@intrinsic
def load_first(_: Any, array: Any, at: Any, count: Any) -> Any:
    """Like `load`, but lanes from `count` on are zero, and their memory is not touched."""

    def write(e: Emitter, _: Any, at: Any, count: Any) -> Any:
        vector = e.variable(e.result(None))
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
def load_strided(_: Any, array: Any, at: Any, step: Any) -> Any:
    def write(e: Emitter, _: Any, at: Any, step: Any) -> Any:
        return _assembled(e, e.element(0, at), [e.builder.mul(step, step.type(lane)) for lane in range(LANES)])

    return emitting(Vector(array.dtype)(array, types.intp, types.intp), write)


def _assembled(e: Emitter, start: Any, places: list[Any]) -> Any:
    vector = e.result(None)
    for lane, place in enumerate(places):
        vector = e.builder.insert_element(vector, e.builder.load(e.builder.gep(start, [place])), INT(lane))
    return vector


@intrinsic
def store(_: Any, array: Any, at: Any, vector: Any) -> Any:
    def write(e: Emitter, _: Any, at: Any, vector: Any) -> None:
        e.builder.store(vector, e.builder.bitcast(e.element(0, at), vector.type.as_pointer()), align=1)

    return emitting(types.void(array, types.intp, vector), write)


def _places(e: Emitter, first: Any, step: int = 1) -> list[Any]:
    """Every `step`th of the 16 indices from `first` in the second argument."""
    pointers = (e.element(1, e.builder.add(first, first.type(lane))) for lane in range(0, LANES, step))
    return [e.builder.zext(e.builder.load(pointer), first.type) for pointer in pointers]


@intrinsic
def gather(_: Any, array: Any, places: Any, first: Any, offset: Any) -> Any:
    """The element at `places[first + lane] + offset` in each lane."""

    def write(e: Emitter, _: Any, __: Any, first: Any, offset: Any) -> Any:
        return _assembled(e, e.element(0, offset), _places(e, first))

    return emitting(Vector(array.dtype)(array, places, types.intp, types.intp), write)


@intrinsic
def pick(_: Any, array: Any, places: Any) -> Any:
    """The element at each lane of `places`, none of which is negative."""

    def write(e: Emitter, _: Any, places: Any) -> Any:
        lanes = (e.builder.extract_element(places, INT(lane)) for lane in range(LANES))
        return _assembled(
            e, e.array(0).data, [e.builder.zext(lane, e.context.get_value_type(types.intp)) for lane in lanes]
        )

    return emitting(Vector(array.dtype)(array, places), write)


def _quad(e: Emitter, pointer: Any) -> Any:
    return e.builder.load(e.builder.bitcast(pointer, ir.VectorType(e.result.element, 4).as_pointer()), align=1)


@intrinsic
def load_quad(_: Any, array: Any, at: Any) -> Any:
    return emitting(Vector(array.dtype, 4)(array, types.intp), lambda e, _, at: _quad(e, e.element(0, at)))


@intrinsic
def gather_quads(_: Any, array: Any, places: Any, first: Any, offset: Any) -> Any:
    """Four elements from each of `places[first : first + 16 : 4] + offset`, side by side."""

    def write(e: Emitter, _: Any, __: Any, first: Any, offset: Any) -> Any:
        start = e.element(0, offset)
        a, b, c, d = (_quad(e, e.builder.gep(start, [place])) for place in _places(e, first, 4))
        return e.shuffle(e.shuffle(a, b, range(8)), e.shuffle(c, d, range(8)), range(LANES))

    return emitting(Vector(array.dtype)(array, places, types.intp, types.intp), write)


@intrinsic
def repeat_quad(_: Any, array: Any, at: Any) -> Any:
    """Four elements, four times over."""

    def write(e: Emitter, _: Any, at: Any) -> Any:
        quad = _quad(e, e.element(0, at))
        return e.shuffle(quad, quad, [0, 1, 2, 3] * 4)

    return emitting(Vector(array.dtype)(array, types.intp), write)


@intrinsic
def fetch(_: Any, address: Any) -> Any:
    """Ask for the cache line at an address. Any address is safe."""
    return emitting(types.void(types.intp), lambda e, at: e.prefetch(e.builder.inttoptr(at, BYTE_POINTER)))


@intrinsic
def scatter(_: Any, arrays: Any, places: Any, first: Any, vectors: Any) -> Any:
    """For each of some arrays and its vector, store each lane at `places[first + lane]`."""

    def write(e: Emitter, values: Any, _: Any, first: Any, lanes: Any) -> None:
        build = e.builder
        indices = _places(e, first)
        for at, kind in enumerate(arrays):
            start = e.members(kind, build.extract_value(values, at)).data
            for lane, place in enumerate(indices):
                build.store(build.extract_element(build.extract_value(lanes, at), INT(lane)), build.gep(start, [place]))

    return emitting(types.void(arrays, places, types.intp, vectors), write)

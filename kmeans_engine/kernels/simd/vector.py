"""A 16-lane vector type for numba, and the means to write its intrinsics. LLVM lowers it to AVX-512, AVX2 or NEON."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import models, register_model

LANES = 16
LANE_NUMBERS = np.arange(LANES, dtype=np.int32)
INT = ir.IntType(32)


def padded(count: int, multiple: int = LANES) -> int:
    return -(-count // multiple) * multiple


class Vector(types.Type):
    """numba's type for 16 numbers, or for 16 outcomes of a comparison. A *quad* is a vector of four."""

    def __init__(self, dtype: Any, lanes: int = LANES) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(name=f"Vector({dtype}, {lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(manager.lookup(vector.dtype).get_value_type(), vector.lanes))


class Emitter:
    """Writes the instructions of one intrinsic: LLVM's builder, plus the steps that several share."""

    def __init__(self, context: Any, builder: Any, signature: Any, values: Any) -> None:
        self.context, self.builder, self.signature, self.values = context, builder, signature, values
        self.result = context.get_value_type(signature.return_type)

    def array(self, position: int) -> Any:
        """The array that is the argument at `position`."""
        return self.context.make_array(self.signature.args[position])(self.context, self.builder, self.values[position])

    def width(self, position: int) -> Any:
        return self.builder.extract_value(self.array(position).shape, 1)

    def element(self, position: int, index: Any) -> Any:
        return self.builder.gep(self.array(position).data, [index])

    def vector_at(self, position: int, index: Any) -> Any:
        dtype = self.context.get_data_type(self.signature.args[position].dtype)
        return self.builder.bitcast(self.element(position, index), ir.VectorType(dtype, LANES).as_pointer())

    @contextmanager
    def loop(self, count: Any) -> Iterator[Any]:
        """Repeat what is written in the `with` block, at least once. Unrolling a full tile would only spill it."""
        build, module = self.builder, self.builder.module
        before, body, after = build.block, build.append_basic_block(), build.append_basic_block()
        build.branch(body)
        build.position_at_end(body)
        index = build.phi(count.type)
        index.add_incoming(count.type(0), before)
        yield index
        following = build.add(index, count.type(1), flags=["nuw", "nsw"])
        index.add_incoming(following, build.block)
        hints = ir.MDValue(module, [], name=str(len(module.metadata)))
        hints.operands = (hints, module.add_metadata(["llvm.loop.unroll.disable"]))
        build.cbranch(build.icmp_signed("<", following, count), body, after).set_metadata("llvm.loop", hints)
        build.position_at_end(after)

    def call(self, name: str, result: Any, *values: Any) -> Any:
        kind = ir.FunctionType(result, [value.type for value in values])
        return self.builder.call(cgutils.get_or_insert_function(self.builder.module, kind, name), values)

    def prefetch(self, pointer: Any) -> None:
        """Ask for a cache line. Any address is safe."""
        line = self.builder.bitcast(pointer, cgutils.voidptr_t)
        self.call("llvm.prefetch.p0", ir.VoidType(), line, INT(0), INT(2), INT(1))

    def shuffle(self, first: Any, second: Any, picks: Any) -> Any:
        return self.builder.shuffle_vector(first, second, ir.VectorType(INT, len(picks))(list(picks)))

    def splat(self, value: Any, lanes: int = LANES) -> Any:
        single = self.builder.insert_element(ir.VectorType(value.type, LANES)(None), value, INT(0))
        return self.shuffle(single, single, [0] * lanes)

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
        return self.builder.extract_element(vector, INT(0))


def emitting(signature: Any, write: Callable[..., Any]) -> tuple[Any, Any]:
    """What an intrinsic returns: its signature, and `write(emitter, *arguments)` as its body."""
    return signature, lambda *call: write(Emitter(*call), *call[3])

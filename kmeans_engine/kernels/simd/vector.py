"""A 16-lane vector type for numba, and the means to write its intrinsics. LLVM lowers it to AVX-512, AVX2 or NEON."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import models, register_model

from kmeans_engine.kernels.compiler.private import array_members

LANES = 16
LANE_NUMBERS = np.arange(LANES, dtype=np.int32)
INT = ir.IntType(32)
BYTE_POINTER = ir.IntType(8).as_pointer()


def padded(count: int, multiple: int = LANES) -> int:
    """The count, rounded up to a multiple."""
    return -(-count // multiple) * multiple


class Vector(types.Type):
    """numba's type for 16 numbers, or for 16 outcomes of a comparison. A *quad* is a vector of four."""

    def __init__(self, dtype: Any, lanes: int = LANES) -> None:
        self.dtype = dtype
        self.lanes = lanes
        super().__init__(name=f"Vector({dtype}, {lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(_lane_type(vector.dtype), vector.lanes))


def _lane_type(dtype: Any) -> Any:
    """LLVM's type for one of numba's numbers."""
    if isinstance(dtype, types.Float):
        return ir.FloatType() if dtype.bitwidth == 32 else ir.DoubleType()
    return ir.IntType(1 if isinstance(dtype, types.Boolean) else dtype.bitwidth)


class Emitter:
    """Writes the instructions of one intrinsic: LLVM's builder, plus the steps that several share."""

    def __init__(self, context: Any, builder: Any, signature: Any, values: Any) -> None:
        self.context = context
        self.builder = builder
        self.signature = signature
        self.values = values
        self.result = context.get_value_type(signature.return_type)

    def members(self, kind: Any, value: Any) -> Any:
        """The `data` and `shape` of an array of this numba type."""
        return array_members(self.context, self.builder, kind, value)

    def array(self, position: int) -> Any:
        """The array that is the argument at `position`."""
        return self.members(self.signature.args[position], self.values[position])

    def width(self, position: int) -> Any:
        return self.builder.extract_value(self.array(position).shape, 1)

    def element(self, position: int, index: Any) -> Any:
        return self.builder.gep(self.array(position).data, [index])

    def vector_at(self, position: int, index: Any) -> Any:
        dtype = _lane_type(self.signature.args[position].dtype)
        return self.builder.bitcast(self.element(position, index), ir.VectorType(dtype, LANES).as_pointer())

    def variable(self, first: Any) -> Any:
        """A pointer to a variable with this first value. It is made in the entry block, so LLVM gives it a register."""
        with self.builder.goto_entry_block():
            pointer = self.builder.alloca(first.type)
        self.builder.store(first, pointer)
        return pointer

    def tuple_of(self, values: list[Any]) -> Any:
        """The intrinsic's result, where that is a tuple."""
        result = self.result(ir.Undefined)
        for at, value in enumerate(values):
            result = self.builder.insert_value(result, value, at)
        return result

    @contextmanager
    def loop(self, count: Any) -> Iterator[Any]:
        """Repeat what is written in the `with` block, at least once. Unrolling a full tile would only spill it."""
        build = self.builder
        module = self.builder.module
        before = build.block
        body = build.append_basic_block()
        after = build.append_basic_block()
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
        """Call one of LLVM's intrinsics."""
        module = self.builder.module
        if name not in module.globals:
            ir.Function(module, ir.FunctionType(result, [value.type for value in values]), name)
        return self.builder.call(module.globals[name], values)

    def prefetch(self, pointer: Any) -> None:
        """Ask for a cache line. Any address is safe."""
        line = self.builder.bitcast(pointer, BYTE_POINTER)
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

"""Jobs: compiled functions, bound to their arguments, that the queue calls by address.

A job's memory starts with the address of an entry point, and goes on with its arguments as compiled code holds
them. So the queue's loop is compiled once, whatever it runs, and a pass costs Python nothing for each block.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from kmeans_engine.kernels.compiler.jit import inlined, kernel
from kmeans_engine.kernels.compiler.private import borrowed_array, bytes_of, call_without_errors
from kmeans_engine.kernels.queue.system import WORD
from kmeans_engine.kernels.simd.vector import Emitter, emitting
from kmeans_engine.runtime.types import Array

IN_PYTHON = 0
"""In place of a job's address: each block goes back to Python."""

GO_ON, STOP = 0, -1
"""The answers of a job that decides. It may also answer with how many of the next steps to skip."""

_ENTRY = ir.FunctionType(WORD, [WORD, WORD, WORD])  # of the job's address, the block and the worker
_JOB_WORDS = 512
_ALIGNMENT = 64
_LEAST_PART_NANOSECONDS = 1500  # a shorter part takes less time than handing it to another core


class Job:
    """A job that can be run. It keeps its memory and its arguments alive. As an argument, it stands for its address."""

    __slots__ = ("_held", "address")

    def __init__(self, address: int, *held: object) -> None:
        self.address = address
        self._held = held


class Step(NamedTuple):
    """A job, on `count` blocks from `first`. One that `decides` has a lone block, and its answer steers the plan."""

    job: Job
    count: int = 1  # type: ignore[assignment]
    first: int = 0
    decides: bool = False


def job(function: Callable[..., int]) -> Callable[..., Job]:
    """Compile `function(block, worker, *arguments)`, which returns an integer. Call the result with the arguments."""
    body = inlined(function)

    def bind(memory: Array, arguments: tuple[Any, ...]) -> int:
        return _bind(memory, body, arguments)

    bind.__module__ = function.__module__
    bind.__name__ = bind.__qualname__ = function.__name__
    compiled = kernel(bind)

    def bound(*arguments: Any) -> Job:
        memory = np.empty(_JOB_WORDS, np.int64)
        address = compiled(memory, tuple([each.address if type(each) is Job else each for each in arguments]))
        return Job(address, memory, arguments)

    return bound


def parts_for(nanoseconds: float, workers: int) -> int:
    """Into how many parts to cut a step of about this much work, whose result does not depend on the cut."""
    return max(1, min(workers, int(nanoseconds / _LEAST_PART_NANOSECONDS)))


@inlined
def part_of(total: int, part: int, parts: int) -> tuple[int, int]:
    """Where one of some equal parts of a range starts and stops."""
    return total * part // parts, total * (part + 1) // parts


@intrinsic
def _bind(typing: Any, memory: Any, body: Any, arguments: Any) -> Any:
    called = typing.resolve_function_type(body, (types.int64, types.int64, *arguments), {})

    def write(e: Emitter, _: Any, __: Any, values: Any) -> Any:
        assert bytes_of(e.context, values.type) < 8 * _JOB_WORDS
        entry = ir.Function(e.builder.module, _ENTRY, e.builder.module.get_unique_name("entry"))
        entry.linkage = "internal"
        inner = ir.IRBuilder(entry.append_basic_block())
        address, block, worker = entry.args
        kept = inner.load(inner.inttoptr(inner.add(address, WORD(8)), values.type.as_pointer()), align=8)
        given = [block, worker, *(inner.extract_value(kept, at) for at in range(len(arguments)))]
        inner.ret(call_without_errors(e.context, inner, body, called, given))

        e.builder.store(e.builder.ptrtoint(entry, WORD), e.element(0, WORD(0)))
        borrowed = _with_arrays(e, arguments, values, lambda array: None)
        e.builder.store(borrowed, e.builder.bitcast(e.element(0, WORD(1)), values.type.as_pointer()), align=8)
        return e.builder.ptrtoint(e.element(0, WORD(0)), WORD)

    return emitting(types.int64(memory, body, arguments), write)


@intrinsic
def call(_: Any, address: Any, block: Any, worker: Any) -> Any:
    """Run the job at an address on one block, and return its answer. Jobs may call each other so."""

    def write(e: Emitter, address: Any, block: Any, worker: Any) -> Any:
        entry = e.builder.load(e.builder.inttoptr(address, WORD.as_pointer()))
        return e.builder.call(e.builder.inttoptr(entry, _ENTRY.as_pointer()), [address, block, worker])

    return emitting(types.int64(types.int64, types.int64, types.int64), write)


def answer_of(job: Job) -> int:
    """Run a job on its first block, in this thread and with no queue."""
    return _answer(job.address)


@kernel
def _answer(
    address: int,  # read: of a job
) -> int:
    return call(address, 0, 0)


class Rooms(NamedTuple):
    """Scratch for each worker: zeros at first, and on cache lines of its own. A job gets one through `room_of`."""

    pattern: Any  # an array, or nested tuples of arrays, of which only the types and shapes count
    memory: Array  # worker x byte

    @classmethod
    def like(cls, pattern: Any, workers: int) -> "Rooms":
        return cls(pattern, np.zeros((workers, _bytes_in(pattern) + 2 * _ALIGNMENT), np.uint8))


def _bytes_in(pattern: Any) -> int:
    return sum(map(_bytes_in, pattern)) if isinstance(pattern, tuple) else int(pattern.nbytes + _ALIGNMENT)


@intrinsic
def room_of(_: Any, rooms: Any, worker: Any) -> Any:
    """The pattern's arrays, in a worker's own memory."""

    def write(e: Emitter, members: Any, worker: Any) -> Any:
        build = e.builder
        memory = e.members(rooms[1], build.extract_value(members, 1))
        address = build.add(build.ptrtoint(memory.data, WORD), build.mul(worker, build.extract_value(memory.shape, 1)))

        def move(array: Any) -> None:
            nonlocal address
            address = build.and_(build.add(address, WORD(_ALIGNMENT - 1)), WORD(-_ALIGNMENT))
            array.data = build.inttoptr(address, array.data.type)
            address = build.add(address, build.mul(array.nitems, array.itemsize))

        return _with_arrays(e, rooms[0], build.extract_value(members, 0), move)

    return emitting(rooms[0](rooms, types.int64), write)


@intrinsic
def moved_to(_: Any, pattern: Any, address: Any) -> Any:
    """An array of the same type and shape that lies at an address."""

    def write(e: Emitter, array: Any, address: Any) -> Any:
        def move(array: Any) -> None:
            array.data = e.builder.inttoptr(address, array.data.type)

        return _with_arrays(e, pattern, array, move)

    return emitting(pattern(pattern, types.int64), write)


def _with_arrays(e: Emitter, kind: Any, value: Any, change: Callable[[Any], None]) -> Any:
    """A value with each array in it changed, and cut off from its owner, so that nothing counts references to it."""
    if isinstance(kind, types.BaseTuple):
        for at, member in enumerate(kind):
            changed = _with_arrays(e, member, e.builder.extract_value(value, at), change)
            value = e.builder.insert_value(value, changed, at)
    elif isinstance(kind, types.Array):
        value = borrowed_array(e.context, e.builder, kind, value, change)
    return value

"""Atomic words, a clock and locks, for compiled code that does not hold the GIL.

Every atomic operation here is sequentially consistent. The clock and the locks are CPython's own, which
exist on every system that it runs on and need no GIL.
"""

import ctypes
import sys
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from kmeans_engine.kernels.simd.vector import INT, Emitter, emitting

WORD = ir.IntType(64)

new_lock = ctypes.PYFUNCTYPE(ctypes.c_void_p)(("PyThread_allocate_lock", ctypes.pythonapi))
free_lock = ctypes.PYFUNCTYPE(None, ctypes.c_void_p)(("PyThread_free_lock", ctypes.pythonapi))


@intrinsic
def read(_: Any, words: Any, at: Any) -> Any:
    def write(e: Emitter, _: Any, at: Any) -> Any:
        return e.builder.load_atomic(e.element(0, at), "seq_cst", 8)

    return emitting(types.int64(words, types.intp), write)


def _updating(operation: str) -> Any:
    def update(_: Any, words: Any, at: Any, value: Any) -> Any:
        def write(e: Emitter, _: Any, at: Any, value: Any) -> Any:
            return e.builder.atomic_rmw(operation, e.element(0, at), value, "seq_cst")

        return emitting(types.int64(words, types.intp, types.int64), write)

    return intrinsic(update)


add = _updating("add")
exchange = _updating("xchg")
"""Both take `(words, at, value)`, and return what the word held before."""


@intrinsic
def replace(_: Any, words: Any, at: Any, old: Any, new: Any) -> Any:
    """Write `new` if the word holds `old`. Returns whether it did."""

    def write(e: Emitter, _: Any, at: Any, old: Any, new: Any) -> Any:
        return e.builder.extract_value(e.builder.cmpxchg(e.element(0, at), old, new, "seq_cst", "seq_cst"), 1)

    return emitting(types.boolean(words, types.intp, types.int64, types.int64), write)


@intrinsic
def word_at(_: Any, address: Any, at: Any) -> Any:
    """A word of the int64 array that lies at an address."""

    def write(e: Emitter, address: Any, at: Any) -> Any:
        return e.builder.load(e.builder.gep(e.builder.inttoptr(address, WORD.as_pointer()), [at]))

    return emitting(types.int64(types.int64, types.intp), write)


@intrinsic
def now(_: Any) -> Any:
    """`time.perf_counter_ns()`."""

    def write(e: Emitter) -> Any:
        if sys.version_info < (3, 13):
            return e.call("_PyTime_GetPerfCounter", WORD)
        with e.builder.goto_entry_block():
            result = e.builder.alloca(WORD)
        e.call("PyTime_PerfCounterRaw", INT, result)
        return e.builder.load(result)

    return emitting(types.int64(), write)


@intrinsic
def acquire(_: Any, lock: Any, microseconds: Any) -> Any:
    """Sleep until the lock at an address is ours, but no longer than this, unless it is -1. Returns whether it is."""

    def write(e: Emitter, lock: Any, microseconds: Any) -> Any:
        pointer = e.builder.inttoptr(lock, WORD.as_pointer())
        status = e.call("PyThread_acquire_lock_timed", INT, pointer, microseconds, INT(0))
        return e.builder.icmp_signed("==", status, INT(1))

    return emitting(types.boolean(types.int64, types.int64), write)


@intrinsic
def release(_: Any, lock: Any) -> Any:
    """Any thread may release a lock that another has acquired."""

    def write(e: Emitter, lock: Any) -> None:
        e.call("PyThread_release_lock", ir.VoidType(), e.builder.inttoptr(lock, WORD.as_pointer()))

    return emitting(types.void(types.int64), write)

"""The locks that a fork must wait for, or else the child could never compile."""

import threading
from contextlib import AbstractContextManager, suppress
from typing import Any

from numba.core import event

from kmeans_engine.kernels.compiler.private import find


class _Shadow(event.Listener):
    """Holds a lock of ours from before numba takes one of its own until after it lets go."""

    def __init__(self) -> None:
        self.lock = threading.RLock()

    def on_start(self, _: object) -> None:
        self.lock.acquire()

    def on_end(self, _: object) -> None:
        with suppress(RuntimeError):  # a compile may have begun before this listener did
            self.lock.release()


def compiler_locks() -> list[AbstractContextManager[Any]]:
    """numba's lock and llvmlite's, or one that stands for both. Call it once.

    llvmlite's is also taken outside a compile, by whichever thread collects the compiler's garbage.
    """
    locks = [find("numba.core.compiler_lock:global_compiler_lock"), find("llvmlite.binding.ffi:lib._lock")]
    if None not in locks:
        return locks
    shadow = _Shadow()
    event.register("numba:compiler_lock", shadow)
    event.register("numba:llvm_lock", shadow)
    return [shadow.lock]

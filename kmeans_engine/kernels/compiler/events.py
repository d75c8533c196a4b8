"""Noticing the compiler: to explain a wait, or to keep it out of a measured time."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import TypeVar

from numba.core import event

Result = TypeVar("Result")


class _Listener(event.Listener):
    def __init__(self, notify: Callable[[], object]) -> None:
        self._notify = notify

    def on_start(self, _: object) -> None:
        self._notify()

    def on_end(self, _: object) -> None:
        pass


def when_compiling(notify: Callable[[], object]) -> AbstractContextManager[None]:
    """Within the `with` block, call `notify` whenever a kernel is not in the cache, in the thread that compiles it."""
    return event.install_listener("numba:compile", _Listener(notify))


def warmed(work: Callable[[], Result]) -> Result:
    """Call `work`, and call it once more if numba compiled or loaded any code meanwhile."""
    with event.install_recorder("numba:compiler_lock") as recorder:
        result = work()
    return work() if recorder.buffer else result

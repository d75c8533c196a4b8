"""Telling a caller that a wait is due to compiling."""

from collections.abc import Callable
from contextlib import AbstractContextManager

from numba.core import event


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

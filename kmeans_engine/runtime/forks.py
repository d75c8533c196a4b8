"""Staying usable in a forked child.

A child has only the thread that forked, so a lock that another thread held stays locked for ever.
Hence a fork waits for imports and compiles to end, and nothing else may depend on a shared lock.

Two standard modules have fork handlers of their own, and are imported here so that theirs are registered first:

- If `concurrent.futures.thread` were first imported while a fork waits, it would release a lock that it never took.
- Handlers run in reverse order before a fork, so `logging` takes its lock last. An import that we wait for may log.
"""

import concurrent.futures.thread  # noqa: F401 - see above
import functools
import importlib
import logging  # noqa: F401 - see above
import os
import threading
from contextlib import AbstractContextManager, ExitStack
from types import ModuleType
from typing import Any, TypeVar

Value = TypeVar("Value")

_IMPORTING = threading.RLock()
_locks: list[AbstractContextManager[Any]] = [_IMPORTING]
_forking = threading.local()


def import_module(name: str) -> ModuleType:
    """Import a module late, in one thread at a time and never across a fork."""
    with _IMPORTING:
        return importlib.import_module(name)


def wait_before_forks(*locks: AbstractContextManager[Any]) -> None:
    """Make each fork wait for these re-entrant locks, in this order."""
    _locks.extend(locks)


class cached_property(functools.cached_property[Value]):  # noqa: TID251
    """Without the lock that Python 3.11 shares among all instances. Threads that race get the same value."""

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        return self if instance is None else vars(instance).setdefault(self.attrname, self.func(instance))


def _acquire() -> None:
    _forking.held = ExitStack()
    for lock in _locks:  # the list may grow while this waits for an import
        _forking.held.enter_context(lock)


def _release() -> None:
    _forking.held.close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_acquire, after_in_parent=_release, after_in_child=_release)

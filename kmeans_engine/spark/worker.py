"""Sparing a task three of the waits that PySpark adds to it. Each takes longer than many a pass."""

import gc
import socket
import sys
import traceback
from contextlib import suppress
from functools import cache
from zipimport import zipimporter


def hasten() -> None:
    """Call this in a Python worker as a task begins, before it reads any rows."""
    _acknowledge_task()
    _forget_archives()
    _spare_the_collector()


def _acknowledge_task() -> None:
    """The JVM holds back a task's rows until TCP has acknowledged its function, which Linux puts off for 40 ms."""
    connection = _connection()
    if connection is not None and hasattr(socket, "TCP_QUICKACK"):
        with suppress(OSError):  # Spark can be set to use a Unix socket, which has no such wait
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)


@cache
def _connection() -> socket.socket | None:
    """The worker's socket to its JVM, which PySpark's daemon holds further up the stack."""
    held = (frame.f_locals.get("sock") for frame, _ in traceback.walk_stack(None))
    return next((each for each in held if isinstance(each, socket.socket)), None)


def _forget_archives() -> None:
    """Before each task, an older PySpark has every importer of an archive read its whole index again.

    There is one for each of PySpark's own packages. Python makes it anew if an import needs it.
    """
    for path, importer in list(sys.path_importer_cache.items()):
        if isinstance(importer, zipimporter):
            sys.path_importer_cache.pop(path, None)


@cache
def _spare_the_collector() -> None:
    """PySpark collects garbage after every task, and numba has very many objects."""
    gc.collect()
    gc.freeze()

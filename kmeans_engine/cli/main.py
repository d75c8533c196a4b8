"""The program: it runs one command, and turns a mistake into a message."""

import gc
import os
import signal
import sys
import tempfile
import warnings
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module

from kmeans_engine.cli.conflicts import refuse_conflicts
from kmeans_engine.cli.options import parse
from kmeans_engine.cli.terminal import say
from kmeans_engine.cli.wording import in_options
from kmeans_engine.runtime.files import NO_ROOM
from kmeans_engine.tables.wording import advice_without_arrow

_ENDING_SIGNALS = ("SIGTERM", "SIGHUP", "SIGBREAK")


def app() -> None:
    """The entry point, which owns the process."""
    for number in signal.Signals:
        if number.name in _ENDING_SIGNALS and signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, lambda received, _: sys.exit(128 + received))  # unwinds, so drafts are removed
    gc.set_threshold(200_000)  # the collector would spend a fifth of a second on the objects that imports make
    status = run(sys.argv[1:] or ["--help"])
    gc.freeze()
    _drop_unwritten_text()
    sys.exit(status)


def run(words: Sequence[str]) -> int:
    """Run a command line, and return its exit status. Only the command's own module is imported."""
    arguments = parse(words)
    try:
        refuse_conflicts(arguments)
        with warnings.catch_warnings(action="default", category=UserWarning), advice_without_arrow():
            warnings.showwarning = lambda message, *_, **__: say(f"Warning: {message}")
            import_module(f"kmeans_engine.cli.commands.{arguments.command.replace('-', '_')}").run(arguments)
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        return 141
    except (ValueError, TypeError, OSError, ImportError, MemoryError) as error:
        with suppress(OSError):
            say(f"Error: {_explained(error)}")
        return 1
    return 0


def _explained(error: Exception) -> str:
    if isinstance(error, OSError) and error.errno in NO_ROOM:
        if error.filename:
            return f"{error.filename}: {error.strerror}. Make room, or write it elsewhere."
        return f"A scratch file in {tempfile.gettempdir()}: {error.strerror}. Make room, or set TMPDIR."
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    return in_options(str(error)) or type(error).__name__


def _drop_unwritten_text() -> None:
    """After a failed write, Python would try again at exit, complain, and change the exit status."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())

"""The program: it runs one command, and turns a mistake into a message."""

import gc
import os
import signal
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module

from kmeans_engine.cli.options import parser
from kmeans_engine.cli.terminal import say


def app() -> None:
    """The entry point, which owns the process."""
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # unwinds, so that drafts are removed
    gc.set_threshold(200_000)  # the collector would spend a fifth of a second on the objects that imports make
    status = run(sys.argv[1:] or ["--help"])
    gc.freeze()
    sys.exit(status)


def run(words: Sequence[str]) -> int:
    """Run a command line, and return its exit status. Only the command's own module is imported."""
    arguments = parser().parse_args(words)
    try:
        with warnings.catch_warnings(action="default", category=UserWarning):
            warnings.showwarning = lambda message, *_, **__: say(f"Warning: {message}")
            import_module(f"kmeans_engine.cli.commands.{arguments.command.replace('-', '_')}").run(arguments)
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # the reader, such as `head`, has seen enough; Python would complain again at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (ValueError, TypeError, OSError, ImportError, MemoryError) as error:
        say(f"Error: {_explained(error)}")
        return 1
    return 0


def _explained(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    return str(error) or type(error).__name__

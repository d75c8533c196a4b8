"""What the user sees. All but data goes to standard error, and text from files is never read as markup."""

import re
import signal
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

import typer

_CONTROL_CODES = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    return _CONTROL_CODES.sub("\ufffd", text)


def say(message: object) -> None:
    print(printable(str(message)), file=sys.stderr)


def show(data: object) -> None:
    print(printable(str(data)).encode(sys.stdout.encoding, "backslashreplace").decode(sys.stdout.encoding), flush=True)


@contextmanager
def plain_errors() -> Iterator[None]:
    """Turn a mistake into one message and status 1, and a warning into one line. `kill` unwinds like Ctrl-C."""
    previous = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        with warnings.catch_warnings(action="default", category=UserWarning):
            warnings.showwarning = lambda message, *_, **__: say(f"Warning: {message}")
            yield
    except BrokenPipeError:
        raise  # typer ends quietly
    except (ValueError, TypeError, OSError, ImportError, MemoryError) as error:
        say(f"Error: {_explained(error)}")
        raise typer.Exit(1) from None
    finally:
        signal.signal(signal.SIGTERM, previous)


def _explained(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    return str(error) or type(error).__name__


@contextmanager
def progress(doing: str) -> Iterator[Callable[[object], None]]:
    """On a terminal, a live line that the yielded function adds news to. Elsewhere, nothing."""
    if not sys.stderr.isatty():
        yield lambda news: None
        return
    from rich.console import Console
    from rich.text import Text

    from kmeans_engine.kernels.compiling import when_compiling

    with ExitStack() as stack:
        status = stack.enter_context(Console(stderr=True).status(Text(printable(doing))))
        stack.enter_context(when_compiling(cache(lambda: say("Compiling kernels for this CPU; later runs skip this."))))
        yield lambda news: status.update(Text(printable(f"{doing}: {news}")))

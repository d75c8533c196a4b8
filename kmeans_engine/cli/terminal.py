"""What the user sees. All but data goes to standard error, and text from files is never read as markup."""

import logging
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

from kmeans_engine.runtime.files import stream_errors

STANDARD_OUTPUT = "Standard output"
STANDARD_ERROR = "Standard error"

_CONTROL_CODES = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    return _CONTROL_CODES.sub("\ufffd", text)


def say(message: object) -> None:
    with stream_errors(STANDARD_ERROR):
        print(printable(str(message)), file=sys.stderr)


def show(data: object) -> None:
    encoding = sys.stdout.encoding
    with stream_errors(STANDARD_OUTPUT):
        print(printable(str(data)).encode(encoding, "backslashreplace").decode(encoding), flush=True)


@contextmanager
def progress(doing: str) -> Iterator[Callable[[object], None]]:
    """On a terminal, a live line that the yielded function adds news to. Elsewhere, nothing."""
    if not sys.stderr.isatty():
        yield lambda news: None
        return
    from rich.console import Console
    from rich.text import Text

    from kmeans_engine.kernels.compiler.events import when_compiling

    with ExitStack() as stack:
        status = stack.enter_context(Console(stderr=True).status(Text(printable(doing))))
        stack.enter_context(when_compiling(cache(lambda: say("Compiling kernels for this CPU; later runs skip this."))))

        def tell(news: object) -> None:
            status.update(Text(printable(f"{doing}: {news}")))

        stack.enter_context(_following_seeding(tell))
        yield tell


@contextmanager
def _following_seeding(tell: Callable[[object], None]) -> Iterator[None]:
    """Seeding comes before the first iteration, and reports only to the log."""

    class Teller(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            tell(record.getMessage())

    logger = logging.getLogger("kmeans_engine.seeding")
    level = logger.level
    logger.addHandler(teller := Teller())
    logger.setLevel(logging.INFO)
    try:
        yield
    finally:
        logger.setLevel(level)
        logger.removeHandler(teller)

"""Showing how far a study has come."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic

Progress = Callable[[int, int], object]
"""It is called with the fits that are done, those from the store included, and the fits in all."""

_PAUSE_SECONDS = 0.2
_BAR = 30


@contextmanager
def showing(progress: bool | Progress) -> Iterator[Progress]:
    """For True, a bar on standard error, if that is a terminal or a notebook. It is drawn between fits alone."""
    if callable(progress):
        yield progress
        return
    if not isinstance(progress, bool):
        raise TypeError(f"progress={progress!r} is not a bool; pass True, False or a function of (done, total).")
    if not (progress and sys.stderr and (sys.stderr.isatty() or "ipykernel" in sys.modules)):
        yield lambda done, total: None
        return
    began = monotonic()
    drawn = 0.0

    def draw(done: int, total: int) -> None:
        nonlocal drawn
        if not drawn or done == total or monotonic() - drawn > _PAUSE_SECONDS:
            drawn = monotonic()
            bar = "#" * (_BAR * done // total)
            print(f"\r[{bar:<{_BAR}}] {done:,} of {total:,} fits, {drawn - began:.0f} s", end="", file=sys.stderr)
            sys.stderr.flush()

    try:
        yield draw
    finally:
        if drawn:
            print(file=sys.stderr)

"""Keeping the compiler out of measured times."""

from collections.abc import Callable
from typing import TypeVar

from numba.core.event import install_recorder

Result = TypeVar("Result")


def warmed(run: Callable[[], Result]) -> Result:
    """Call `run`, and call it once more if numba compiled or loaded any code meanwhile."""
    with install_recorder("numba:compiler_lock") as recorder:
        result = run()
    return run() if recorder.buffer else result

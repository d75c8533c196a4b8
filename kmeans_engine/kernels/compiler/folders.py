"""Where machine code lies: what the build shipped, and what processes compiled for themselves.

A folder's name covers all that shapes its code but for a kernel's signature. Of Python that is the binary interface,
which patch releases share. Of numpy it is the major version, since kernels call none of its code.
"""

import hashlib
import os
import re
import shutil
from contextlib import suppress
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path

import llvmlite
import numba
import numpy as np

from kmeans_engine.kernels.compiler.levels import RUNNABLE, Level
from kmeans_engine.kernels.compiler.private import target_cpu

_PACKAGE = Path(__file__).parents[1]
_FILES = sorted(_PACKAGE.rglob("*.py"))

SOURCE = hashlib.sha256(b"".join(path.read_bytes() for path in _FILES)).digest()
"""Changes with any edit to any kernel."""

KEPT_FOLDERS = 8
"""So many environments or models of CPU can share a cache without one removing another's code."""

_HARMLESS = re.compile(
    "CUDA|THREAD|CACHE|DUMP|HTML|ANNOTATE|WARN|COLOR|SHOW_HELP|TRACEBACKS|DEVELOPER_MODE|CHROME_TRACE|GDB|TIMINGS"
)
"""Settings that only steer reports, or parts of numba that no kernel uses. Any other may change the code."""

_IN_TARGET = {"CPU_NAME", "CPU_FEATURES", "ENABLE_AVX"}
"""Settings that act only through `target_cpu`."""

_settings_seen: dict[str, None] = {}


def _settings() -> list[str]:
    """Each state that numba's settings have had in this process, from the environment, a file or an assignment.

    Earlier states count because a kernel inlines functions that were compiled under them.
    """
    named = sorted((name, value) for name, value in vars(numba.config).items() if name.isupper())
    state = repr([(name, value) for name, value in named if name not in _IN_TARGET and not _HARMLESS.search(name)])
    _settings_seen[state] = None
    return list(_settings_seen)


_settings()  # numba sets up its code generator under the first state


def _key(*target: object) -> str:
    versions = numba.__version__, llvmlite.__version__, np.__version__.partition(".")[0], EXTENSION_SUFFIXES[0]
    return hashlib.sha256(repr((SOURCE, target, versions, _settings())).encode()).hexdigest()[:16]


def shipped_folder(level: Level) -> Path:
    """Where a build in an environment like this one puts the code for a level."""
    return _PACKAGE / "shipped" / f"{level.name}-{_key()}"


def shipped_folders() -> list[Path]:
    """Those that this process may load from, the best first. Only the last has every kernel."""
    return [shipped_folder(level) for level in RUNNABLE]


def own_folders() -> list[Path]:
    """Where code for this very CPU is looked for. It is written to the first of these that allows it."""
    if not _FILES:  # an install without sources cannot tell what is stale
        return []
    name = f"kernels-{_key(*target_cpu())}"
    if chosen := os.environ.get("NUMBA_CACHE_DIR", numba.config.CACHE_DIR):
        return [Path(chosen, "kmeans_engine", name)]
    personal = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "kmeans_engine", name)
    return [_PACKAGE / "__pycache__" / name, *([personal] if personal.is_absolute() else [])]


def mark_used(folder: Path) -> None:
    """Put off the removal of one of `own_folders`, unless it is read-only."""
    with suppress(OSError):
        os.utime(folder)


def make(folder: Path) -> None:
    """Make one of `own_folders` if it is new, and then remove those beside it that have been unused for longest."""
    if folder.is_dir():
        return
    folder.mkdir(parents=True, exist_ok=True)
    with suppress(OSError):  # another process may be removing them too
        others = [other for other in folder.parent.glob("kernels-" + "[0-9a-f]" * 16) if other != folder]
        for old in sorted(others, key=os.path.getmtime, reverse=True)[KEPT_FOLDERS - 1 :]:
            shutil.rmtree(old, ignore_errors=True)
        for loose in folder.parent.glob("*.kernel"):  # earlier versions made no folders
            loose.unlink()

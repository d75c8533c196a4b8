"""Machine code on disk.

numba's own cache fails where nothing is writable, raises on a damaged index, and runs old code
after an edit to a callee in another file. This one has no index. Each file holds one compiled
signature, under a checksum that also covers the source of every kernel, so a file that is stale
or damaged is simply compiled again. Its name covers all else that shapes the code: the CPU, the
versions, and numba's settings.
"""

import hashlib
import os
import pickle
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np

from kmeans_engine.kernels.compiler.private import find, has, target_cpu
from kmeans_engine.runtime.files import replacing

_PACKAGE = Path(__file__).parents[1]
_FILES = sorted(_PACKAGE.rglob("*.py"))
_SOURCE = hashlib.sha256(b"".join(path.read_bytes() for path in _FILES))

_HARMLESS = re.compile(
    "CUDA|THREAD|CACHE|DUMP|HTML|ANNOTATE|WARN|COLOR|SHOW_HELP|TRACEBACKS|DEVELOPER_MODE|CHROME_TRACE|GDB|TIMINGS"
)
"""Settings that only steer reports, or parts of numba that no kernel uses. Any other may change the code."""

_NullCache: Any = find("numba.core.caching:NullCache") or object
_CompileResult = find("numba.core.compiler:CompileResult")
_dumps = find("numba.core.serialize:dumps")
_USABLE = has(
    "numba.core.caching:NullCache.load_overload",
    "numba.core.caching:NullCache.save_overload",
    "numba.core.codegen:JITCPUCodegen.magic_tuple",
    "numba.core.compiler:CompileResult._rebuild",
    "numba.core.compiler:CompileResult._reduce",
    "numba.core.serialize:dumps",
)

_settings_seen: dict[str, None] = {}


def _settings() -> list[str]:
    """Each state that numba's settings have had in this process, from the environment, a file or an assignment.

    Earlier states count because a kernel inlines functions that were compiled under them.
    """
    named = sorted(vars(numba.config).items())
    state = repr([(name, value) for name, value in named if name.isupper() and not _HARMLESS.search(name)])
    _settings_seen[state] = None
    return list(_settings_seen)


_settings()  # numba sets up its code generator under the first state


def keep_on_disk(dispatcher: Any) -> None:
    """Give a kernel this cache. If numba has no place for one, each process compiles: its own could run old code."""
    if _USABLE and hasattr(dispatcher, "_cache"):
        dispatcher._cache = _KernelCache(dispatcher.py_func)


def folders() -> list[Path]:
    """Where machine code is looked for. It is written to the first of these that allows it."""
    if not _FILES:  # an install without sources cannot tell what is stale
        return []
    if chosen := os.environ.get("NUMBA_CACHE_DIR", numba.config.CACHE_DIR):
        return [Path(chosen, "kmeans_engine")]
    personal = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "kmeans_engine")
    return [_PACKAGE / "__pycache__", *([personal] if personal.is_absolute() else [])]


def _checksum(code: bytes) -> bytes:
    digest = _SOURCE.copy()
    digest.update(code)
    return digest.digest()


class _KernelCache(_NullCache):
    """The compiled signatures of one kernel."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._name = f"{function.__module__.rpartition('.')[2]}.{function.__name__}"

    def load_overload(self, signature: Any, context: Any) -> Any:
        for path in self._paths(signature, context.codegen()):
            with suppress(OSError):
                content = path.read_bytes()
                checksum = content[: _SOURCE.digest_size]
                code = content[_SOURCE.digest_size :]
                if checksum == _checksum(code):
                    return _CompileResult._rebuild(context, *pickle.loads(code))
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        code = _dumps(result._reduce())
        for path in self._paths(signature, result.codegen):
            with suppress(OSError):
                path.parent.mkdir(parents=True, exist_ok=True)
                with replacing(path) as file:
                    file.write(_checksum(code) + code)
                return

    def _paths(self, signature: Any, codegen: Any) -> list[Path]:
        versions = numba.__version__, llvmlite.__version__, np.__version__, sys.version
        identity = repr((signature, codegen.magic_tuple(), target_cpu(), versions, _settings()))
        name = f"{self._name}.{hashlib.sha256(identity.encode()).hexdigest()[:24]}.kernel"
        return [folder / name for folder in folders()]

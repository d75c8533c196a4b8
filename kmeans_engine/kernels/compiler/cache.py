"""Machine code on disk.

numba's own cache fails where nothing is writable, raises on a damaged index, and runs old code
after an edit to a callee in another file. This one has no index. Each file holds one compiled
signature, under a checksum that also covers the source of every kernel, so a file that is stale
or damaged is simply compiled again.
"""

import hashlib
import os
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps

from kmeans_engine.runtime.files import replacing

_PACKAGE = Path(__file__).parents[1]
_FILES = sorted(_PACKAGE.rglob("*.py"))
_SOURCE = hashlib.sha256(b"".join(path.read_bytes() for path in _FILES))


def folders() -> list[Path]:
    """Where machine code is looked for. It is written to the first of these that allows it."""
    if not _FILES:  # an install without sources cannot tell what is stale
        return []
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        return [Path(chosen, "kmeans_engine")]
    personal = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "kmeans_engine")
    return [_PACKAGE / "__pycache__", *([personal] if personal.is_absolute() else [])]


def _checksum(code: bytes) -> bytes:
    digest = _SOURCE.copy()
    digest.update(code)
    return digest.digest()


class KernelCache(NullCache):
    """The compiled signatures of one kernel."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._name = f"{function.__module__.rpartition('.')[2]}.{function.__name__}"

    def load_overload(self, signature: Any, context: Any) -> CompileResult | None:
        for path in self._paths(signature, context.codegen()):
            with suppress(OSError):
                content = path.read_bytes()
                checksum, code = content[: _SOURCE.digest_size], content[_SOURCE.digest_size :]
                if checksum == _checksum(code):
                    return CompileResult._rebuild(context, *pickle.loads(code))
        return None

    def save_overload(self, signature: Any, result: CompileResult) -> None:
        code = dumps(result._reduce())
        for path in self._paths(signature, result.codegen):
            with suppress(OSError):
                path.parent.mkdir(parents=True, exist_ok=True)
                with replacing(path) as file:
                    file.write(_checksum(code) + code)
                return

    def _paths(self, signature: Any, codegen: Any) -> list[Path]:
        identity = repr((signature, codegen.magic_tuple(), numba.__version__, sys.version))
        name = f"{self._name}.{hashlib.sha256(identity.encode()).hexdigest()[:24]}.kernel"
        return [folder / name for folder in folders()]

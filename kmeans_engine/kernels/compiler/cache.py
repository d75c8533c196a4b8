"""Machine code on disk.

numba's own cache fails where nothing is writable, raises on a damaged index, and runs old code
after an edit to a callee in another file. This one has no index. Each file holds one compiled
signature, under a checksum that also covers the source of every kernel, so a file that is stale
or damaged is simply compiled again. `folders.py` keeps apart the code of different environments.
"""

import hashlib
import pickle
from contextlib import suppress
from pathlib import Path
from typing import Any

from kmeans_engine.kernels.compiler import folders
from kmeans_engine.kernels.compiler.private import find, has
from kmeans_engine.runtime.files import replacing

_NullCache: Any = find("numba.core.caching:NullCache") or object
_CompileResult = find("numba.core.compiler:CompileResult")
_dumps = find("numba.core.serialize:dumps")
_USABLE = has(
    "numba.core.caching:NullCache.load_overload",
    "numba.core.caching:NullCache.save_overload",
    "numba.core.compiler:CompileResult._rebuild",
    "numba.core.compiler:CompileResult._reduce",
    "numba.core.compiler:CompileResult.type_annotation",
    "numba.core.serialize:dumps",
)


def keep_on_disk(dispatcher: Any, name: str) -> None:
    """Give a kernel this cache. If numba has no place for one, each process compiles: its own could run old code."""
    if _USABLE and hasattr(dispatcher, "_cache"):
        dispatcher._cache = _KernelCache(name)


def file_name(name: str, signature: Any) -> str:
    """The file for a kernel with these types of arguments."""
    return f"{name}.{hashlib.sha256(repr(signature).encode()).hexdigest()[:16]}.kernel"


def file_content(result: Any) -> bytes:
    """A compiled signature, less its annotated source, which takes long to print."""
    code = _dumps(result._replace(type_annotation=None)._reduce())
    return _checksum(code) + code


def _checksum(code: bytes) -> bytes:
    return hashlib.sha256(folders.SOURCE + code).digest()


def _code_in(path: Path) -> bytes | None:
    """None if the file is missing, stale or damaged."""
    try:
        content = path.read_bytes()
    except OSError:
        return None
    checksum = content[: len(folders.SOURCE)]
    code = content[len(folders.SOURCE) :]
    return code if checksum == _checksum(code) else None


class _KernelCache(_NullCache):
    """The compiled signatures of one kernel."""

    def __init__(self, name: str) -> None:
        self._name = name

    def load_overload(self, signature: Any, context: Any) -> Any:
        own = folders.own_folders()
        for folder in [*folders.shipped_folders(), *own]:
            if code := _code_in(folder / file_name(self._name, signature)):
                if folder in own:
                    folders.mark_used(folder)
                return _CompileResult._rebuild(context, *pickle.loads(code))
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        content = file_content(result)
        for folder in folders.own_folders():
            with suppress(OSError):
                folders.make(folder)
                with replacing(folder / file_name(self._name, signature)) as file:
                    file.write(content)
                return

"""Files on an executor's local disk, which any of its Python workers can read.

Spark hands a task to whichever worker is idle, so what should outlast a task cannot stay in a worker's
memory. Everything here is a cache: a task that finds nothing can do without.
"""

import io
import os
import pickle
import shutil
import tempfile
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from kmeans_engine.rows.arrays import read_only
from kmeans_engine.rows.blocks import RowBlocks
from kmeans_engine.runtime.types import Array

_NONCE_BYTES = 16
_PARTS = "rows", "weights", "factors", "header"


class Folder:
    """One partition's files. With a secret they are encrypted as Spark's own are, by AES in counter mode."""

    def __init__(self, path: Path, secret: bytes | None = None) -> None:
        self.path = path
        self._secret = secret

    @property
    def whole(self) -> bool:
        """Whether the rows are all there. A cleaner of temporary files may take any of them."""
        return all((self.path / name).exists() for name in _PARTS)

    @contextmanager
    def writing(self, name: str) -> Iterator[Callable[[Any], object]]:
        """A function that appends bytes to a new file."""
        with (self.path / name).open("wb") as file:
            if self._secret is None:
                yield file.write
            else:
                file.write(nonce := os.urandom(_NONCE_BYTES))
                encryptor = Cipher(algorithms.AES(self._secret), modes.CTR(nonce)).encryptor()
                yield lambda data: file.write(encryptor.update(pickle.PickleBuffer(data).raw()))

    def array(self, name: str, dtype: str = "f8") -> Array:
        """A file's numbers: mapped, or decrypted into memory."""
        return read_only(np.frombuffer(self._contents(name), dtype))

    def keep(self, name: str, key: object, state: object) -> None:
        """Replace a file, whole, if the folder is still there. The rows that the state refers to are left out."""
        draft = uuid.uuid4().hex
        with suppress(FileNotFoundError):
            with self.writing(draft) as write:
                write(pickle.dumps(key))
                _Writer(SimpleNamespace(write=write), protocol=5).dump(state)
            (self.path / name).unlink(missing_ok=True)  # a rename onto a file would make ext4 flush the new one
            os.replace(self.path / draft, self.path / name)

    def recall(self, name: str, key: object, rows: RowBlocks | None = None) -> Any:
        """What was kept under this key, referring to these rows. None if there is no such thing."""
        with (
            suppress(FileNotFoundError),
            (self.path / name).open("rb") if self._secret is None else io.BytesIO(self._contents(name)) as file,
        ):
            if pickle.load(file) == key:
                reader = _Reader(file)
                reader.rows = rows
                return reader.load()
        return None

    def _contents(self, name: str) -> Any:
        path = self.path / name
        stored = np.memmap(path, mode="r").data if path.stat().st_size else b""
        if self._secret is None:
            return stored
        cipher = Cipher(algorithms.AES(self._secret), modes.CTR(bytes(stored[:_NONCE_BYTES])))
        return cipher.decryptor().update(stored[_NONCE_BYTES:])


class Shelf:
    """The folders of one fit. They lie within Spark's own, which it removes when the executor ends.

    An encrypted shelf has a secret of its own, which travels with the tasks and is never written here.
    """

    def __init__(self, *, encrypted: bool) -> None:
        self.name = f"kmeans_engine_{uuid.uuid4().hex}"
        self._secret = os.urandom(32) if encrypted else None

    def folder(self, partition: int, sparse: bool) -> Folder:
        roots = self._roots()
        return Folder(roots[partition % len(roots)] / f"{partition}-{'sparse' if sparse else 'dense'}", self._secret)

    @contextmanager
    def filling(self, partition: int, sparse: bool) -> Iterator[Folder]:
        """A new folder that becomes the partition's once it is whole, unless it has a whole one by then."""
        folder = self.folder(partition, sparse)
        folder.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        draft = Path(tempfile.mkdtemp(dir=folder.path.parent))
        try:
            yield Folder(draft, self._secret)
            if not folder.whole:
                shutil.rmtree(folder.path, ignore_errors=True)
                with suppress(OSError):
                    draft.rename(folder.path)
        finally:
            shutil.rmtree(draft, ignore_errors=True)

    def clear(self) -> None:
        for root in self._roots():
            shutil.rmtree(root, ignore_errors=True)

    def _roots(self) -> list[Path]:
        disks = os.environ.get("SPARK_LOCAL_DIRS") or tempfile.gettempdir()
        return [Path(disk, self.name) for disk in disks.split(",")]


class _Writer(pickle.Pickler):
    def persistent_id(self, value: Any) -> str | None:
        return "rows" if isinstance(value, RowBlocks) else None


class _Reader(pickle.Unpickler):
    rows: RowBlocks | None

    def persistent_load(self, _: Any) -> RowBlocks | None:
        return self.rows

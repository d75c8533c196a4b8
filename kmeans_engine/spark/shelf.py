"""Files on an executor's local disk, which any of its Python workers can read.

Spark hands a task to whichever worker is idle, so what should outlast a task cannot stay in a worker's
memory. Everything here is a cache: a task that finds nothing can do without.
"""

import os
import pickle
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from kmeans_engine.rows.blocks import RowBlocks


class Shelf:
    """The folders of one fit. They lie within Spark's own, which it removes when the executor ends."""

    def __init__(self, name: str) -> None:
        self.name = name

    def folder(self, partition: int, sparse: bool) -> Path:
        roots = self._roots()
        return roots[partition % len(roots)] / f"{partition}-{'sparse' if sparse else 'dense'}"

    @contextmanager
    def filling(self, partition: int, sparse: bool) -> Iterator[Path]:
        """A new folder that becomes the partition's once it is whole, unless it has one by then."""
        folder = self.folder(partition, sparse)
        folder.parent.mkdir(mode=0o700, exist_ok=True)
        draft = Path(tempfile.mkdtemp(dir=folder.parent))
        try:
            yield draft
            with suppress(OSError):
                draft.rename(folder)
        finally:
            shutil.rmtree(draft, ignore_errors=True)

    def clear(self) -> None:
        for root in self._roots():
            shutil.rmtree(root, ignore_errors=True)

    def _roots(self) -> list[Path]:
        disks = os.environ.get("SPARK_LOCAL_DIRS") or tempfile.gettempdir()
        return [Path(disk, self.name) for disk in disks.split(",")]


def write(path: Path, key: object, state: object) -> None:
    """Replace a file, whole. The rows that the state refers to are left out."""
    with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as file:
        pickle.dump(key, file)
        _Writer(file, protocol=5).dump(state)
    path.unlink(missing_ok=True)  # a rename onto a file would make ext4 flush the new one to disk
    os.replace(file.name, path)


def read(path: Path, key: object, rows: RowBlocks | None = None) -> Any:
    """What was written under this key, referring to these rows. None if there is no such thing."""
    with suppress(FileNotFoundError), path.open("rb") as file:
        if pickle.load(file) == key:
            reader = _Reader(file)
            reader.rows = rows
            return reader.load()
    return None


class _Writer(pickle.Pickler):
    def persistent_id(self, value: Any) -> str | None:
        return "rows" if isinstance(value, RowBlocks) else None


class _Reader(pickle.Unpickler):
    rows: RowBlocks | None

    def persistent_load(self, _: Any) -> RowBlocks | None:
        return self.rows

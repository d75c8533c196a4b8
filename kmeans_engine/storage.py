"""The versioned .npz files that hold models and streams. docs/file-format.md describes them."""

import math
import os
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from kmeans_engine.files import replacing
from kmeans_engine.kernels.jit import Array

VERSION = 1
MOST_BYTES = 2**33

File = str | os.PathLike[str] | IO[bytes]


def write(file: File, kind: str, entries: Mapping[str, Any]) -> None:
    arrays: dict[str, Any] = {"format": f"kmeans_engine.{kind}", "version": VERSION, **entries}
    _check_size(sum(np.asarray(value).nbytes + 256 for value in arrays.values()))
    with replacing(file) if isinstance(file, str | os.PathLike) else nullcontext(file) as output:
        np.savez(output, **arrays)


@contextmanager
def reading(file: File, kind: str) -> Iterator[dict[str, Array]]:
    """The arrays in a file. Whatever is wrong with them, here or in the `with` block, becomes one ValueError."""
    name = os.fspath(file) if isinstance(file, str | os.PathLike) else "The file"
    with open(file, "rb") if isinstance(file, str | os.PathLike) else nullcontext(file) as source:
        try:
            yield _read(source, kind)
        except KeyError as error:
            cause = f"it has no entry {error}. Pass a file that `save` wrote"
        except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError) as error:
            cause = f"it is cut short, damaged or not an .npz file ({error}). Restore it, or save it again"
        except (ValueError, TypeError) as error:
            cause = str(error).rstrip(".")
        else:
            return
    raise ValueError(f"{name} cannot be loaded as a kmeans_engine {kind}: {cause}.")


def _read(source: IO[bytes], kind: str) -> dict[str, Array]:
    with zipfile.ZipFile(source) as archive:
        members = {member.filename.removesuffix(".npy"): member for member in archive.infolist()}
        _check_size(sum(member.file_size for member in members.values()))
        if (found := str(_array(archive, members["format"]))) != f"kmeans_engine.{kind}":
            raise ValueError(f"its format is {found[:40]!r}. Pass a file that this class's `save` wrote")
        if not 1 <= (version := _array(archive, members["version"]).item()) <= VERSION:
            raise ValueError(f"its format version is {version}, and this release reads up to {VERSION}. Upgrade")
        return {name: _array(archive, member) for name, member in members.items()}


def _array(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Array:
    with archive.open(member) as entry:
        npy.read_magic(entry)
        shape, _, dtype = npy.read_array_header_1_0(entry)
        # numpy would allocate whatever the header claims. Reading to the very end also verifies the checksum.
        if math.prod(shape) * dtype.itemsize != member.file_size - entry.tell() or not dtype.itemsize:
            raise zipfile.BadZipFile(f"{member.filename} does not hold the array that its header describes")
        entry.seek(0)
        return npy.read_array(entry, allow_pickle=False)


def _check_size(size: int) -> None:
    if size > MOST_BYTES:
        raise ValueError(f"it takes {size:,} bytes, and the limit for a file is {MOST_BYTES:,}. Use fewer centroids")

"""The versioned .npz files that hold models and streams. docs/model-files.md describes them."""

import encodings.cp437  # noqa: F401 - or else zipfile imports it, at a moment when a fork would not wait
import io
import math
import os
import shutil
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, nullcontext
from functools import lru_cache
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from kmeans_engine.runtime.checks import whole_number
from kmeans_engine.runtime.files import is_stream, open_to_read, replacing
from kmeans_engine.runtime.types import Array

VERSION = 2
"""The newest that this release reads. A file carries the lowest under which a reader would use it rightly."""

MOST_BYTES = 2**33

_PREFIX_BYTES = npy.MAGIC_LEN + 2  # of an .npy array, ending in the length of its header

File = str | os.PathLike[str] | IO[bytes]


def write(file: File, kind: str, entries: Mapping[str, Any], version: int = 1) -> None:
    # Damage to a zip's directory can hide its last entries, so those are ones that a reader will miss.
    arrays: dict[str, Any] = {**entries, "version": version, "format": f"kmeans_engine.{kind}"}
    _check_size(sum(np.asarray(value).nbytes + 512 for value in arrays.values()))
    if isinstance(file, str | os.PathLike) and not is_stream(file):
        with replacing(file) as draft:
            np.savez(draft, **arrays)
        return
    # A zip is written with jumps back, which a file in append mode accepts and then ignores. So finish it first.
    with replacing(file) if isinstance(file, str | os.PathLike) else _binary(file) as output:
        finished = io.BytesIO()
        np.savez(finished, **arrays)
        finished.seek(0)
        shutil.copyfileobj(finished, output)
        output.flush()


@contextmanager
def reading(file: File, kind: str) -> Iterator[dict[str, Array]]:
    """The arrays in a file. Whatever is wrong with them, here or in the `with` block, becomes one ValueError."""
    name = os.fspath(file) if isinstance(file, str | os.PathLike) else "The file"
    with ExitStack() as opened:
        source = opened.enter_context(open_to_read(file) if isinstance(file, str | os.PathLike) else _binary(file))
        try:
            arrays = _read(source if source.seekable() else _buffered(source), kind)
            opened.close()  # on Windows, a save waits for this
            yield arrays
        except KeyError as error:
            cause = f"it has no entry {error}. Pass a file that `save` wrote"
        except (ValueError, TypeError, OSError) as error:
            cause = str(error).rstrip(".")
        else:
            return
    raise ValueError(f"{name} cannot be loaded as a kmeans_engine {kind}: {cause}.")


def single(entries: Mapping[str, Array], name: str) -> Any:
    """An entry that must be one number or one text."""
    if entries[name].size != 1:
        raise ValueError(f"{name} must be a single value, but has shape {entries[name].shape}")
    return entries[name].item()


def _binary(file: IO[bytes]) -> nullcontext[IO[bytes]]:
    if isinstance(file, io.TextIOBase) or not hasattr(file, "read"):
        raise TypeError(f"file is a {type(file).__name__}; pass a path or a binary file, such as io.BytesIO.")
    return nullcontext(file)


def _buffered(stream: IO[bytes]) -> IO[bytes]:
    """A zip is read from its end, which a pipe or a download cannot jump to."""
    buffer = io.BytesIO()
    while buffer.write(stream.read(2**20)):
        _check_size(buffer.tell())
    return buffer


def _read(source: IO[bytes], kind: str) -> dict[str, Array]:
    source.seek(0, os.SEEK_END)
    size = source.tell()
    _check_size(size)
    with _parsing():
        archive = zipfile.ZipFile(source)
    members = {member.filename.removesuffix(".npy"): member for member in archive.infolist()}
    leading = {name: members[name] for name in ("format", "version")}
    if any(member.compress_type for member in members.values()):  # it could unpack to any size
        raise ValueError("it is compressed. Pass the uncompressed file that `save` wrote")
    with _parsing():
        if sum(member.compress_size for member in members.values()) > size:
            raise zipfile.BadZipFile("its entries claim more bytes than it has")
        arrays = {name: _array(archive, member) for name, member in leading.items()}
    if (found := single(arrays, "format")) != f"kmeans_engine.{kind}":
        raise ValueError(f"its format is {str(found)[:40]!r}. Pass a file that this class's `save` wrote")
    if (version := whole_number("version", single(arrays, "version"))) > VERSION:
        raise ValueError(f"its format version is {version}, and this release reads up to {VERSION}. Upgrade")
    with _parsing():
        return {name: _array(archive, member) for name, member in members.items() if name not in leading}


@contextmanager
def _parsing() -> Iterator[None]:
    """zipfile and numpy meet damaged bytes with errors of many types."""
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:
        raise ValueError(
            f"it is cut short, damaged or not an .npz file ({error}). Restore it, or save it again"
        ) from None


def _array(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Array:
    content = archive.read(member)  # which verifies the checksum
    start = _PREFIX_BYTES + int.from_bytes(content[_PREFIX_BYTES - 2 : _PREFIX_BYTES], "little")
    shape, fortran, dtype = _header(content[:start])
    if math.prod(shape) * dtype.itemsize != len(content) - start or not dtype.itemsize:
        raise zipfile.BadZipFile(f"{member.filename} does not hold the array that its header describes")
    return np.frombuffer(content, dtype, offset=start).reshape(shape, order="F" if fortran else "C")


@lru_cache(maxsize=128)
def _header(content: bytes) -> tuple[tuple[int, ...], bool, np.dtype]:
    """Parsing one takes longer than all else about a small array, and models of one shape have the same."""
    header = io.BytesIO(content)
    npy.read_magic(header)
    return npy.read_array_header_1_0(header)


def _check_size(size: int) -> None:
    if size > MOST_BYTES:
        raise ValueError(f"it takes {size:,} bytes, and the limit for a file is {MOST_BYTES:,}. Use fewer centroids")

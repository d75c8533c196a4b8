"""gzip, bzip2, xz and Zstandard."""

import bz2
import gzip
import io
import lzma
import re
from collections.abc import Callable
from typing import IO, Any

import pyarrow as pa


class _Lent(io.RawIOBase):
    """A file for Arrow to read. Arrow closes what it has read, and this keeps that from the file itself."""

    def __init__(self, file: Any) -> None:
        self._file = file

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return int(self._file.readinto(buffer))


_READERS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    rb"\x1f\x8b": lambda file: gzip.GzipFile(fileobj=file, mode="rb"),
    rb"BZh[1-9](1AY&SY|\x17rE8P\x90)": bz2.BZ2File,
    rb"\xfd7zXZ\x00": lzma.LZMAFile,
    rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18": lambda file: pa.CompressedInputStream(_Lent(file), "zstd"),
}
"""By how a file starts. A Zstandard file may start with a frame to skip."""


def is_compressed(file: IO[bytes]) -> bool:
    return _reader_of(file) is not None


def unpacked(file: IO[bytes]) -> Any:
    """The content of a file that is at its start, as a stream."""
    reader = _reader_of(file)
    return file if reader is None else reader(file)


def _reader_of(file: IO[bytes]) -> Callable[[IO[bytes]], Any] | None:
    start = file.read(10)
    file.seek(0)
    return next((reader for magic, reader in _READERS.items() if re.match(magic, start)), None)

"""An input file, which readers go through more than once."""

import codecs
import io
import lzma
import os
import shutil
import sys
import weakref
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

import pyarrow as pa

from kmeans_engine.tables.compression import is_compressed, unpacked
from kmeans_engine.tables.read_options import STANDARD_STREAM, ReadOptions

_DAMAGE = (EOFError, OSError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, pa.ArrowInvalid, UnicodeDecodeError)
_BYTE_ORDER_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)
_CHECKSUM_STEP_BYTES = 2**18
_HEAD_BYTES = 4096


class Source:
    """A file that can be read again from its start. A pipe is first copied to a scratch file that has no name.

    After `release` the file is closed, and the next read opens it again.

    Attributes:
        name: What messages call it.
        first_line: The number of the first line that the user does not skip.
        unused_columns: How many columns the user leaves out, or None if they pick the columns by name.
    """

    def __init__(self, path: Path, options: ReadOptions, unused_columns: int | None) -> None:
        self.path = path
        self.name = "The input" if path == STANDARD_STREAM else str(path)
        self.options = options
        self.first_line = options.skip_rows + 1
        self.unused_columns = unused_columns
        self._full_path = path.absolute()
        self._file: IO[bytes] | None = None
        self._unpacked_copy: IO[bytes] | None = None
        self._head: bytes | None = None
        self._checksum: tuple[int, int] | None = None
        self._is_pipe = path == STANDARD_STREAM or not path.is_file()
        if path == STANDARD_STREAM:
            self._file = self._scratch_copy(sys.stdin.buffer)
        elif self._is_pipe:
            with path.open("rb") as pipe:
                self._file = self._scratch_copy(pipe)
        else:
            self._stamp = self._size_and_time()

    @property
    def is_utf8(self) -> bool:
        return self.options.encoding.lower().replace("_", "-") in ("utf-8", "utf8", "utf-8-sig")

    def head(self) -> bytes:
        """The first bytes, unpacked."""
        if self._head is None:
            self._head = bytes(unpacked(self._rewound()).read(_HEAD_BYTES))
        return self._head

    def has_byte_order_mark(self) -> bool:
        return self.head().startswith(_BYTE_ORDER_MARKS)

    def binary(self) -> Any:
        """The content from its start, in a file that can seek. A compressed one is unpacked to a scratch file."""
        if not is_compressed(self._rewound()):
            return self._rewound()
        if self._unpacked_copy is None:
            self._unpacked_copy = self._scratch_copy(unpacked(self._rewound()))
        self._unpacked_copy.seek(0)
        return self._unpacked_copy

    @contextmanager
    def text(self, first_line: int | None = None) -> Iterator[IO[str]]:
        """The text from this line on, or else past the skipped rows: unpacked, with its line ends as they are."""
        encoding = self.options.encoding
        try:
            file = io.TextIOWrapper(unpacked(self._rewound()), "utf-8-sig" if self.is_utf8 else encoding, newline="")
        except LookupError:
            raise ValueError(f"--encoding {encoding} is not known; pass one such as cp1252 or utf-16.") from None
        try:
            for _ in islice(file, (first_line or self.first_line) - 1):
                pass
            yield file
        except UnicodeError:
            raise ValueError(
                f"{self.name} is not {encoding} text; pass its encoding, as in --encoding cp1252 or --encoding utf-16."
            ) from None
        finally:
            with suppress(ValueError):  # after an error, the file may be closed before its reader is
                file.detach()

    def release(self) -> None:
        if self._unpacked_copy is not None:
            self._unpacked_copy.close()
            self._unpacked_copy = None
        if self._file is not None and not self._is_pipe:
            self._file.close()
            self._file = None

    def remember_content(self) -> None:
        """Take a checksum for `check_unchanged` to compare with. A file's size and time can stay as it changes."""
        if not self._is_pipe:
            self._checksum = self._size_and_checksum()

    def check_unchanged(self, *, by_checksum: bool = True) -> None:
        """Compare the checksum, if one was taken and is wanted, or else the size and the time of the last change."""
        if self._is_pipe:
            return
        if by_checksum and self._checksum:
            is_same = self._size_and_checksum() == self._checksum
        else:
            is_same = self._size_and_time() == self._stamp
        if not is_same:
            raise ValueError(f"{self.name} changed while it was being read; try again once nothing writes to it.")

    def _rewound(self) -> IO[bytes]:
        if self._file is None:
            self._file = self._full_path.open("rb")
        self._file.seek(0)
        return self._file

    def _scratch_copy(self, stream: IO[bytes]) -> IO[bytes]:
        scratch = TemporaryFile()  # noqa: SIM115 - it lasts as long as this source
        weakref.finalize(self, scratch.close)
        shutil.copyfileobj(stream, scratch)
        scratch.flush()
        return scratch

    def _size_and_time(self) -> tuple[int, int]:
        status = os.stat(self._full_path)
        return status.st_size, status.st_mtime_ns

    def _size_and_checksum(self) -> tuple[int, int]:
        checksum = 0
        with self._full_path.open("rb") as file:
            while content := file.read(_CHECKSUM_STEP_BYTES):
                checksum = zlib.crc32(content, checksum)
            return file.tell(), checksum


@contextmanager
def damage_named(source: Source) -> Iterator[None]:
    """Turn what the libraries say of a broken file into a message that names it."""
    try:
        yield
    except _DAMAGE as error:
        if getattr(error, "errno", None) is not None:  # the system's error, and not the content's
            raise
        raise ValueError(f"{source.name} is damaged or cut short; save or copy it again.") from None
    except NotImplementedError as error:
        raise ValueError(f"{source.name} uses a feature that is not read ({error}); save it without that.") from None

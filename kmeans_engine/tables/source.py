"""An open input file, which readers go through more than once."""

import codecs
import gzip
import io
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import IO, Any

from kmeans_engine.tables.read_options import ReadOptions

_BYTE_ORDER_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)
_CHECKSUM_STEP_BYTES = 2**18


@dataclass
class Source:
    """A file that can be read again from its start.

    Attributes:
        name: What messages call it.
        unused_columns: How many columns the user leaves out, or None if they pick the columns by name.
    """

    file: IO[bytes]
    name: str
    options: ReadOptions
    unused_columns: int | None
    _remembered: tuple[int, int] | None = None

    @property
    def is_utf8(self) -> bool:
        return self.options.encoding.lower().replace("_", "-") in ("utf-8", "utf8", "utf-8-sig")

    def rewound(self) -> Any:
        self.file.seek(0)
        return self.file

    def starts_with(self, magic: bytes) -> bool:
        return bool(self.rewound().read(len(magic)) == magic)

    def has_byte_order_mark(self) -> bool:
        return bool(self._unzipped().read(4).startswith(_BYTE_ORDER_MARKS))

    @contextmanager
    def text(self) -> Iterator[IO[str]]:
        """The text from its start, unzipped, with its line ends as they are."""
        encoding = self.options.encoding
        try:
            file = io.TextIOWrapper(self._unzipped(), "utf-8-sig" if self.is_utf8 else encoding, newline="")
        except LookupError:
            raise ValueError(f"--encoding {encoding} is not known; pass one such as cp1252 or utf-16.") from None
        try:
            yield file
        except UnicodeError:
            raise ValueError(
                f"{self.name} is not {encoding} text; pass its encoding, as in --encoding cp1252 or --encoding utf-16."
            ) from None
        finally:
            with suppress(ValueError):  # after an error, the file may be closed before its reader is
                file.detach()

    def remember_content(self) -> None:
        """Take the checksum that `check_unchanged` compares with. A file's size and times can stay as it changes."""
        self._remembered = self._size_and_checksum()

    def check_unchanged(self) -> None:
        if self._remembered is not None and self._remembered != self._size_and_checksum():
            raise ValueError(
                f"{self.name} changed while it was being read; run the command again once nothing writes to it."
            )

    def _unzipped(self) -> Any:
        return gzip.GzipFile(fileobj=self.rewound(), mode="rb") if self.starts_with(b"\x1f\x8b") else self.rewound()

    def _size_and_checksum(self) -> tuple[int, int]:
        size = self.file.seek(0, os.SEEK_END)  # which also drops what is buffered
        self.file.seek(0)
        checksum = 0
        while content := self.file.read(_CHECKSUM_STEP_BYTES):
            checksum = zlib.crc32(content, checksum)
        return size, checksum

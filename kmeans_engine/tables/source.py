"""Where a table comes from, and the user's word on how to read it."""

import gzip
import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from kmeans_engine.tables.request import ReadOptions


@dataclass(frozen=True)
class Source:
    """An open file that can be read again from its start."""

    file: IO[bytes]
    name: Path
    options: ReadOptions

    def rewound(self) -> Any:
        self.file.seek(0)
        return self.file

    def starts_with(self, magic: bytes) -> bool:
        return bool(self.rewound().read(len(magic)) == magic)

    @contextmanager
    def text(self) -> Iterator[IO[str]]:
        """The text from its start, unzipped, with its line ends as they are."""
        encoding = self.options.encoding
        binary = gzip.GzipFile(fileobj=self.rewound(), mode="rb") if self.starts_with(b"\x1f\x8b") else self.rewound()
        try:
            file = io.TextIOWrapper(
                binary, "utf-8-sig" if encoding.lower() in ("utf-8", "utf8") else encoding, newline=""
            )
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

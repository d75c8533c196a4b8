"""The user's word on how to read a file. Nothing heavy is imported here, so that `--help` is quick."""

from dataclasses import dataclass
from pathlib import Path

STANDARD_STREAM = Path("-")
SEPARATORS = {"tab": "\t", "semicolon": ";", "comma": ",", "bar": "|", "space": " "}


@dataclass(frozen=True)
class ReadOptions:
    """How to read a file. What is None is found from the file."""

    encoding: str = "utf-8"
    separator: str | None = None
    decimal: str | None = None
    header: bool | None = None
    skip_rows: int = 0
    sheet: str | None = None
    array: str | None = None

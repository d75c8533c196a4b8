"""What the user asked for, as plain values."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

STANDARD_STREAM = Path("-")


@dataclass(frozen=True)
class ReadOptions:
    """How to read a file. What is None is found from the file."""

    encoding: str = "utf-8"
    separator: str | None = None
    decimal: str | None = None
    header: bool | None = None
    skip_rows: int = 0
    sheet: str | None = None


@dataclass(frozen=True)
class Selection:
    """Which columns and rows to use. Each entry of `columns` and `exclude` is a name, or several with commas."""

    columns: Sequence[str] = ()
    exclude: Sequence[str] = ()
    weights: str | None = None
    drop_missing: bool = False


@dataclass(frozen=True)
class Input:
    path: Path
    reading: ReadOptions
    selection: Selection


def given(**settings: Any) -> dict[str, Any]:
    """The settings that the user gave, so that the engine's own defaults fill the rest."""
    return {name: value for name, value in settings.items() if value is not None}

"""What the user asked for, as plain values."""

from argparse import Namespace
from collections.abc import Sequence
from dataclasses import dataclass, fields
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

    @classmethod
    def of(cls, arguments: Namespace) -> "Input":
        def filled(kind: Any) -> Any:
            return kind(**given(arguments, *(field.name for field in fields(kind))))

        return cls(arguments.file, filled(ReadOptions), filled(Selection))


def given(arguments: Namespace, *names: str) -> dict[str, Any]:
    """Those of these options that have a value, so that defaults fill the rest."""
    return {name: value for name in names if (value := getattr(arguments, name, None)) is not None}


def engine_settings(arguments: Namespace) -> dict[str, Any]:
    return given(arguments, "policy", "stop", "restarts", "seed", "metric", "standardize", "workers")

"""What the user asked for, as plain values."""

from argparse import Namespace
from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from kmeans_engine.tables.read_options import ReadOptions


@dataclass(frozen=True)
class Selection:
    """Which columns and rows to use. Each entry of `columns` and `exclude` is a name, or several with commas."""

    columns: Sequence[str] = ()
    exclude: Sequence[str] = ()
    weights: str | None = None
    drop_missing: bool = False

    def names(self) -> list[str]:
        """Every name that may be meant, if each comma parts two."""
        entries = [*self.columns, *self.exclude, *([] if self.weights is None else [self.weights])]
        return [name.strip() for entry in entries for name in entry.split(",")]


@dataclass(frozen=True)
class Input:
    """A file to read. It is opened `to_copy` if its rows will be written out again."""

    path: Path
    reading: ReadOptions
    selection: Selection
    to_copy: bool = False

    @classmethod
    def of(cls, arguments: Namespace) -> "Input":
        def filled(kind: Any) -> Any:
            return kind(**_given(arguments, *(field.name for field in fields(kind))))

        to_copy = getattr(arguments, "output", None) is not None
        return cls(arguments.file, filled(ReadOptions), filled(Selection), to_copy)


def engine_settings(arguments: Namespace) -> dict[str, Any]:
    return _given(arguments, "policy", "stop", "restarts", "seed", "metric", "standardize", "workers")


def _given(arguments: Namespace, *names: str) -> dict[str, Any]:
    """Those of these options that have a value, so that defaults fill the rest."""
    return {name: value for name in names if (value := getattr(arguments, name, None)) is not None}

"""What the user asked for, as plain values."""

from argparse import Namespace
from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from kmeans_engine.size_limits.limits import SizeLimits
from kmeans_engine.tables.read_options import ReadOptions
from kmeans_engine.tables.selection import Selection

LABELS_SUFFIX = ".npy"


@dataclass(frozen=True)
class Input:
    """A file, or shards, to read. It is opened `to_copy` if its rows will be written out again."""

    path: Path | Sequence[Path]
    reading: ReadOptions
    selection: Selection
    to_copy: bool = False

    @classmethod
    def of(cls, arguments: Namespace) -> "Input":
        def filled(kind: Any, **more: Any) -> Any:
            return kind(**given(arguments, *(field.name for field in fields(kind))), **more)

        output = getattr(arguments, "output", None)
        to_copy = output is not None and output.suffix.lower() != LABELS_SUFFIX
        return cls(arguments.files, filled(ReadOptions), filled(Selection, keep_missing=fills_gaps(arguments)), to_copy)


def fills_gaps(arguments: Namespace) -> bool:
    return getattr(arguments, "missing", None) not in (None, "refuse")


def size_limits_of(arguments: Namespace) -> SizeLimits | None:
    limits = arguments.min_size, arguments.max_size, arguments.max_weight, arguments.equal_sizes
    return None if all(limit is None for limit in limits) else SizeLimits(*limits[:3], bool(arguments.equal_sizes))


def given(arguments: Namespace, *names: str) -> dict[str, Any]:
    """Those of these options that have a value, so that defaults fill the rest."""
    return {name: value for name in names if (value := getattr(arguments, name, None)) is not None}

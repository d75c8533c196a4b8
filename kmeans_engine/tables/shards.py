"""Finding the files of a table that lies in several."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from urllib.parse import unquote

from kmeans_engine.tables.read_options import STANDARD_STREAM
from kmeans_engine.tables.wording import listing

_SHARD_NAME = re.compile(r".*\.(parquet|parq|pq|feather|arrow|npy|[fib]vecs)(\.(gz|bz2|xz|zst))?", re.IGNORECASE)
_TABLE_LOGS = {"_delta_log": "a Delta Lake table", ".hoodie": "a Hudi table"}


def files_in(paths: Path | Sequence[Path]) -> list[Path]:
    """The paths, with each folder's shards in its place, where part-2 comes before part-10."""
    files = []
    for path in [paths] if isinstance(paths, Path) else paths:
        files += _shards_in(path) if is_folder(path) else [path]
    if not files:
        raise ValueError("The list of files is empty; pass at least one path.")
    return files


def is_folder(path: Path) -> bool:
    return path != STANDARD_STREAM and path.is_dir()


def partition_of(file: Path, paths: Sequence[Path]) -> dict[str, str | None]:
    """What folders such as `year=2024` say of a shard's rows, where they lie inside one of the given paths."""
    inner = next((file.relative_to(path).parts[:-1] for path in paths if path in file.parents), ())
    pairs = (folder.split("=", 1) for folder in inner if "=" in folder)
    return {unquote(key): None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value) for key, value in pairs}


def _shards_in(folder: Path) -> list[Path]:
    _refuse_versioned_table(folder)
    files = sorted(_visible_files(folder), key=_natural_order)
    shards = [file for file in files if _SHARD_NAME.fullmatch(file.name) or _is_unnamed_parquet(file)]
    if shards:
        return shards
    if not files:
        raise ValueError(f"{folder} is an empty folder; pass a file, or a folder of Parquet or .npy shards.")
    names = listing([str(file.relative_to(folder)) for file in files])
    raise ValueError(f"{folder} is a folder without Parquet, Feather or .npy shards; pass one of its files: {names}.")


def _refuse_versioned_table(folder: Path) -> None:
    kinds = [kind for log, kind in _TABLE_LOGS.items() if (folder / log).is_dir()]
    kinds += ["an Iceberg table"] if any(folder.glob("metadata/*.metadata.json")) else []
    if kinds:
        raise ValueError(
            f"{folder} is {kinds[0]}, whose files also hold deleted and outdated rows; export it as plain Parquet."
        )


def _visible_files(folder: Path) -> Iterator[Path]:
    """Writers keep their own files, such as _SUCCESS and checksums, under names that start with _ or a point."""
    with os.scandir(folder) as entries:
        paths = [Path(entry.path) for entry in entries if "=" in entry.name or entry.name[0] not in "._"]
    for path in paths:
        yield from _visible_files(path) if path.is_dir() else [path]


def _natural_order(path: Path) -> list[int | str]:
    return [int(part) if place % 2 else part for place, part in enumerate(re.split("([0-9]+)", str(path)))]


def _is_unnamed_parquet(file: Path) -> bool:
    """Hive and Athena give their parts no suffix."""
    if file.suffix or not file.is_file():
        return False
    with file.open("rb") as content:
        return content.read(4) == b"PAR1"

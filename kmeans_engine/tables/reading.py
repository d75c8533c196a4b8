"""Reading a file in the library."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from kmeans_engine.runtime.checks import whole_number
from kmeans_engine.runtime.files import FilePath
from kmeans_engine.tables.choice import choose_columns
from kmeans_engine.tables.dataset import Dataset, dataset_of
from kmeans_engine.tables.opening import open_table
from kmeans_engine.tables.read_options import ReadOptions
from kmeans_engine.tables.selection import Selection
from kmeans_engine.tables.wording import errors_in_keywords, in_keywords


def read(
    path: FilePath | Iterable[FilePath],
    *,
    columns: Sequence[str] = (),
    exclude: Sequence[str] = (),
    categories: Sequence[str] = (),
    weights: str | None = None,
    drop_missing: bool = False,
    keep_missing: bool = False,
    encoding: str = "utf-8",
    separator: str | None = None,
    decimal: str | None = None,
    header: bool | None = None,
    skip_rows: int = 0,
    sheet: str | None = None,
    array: str | None = None,
) -> Dataset:
    """A file, or a folder or list of shards, as the command line reads it. `fit` and `predict` take the result.

    The keywords are the command's options, which docs/input-files.md describes. With `keep_missing`, missing values are
    passed on, for a `Preparation` to fill.
    """
    if decimal not in (None, ".", ","):
        raise ValueError(f"decimal={decimal!r} is not a decimal mark; pass '.' or ','.")
    if not isinstance(header, bool | None):
        raise TypeError(f"header={header!r} is not a bool; pass True if the first row names the columns, or False.")
    paths = [Path(path)] if isinstance(path, str | os.PathLike) else [_as_path(each) for each in path]
    skip_rows = whole_number("skip_rows", skip_rows, least=0)
    options = ReadOptions(encoding, separator, decimal, header, skip_rows, sheet, array)
    selection = Selection(columns, exclude, weights, drop_missing, categories, keep_missing)
    with errors_in_keywords(), open_table(paths, options, selection) as table:
        table.notes = [in_keywords(note) for note in table.notes]
        return dataset_of(table, choose_columns(table, selection), selection)


def _as_path(given: object) -> Path:
    if not isinstance(given, str | os.PathLike):
        raise TypeError(f"path holds a {type(given).__name__}; pass the path of a file or folder, or a list of paths.")
    return Path(given)

"""Pairing the input's rows with their clusters, and choosing the copy's format."""

import gzip
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from typing import Any

import numpy as np
import pyarrow as pa

from kmeans_engine.cli.copies.sheets import check_sheet, write_sheets
from kmeans_engine.cli.copies.text import write_text
from kmeans_engine.cli.copies.typed import Labelled
from kmeans_engine.cli.terminal import say
from kmeans_engine.runtime.types import Array
from kmeans_engine.tables.ahead import ahead
from kmeans_engine.tables.arrow import extension_of, from_texts, with_nulls
from kmeans_engine.tables.batch import Batch, Lines
from kmeans_engine.tables.dataset import Dataset
from kmeans_engine.tables.table import distinct_names

SUFFIXES = (".csv", ".tsv", ".txt", ".gz", ".parquet", ".xlsx")


def check_copy(suffixes: Sequence[str], data: Dataset, added: int = 1) -> None:
    """Refuse, before the fit, a copy with this many added columns that could not be written after it."""
    if suffixes[-1:] == [".gz"] and suffixes[-2:-1] in ([".parquet"], [".xlsx"]):
        raise ValueError(f"--output cannot write {suffixes[-2]}.gz; drop the .gz, as that format is compressed anyway.")
    if suffixes[-1:] != [".parquet"]:
        _refuse_periods(data.table.schema() or ())
    if suffixes[-1:] == [".xlsx"]:
        check_sheet(data.table, added)


def _refuse_periods(fields: Iterable[pa.Field]) -> None:
    for field in fields:
        if extension_of(field) == "pandas.period":
            raise ValueError(
                f"Column {field.name!r} holds periods, which only pandas can spell; "
                "give --output a .parquet or .npy file."
            )


def write_labelled(
    file: Any,
    suffixes: Sequence[str],
    data: Dataset,
    added: Mapping[str, Array],
    clusters: Sequence[Sequence[Any]] = (),
    workers: int = 1,
) -> None:
    """The input's rows, in the format that the file name's suffixes ask for.

    `added` has new columns of numbers or text, with a value for each row of `data`. Rows that were left out get none.
    `clusters` has the rows of a workbook's second sheet.
    """
    table = data.table
    names = distinct_names([*(column.name for column in table.copied_columns()), *added])[-len(added) :]
    for wanted, name in zip(added, names, strict=True):
        if name != wanted:
            say(f"The file already has a column {wanted!r}, so the new one is {name!r}.")
    columns = [_for_every_row(data, values) for values in added.values()]
    fields = [pa.field(name, column.type) for name, column in zip(names, columns, strict=True)]
    with ExitStack() as stack:
        batches = stack.enter_context(table.read_again())
        if suffixes[-1:] in ([".parquet"], [".xlsx"]):
            batches = map(_parsed, batches)
        rows = _paired(stack.enter_context(closing(ahead(batches))), columns, table.source.name)
        if suffixes[-1:] == [".parquet"]:
            from kmeans_engine.cli.copies.parquet import write_parquet  # slow to import

            write_parquet(file, data, rows, fields)
        elif suffixes[-1:] == [".xlsx"]:
            write_sheets(file, data, rows, names, clusters)
        else:
            if suffixes[-1:] == [".gz"]:
                file = stack.enter_context(gzip.GzipFile("", "wb", 3, file, mtime=0))
            write_text(file, table, rows, names, _separator(table.separator, suffixes), workers)


def _parsed(batch: Batch) -> Batch:
    """For a copy that needs every cell, so that the reading thread does this work."""
    return batch._replace(columns=batch.columns.columns) if isinstance(batch.columns, Lines) else batch


def _for_every_row(data: Dataset, values: Array) -> pa.Array:
    """With a null for each row that was left out."""
    if values.dtype.kind in "OUT":
        codes: dict[str, int] = {}
        numbers = np.array([codes.setdefault(text, len(codes)) for text in values.tolist()], np.int32)
        return from_texts(list(codes)).take(_for_every_row(data, numbers))
    if data.kept is None:
        return with_nulls(np.ascontiguousarray(values), values == values)
    spread = np.zeros(len(data.table), values.dtype)
    spread[data.kept] = values
    return with_nulls(spread, data.kept & (spread == spread))


def _paired(batches: Iterator[Batch], columns: Sequence[pa.Array], name: str) -> Iterator[Labelled]:
    rows = len(columns[0])
    start = 0
    for batch in batches:
        end = start + len(batch.row_numbers)
        if end <= rows:
            yield Labelled(batch, [column[start:end] for column in columns])
        start = end
    if start != rows:
        raise ValueError(f"{name} had {rows:,} rows, and now has {start:,}; run the command again.")


def _separator(own: str, suffixes: Sequence[str]) -> str:
    if ".tsv" in suffixes:
        return "\t"
    return "," if ".csv" in suffixes and own != ";" else own

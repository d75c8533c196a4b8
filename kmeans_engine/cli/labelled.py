"""Writing the input's rows again, with a cluster column."""

import csv
import gzip
import io
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from kmeans_engine.cli.dataset import Dataset
from kmeans_engine.cli.terminal import say
from kmeans_engine.runtime.types import Array
from kmeans_engine.tables.ahead import ahead
from kmeans_engine.tables.arrow import from_labels, from_names
from kmeans_engine.tables.column import Column
from kmeans_engine.tables.spelling import NUMBER_LIKE
from kmeans_engine.tables.table import Batch, Table, distinct_names

_FORMULA = r"^\s*[=@+-]\s*\S"


def write_labelled(file: Any, suffixes: Sequence[str], data: Dataset, labels: Array) -> None:
    """In the format that the file name's suffixes ask for. Rows that were left out get no cluster."""
    table = data.table
    if data.kept is not None:
        labels, given = np.full(len(table), -1, np.int32), labels
        labels[data.kept] = given
    name = distinct_names([*(column.name for column in table.columns), "cluster"])[-1]
    if name != "cluster":
        say(f"The file already has a column 'cluster', so the new one is {name!r}.")
    if suffixes[-1:] == [".parquet"]:
        return _write_parquet(file, table, labels, name)
    separator = table.separator
    if ".tsv" in suffixes:
        separator = "\t"
    elif ".csv" in suffixes and separator != ";":
        separator = ","
    with ExitStack() as stack:
        if suffixes[-1:] == [".gz"]:
            file = stack.enter_context(gzip.GzipFile("", "wb", 3, file, mtime=0))
        _TextWriter(file, separator).write(table, labels, name)


def _with_labels(table: Table, labels: Array) -> Iterator[tuple[Batch, pa.Array]]:
    start = 0
    for batch in ahead(table.batches()):
        own = labels[start : start + len(batch.rows)]
        start += len(batch.rows)
        if start > len(labels):
            break
        yield batch, from_labels(own)
    if start != len(labels):
        raise ValueError("The file changed while it was being read; run the command again.")


def _write_parquet(file: Any, table: Table, labels: Array, name: str) -> None:
    from pyarrow.parquet import ParquetWriter  # slow to import

    names, writer = [*table.header(), name], None
    with ExitStack() as stack:
        for batch, clusters in _with_labels(table, labels):
            cells = batch.cells
            if not table.is_typed:
                cells = [_typed(column, text, batch.rows) for column, text in zip(table.tallies(), cells, strict=True)]
            rows = pa.record_batch([*cells, clusters], names=names)
            writer = writer or stack.enter_context(ParquetWriter(file, rows.schema))
            writer.write_batch(rows)


def _typed(column: Column, text: pa.Array, rows: Array) -> pa.Array:
    """Numbers where that surely loses nothing, and otherwise the text."""
    if not column.is_numeric or column.bad or column.is_ambiguous or (column.whole and column.is_code):
        return text
    numbers = pa.array(replace(column).read(text, rows), from_pandas=True)
    return numbers.cast(pa.int64()) if column.whole else numbers


class _TextWriter:
    """CSV in UTF-8, quoted only where needed. Text that a spreadsheet would run as a formula gets an apostrophe."""

    def __init__(self, file: Any, separator: str) -> None:
        self._file, self._separator, self._defused = file, separator, 0

    def write(self, table: Table, labels: Array, name: str) -> None:
        self._write_quoted([self._defuse(from_names([*table.header(), name])).to_pylist()])
        for batch, clusters in _with_labels(table, labels):
            cells = [self._as_text(column, given) for column, given in zip(table.tallies(), batch.cells, strict=True)]
            self._write_columns([*cells, clusters])
        if self._defused:
            say(f"Cells that a spreadsheet would run as formulas now start with ': {self._defused:,}")

    def _as_text(self, column: Column, cells: pa.Array) -> pa.Array:
        if cells.type == pa.float16():
            cells = cells.cast(pa.float32())
        try:
            text = cells.cast(pa.string())
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError):  # bytes, lists and records
            text = pa.array([None if value is None else str(value) for value in cells.to_pylist()], pa.string())
        return self._defuse(text) if column.bad or not column.is_numeric else text

    def _defuse(self, text: pa.Array) -> pa.Array:
        risky = pc.match_substring_regex(text, _FORMULA)
        if not risky.true_count:
            return text
        risky = pc.and_not(risky, pc.match_substring_regex(pc.utf8_trim_whitespace(text), NUMBER_LIKE))
        self._defused += risky.true_count
        return pc.if_else(risky, pc.utf8_replace_slice(text, 0, 0, "'"), text)

    def _write_columns(self, columns: list[pa.Array]) -> None:
        options = pyarrow.csv.WriteOptions(include_header=False, delimiter=self._separator, quoting_style="none")
        try:
            rows = pa.record_batch(columns, names=[""] * len(columns))
            pyarrow.csv.write_csv(rows, sink := pa.BufferOutputStream(), options)
        except pa.ArrowInvalid:  # a cell needs quotes, and Arrow would put them around every one
            self._write_quoted(zip(*(column.to_pylist() for column in columns), strict=True))
        else:
            self._file.write(sink.getvalue())

    def _write_quoted(self, rows: Any) -> None:
        csv.writer(text := io.StringIO(), delimiter=self._separator, lineterminator="\n").writerows(rows)
        self._file.write(text.getvalue().encode())

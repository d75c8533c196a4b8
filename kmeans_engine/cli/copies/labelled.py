"""Pairing the input's rows with their clusters, and choosing the copy's format."""

import gzip
import zlib
from collections.abc import Generator, Sequence
from contextlib import ExitStack, closing
from typing import Any

import numpy as np
import pyarrow as pa

from kmeans_engine.cli.copies.text import write_text
from kmeans_engine.cli.dataset import Dataset
from kmeans_engine.cli.terminal import say
from kmeans_engine.runtime.types import Array
from kmeans_engine.tables.ahead import ahead
from kmeans_engine.tables.arrow import from_labels
from kmeans_engine.tables.batch import Batch
from kmeans_engine.tables.table import Table, distinct_names


def write_labelled(file: Any, suffixes: Sequence[str], data: Dataset, labels: Array) -> None:
    """In the format that the file name's suffixes ask for. Rows that were left out get no cluster.

    The input is checked before, since a stream cannot take back what it was sent, and again after.
    """
    data.table.source.check_unchanged()
    try:
        _write(file, suffixes, data, labels)
    except (ValueError, EOFError, OSError, zlib.error):
        data.table.source.check_unchanged()  # a change can look like any other damage
        raise
    data.table.source.check_unchanged()


def _write(file: Any, suffixes: Sequence[str], data: Dataset, labels: Array) -> None:
    table = data.table
    name = distinct_names([*(column.name for column in table.copied_columns()), "cluster"])[-1]
    if name != "cluster":
        say(f"The file already has a column 'cluster', so the new one is {name!r}.")
    with ExitStack() as stack:
        batches = stack.enter_context(closing(_with_clusters(table, _of_every_row(data, labels))))
        if suffixes[-1:] == [".parquet"]:
            from kmeans_engine.cli.copies.parquet import write_parquet  # slow to import

            write_parquet(file, data, batches, name)
            return
        if suffixes[-1:] == [".gz"]:
            file = stack.enter_context(gzip.GzipFile("", "wb", 3, file, mtime=0))
        write_text(file, table, batches, name, _separator(table, suffixes))


def _of_every_row(data: Dataset, labels: Array) -> Array:
    """-1 for a row that was left out."""
    if data.kept is None:
        return labels
    spread = np.full(len(data.table), -1, np.int32)
    spread[data.kept] = labels
    return spread


def _with_clusters(table: Table, labels: Array) -> Generator[tuple[Batch, pa.Array], None, None]:
    start = 0
    with closing(ahead(table.batches())) as batches:
        for batch in batches:
            end = start + len(batch.row_numbers)
            if end <= len(labels):
                yield batch, from_labels(labels[start:end])
            start = end
    if start != len(labels):
        raise ValueError(f"{table.source.name} had {len(labels):,} rows, and now has {start:,}; run the command again.")


def _separator(table: Table, suffixes: Sequence[str]) -> str:
    if ".tsv" in suffixes:
        return "\t"
    if ".csv" in suffixes and table.separator != ";":
        return ","
    return table.separator

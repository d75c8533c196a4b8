"""Columns as text, spelled the same whatever the file's format."""

from collections.abc import Sequence
from typing import NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kmeans_engine.tables.arrow import as_text, from_numpy, matching
from kmeans_engine.tables.spelling import MISSING
from kmeans_engine.tables.table import Table


def read_texts(table: Table, places: Sequence[int], *, required: bool = True) -> list[pa.ChunkedArray]:
    """These columns, with a null for each missing cell. It reads the file again.

    Cells that have no text are refused if the columns are `required`, and otherwise count as missing.
    """
    if not places:
        return []
    cells_of = table.copied_columns()
    for index in places:
        if index >= len(cells_of) or cells_of[index] is not table.columns[index] or index in table.vectors:
            _refuse(table, index)
    chunks: list[list[pa.Array]] = [[] for _ in places]
    with table.read_again() as batches:
        for batch in batches:
            for index, own in zip(places, chunks, strict=True):
                try:
                    text = batch.columns[index].cast(pa.string())
                except (pa.ArrowInvalid, pa.ArrowNotImplementedError):  # records, and bytes that are no text
                    if required:
                        _refuse(table, index)
                    text = pa.nulls(len(batch.row_numbers), pa.string())
                own.append(_as_categories(text))
    return [pa.chunked_array(own) for own in chunks]


def _refuse(table: Table, index: int) -> NoReturn:
    message = f"Column {table.columns[index].name!r} cannot be a category; take it out of --categories."
    raise ValueError(message) from None


def _as_categories(cells: pa.Array) -> pa.Array:
    """1.0 is the code 1, and TRUE is true. `None` is an answer like any other."""
    encoded = as_text(cells).dictionary_encode()
    text = pc.utf8_trim_whitespace(encoded.dictionary)
    text = pc.replace_substring_regex(text, r"^(-?[0-9]+)\.0{1,2}$", r"\1")
    text = pc.if_else(pc.match_substring_regex(text, "(?i)^(true|false)$"), pc.utf8_lower(text), text)
    is_missing = np.logical_and(matching(text, MISSING), ~matching(text, "(?i)^none$"))
    return pc.if_else(from_numpy(is_missing), pa.nulls(len(text), pa.string()), text).take(encoded.indices)

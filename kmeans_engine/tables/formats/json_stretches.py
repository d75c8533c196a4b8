"""Arrow's reading of some JSON lines, where it is sure to give what Python's `json` does."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from kmeans_engine.runtime.forks import import_module
from kmeans_engine.runtime.types import Array
from kmeans_engine.tables.arrow import columns_of, to_floats
from kmeans_engine.tables.batch import Batch
from kmeans_engine.tables.column import FIRST_INEXACT_INTEGER
from kmeans_engine.tables.formats.declared import type_that_holds


def parse_records(stretch: str, kinds: Mapping[Any, set[type]], number: int) -> Batch | None:
    """None unless every line is one flat record, of known keys and `kinds` of value. The first has this number."""
    content = stretch.encode(errors="surrogatepass")
    starts = _line_starts(content)
    lines = len(starts)
    if (starts != ord("{")).any() or not all(map(str.isprintable, kinds)):
        return None
    if lines * len(kinds) > len(stretch):  # most of the table would be empty
        return None
    types = {key: type_that_holds(found) if found else pa.null() for key, found in kinds.items()}
    json = import_module("pyarrow.json")
    try:
        table = json.read_json(
            pa.BufferReader(content),
            json.ReadOptions(use_threads=False, block_size=len(content) + 1),
            json.ParseOptions(pa.schema(types), unexpected_field_behavior="error"),
        )
        table.validate(full=True)  # an escape may spell half a character
    except pa.ArrowException:
        return None
    columns = columns_of(table)
    if len(table) != lines or any(map(_may_be_rounded, columns)):
        return None
    cells = [column.cast(pa.string()) if column.type in (pa.bool_(), pa.null()) else column for column in columns]
    return Batch(cells, np.arange(number, number + lines))


def _line_starts(content: bytes) -> Array:
    """The first byte of each line. `str.count` would take a third as long as all the parsing."""
    text = np.frombuffer(content, np.uint8)
    return np.append(text[0], text[1:][text[:-1] == ord("\n")])


def _may_be_rounded(cells: pa.Array) -> bool:
    """Arrow would make a float of a long integer among floats."""
    return cells.type == pa.float64() and bool((np.abs(to_floats(cells)) >= FIRST_INEXACT_INTEGER).any())

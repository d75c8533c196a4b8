"""The input's columns for a copy that has types. Text stays text unless it was clustered or is an integer."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from kmeans_engine.tables.arrow import as_text
from kmeans_engine.tables.batch import Batch, Grid
from kmeans_engine.tables.column import Column
from kmeans_engine.tables.dataset import Dataset
from kmeans_engine.tables.table import Table
from kmeans_engine.tables.wide import read_grid


class Labelled(NamedTuple):
    """Some of the input's rows, and the columns that are added to them."""

    batch: Batch
    added: Sequence[pa.Array]


class Typed:
    """Gives a batch's columns the types of `schema`. An input that has a schema keeps it.

    This may read the input, so it must be made before the first batch is asked for.
    """

    def __init__(self, data: Dataset) -> None:
        table = data.table
        self.schema: pa.Schema = table.schema()
        self._has_types = self.schema is not None
        if self._has_types:
            return
        self._columns = table.copied_columns()
        clustered = {table.columns[index].name for index in data.choice.numeric}
        self._as_clustered = {
            index
            for index, column in enumerate(self._columns)
            if column.name in clustered and not (column.whole and column.is_code)
        }
        self._types = [self._type_of(table, index) for index in range(len(self._columns))]
        for index in self._plain_integer_columns(table):
            self._types[index] = pa.int64()
        self.schema = pa.schema(zip(_names(self._columns), self._types, strict=True))

    def convert(self, batch: Batch) -> Sequence[pa.Array]:
        """Clustered columns are read as they were for the fit, by copies of their tallies."""
        if self._has_types:
            return batch.columns
        if isinstance(batch.columns, Grid):
            values = read_grid([replace(column) for column in self._columns], batch.columns, batch.row_numbers)
        converted = []
        for index, kind in enumerate(self._types):
            if index not in self._as_clustered:
                converted.append(_cast(batch.columns[index], kind))
                continue
            if isinstance(batch.columns, Grid):
                numbers = values[:, index]
            else:
                numbers = replace(self._columns[index]).read(batch.columns[index], batch.row_numbers)
            converted.append(pa.array(numbers, kind, from_pandas=True))
        return converted

    def _type_of(self, table: Table, index: int) -> pa.DataType:
        if index in self._as_clustered:
            return pa.int64() if self._columns[index].whole else pa.float64()
        return table.declared_type(index) or pa.string()

    def _plain_integer_columns(self, table: Table) -> list[int]:
        """The columns, not clustered, in which every cell is a plain integer."""
        places = [
            index
            for index, column in enumerate(self._columns)
            if index not in self._as_clustered
            and column.whole
            and column.numbers == len(table)
            and table.declared_type(index) != pa.string()
        ]
        for batch in table.batches() if places else []:
            places = [index for index in places if _are_plain_integers(as_text(batch.columns[index]))]
        return places


def cell_text(cells: pa.Array) -> pa.Array:
    """Cells of any type as text, with their nulls. A vector is written as in JSON, so that it can be read back."""
    if cells.type == pa.float16():
        cells = cells.cast(pa.float32())
    if pa.types.is_duration(cells.type):  # Arrow would write the bare count
        return pc.binary_join_element_wise(cells.cast(pa.string()), cells.type.unit, " ")
    try:
        return cells.cast(pa.string())
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):  # bytes, lists and records
        return pa.array([None if value is None else str(value) for value in cells.to_pylist()], pa.string())


def _cast(cells: pa.Array, kind: pa.DataType) -> pa.Array:
    """`kind` is text, or the type that the input declares. A sheet's numbers may be written with decimal commas."""
    if kind == pa.string():
        return cell_text(cells)
    if cells.null_count == len(cells):
        return pa.nulls(len(cells), kind)
    if cells.type != pa.string():
        return cells.cast(kind, safe=False)
    if kind == pa.float64():
        cells = pc.replace_substring(cells, ",", ".")
    nulls = pa.nulls(len(cells), pa.string())  # beside a single null, pyarrow 16 misreads a slice of text
    return pc.if_else(pc.equal(cells, ""), nulls, cells).cast(kind)


def _are_plain_integers(text: pa.Array) -> bool:
    """Whether every cell is exactly how some int64 prints."""
    try:
        return bool(text.cast(pa.int64()).cast(pa.string()).equals(text))
    except pa.ArrowInvalid:
        return False


def _names(columns: Sequence[Column]) -> list[str]:
    """As the file has them, unless one is repeated or absent: Parquet finds a column by its name."""
    names = [column.header or column.name for column in columns]
    return names if len(set(names)) == len(names) else [column.name for column in columns]

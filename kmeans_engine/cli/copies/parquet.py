"""A copy as Parquet. A typed input keeps its schema, and text stays text unless it was clustered or is an integer."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow.parquet import ParquetWriter

from kmeans_engine.cli.dataset import Dataset
from kmeans_engine.runtime.types import Array
from kmeans_engine.tables.batch import Batch, Grid, is_wide
from kmeans_engine.tables.column import Column
from kmeans_engine.tables.parquet import SPARK_SCHEMA_KEY
from kmeans_engine.tables.table import Table
from kmeans_engine.tables.wide import read_grid

_WIDE_GROUP_ROWS = 256
_WIDE_GROUP_BYTES = 2**27
_AVRO_SCHEMA_KEYS = (b"parquet.avro.schema", b"avro.schema")


def write_parquet(file: Any, data: Dataset, batches: Iterable[tuple[Batch, pa.Array]], name: str) -> None:
    """`batches` pairs each batch with its clusters, and `name` heads them."""
    table = data.table
    schema = table.schema()
    converter = None
    if schema is None:
        converter = _Converter(data)
        schema = converter.schema
    schema = schema.append(pa.field(name, pa.int32())).with_metadata(_metadata_with(name, schema.metadata or {}))
    # In a wide table, a dictionary and statistics for each short column would outweigh its values.
    narrow = not is_wide(len(schema))
    has_categories = any(map(pa.types.is_dictionary, schema.types))
    with ParquetWriter(file, schema, use_dictionary=narrow or has_categories, write_statistics=narrow) as writer:
        for batch, clusters in _row_groups(batches):
            columns = batch.columns if converter is None else converter.convert(batch)
            writer.write_batch(pa.record_batch([*columns, clusters], schema=schema))


class _Converter:
    """Gives text columns their types."""

    def __init__(self, data: Dataset) -> None:
        table = data.table
        self._columns = table.copied_columns()
        self._decimal_comma = table.source.options.decimal == ","
        clustered = {table.columns[index].name for index in data.choice.used}
        self._as_clustered = {
            index
            for index, column in enumerate(self._columns)
            if column.name in clustered and not (column.whole and column.is_code)
        }
        self._types = [self._type_of(table, index) for index in range(len(self._columns))]
        for index in self._plain_integer_columns(table):
            self._types[index] = pa.int64()
        self.schema = pa.schema(zip(_names(self._columns), self._types, strict=True))

    def convert(self, batch: Batch) -> list[pa.Array]:
        """Clustered columns are read as they were for the fit, by copies of their tallies."""
        if isinstance(batch.columns, Grid):
            values = read_grid([replace(column) for column in self._columns], batch.columns, batch.row_numbers)
        converted = []
        for index, kind in enumerate(self._types):
            if index not in self._as_clustered:
                converted.append(self._cast(batch.columns[index], kind))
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
        """The columns, not clustered, in which every cell is a plain integer. This may read the file again."""
        places = [
            index
            for index, column in enumerate(self._columns)
            if index not in self._as_clustered
            and column.whole
            and column.numbers == len(table)
            and table.declared_type(index) != pa.string()
        ]
        for batch in table.batches() if places else []:
            places = [index for index in places if _are_plain_integers(batch.columns[index])]
        return places

    def _cast(self, text: pa.Array, kind: pa.DataType) -> pa.Array:
        if kind == pa.string():
            return text
        if kind == pa.float64() and self._decimal_comma:
            text = pc.replace_substring(text, ",", ".")
        return pc.if_else(pc.equal(text, ""), None, text).cast(kind)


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


def _metadata_with(name: str, metadata: dict[bytes, bytes]) -> dict[bytes, bytes]:
    """The input's metadata, changed only where it would keep a reader from the new column."""
    metadata = {key: value for key, value in metadata.items() if key not in _AVRO_SCHEMA_KEYS}
    if SPARK_SCHEMA_KEY in metadata:
        spark = json.loads(metadata[SPARK_SCHEMA_KEY])
        spark["fields"].append({"name": name, "type": "integer", "nullable": True, "metadata": {}})
        metadata[SPARK_SCHEMA_KEY] = json.dumps(spark).encode()
    if b"pandas" in metadata:
        pandas = json.loads(metadata[b"pandas"])
        levels = pandas.get("column_indexes", [])
        if len(levels) > 1 or any(level.get("numpy_type") not in ("object", "str", "string") for level in levels):
            pandas["column_indexes"] = []  # pandas would try to read the new name as a number, a date or a tuple
            metadata[b"pandas"] = json.dumps(pandas).encode()
    return metadata


def _row_groups(batches: Iterable[tuple[Batch, pa.Array]]) -> Iterator[tuple[Batch, pa.Array]]:
    """The same rows, with wide batches joined: each column of each row group has a fixed cost."""
    waiting: list[tuple[Grid, Array, pa.Array]] = []
    rows = size = 0
    for batch, clusters in batches:
        if not isinstance(batch.columns, Grid):
            yield batch, clusters
            continue
        waiting.append((batch.columns, batch.row_numbers, clusters))
        rows += len(clusters)
        size += batch.columns.cells.nbytes
        if rows >= _WIDE_GROUP_ROWS or size >= _WIDE_GROUP_BYTES:
            yield _joined(waiting)
            waiting = []
            rows = size = 0
    if waiting:
        yield _joined(waiting)


def _joined(parts: Sequence[tuple[Grid, Array, pa.Array]]) -> tuple[Batch, pa.Array]:
    grids, row_numbers, clusters = zip(*parts, strict=True)
    cells = pa.concat_arrays([grid.cells for grid in grids])
    return Batch(Grid(cells, len(grids[0])), np.concatenate(row_numbers)), pa.concat_arrays(clusters)

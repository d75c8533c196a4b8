"""Parquet and Feather files, and Arrow's streams, alone or as shards."""

import json
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet

from kmeans_engine.runtime.limits import MOST_DENSE_COLUMNS
from kmeans_engine.tables.arrow import extension_of, is_number
from kmeans_engine.tables.batch import Batch
from kmeans_engine.tables.cell_table import CellTable
from kmeans_engine.tables.source import Source, damage_named
from kmeans_engine.tables.table import CATEGORY, TIME
from kmeans_engine.tables.vectors import is_vector_type, longest_sparse_vector
from kmeans_engine.tables.width import check_width
from kmeans_engine.tables.wording import listing

SPARK_SCHEMA_KEY = b"org.apache.spark.sql.parquet.row.metadata"
_BATCH_VALUES = 2**20
_FEWEST_BATCH_ROWS = 1024
_MOST_FILLED_VALUES = 2**22
_DURATION = "a duration"

Partition = dict[str, str | None]


class ColumnarTable(CellTable):
    """Shards are matched by their columns' names. A shard's partition adds a column for each of its keys."""

    is_parsed = False

    def __init__(self, sources: Sequence[Source], partitions: Sequence[Partition]) -> None:
        self._stored_schema = _without_views(_common_schema(sources))
        self._partitions = partitions
        stored_names = set(self._stored_schema.names)
        self._keys = list(dict.fromkeys(key for keys in partitions for key in keys if key not in stored_names))
        check_width(sum(map(is_number, self._stored_schema.types)), sources[0].unused_columns)
        super().__init__(sources, [*self._stored_schema.names, *self._keys])
        roles = [*_roles(self._stored_schema), *[CATEGORY] * len(self._keys)]
        for column, role in zip(self.columns, roles, strict=True):
            column.role = role

    def schema(self) -> pa.Schema:
        keys = [pa.field(key, pa.string()) for key in self._keys]
        return pa.schema([*self._stored_schema, *keys], self._stored_schema.metadata)

    def batches(self) -> Generator[Batch, None, None]:
        start = 1
        heights = []
        for source, partition in zip(self.sources, self._partitions, strict=True):
            heights.append(0)
            with _opened(source) as (_, batches):
                for batch in chain.from_iterable(map(_cut_to_size, filter(len, batches))):
                    keys = [pa.repeat(pa.scalar(partition.get(key), pa.string()), len(batch)) for key in self._keys]
                    yield Batch([*self._conformed(batch), *keys], np.arange(start, start + len(batch)))
                    start += len(batch)
                    heights[-1] += len(batch)
        self.heights = heights

    def _conformed(self, batch: pa.RecordBatch) -> list[pa.Array]:
        if batch.schema.equals(self._stored_schema):
            return list(batch.columns)
        return [batch.column(field.name).cast(field.type, safe=False) for field in self._stored_schema]


@contextmanager
def _opened(source: Source) -> Iterator[tuple[pa.Schema, Iterator[pa.RecordBatch]]]:
    try:
        with damage_named(source):
            yield _parquet(source) if source.head().startswith(b"PAR1") else _feather(source)
    except MemoryError:  # Arrow asks for as many bytes as the file says that a batch has
        raise ValueError(
            f"{source.name} is damaged, or has a batch that does not fit in memory; save it again, in smaller batches."
        ) from None
    finally:
        source.release()


def _parquet(source: Source) -> tuple[pa.Schema, Iterator[pa.RecordBatch]]:
    """Spark's old-style timestamps are read in its own microseconds: in nanoseconds, the year 9999 overflows."""
    reader = pyarrow.parquet.ParquetReader()  # a `ParquetFile` would first index every column
    reader.open(source.binary())
    metadata = reader.metadata
    check_width(sum(leaf.physical_type != "BYTE_ARRAY" for leaf in metadata.schema), source.unused_columns)
    unit = "us" if SPARK_SCHEMA_KEY in (metadata.metadata or {}) else "ns"
    file = pyarrow.parquet.ParquetFile(
        source.binary(), metadata=metadata, buffer_size=2**16, pre_buffer=False, coerce_int96_timestamp_unit=unit
    )

    def batches() -> Iterator[pa.RecordBatch]:
        if metadata.num_row_groups:
            group = metadata.row_group(0)
            values = sum(group.column(index).num_values for index in range(group.num_columns))  # vectors have many
            yield from file.iter_batches(_batch_rows(group.num_rows, values), use_threads=False)

    return file.schema_arrow, batches()


def _feather(source: Source) -> tuple[pa.Schema, Iterator[pa.RecordBatch]]:
    head = source.head()
    if head.startswith(b"ARROW1"):
        reader = pa.ipc.open_file(source.binary())
        stored = map(reader.get_batch, range(reader.num_record_batches))
    elif head.startswith(b"FEA1"):
        reader = pyarrow.feather.read_table(source.binary())
        stored = reader.to_batches()
    else:
        reader = stored = pa.ipc.open_stream(source.binary())

    def batches() -> Iterator[pa.RecordBatch]:
        for batch in stored:
            batch.validate(full=True)  # Arrow trusts the offsets in these files
            step = _batch_rows(len(batch), batch.get_total_buffer_size() // 8)
            yield from (batch.slice(start, step) for start in range(0, len(batch), step))

    return reader.schema, batches()


def _cut_to_size(batch: pa.RecordBatch) -> Iterator[pa.RecordBatch]:
    """Sparse vectors are small in the file, and large once they are filled in."""
    records = (batch.column(index) for index, kind in enumerate(batch.schema.types) if pa.types.is_struct(kind))
    filled = sum(size for size in map(longest_sparse_vector, records) if size <= MOST_DENSE_COLUMNS)
    step = max(1, _MOST_FILLED_VALUES // filled) if filled else len(batch)
    return (batch.slice(start, step) for start in range(0, len(batch), step))


def _batch_rows(rows: int, values: int) -> int:
    return max(_FEWEST_BATCH_ROWS, _BATCH_VALUES * rows // max(1, values))


def _common_schema(sources: Sequence[Source]) -> pa.Schema:
    with _opened(sources[0]) as (common, _):
        pass
    for source in sources[1:]:
        with _opened(source) as (schema, _):
            pass
        if schema.equals(common):
            continue
        remedy = "pass only the shards of one table"
        if odd := sorted(set(schema.names) ^ set(common.names)):
            raise ValueError(f"Only one of {sources[0].name} and {source.name} has {listing(odd)}; {remedy}.")
        try:
            common = pa.unify_schemas([common, schema], promote_options="permissive")
        except (pa.ArrowInvalid, pa.ArrowTypeError) as error:
            raise ValueError(f"{source.name} differs from the shards before it ({error}); {remedy}.") from None
    return common


def _without_views(schema: pa.Schema) -> pa.Schema:
    """polars keeps a category's values as views of strings, which Arrow can neither decode nor write to Parquet."""

    def plain(field: pa.Field) -> pa.Field:
        kind = field.type
        if pa.types.is_dictionary(kind) and str(kind.value_type) == "string_view":
            return field.with_type(pa.dictionary(kind.index_type, pa.string(), kind.ordered))
        return field.with_type(pa.large_list(plain(kind.value_field))) if pa.types.is_large_list(kind) else field

    return pa.schema(map(plain, schema), schema.metadata)


def _roles(schema: pa.Schema) -> list[str | None]:
    """What each column is, if it may be stored as numbers but is no feature, by its type and the writer's notes."""
    pandas = schema.pandas_metadata or {}
    noted: dict[str, str | None] = {}
    for column in pandas.get("columns", []):
        noted[column.get("field_name") or column["name"]] = _noted_role(
            f"{column['pandas_type']} {column['numpy_type']}"
        )
    noted |= {name: "the index" for name in pandas.get("index_columns", []) if isinstance(name, str)}
    for field in json.loads((schema.metadata or {}).get(SPARK_SCHEMA_KEY, "{}")).get("fields", []):
        if str(field["type"]).startswith("interval"):
            noted[field["name"]] = _DURATION
    return [noted.get(field.name) or _role_by_type(field) for field in schema]


def _noted_role(description: str) -> str | None:
    words = {"categorical": CATEGORY, "timedelta": _DURATION, "period": TIME, "datetime": TIME}
    return next((role for word, role in words.items() if word in description), None)


def _role_by_type(field: Any) -> str | None:
    kind = field.type
    extension = extension_of(field)
    if is_vector_type(kind):
        return None
    if extension and is_number(getattr(kind, "storage_type", kind)):
        return _noted_role(extension) or f"of type {extension}"
    if pa.types.is_dictionary(kind):
        return CATEGORY
    if pa.types.is_duration(kind) or pa.types.is_interval(kind):
        return _DURATION
    if pa.types.is_temporal(kind):
        return TIME
    return "lists or records" if pa.types.is_nested(kind) else None

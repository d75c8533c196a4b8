"""A copy as Parquet."""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow.parquet import ParquetWriter

from kmeans_engine.cli.copies.typed import Labelled, Typed
from kmeans_engine.tables.batch import Batch, Grid, is_wide
from kmeans_engine.tables.dataset import Dataset
from kmeans_engine.tables.formats.columnar import SPARK_SCHEMA_KEY

_WIDE_GROUP_ROWS = 256
_WIDE_GROUP_BYTES = 2**27
_AVRO_SCHEMA_KEYS = (b"parquet.avro.schema", b"avro.schema")
_SPARK_TYPES = {"int32": "integer", "int64": "long", "float": "float", "double": "double", "string": "string"}


def write_parquet(file: Any, data: Dataset, rows: Iterable[Labelled], added: Sequence[pa.Field]) -> None:
    typed = Typed(data)
    schema = pa.schema([*typed.schema, *added], _metadata_for([*typed.schema, *added], typed.schema.metadata or {}))
    # In a wide table, a dictionary and statistics for each short column would outweigh its values.
    narrow = not is_wide(len(schema))
    has_categories = any(map(pa.types.is_dictionary, schema.types))
    with ParquetWriter(file, schema, use_dictionary=narrow or has_categories, write_statistics=narrow) as writer:
        for group in _row_groups(rows):
            writer.write_batch(pa.record_batch([*typed.convert(group.batch), *group.added], schema=schema))


def _metadata_for(fields: Sequence[pa.Field], metadata: dict[bytes, bytes]) -> dict[bytes, bytes]:
    """The input's metadata, changed only where it would keep a reader from the new columns."""
    metadata = {key: value for key, value in metadata.items() if key not in _AVRO_SCHEMA_KEYS}
    if SPARK_SCHEMA_KEY in metadata:
        spark = json.loads(metadata[SPARK_SCHEMA_KEY])
        known = {field["name"] for field in spark["fields"]}
        spark["fields"] += [
            {"name": field.name, "type": _SPARK_TYPES[str(field.type)], "nullable": True, "metadata": {}}
            for field in fields
            if field.name not in known and str(field.type) in _SPARK_TYPES
        ]
        metadata[SPARK_SCHEMA_KEY] = json.dumps(spark).encode()
    if b"pandas" in metadata:
        pandas = json.loads(metadata[b"pandas"])
        levels = pandas.get("column_indexes", [])
        if len(levels) > 1 or any(level.get("numpy_type") not in ("object", "str", "string") for level in levels):
            pandas["column_indexes"] = []  # pandas would try to read a new name as a number, a date or a tuple
            metadata[b"pandas"] = json.dumps(pandas).encode()
    return metadata


def _row_groups(rows: Iterable[Labelled]) -> Iterator[Labelled]:
    """The same rows, with wide batches joined: each column of each row group has a fixed cost."""
    waiting: list[tuple[Grid, Labelled]] = []
    height = size = 0
    for some in rows:
        grid = some.batch.columns
        if not isinstance(grid, Grid):
            yield some
            continue
        waiting.append((grid, some))
        height += grid.shape[0]
        size += grid.cells.nbytes
        if height >= _WIDE_GROUP_ROWS or size >= _WIDE_GROUP_BYTES:
            yield _joined(waiting)
            waiting = []
            height = size = 0
    if waiting:
        yield _joined(waiting)


def _joined(parts: Sequence[tuple[Grid, Labelled]]) -> Labelled:
    grid = Grid(pa.concat_arrays([grid.cells for grid, _ in parts]), len(parts[0][0]))
    row_numbers = np.concatenate([some.batch.row_numbers for _, some in parts])
    added = [pa.concat_arrays(pieces) for pieces in zip(*(some.added for _, some in parts), strict=True)]
    return Labelled(Batch(grid, row_numbers), added)

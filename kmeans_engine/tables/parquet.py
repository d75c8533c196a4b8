"""Parquet files."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from kmeans_engine.tables.batch import Batch
from kmeans_engine.tables.cell_table import CellTable
from kmeans_engine.tables.source import Source
from kmeans_engine.tables.width import check_width

SPARK_SCHEMA_KEY = b"org.apache.spark.sql.parquet.row.metadata"
_BATCH_CELLS = 2**20
_FEWEST_BATCH_ROWS = 1024


class ParquetTable(CellTable):
    def __init__(self, source: Source) -> None:
        try:
            self._file = _open(source)
        except pa.ArrowInvalid:
            raise ValueError(f"{source.name} is damaged or cut short; save or copy it again.") from None
        self._schema = self._file.schema_arrow
        numeric_columns = sum(pa.types.is_integer(kind) or pa.types.is_floating(kind) for kind in self._schema.types)
        check_width(numeric_columns, source.unused_columns)
        super().__init__(source, self._schema.names)

    def schema(self) -> pa.Schema:
        return self._schema

    def batches(self) -> Iterator[Batch]:
        start = 1
        height = max(_FEWEST_BATCH_ROWS, _BATCH_CELLS // len(self.columns))
        for batch in self._file.iter_batches(height, use_threads=False):
            if len(batch):
                yield Batch(batch.columns, np.arange(start, start + len(batch)))
            start += len(batch)


def _open(source: Source) -> pyarrow.parquet.ParquetFile:
    """Spark's old-style timestamps are read in its own microseconds: in nanoseconds, the year 9999 overflows."""
    metadata = pyarrow.parquet.read_metadata(source.rewound())
    unit = "us" if SPARK_SCHEMA_KEY in (metadata.metadata or {}) else "ns"
    return pyarrow.parquet.ParquetFile(
        source.rewound(), metadata=metadata, buffer_size=2**16, pre_buffer=False, coerce_int96_timestamp_unit=unit
    )

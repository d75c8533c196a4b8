"""Parquet files."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from kmeans_engine.tables.source import Source
from kmeans_engine.tables.table import Batch, CellTable


class ParquetTable(CellTable):
    is_typed = True

    def __init__(self, source: Source) -> None:
        try:
            self._file = pyarrow.parquet.ParquetFile(source.rewound(), buffer_size=2**16, pre_buffer=False)
        except pa.ArrowInvalid:
            raise ValueError(f"{source.name} is damaged or cut short; save or copy it again.") from None
        super().__init__(self._file.schema_arrow.names)

    def batches(self) -> Iterator[Batch]:
        start = 1
        for batch in self._file.iter_batches(max(1024, 2**20 // len(self.columns)), use_threads=False):
            if len(batch):
                yield Batch(batch.columns, np.arange(start, start + len(batch)))
            start += len(batch)

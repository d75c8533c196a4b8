"""NumPy's .npy files, which are mapped and not loaded."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from kmeans_engine.rows.sources import in_one_piece, slices, spooled
from kmeans_engine.runtime.types import Array
from kmeans_engine.tables.source import Source
from kmeans_engine.tables.table import Batch, Table, kept_rows


class NpyTable(Table):
    is_typed = True

    def __init__(self, source: Source) -> None:
        file, npy = source.rewound(), np.lib.format
        read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
        shape, fortran, dtype = read_header(file)
        if dtype.kind not in "fiub" or len(shape) not in (1, 2) or 0 in shape:
            raise ValueError(f"{source.name} holds {dtype} of shape {shape}; save a table of real numbers.")
        try:
            array = np.memmap(file, dtype, "r", file.tell(), shape, "F" if fortran else "C")
        except ValueError:
            raise ValueError(f"{source.name} is cut short; save or copy it again.") from None
        self._array = np.asarray(array[:, None] if array.ndim == 1 else array)
        super().__init__([None] * self._array.shape[1])

    def batches(self) -> Iterator[Batch]:
        for block, rows in self._blocks():
            native = block.T.astype(block.dtype.newbyteorder("="), order="C")
            yield Batch([pa.array(values) for values in native], rows)

    def survey(self) -> None:
        """Only columns that hold a gap, or may be counters, need a close look."""
        top = self._array[:8].astype(np.float64)
        doubtful = (top[1:] == top[:-1] + 1).all(axis=0)
        for block in slices(self._array):
            if not (finite := np.isfinite(block)).all():
                doubtful |= ~finite.all(axis=0)
        for index in np.flatnonzero(~doubtful):
            self.columns[index].rows = self.columns[index].numbers = len(self._array)
        for block, rows in self._blocks():
            for index in np.flatnonzero(doubtful):
                self.columns[index].count(block[:, index].astype(np.float64), rows)

    def numbers(self, columns: Sequence[int], kept: Array | None = None) -> Array:
        if kept is None and list(columns) == list(range(len(self.columns))):
            return np.asarray(in_one_piece(self._array)[0])
        return spooled(kept_rows((block[:, columns] for block in slices(self._array)), kept))

    def _blocks(self) -> Iterator[tuple[Array, Array]]:
        start = 1
        for block in slices(self._array):
            yield block, np.arange(start, start + len(block))
            start += len(block)

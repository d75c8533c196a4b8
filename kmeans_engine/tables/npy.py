"""NumPy's .npy files, which are mapped and not loaded."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
from numpy.lib import format as npy

from kmeans_engine.rows.sources import in_one_piece, slices, spooled
from kmeans_engine.runtime.types import Array
from kmeans_engine.tables.batch import Batch, Grid, is_wide
from kmeans_engine.tables.source import Source
from kmeans_engine.tables.table import Table, kept_rows
from kmeans_engine.tables.wide import count_columns
from kmeans_engine.tables.width import check_width

_ROWS_THAT_SUGGEST_A_COUNTER = 8


class NpyTable(Table):
    def __init__(self, source: Source) -> None:
        file = source.rewound()
        read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
        shape, fortran, dtype = read_header(file)
        if dtype.kind not in "fiub" or len(shape) not in (1, 2) or 0 in shape:
            raise ValueError(f"{source.name} holds {dtype} of shape {shape}; save a table of real numbers.")
        width = shape[1] if len(shape) == 2 else 1
        check_width(width, source.unused_columns)
        try:
            array = np.memmap(file, dtype, "r", file.tell(), shape, "F" if fortran else "C")
        except ValueError:
            raise ValueError(f"{source.name} is cut short; save or copy it again.") from None
        self._array = np.asarray(array[:, None] if array.ndim == 1 else array)
        self._cell_dtype = dtype.newbyteorder("=") if dtype.itemsize <= 8 else np.dtype(np.float64)  # Arrow's widest
        super().__init__(source, [None] * width)

    def schema(self) -> pa.Schema:
        kind = pa.from_numpy_dtype(self._cell_dtype)
        return pa.schema([(column.name, kind) for column in self.columns])

    def batches(self) -> Iterator[Batch]:
        width = len(self.columns)
        for block, row_numbers in self._blocks():
            if is_wide(width):
                yield Batch(Grid(pa.array(block.astype(self._cell_dtype, order="C").ravel()), width), row_numbers)
            else:
                yield Batch([pa.array(values) for values in block.T.astype(self._cell_dtype, order="C")], row_numbers)

    def survey(self) -> None:
        """Only columns that hold a gap, or may be counters, need a close look."""
        top = self._array[:_ROWS_THAT_SUGGEST_A_COUNTER].astype(np.float64)
        needs_a_look = (top[1:] == top[:-1] + 1).all(axis=0)
        for block in slices(self._array):
            finite = np.isfinite(block)
            if not finite.all():
                needs_a_look |= ~finite.all(axis=0)
        for index in np.flatnonzero(~needs_a_look).tolist():
            self.columns[index].rows = self.columns[index].numbers = len(self._array)
        places = np.flatnonzero(needs_a_look)
        if len(places):
            columns = [self.columns[index] for index in places]
            for block, row_numbers in self._blocks():
                count_columns(columns, block[:, places].astype(np.float64), row_numbers)

    def numbers(self, columns: Sequence[int], kept: Array | None = None) -> Array:
        wanted = np.array(columns)
        if kept is None and np.array_equal(wanted, np.arange(len(self.columns))):
            return np.asarray(in_one_piece(self._array)[0])
        return spooled(kept_rows((block[:, wanted] for block in slices(self._array)), kept))

    def _blocks(self) -> Iterator[tuple[Array, Array]]:
        """Some rows, and their numbers."""
        start = 1
        for block in slices(self._array):
            yield block, np.arange(start, start + len(block))
            start += len(block)

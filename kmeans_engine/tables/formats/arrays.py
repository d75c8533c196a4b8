"""Tables that are arrays on disk, such as NumPy's .npy files. They are mapped and not loaded."""

from collections.abc import Callable, Generator, Iterator, Sequence
from typing import IO

import numpy as np
import pyarrow as pa
from numpy.lib import format as npy

from kmeans_engine.rows.sources import in_one_piece, slices, spooled
from kmeans_engine.runtime.types import Array
from kmeans_engine.tables.arrow import from_numpy
from kmeans_engine.tables.batch import Batch, Grid, is_wide
from kmeans_engine.tables.column import count_columns
from kmeans_engine.tables.source import Source, damage_named
from kmeans_engine.tables.table import Table, kept_rows
from kmeans_engine.tables.width import check_width

_ROWS_THAT_SUGGEST_A_COUNTER = 8

Loader = Callable[[Source], Array]


class ArrayTable(Table):
    """Shards are mapped one at a time, since each map holds a file open."""

    is_parsed = False

    def __init__(self, sources: Sequence[Source], load: Loader, notes: Sequence[str] = ()) -> None:
        self._load = load
        self._first = self._loaded(sources[0])
        check_width(self._first.shape[1], sources[0].unused_columns)
        super().__init__(sources, [None] * self._first.shape[1], notes)
        dtype = self._first.dtype
        for array in self._arrays():
            self.heights.append(len(array))
            dtype = np.promote_types(dtype, array.dtype)
        self._cell_dtype = dtype.newbyteorder("=") if dtype.itemsize <= 8 else np.dtype(np.float64)  # Arrow's widest

    def schema(self) -> pa.Schema:
        kind = pa.from_numpy_dtype(self._cell_dtype)
        return pa.schema([(column.name, kind) for column in self.columns])

    def batches(self) -> Generator[Batch, None, None]:
        width = len(self.columns)
        for block, row_numbers in self._numbered_blocks():
            if is_wide(width):
                yield Batch(Grid(from_numpy(block.astype(self._cell_dtype, order="C").ravel()), width), row_numbers)
            else:
                yield Batch(list(map(from_numpy, block.T.astype(self._cell_dtype, order="C"))), row_numbers)

    def survey(self) -> None:
        """Only columns that hold a gap, or may be counters, need a close look."""
        top = self._first[:_ROWS_THAT_SUGGEST_A_COUNTER].astype(np.float64)
        needs_a_look = (top[1:] == top[:-1] + 1).all(axis=0)
        for block in self._blocks() if self._cell_dtype.kind == "f" else ():
            finite = np.isfinite(block)
            if not finite.all():
                needs_a_look |= ~finite.all(axis=0)
        rows = sum(self.heights)
        for index in np.flatnonzero(~needs_a_look).tolist():
            self.columns[index].rows = self.columns[index].numbers = rows
        places = np.flatnonzero(needs_a_look)
        if len(places):
            columns = [self.columns[index] for index in places]
            for block, row_numbers in self._numbered_blocks():
                count_columns(columns, block[:, places].astype(np.float64), row_numbers)

    def numbers(self, columns: Sequence[int], kept: Array | None = None) -> Array:
        wanted = np.array(columns)
        if not np.array_equal(wanted, np.arange(len(self.columns))):
            return spooled(kept_rows((block[:, wanted] for block in self._blocks()), kept))
        if kept is None and len(self.sources) == 1:
            return np.asarray(in_one_piece(self._first)[0])
        return spooled(kept_rows(self._blocks(), kept))

    def _loaded(self, source: Source) -> Array:
        try:
            with damage_named(source):
                return self._load(source)
        finally:
            source.release()

    def _arrays(self) -> Iterator[Array]:
        yield self._first
        for source in self.sources[1:]:
            source.check_unchanged(by_checksum=False)
            array = self._loaded(source)
            if array.shape[1] != self._first.shape[1]:
                raise ValueError(
                    f"{source.name} has {array.shape[1]:,} columns, but {self.source.name} has "
                    f"{self._first.shape[1]:,}; pass only the shards of one table."
                )
            yield array

    def _blocks(self) -> Iterator[Array]:
        return (block for array in self._arrays() for block in slices(array))

    def _numbered_blocks(self) -> Iterator[tuple[Array, Array]]:
        """Some rows, and their numbers."""
        start = 1
        for block in self._blocks():
            yield block, np.arange(start, start + len(block))
            start += len(block)


def load_npy(source: Source) -> Array:
    return mapped_npy(source.binary(), source.name)


def read_npy_header(file: IO[bytes], name: str) -> tuple[tuple[int, ...], bool, np.dtype]:
    """The shape, whether the order is Fortran's, and the type."""
    try:
        read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
        return read_header(file)
    except ValueError:
        raise ValueError(f"{name} is damaged or cut short; save or copy it again.") from None


def mapped_npy(file: IO[bytes], name: str) -> Array:
    """The table in an .npy file that is at its start. A vector is one column."""
    shape, fortran, dtype = read_npy_header(file, name)
    if dtype.kind not in "fiub":
        remedy = "numpy.lib.recfunctions.structured_to_unstructured(array)" if dtype.names else "real numbers only"
        raise ValueError(f"{name} holds {'records' if dtype.names else dtype}; save {remedy}.")
    if len(shape) not in (1, 2) or 0 in shape[1:]:
        remedy = "array.reshape(len(array), -1)" if len(shape) > 2 else "a table"
        raise ValueError(f"{name} has the shape {shape}; save {remedy}, with a row for each point.")
    table_shape = shape if len(shape) == 2 else (shape[0], 1)
    if not shape[0]:
        return np.empty(table_shape, dtype)
    try:
        return np.asarray(np.memmap(file, dtype, "r", file.tell(), table_shape, "F" if fortran else "C"))
    except ValueError:
        raise ValueError(f"{name} is cut short; save or copy it again.") from None

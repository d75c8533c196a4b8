"""Rows that arrive in blocks, or lie on disk in another type or layout.

A *source* is an iterable of tables of rows. It is read once into a scratch file, which is then used like any array.
So the cuts between its blocks never show in a result.
"""

import itertools
import mmap
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from tempfile import SpooledTemporaryFile
from typing import Any, NamedTuple

import numpy as np

from kmeans_engine.rows.arrays import FLOAT32, FLOAT64, as_numbers
from kmeans_engine.rows.frames import is_frame, read_frame
from kmeans_engine.rows.narrow import is_narrow
from kmeans_engine.runtime.limits import check_dense_columns, is_mapped
from kmeans_engine.runtime.types import Array

MOST_BYTES_IN_MEMORY = 2**24
_SLICE_VALUES = 2**20

Contents = bytes | mmap.mmap


class Slot(NamedTuple):
    """Where an array lies in the contents of a `Scratch`."""

    dtype: np.dtype
    size: int
    offset: int

    def of(self, contents: Contents) -> Array:
        return np.frombuffer(contents, *self)


class Scratch(SpooledTemporaryFile[bytes]):
    """Arrays end to end: in memory while they are small, then in a file that has no name, so cannot be left behind."""

    def __init__(self) -> None:
        super().__init__(MOST_BYTES_IN_MEMORY)

    def add(self, array: Array) -> Slot:
        slot = Slot(array.dtype, array.size, self.tell())
        self.write(array.data)
        return slot

    def contents(self) -> Contents:
        """All that was added, read-only. It outlives the closing of the file."""
        size = self.tell()
        self.seek(0)
        return self.read() if size <= MOST_BYTES_IN_MEMORY else mmap.mmap(self.fileno(), size, access=mmap.ACCESS_READ)


def in_one_piece(
    points: Any, wanted: Sequence[str] | None = None, between_blocks: Callable[[], None] = lambda: None
) -> tuple[Any, tuple[str, ...] | None]:
    """A frame, a source of blocks, or a memory map that kernels cannot read in place, as one array; and any names.

    Frames give their `wanted` columns. Anything else comes back as it is.
    """
    if isinstance(points, np.ndarray):
        usable = points.dtype in (FLOAT32, FLOAT64) and points.flags.c_contiguous and points.flags.aligned
        if usable or is_narrow(points) or points.ndim != 2 or not is_mapped(points):
            return points, None
        points = [points]
    if is_frame(points):
        return read_frame(points, wanted)
    if is_source(points):
        blocks = _Blocks(points, wanted, between_blocks)
        return _stacked(iter(blocks)), blocks.columns
    return points, None


def slices(rows: Array, values: int | None = None) -> Iterator[Array]:
    """Views of a table, of about this many values each: by default, a few megabytes."""
    step = 1 + (values or _SLICE_VALUES) // max(1, rows.shape[1])
    return (rows[start : start + step] for start in range(0, len(rows), step))


def spooled(blocks: Iterable[Any]) -> Array:
    """The blocks one below the other. A large result is a map of a scratch file."""
    return _stacked(iter(_Blocks(blocks)))


class _Blocks:
    """A source's blocks as checked arrays. The first frame names the columns, and later ones are matched to those."""

    def __init__(
        self, source: Iterable[Any], wanted: Sequence[str] | None = None, between: Callable[[], None] = lambda: None
    ) -> None:
        self._source = source
        self._wanted = wanted
        self._between = between
        self.columns: tuple[str, ...] | None = None

    def __iter__(self) -> Iterator[Array]:
        width = None
        for number, given in enumerate(self._source):
            self._between()
            if len(shape := np.shape(given)) != 2:
                raise ValueError(f"points has shape {shape} in block {number}; yield tables of rows.")
            if not shape[0]:
                continue
            if self._wanted is None:
                check_dense_columns(shape[1])  # before any copy
            if is_frame(given):
                given, names = read_frame(given, self.columns or self._wanted)
                self.columns = self.columns or names
                shape = given.shape
            if width not in (None, shape[1]):
                raise ValueError(
                    f"points has {shape[1]} columns in block {number}, but {width} before it; "
                    "give all blocks the same width."
                )
            width = shape[1]
            for part in slices(given) if type(given) in (np.ndarray, np.memmap) else [given]:
                yield as_numbers(f"block {number} of points", part)
                self._between()


def _stacked(blocks: Iterator[Array]) -> Array:
    """One table. If float64 follows float32, it starts again with the rows so far as float64."""
    rows = 0
    width = 0
    dtype = FLOAT32
    with Scratch() as scratch:
        for block in blocks:
            if rows and block.itemsize > dtype.itemsize:
                so_far = np.frombuffer(scratch.contents(), dtype).reshape(rows, width)
                return _stacked(itertools.chain((part.astype(FLOAT64) for part in slices(so_far)), [block], blocks))
            rows += len(block)
            width = block.shape[1]
            dtype = np.promote_types(dtype, block.dtype)
            scratch.add(block.astype(dtype, copy=False))
        return np.frombuffer(scratch.contents(), dtype).reshape(rows, width)


def is_source(points: Any) -> bool:
    """Whether the points are an iterable of tables, and not one table or one row."""
    if isinstance(points, list | tuple):
        return bool(points) and len(getattr(points[0], "shape", ())) == 2
    is_table = hasattr(points, "__array__") or hasattr(points, "toarray")
    return isinstance(points, Iterable) and not is_table and not isinstance(points, Sequence | Mapping | Set)

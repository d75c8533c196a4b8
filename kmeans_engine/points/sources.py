"""Rows that arrive in blocks, or lie on disk in another type or layout.

They are read once into a scratch file, which is then used like any array. So the cuts between a
source's blocks never show in a result.
"""

import itertools
import mmap
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from tempfile import SpooledTemporaryFile
from typing import Any, NamedTuple

import numpy as np

from kmeans_engine.kernels.jit import Array
from kmeans_engine.points.arrays import FLOAT32, FLOAT64, as_numbers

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


def in_one_piece(points: Any) -> Any:
    """A source of blocks, or a memory map that kernels cannot read in place, as one array. Anything else as it is."""
    if isinstance(points, np.ndarray):
        usable = points.dtype in (FLOAT32, FLOAT64) and points.flags.c_contiguous and points.flags.aligned
        return points if usable or points.ndim != 2 or not _is_mapped(points) else spooled(slices(points))
    return spooled(points) if _is_source(points) else points


def slices(rows: Array) -> Iterator[Array]:
    """Views of a table, a few megabytes each."""
    step = 1 + _SLICE_VALUES // max(1, rows.shape[1])
    return (rows[start : start + step] for start in range(0, len(rows), step))


def spooled(blocks: Iterable[Any]) -> Array:
    """The blocks one below the other. A large result is a map of a scratch file."""
    return _stacked(_checked(blocks))


def _checked(blocks: Iterable[Any]) -> Iterator[Array]:
    width = None
    for number, given in enumerate(blocks):
        if np.ndim(given) == 2 and not len(given):
            continue
        if np.ndim(given) != 2:
            raise ValueError(f"points has shape {np.shape(given)} in block {number}; yield tables of rows.")
        for part in slices(given) if type(given) in (np.ndarray, np.memmap) else [given]:
            block = as_numbers(f"block {number} of points", part)
            if width not in (None, block.shape[1]):
                raise ValueError(
                    f"points has {block.shape[1]} columns in block {number}, but {width} before it; "
                    "give all blocks the same width."
                )
            width = block.shape[1]
            yield block


def _stacked(blocks: Iterator[Array]) -> Array:
    rows, width, dtype = 0, 0, FLOAT32
    with Scratch() as scratch:
        for block in blocks:
            if rows and block.itemsize > dtype.itemsize:
                so_far = np.frombuffer(scratch.contents(), dtype).reshape(rows, width)
                return _stacked(itertools.chain((part.astype(FLOAT64) for part in slices(so_far)), [block], blocks))
            rows, width, dtype = rows + len(block), block.shape[1], np.promote_types(dtype, block.dtype)
            scratch.add(block.astype(dtype, copy=False))
        return np.frombuffer(scratch.contents(), dtype).reshape(rows, width)


def _is_mapped(array: Any) -> bool:
    while isinstance(array, np.ndarray | memoryview):
        array = array.base if isinstance(array, np.ndarray) else array.obj
    return isinstance(array, mmap.mmap)


def _is_source(points: Any) -> bool:
    if isinstance(points, list | tuple):
        return bool(points) and getattr(points[0], "ndim", None) == 2
    is_table = hasattr(points, "__array__") or hasattr(points, "toarray")
    return isinstance(points, Iterable) and not is_table and not isinstance(points, Sequence | Mapping | Set)

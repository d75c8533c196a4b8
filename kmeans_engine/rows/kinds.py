"""The three kinds of rows: dense, dense and read at unit length, and sparse.

They differ only in how distances and sums are taken. Policies, workers, merge and controller are shared.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from kmeans_engine.kernels.csr import copy_rows, measure_rows
from kmeans_engine.kernels.measure import squares_to_own
from kmeans_engine.kernels.rows import Csr, Directions
from kmeans_engine.kernels.sparse import Norms, measure_centroids
from kmeans_engine.rows.arrays import (
    FLOAT32,
    FLOAT64,
    as_rows,
    check_shape,
    largest_value,
    read_only,
    refuse_value,
)
from kmeans_engine.rows.csr import read_csr
from kmeans_engine.rows.frames import is_dataset, is_frame
from kmeans_engine.rows.narrow import from_tensor, is_narrow, largest_narrow, widened
from kmeans_engine.rows.sources import in_one_piece, slices
from kmeans_engine.runtime.forks import cached_property
from kmeans_engine.runtime.limits import check_dense_columns
from kmeans_engine.runtime.types import Array

_NO_FACTORS = read_only(np.empty(0))
_CACHED_VALUES = 2**17


class Rows:
    """A read-only table of float32 or float64, or of a narrow type that is read as float32.

    Attributes:
        held: The rows as they lie in memory.
        narrow: Whether they must be widened before a kernel reads them.
        shape: n and d.
        width: About how many values a row holds.
    """

    sparse = False

    def __init__(self, held: Any) -> None:
        self.held = held
        self.shape: tuple[int, int] = held.shape
        self.width = self.shape[1]
        self.narrow = self.array.itemsize < 4
        if not self.narrow:
            self.data = held

    def __len__(self) -> int:
        return self.shape[0]

    @cached_property
    def data(self) -> Any:
        """All rows as kernels take them. For narrow rows that is a copy, so ask it of a block, or use a `Cut`."""
        return self.of_kind(widened(self.array), self.factors)

    @property
    def array(self) -> Array:
        """The stored values."""
        held: Array = self.held
        return held

    @property
    def factors(self) -> Array:
        """What each row is multiplied by as it is read, if anything."""
        return _NO_FACTORS

    @property
    def dtype(self) -> np.dtype:
        """The precision in which the rows are read."""
        return FLOAT32 if self.narrow else self.array.dtype

    @property
    def table(self) -> Any:
        """The rows as a plug-in sees them."""
        return widened(self.array) if self.narrow else self.held

    @property
    def values(self) -> Array | None:
        """All the values as they are read, if they lie in one array."""
        return None if self.narrow else self.array

    def most_entries(self) -> int:
        """No row holds more values than this."""
        return self.shape[1]

    def of_kind(self, array: Array, factors: Array) -> Any:
        """Other rows of this kind, as kernels take them."""
        return array

    def part(self, which: slice | Array) -> "Rows":
        """A view of a slice, or a copy of indexed rows."""
        return Rows(self.array[which] if isinstance(which, slice) else read_only(self._copy(which)))

    def take(self, indices: Array) -> Array:
        """A dense float64 copy of some rows."""
        return np.asarray(self._copy(indices), FLOAT64)

    def peak(self, start: int, columns: Sequence[str] | None) -> float:
        """The largest magnitude in these rows, the first of which is row `start`. Refuses NaN and infinity."""
        if not self.narrow:
            return largest_value("points", self.array, start, columns)
        peak = 0.0
        for rows in slices(self.array):
            own = largest_narrow(rows)
            peak = max(peak, own if own < math.inf else largest_value("points", widened(rows), start, columns))
            start += len(rows)
        return peak

    def row_squares(self) -> Array:
        """The squared length of each row."""
        n, d = self.shape
        if self.narrow:
            return np.concatenate([Rows(widened(rows)).row_squares() for rows in slices(self.array, _CACHED_VALUES)])
        squares = np.empty(n)
        squares_to_own(self.data, np.zeros((1, d)), read_only(np.ones(d)), np.zeros(n, np.int32), squares)
        return squares

    def times(self, factors: Array) -> "Rows":
        """Each row multiplied by the factor that brings it to unit length."""
        return UnitRows(Directions(self.array, read_only(factors), self.shape))

    def ruler(self, centroids: Array, scale: Array) -> Any:
        """What distance kernels need besides these centroids."""
        return scale

    def measure_again(self, centroids: Array, ruler: Any, changed: slice) -> None:
        """Bring a ruler up to date with a change to some of its centroids."""

    def _copy(self, indices: Any) -> Array:
        """numpy's `take` is the quicker, but would first copy a whole table that has gaps between its rows."""
        array = self.array
        return np.asarray(array.take(indices, axis=0) if array.flags.c_contiguous else array[np.asarray(indices)])


class UnitRows(Rows):
    """Dense rows that are read at unit length."""

    held: Directions

    @property
    def array(self) -> Array:
        return self.held.values

    @property
    def factors(self) -> Array:
        return self.held.factors

    @property
    def dtype(self) -> np.dtype:
        return FLOAT64

    @property
    def table(self) -> Array:
        return read_only(Rows(self.array).table * self.factors[:, None])

    @property
    def values(self) -> None:
        return None

    def of_kind(self, array: Array, factors: Array) -> Directions:
        return Directions(array, factors, array.shape)

    def part(self, which: slice | Array) -> Rows:
        return super().part(which).times(self.factors[which])

    def take(self, indices: Array) -> Array:
        return np.asarray(super().take(indices) * self.factors.take(indices)[..., None])

    def peak(self, start: int, columns: Sequence[str] | None) -> float:
        return 1.0


class SparseRows(Rows):
    """A canonical float64 copy of a SciPy matrix."""

    sparse = True

    def __init__(self, data: Csr) -> None:
        super().__init__(data)
        self.width = 1 + int(data.starts[-1] - data.starts[0]) // max(1, data.shape[0])

    @classmethod
    def of(cls, given: Any) -> "SparseRows":
        return cls(read_csr(given))

    @classmethod
    def _measured(cls, values: Array, columns: Array, starts: Array, shape: tuple[int, int]) -> "SparseRows":
        data = Csr(values, columns, starts.astype(np.uint64), np.empty(shape[0]), shape)
        measure_rows(data)
        return cls(data)

    @property
    def array(self) -> Array:
        return np.asarray(self.held.values)

    @property
    def table(self) -> Any:
        from scipy.sparse import csr_array

        own = slice(self.data.starts[0], self.data.starts[-1])
        starts = self.data.starts - self.data.starts[0]
        parts = self.data.values[own].copy(), self.data.columns[own].astype(np.int64), starts.astype(np.int64)
        return csr_array(parts, self.data.shape)

    @property
    def values(self) -> Array:
        return read_only(self.data.values[self.data.starts[0] : self.data.starts[-1]])

    def most_entries(self) -> int:
        return int(np.diff(self.data.starts).max())

    def part(self, which: slice | Array) -> Rows:
        values, columns, starts, squares, (_, d) = self.data
        if isinstance(which, slice):
            new_starts = starts[which.start : which.stop + 1]
            return SparseRows(Csr(values, columns, new_starts, squares[which], (len(new_starts) - 1, d)))
        old_starts = starts[:-1][which]
        new_starts = np.zeros(len(which) + 1, np.uint64)
        np.cumsum(starts[1:][which] - old_starts, out=new_starts[1:])
        entries = new_starts[-1]
        picked = Csr(np.empty(entries), np.empty(entries, np.uint32), new_starts, squares[which], (len(which), d))
        copy_rows(self.data, old_starts, picked)
        return SparseRows(picked)

    def take(self, indices: Array) -> Array:
        values, columns, starts, _, (n, d) = self.part(np.ravel(indices)).data
        dense = np.zeros((n, d))
        dense[np.repeat(np.arange(n), np.diff(starts).astype(np.int64)), columns] = values
        return dense.reshape(*np.shape(indices), d)

    def peak(self, start: int, columns: Sequence[str] | None) -> float:
        values = self.values
        peak = float(np.abs(values).max(initial=0.0))
        if not peak < math.inf:
            at = int(self.data.starts[0]) + int(np.argmin(np.isfinite(values)))
            row = int(np.searchsorted(self.data.starts, at, "right")) - 1
            refuse_value("points", self.data.values[at], start + row, int(self.data.columns[at]))
        return peak

    def row_squares(self) -> Array:
        return np.asarray(self.data.squares)

    def times(self, factors: Array) -> Rows:
        values, columns, starts, _, shape = self.data
        own = slice(starts[0], starts[-1])
        starts = (starts - starts[0]).astype(np.int64)
        return self._measured(values[own] * np.repeat(factors, np.diff(starts)), columns[own], starts, shape)

    def ruler(self, centroids: Array, scale: Array) -> Norms:
        check_uniform(scale)
        norms = Norms.empty(len(centroids), len(scale), scale)
        self.measure_again(centroids, norms, slice(0, len(centroids)))
        return norms

    def measure_again(self, centroids: Array, ruler: Any, changed: slice) -> None:
        measure_centroids(centroids, changed.start, changed.stop, ruler)


def check_uniform(scale: Array) -> None:
    """Sparse distances need all columns to have the same scale."""
    if scale.min() < scale.max():
        raise ValueError("points is sparse, but the model standardizes its columns; pass points.toarray().")


def read_rows(
    given: Any, wanted: Sequence[str] | None = None, *, between_blocks: Callable[[], None] = lambda: None
) -> tuple[Rows, tuple[str, ...] | None]:
    """Whatever a user passes as points, and its column names. A frame gives its `wanted` columns.

    `between_blocks` is called often while a source of blocks is read, so that it can raise to end that.
    """
    if isinstance(given, Rows):
        return given, None
    if is_dataset(given):
        points, names = given.named_points(wanted)
        return read_rows(points)[0], names
    if type(given) is not np.ndarray and hasattr(given, "tocsr"):
        return SparseRows.of(given), None
    given = from_tensor(given)
    if (isinstance(given, np.ndarray) and given.ndim == 2) or (wanted is None and is_frame(given)):
        check_dense_columns(given.shape[1])  # before any copy
    given, columns = in_one_piece(given, wanted, between_blocks)
    if is_narrow(given):
        check_shape("points", given.shape)
        table = read_only(np.asarray(given))
    else:
        table = as_rows("points", given)
    check_dense_columns(table.shape[1])
    return Rows(table), columns

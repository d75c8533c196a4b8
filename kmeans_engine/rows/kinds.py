"""The three kinds of rows: dense, dense and read at unit length, and sparse.

They differ only in how distances and sums are taken. Policies, workers, merge and controller are shared.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from kmeans_engine.kernels.measure import squares_to_own
from kmeans_engine.kernels.rows import Csr, Directions
from kmeans_engine.kernels.sparse import Norms, copy_rows, measure_centroids, measure_rows
from kmeans_engine.rows.arrays import (
    FLOAT64,
    as_numbers,
    as_rows,
    check_shape,
    largest_value,
    read_only,
    refuse_value,
)
from kmeans_engine.rows.frames import is_dataset, is_frame
from kmeans_engine.rows.sources import in_one_piece
from kmeans_engine.runtime.limits import check_dense_columns
from kmeans_engine.runtime.types import Array


class Rows:
    """A read-only table of float32 or float64.

    Attributes:
        data: The rows as kernels take them.
        width: About how many values a row holds.
    """

    __slots__ = ("data", "width")
    sparse = False

    def __init__(self, data: Any) -> None:
        self.data = data
        self.width = data.shape[1]

    def __len__(self) -> int:
        return int(self.data.shape[0])

    @property
    def dtype(self) -> np.dtype:
        """The precision in which the rows are read."""
        return self.data.dtype if type(self) is Rows else FLOAT64

    @property
    def table(self) -> Any:
        """The rows as a plug-in sees them."""
        return self.data

    @property
    def values(self) -> Array | None:
        """All the values as they are read, if they lie in one array."""
        return np.asarray(self.data)

    def most_entries(self) -> int:
        """No row holds more values than this."""
        return int(self.data.shape[1])

    def room_for(self, rows: int) -> tuple[Any, Any]:
        """Room for this many rows of the same kind: as a kernel writes it, and as one reads it."""
        room = np.empty((rows, self.width), self.data.dtype)
        return room, read_only(room)

    def part(self, which: slice | Array) -> "Rows":
        """A view of a slice, or a copy of indexed rows."""
        return Rows(self.data[which] if isinstance(which, slice) else read_only(self.data.take(which, axis=0)))

    def take(self, indices: Array) -> Array:
        """A dense float64 copy of some rows."""
        return np.asarray(self.data.take(indices, axis=0), FLOAT64)

    def peak(self, start: int, columns: Sequence[str] | None) -> float:
        """The largest magnitude in these rows, the first of which is row `start`. Refuses NaN and infinity."""
        return largest_value("points", self.data, start, columns)

    def row_squares(self) -> Array:
        """The squared length of each row."""
        n, d = self.data.shape
        squares = np.empty(n)
        squares_to_own(self.data, np.zeros((1, d)), read_only(np.ones(d)), np.zeros(n, np.int32), squares)
        return squares

    def times(self, factors: Array) -> "Rows":
        """Each row multiplied by the factor that brings it to unit length."""
        return UnitRows(Directions(self.data, read_only(factors), self.data.shape))

    def ruler(self, centroids: Array, scale: Array) -> Any:
        """What distance kernels need besides these centroids."""
        return scale

    def measure_again(self, centroids: Array, ruler: Any, changed: slice) -> None:
        """Bring a ruler up to date with a change to some of its centroids."""


class UnitRows(Rows):
    """Dense rows that are read at unit length."""

    __slots__ = ()

    @property
    def table(self) -> Array:
        return read_only(self.data.values * self.data.factors[:, None])

    @property
    def values(self) -> None:
        return None

    def room_for(self, rows: int) -> tuple[Directions, Directions]:
        values = np.empty((rows, self.width), self.data.values.dtype)
        factors = np.empty(rows)
        return Directions(values, factors, values.shape), Rows(read_only(values)).times(factors).data

    def part(self, which: slice | Array) -> Rows:
        return Rows(self.data.values).part(which).times(self.data.factors[which])

    def take(self, indices: Array) -> Array:
        return np.asarray(self.data.values.take(indices, axis=0) * self.data.factors.take(indices)[..., None])

    def peak(self, start: int, columns: Sequence[str] | None) -> float:
        return 1.0


class SparseRows(Rows):
    """A canonical float64 copy of a SciPy matrix."""

    __slots__ = ()
    sparse = True

    def __init__(self, data: Csr) -> None:
        self.data = data
        self.width = 1 + int(data.starts[-1] - data.starts[0]) // max(1, data.shape[0])

    @classmethod
    def of(cls, given: Any) -> "SparseRows":
        given = given.reshape(1, -1) if given.ndim == 1 else given  # one row of a sparse array
        check_shape("points", given.shape)
        matrix = given.tocsr(copy=True)
        matrix.check_format()  # kernels check no index
        matrix.data = np.array(as_numbers("points", matrix.data), FLOAT64)
        matrix.sum_duplicates()
        return cls._measured(matrix.data, matrix.indices.astype(np.uint32), matrix.indptr, matrix.shape)

    @classmethod
    def _measured(cls, values: Array, columns: Array, starts: Array, shape: tuple[int, int]) -> "SparseRows":
        data = Csr(values, columns, starts.astype(np.uint64), np.empty(shape[0]), shape)
        measure_rows(data)
        return cls(data)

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
    if (isinstance(given, np.ndarray) and given.ndim == 2) or (wanted is None and is_frame(given)):
        check_dense_columns(given.shape[1])  # before any copy
    given, columns = in_one_piece(given, wanted, between_blocks)
    table = as_rows("points", given)
    check_dense_columns(table.shape[1])
    return Rows(table), columns

"""How a SciPy matrix becomes the sparse rows that kernels trust."""

from typing import Any

import numpy as np

from kmeans_engine.kernels.csr import Sorting, put_in_order
from kmeans_engine.kernels.rows import Csr
from kmeans_engine.rows.arrays import FLOAT64, as_numbers, check_shape
from kmeans_engine.runtime.types import Array


def read_csr(given: Any) -> Csr:
    """A float64 copy, in which each row's columns ascend. Repeated entries add up."""
    given = given.reshape(1, -1) if given.ndim == 1 else given  # one row of a sparse array
    check_shape("points", given.shape)
    matrix = given.tocsr()
    rows = _ordered_copy(matrix)
    if rows is None:
        rows = _ordered_copy(_mended(matrix))
    if rows is None:
        raise ValueError("points is a sparse matrix whose indices do not describe its rows; build it again.")
    return rows


def _ordered_copy(matrix: Any) -> Csr | None:
    """None if the matrix is faulty, or takes more than the sorting of short rows."""
    n, d = matrix.shape
    starts = matrix.indptr.astype(np.uint64)
    if starts.shape != (n + 1,) or starts[0]:
        return None
    entries = int(starts[-1])
    columns = matrix.indices[:entries]
    values = np.array(as_numbers("points", matrix.data[:entries]), FLOAT64)
    if columns.shape != (entries,) or values.shape != (entries,) or not _fit_32_bits(columns):
        return None
    rows = Csr(values, columns.astype(np.uint32), starts, np.empty(n), (n, d))
    return rows if put_in_order(rows, Sorting.empty()) else None


def _fit_32_bits(columns: Array) -> bool:
    return columns.itemsize <= 4 or not np.bitwise_or.reduce(columns) >> 32


def _mended(matrix: Any) -> Any:
    """A sorted copy without repeated entries. SciPy names any fault."""
    matrix = matrix.copy()
    matrix.check_format()
    matrix.data = np.array(as_numbers("points", matrix.data), FLOAT64)
    matrix.sum_duplicates()
    return matrix

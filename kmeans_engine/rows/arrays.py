"""How what a user passes becomes the arrays that kernels trust."""

import numbers
from collections.abc import Sequence, Sized
from decimal import Decimal
from typing import Any, NoReturn

import numpy as np

from kmeans_engine.kernels.distance import largest_magnitude
from kmeans_engine.rows.frames import in_c_order
from kmeans_engine.runtime.limits import check_clusters, check_memory, check_table
from kmeans_engine.runtime.types import Array

FLOAT32 = np.dtype(np.float32)
FLOAT64 = np.dtype(np.float64)
_BITS: dict[int, tuple[Any, int]] = {4: (np.int32, 2**31 - 1), 8: (np.int64, 2**63 - 1)}
"""For each size of float: the integer type of that size, and a mask of all its bits but the sign."""


def read_only(array: Array) -> Array:
    view = array.view()
    view.setflags(write=False)
    return view


NO_WEIGHTS = read_only(np.empty(0))


def as_numbers(name: str, given: Any) -> Array:
    """A read-only, C-ordered float array: a view if it is one already, and float32 where that loses nothing."""
    if type(given) is np.ndarray and (given.dtype is FLOAT64 or given.dtype is FLOAT32):
        flags = given.flags
        if flags.c_contiguous and flags.aligned:
            return read_only(given)
    if hasattr(given, "toarray"):
        raise TypeError(f"{name} is a sparse matrix; make it dense with toarray().")
    if hasattr(given, "collect"):
        raise TypeError(f"{name} is a lazy frame; pass {name}.collect().")
    if hasattr(given, "recordmask") and np.any(given.mask):
        row = np.argwhere(np.atleast_1d(given.mask))[0, 0]
        raise ValueError(f"{name} has a masked value in row {row}; drop that row or fill the value in.")
    try:
        array = np.asarray(given)
    except ValueError:
        _refuse_ragged(name, given)
        raise
    if holds_vectors(array):
        return as_numbers(name, _listed_vectors(name, array))
    if not holds_numbers(array.dtype):
        _refuse_non_numbers(name, np.asarray(given, object) if array.dtype.kind in "US" else array)
    dtype = FLOAT32 if array.dtype.itemsize <= (4 if array.dtype.kind == "f" else 2) else FLOAT64
    if not (array.dtype == dtype and array.flags.c_contiguous):
        check_memory(array.size * dtype.itemsize, f"A copy of {name} as C-ordered floats", "pass it in parts")
    if array.dtype == dtype and array.ndim == 2 and array.flags.aligned:
        return read_only(in_c_order(array))
    try:
        with np.errstate(over="ignore"):
            return read_only(np.require(array, dtype, ["C", "A"]))
    except OverflowError:
        raise ValueError(f"{name} has a number too large for float64; rescale it.") from None


def holds_numbers(dtype: np.dtype) -> bool:
    """numpy has no kind for bfloat16, which the ml_dtypes package defines."""
    return dtype.kind in "fiub" or dtype.type.__name__ == "bfloat16"


def holds_vectors(array: Array) -> bool:
    """Whether these are the cells of a frame's column of lists, such as embeddings."""
    if array.dtype.kind != "O" or array.ndim != 1:
        return False
    return any(isinstance(cell, list | tuple | np.ndarray) for cell in array)


def as_rows(name: str, given: Any, width: int | None = None) -> Array:
    """A table with at least one row and column. Its values are not read: see `largest_value`."""
    if _is_numeric_array(given):
        check_shape(name, given.shape, width)  # before any copy
    rows = as_numbers(name, given)
    check_shape(name, rows.shape, width)
    return rows


def check_shape(name: str, shape: tuple[int, ...], width: int | None = None) -> None:
    if shape and not shape[0]:
        raise ValueError(f"{name} has no rows; pass at least one.")
    if len(shape) != 2:
        raise ValueError(
            f"{name} has shape {shape}, but must be a table with a row for each point; "
            "reshape it, with reshape(-1, 1) if it is a single column, or a series' to_frame()."
        )
    if width is not None and shape[1] != width:
        raise ValueError(f"{name} has {shape[1]} columns, but {width} are expected; pass rows of that width.")
    check_table(name, *shape)


def as_centroids(name: str, given: Any, width: int | None = None) -> Array:
    """A checked float64 copy."""
    if _is_numeric_array(given) and given.ndim == 2:
        check_clusters(len(given))  # before any copy
    rows = as_rows(name, given, width)
    check_clusters(len(rows))
    check_squares(name, largest_value(name, rows), rows.shape[1])
    return np.array(rows, FLOAT64)


def as_vector(name: str, given: Any, length: int) -> Array:
    """A read-only float64 copy of one value for each cluster or column."""
    values = _as_numbers_if_shaped(name, given, (length,))
    if values.shape != (length,) or not (values.min() >= 0 and values.max() < np.inf):
        raise ValueError(f"{name} must be {length} finite numbers of zero or more.")
    return read_only(values.astype(FLOAT64))


def as_weights(given: Any, rows: int) -> Array:
    """A read-only float64 copy, made before the checks, so that they hold whatever becomes of the caller's array."""
    weights = _as_numbers_if_shaped("weights", given, (rows,))
    if weights.shape != (rows,):
        raise ValueError(f"weights has shape {weights.shape}, but there are {rows} points; pass one weight for each.")
    weights = weights.astype(FLOAT64)
    lowest, highest = weights.min(), weights.max()
    if not (lowest >= 0 and highest < np.inf):
        row = np.argmin((weights >= 0) & (weights < np.inf))
        raise ValueError(f"weights has {weights[row]} in row {row}; pass finite weights of zero or more.")
    if highest == 0:
        raise ValueError("weights are all zero; give at least one point a positive weight.")
    return read_only(weights)


def largest_value(name: str, rows: Array, start: int = 0, columns: Sequence[str] | None = None) -> float:
    """The largest magnitude in some rows, the first of which is row `start`. Refuses NaN and infinity."""
    bits, without_sign = magnitude_bits(rows)
    peak = float(bits.dtype.type(largest_magnitude(bits, without_sign)).view(rows.dtype))
    if not peak < np.inf:
        row, column = divmod(int(np.isfinite(rows).argmin()), rows.shape[1])  # another thread may have mended it
        refuse_value(name, rows[row, column], start + row, column if columns is None else repr(columns[column]))
    return peak


def magnitude_bits(values: Array) -> tuple[Array, int]:
    """Floats as a flat array of integers, and the mask under which those order as the floats' magnitudes do."""
    integer, without_sign = _BITS[values.itemsize]
    return values.reshape(-1).view(integer), without_sign


def refuse_value(name: str, value: float, row: int, column: int | str) -> NoReturn:
    found = "NaN or a missing value" if np.isnan(value) else "infinity"
    raise ValueError(f"{name} has {found} in row {row}, column {column}; drop that row or fill the value in.")


def check_squares(name: str, peak: float, terms: float) -> None:
    """Refuse values of which this many squares could overflow float64."""
    if not peak * peak * terms < 1e307:
        raise ValueError(
            f"{name} has values up to {peak:.3g}, whose (weighted) squares pass the range of float64; "
            "divide them, or the weights, by a constant."
        )


def _is_numeric_array(given: Any) -> bool:
    return isinstance(given, np.ndarray) and holds_numbers(given.dtype)


def _as_numbers_if_shaped(name: str, given: Any, shape: tuple[int, ...]) -> Array:
    """As `as_numbers`, but an array of another shape comes back uncopied, for the caller to refuse."""
    return given if _is_numeric_array(given) and given.shape != shape else as_numbers(name, given)


def _listed_vectors(name: str, cells: Array) -> list[Any]:
    for row, cell in enumerate(cells):
        if not isinstance(cell, list | tuple | np.ndarray):
            raise ValueError(f"{name} has {cell!r} in row {row}, not a vector; drop that row or fill the vector in.")
    size = len(cells) * np.asarray(cells[0]).nbytes
    check_memory(size, f"A copy of {name} as one table", "pass it in parts")
    return list(cells)


def _refuse_ragged(name: str, given: Any) -> None:
    lengths = [len(row) if isinstance(row, Sized) else 1 for row in given]
    for row, length in enumerate(lengths):
        if length != lengths[0]:
            raise ValueError(
                f"{name} has {length} values in row {row}, but {lengths[0]} in row 0; give all rows the same length."
            ) from None
    raise ValueError(f"{name} is nested unevenly; pass rows that hold plain numbers.") from None


def _refuse_non_numbers(name: str, array: Array) -> None:
    if array.dtype.kind != "O":
        raise TypeError(f"{name} has dtype {array.dtype}; convert it to real numbers.")
    if array.ndim == 0:
        raise TypeError(f"{name} is a {type(array.item()).__name__}; pass an array or nested lists of numbers.")
    for index, value in np.ndenumerate(array):
        if not isinstance(value, float | int | numbers.Real | Decimal | np.bool_):
            raise TypeError(f"{name} has {value!r} in row {index[0]}; replace it with a number, or drop its column.")

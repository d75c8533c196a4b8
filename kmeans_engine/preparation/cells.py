"""The cells of a mixed table, a column at a time."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from kmeans_engine.rows.arrays import check_shape
from kmeans_engine.rows.frames import eager_frame, is_frame, places_of, refuse_column
from kmeans_engine.rows.sources import is_source
from kmeans_engine.runtime.forks import import_module
from kmeans_engine.runtime.limits import check_dense_columns
from kmeans_engine.runtime.types import Array


class Cells(NamedTuple):
    """Arrow arrays by name. If the table has no names, they are its columns' numbers."""

    columns: dict[str, Any]
    named: bool
    single: bool  # whether one row was given, not a table


def cells_of(points: Any, wanted: Sequence[str] | None = None, width: int | None = None) -> Cells:
    """A frame, or one row as a mapping, gives its `wanted` columns. Rows without names must be `width` wide."""
    if hasattr(points, "iloc") and points.ndim == 1:
        points = points.to_dict() if points.index.inferred_type == "string" else points.to_list()
    if isinstance(points, Mapping) and wanted is not None:
        values = list(points.values())
        return cells_of([values[place] for place in places_of(wanted, list(points))], wanted, width)
    if is_frame(points):
        return _of_frame(eager_frame(points, wanted), wanted, width)
    if hasattr(points, "tocsr") or is_source(points):
        raise TypeError("A Preparation needs the whole table, with every cell; pass a frame or a dense array.")
    table = points if isinstance(points, np.ndarray) else np.array(points, object)
    single = table.shape == (width,)
    table = table[None] if single else table
    names = _names_by_place(table.shape, wanted, width)
    return Cells({name: _arrow(column) for name, column in zip(names, table.T, strict=True)}, False, single)


def numbers_of(name: str, cells: Any) -> Array:
    """As float64, with NaN for a missing value."""
    pa = import_module("pyarrow")
    kinds = pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean, pa.types.is_null
    if not any(is_kind(cells.type) for is_kind in kinds):
        refuse_column(name, cells.type)
    return np.asarray(cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False))


def texts_of(name: str, cells: Any) -> tuple[list[str], Array]:
    """The spellings that occur, without outer spaces, and each cell's place among them. A missing cell is ""."""
    pa = import_module("pyarrow")
    if pa.types.is_floating(cells.type):
        cells = pa.array(numbers_of(name, cells), from_pandas=True)  # NaN becomes null
    try:
        coded = cells.cast(pa.large_string()).fill_null("").dictionary_encode()
    except pa.ArrowException:
        raise TypeError(f"Column {name!r} of points holds {cells.type}, not categories; convert it to text.") from None
    return [text.strip() for text in coded.dictionary.to_pylist()], coded.indices.to_numpy()


def _of_frame(frame: Any, wanted: Sequence[str] | None, width: int | None) -> Cells:
    named = any(isinstance(name, str) for name in frame.columns)
    if named and wanted is not None:
        frame = frame[:, places_of(wanted, frame.columns)]
    by_place = _names_by_place(frame.shape, wanted, width)
    names = map(str, frame.columns) if named and width is None else by_place
    pandas_like = frame.implementation.is_pandas_like()
    columns = (_arrow(each.to_native() if pandas_like else each.to_arrow()) for each in frame.iter_columns())
    return Cells(dict(zip(names, columns, strict=True)), named, False)


def _names_by_place(shape: tuple[int, ...], wanted: Sequence[str] | None, width: int | None) -> Sequence[str]:
    check_shape("points", shape, width)
    check_dense_columns(shape[1])
    return wanted or [str(place) for place in range(shape[1])]


def _arrow(column: Any) -> Any:
    """One Arrow array. A column of mixed Python values becomes text."""
    pa = import_module("pyarrow")
    try:
        cells = column if isinstance(column, pa.Array | pa.ChunkedArray) else pa.array(column, from_pandas=True)
    except (pa.ArrowInvalid, pa.ArrowTypeError):
        cells = pa.array([None if value is None or value != value else str(value) for value in column])
    return cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells

"""The cells of a mixed table, a column at a time."""

from collections.abc import Mapping, Sequence, Sized
from typing import Any, NamedTuple

import numpy as np

from kmeans_engine.preparation.values import values_of
from kmeans_engine.rows.arrays import check_shape
from kmeans_engine.rows.frames import eager_frame, is_frame, places_of
from kmeans_engine.rows.sources import is_source
from kmeans_engine.runtime.forks import import_module
from kmeans_engine.runtime.limits import check_dense_columns


class Cells(NamedTuple):
    """What `values_of` gives, by name. If the table has no names, they are its columns' numbers."""

    columns: dict[str, Any]
    named: bool
    single: bool  # whether one row was given, not a table


def cells_of(points: Any, wanted: Sequence[str] | None = None, width: int | None = None) -> Cells:
    """A frame, or rows as mappings, give their `wanted` columns. Rows without names must be `width` wide."""
    if hasattr(points, "iloc") and points.ndim == 1:
        points = points.to_dict() if wanted and points.index.inferred_type == "string" else points.to_list()
    if is_frame(points):
        return _of_frame(eager_frame(points, wanted), wanted, width)
    if hasattr(points, "collect"):
        raise TypeError("points is a lazy frame; pass points.collect().")
    if hasattr(points, "tocsr") or is_source(points):
        raise TypeError("A Preparation needs the whole table, with every cell; pass a frame or a dense array.")
    if isinstance(points, Mapping):
        points = _in_order(points, wanted)
    elif isinstance(points, list | tuple):
        points = [_in_order(row, wanted) if isinstance(row, Mapping) else row for row in points]
    points = np.asarray(points) if isinstance(points, np.matrix) else points  # whose columns would keep two axes
    table = points if isinstance(points, np.ndarray) else np.array(points, object)
    single = table.shape == (width,)
    table = table[None] if single else table
    names = _names_by_place(table.shape, wanted, width)
    return Cells({name: values_of(column) for name, column in zip(names, table.T, strict=True)}, False, single)


def _in_order(row: Mapping[Any, Any], wanted: Sequence[str] | None) -> list[Any]:
    """The wanted values of one row."""
    if wanted is None:
        raise TypeError("points has a mapping, which only a model of named columns takes as a row; pass a frame.")
    given = list(row.values())
    values = [given[place] for place in places_of(wanted, list(row))]
    for name, value in zip(wanted, values, strict=True):
        if isinstance(value, Sized) and not isinstance(value, str | bytes):
            raise TypeError(
                f"points has several values under {name!r}, but a mapping is one row; pass a frame, or a list of rows."
            )
    return values


def _of_frame(frame: Any, wanted: Sequence[str] | None, width: int | None) -> Cells:
    """A training frame's columns go by their labels, even where those are numbers out of order."""
    named = any(isinstance(name, str) for name in frame.columns)
    if named and wanted is not None:
        frame = frame[:, places_of(wanted, frame.columns)]
    by_place = _names_by_place(frame.shape, wanted, width)
    names = list(map(str, frame.columns)) if width is None else by_place
    if len(set(names)) < len(names):
        raise ValueError("points has two column names that are the same as text; rename one.")
    return Cells(dict(zip(names, map(_values_in, frame.iter_columns()), strict=True)), named, False)


def _values_in(series: Any) -> Any:
    nw = import_module("narwhals")
    if series.implementation.is_pandas_like():
        return values_of(series.to_native())
    return values_of(series.to_list() if series.dtype in (nw.Object, nw.Int128) else series.to_arrow())


def _names_by_place(shape: tuple[int, ...], wanted: Sequence[str] | None, width: int | None) -> Sequence[str]:
    check_shape("points", shape, width)
    check_dense_columns(shape[1])
    return wanted or [str(place) for place in range(shape[1])]

"""One column of a mixed table, as numbers or as the spellings of a category."""

from datetime import datetime, time
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from kmeans_engine.rows.arrays import as_numbers
from kmeans_engine.rows.frames import refuse_column
from kmeans_engine.runtime.forks import import_module
from kmeans_engine.runtime.types import Array


def values_of(column: Any) -> Any:
    """One Arrow array. Where Arrow has no plain type for the values, a list of them, with None for a missing one."""
    pa = import_module("pyarrow")
    try:
        cells = column if isinstance(column, pa.Array | pa.ChunkedArray) else pa.array(column, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError):
        return _listed(column)
    cells = cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells
    kind = cells.type.value_type if pa.types.is_dictionary(cells.type) else cells.type
    if not isinstance(kind, pa.BaseExtensionType):
        return cells
    return _pandas_objects(cells) if kind.extension_name.startswith("pandas.") else cells.to_pylist()


def numbers_of(name: str, cells: Any) -> Array:
    """As float64, with NaN for a missing value."""
    if isinstance(cells, list):
        for value in cells:
            if not isinstance(value, Real | Decimal | np.bool_ | None):
                refuse_column(name, type(value).__name__)
        listed = np.array([np.nan if value is None else value for value in cells], object)
        return np.asarray(as_numbers(f"Column {name!r}", listed), np.float64)
    pa = import_module("pyarrow")
    kinds = pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean, pa.types.is_null
    if not any(is_kind(cells.type) for is_kind in kinds):
        refuse_column(name, cells.type)
    return np.asarray(cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False))


def texts_of(name: str, cells: Any) -> tuple[list[str], Array]:
    """The spellings that occur, without outer spaces, and each cell's place among them. A missing cell is ""."""
    pa = import_module("pyarrow")
    try:
        coded = _spelled(cells).cast(pa.large_string()).fill_null("").dictionary_encode()
    except pa.ArrowException:
        raise TypeError(f"Column {name!r} of points holds {cells.type}, not categories; convert it to text.") from None
    return [text.strip() for text in coded.dictionary.to_pylist()], coded.indices.to_numpy()


def _spelled(cells: Any) -> Any:
    """An array whose text does not depend on the precision of its floats, or on the unit of its times."""
    pa = import_module("pyarrow")
    if isinstance(cells, list):
        return pa.array([None if value is None else _spelling(value) for value in cells], pa.large_string())
    if pa.types.is_dictionary(cells.type):
        return _spelled(cells.dictionary).take(cells.indices)
    if pa.types.is_floating(cells.type):
        floats = cells.to_numpy(zero_copy_only=False)
        return pa.array(floats.astype(np.promote_types(floats.dtype, np.float32)), from_pandas=True)  # NaN becomes null
    if pa.types.is_temporal(cells.type):
        if pa.types.is_timestamp(cells.type):
            cells = cells.cast(pa.timestamp("us", cells.type.tz and "UTC"), safe=False)
        elif pa.types.is_duration(cells.type):
            cells = cells.cast(pa.duration("us"), safe=False)
        coded = cells.dictionary_encode()
        return _spelled(coded.dictionary.to_pylist()).take(coded.indices)
    return cells


def _spelling(value: object) -> str:
    """A midnight is spelled as its date, since libraries differ in which of the two they read a date as."""
    if isinstance(value, datetime) and value.tzinfo is None and value.time() == time():
        return str(value.date())
    return str(value)


def _pandas_objects(cells: Any) -> list[Any]:
    """Intervals or periods. A gap is kept apart, since pandas would turn whole bounds into floats for its sake."""
    if not hasattr(cells, "dictionary"):
        return _listed(cells.to_pandas())
    distinct = list(cells.dictionary.to_pandas())
    return [None if place is None else distinct[place] for place in cells.indices.to_pylist()]


def _listed(column: Any) -> list[Any]:
    return [None if _is_missing(value) else value for value in column]


def _is_missing(value: Any) -> bool:
    """Whether it is None or differs from itself, as NaN does. pandas' NA refuses to say."""
    try:
        return value is None or (not isinstance(value, np.ndarray) and bool(value != value))
    except TypeError:
        return True

"""pandas and polars frames and Arrow tables, through narwhals."""

import re
from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np

from kmeans_engine.plugins.text import shortened
from kmeans_engine.runtime.forks import import_module
from kmeans_engine.runtime.limits import check_memory
from kmeans_engine.runtime.types import Array

# Columns become rows a slice at a time, since transposing a whole table misses the cache at every value.
_CACHED_VALUES = 2**16
_FEWEST_ROWS = 1000


def is_frame(given: Any) -> bool:
    return hasattr(given, "shape") and hasattr(type(given), "columns")  # an Arrow table would build all its columns


def is_dataset(given: Any) -> bool:
    """Whether this is what `tables.read` gives. That counts as a frame, but hands out its points without a copy."""
    return hasattr(type(given), "named_points")


def weights_for(given: Any, weights: Any) -> Any:
    """The weights that were passed, or else those that a dataset was read with."""
    return given.weights if weights is None and is_dataset(given) else weights


def read_frame(given: Any, wanted: Sequence[str] | None = None) -> tuple[Array, tuple[str, ...] | None]:
    """A frame's numbers, from the `wanted` columns if it has names, and those names."""
    nw = import_module("narwhals")  # only frames pay for the import
    frame = eager_frame(given, wanted)
    names = frame.columns
    named = any(isinstance(name, str) for name in names)
    if named and wanted is not None and names != list(wanted):
        frame = frame[:, places_of(wanted, names)]
    schema = frame.schema
    kinds = set(schema.values())
    if refused := {kind for kind in kinds if not (kind.is_numeric() or kind == nw.Boolean)}:
        name = next(name for name, kind in schema.items() if kind in refused)
        refuse_column(name, schema[name])
    dtype = np.dtype(np.float32 if all(kind == nw.Float32 for kind in kinds) else np.float64)
    check_memory(len(frame) * len(schema) * dtype.itemsize, "A copy of the frame", "pass it in parts")
    return _numbers(frame, dtype), tuple(map(str, schema)) if named else None


def refuse_column(name: object, kind: object) -> NoReturn:
    if re.match(r"(?i)(large_|fixed_size_)?(list|array)\b", str(kind)):
        raise TypeError(f"Column {name!r} of points holds {kind}; to cluster its vectors, pass points[{name!r}].")
    if str(kind) == "Object":
        raise TypeError(
            f"Column {name!r} of points holds Python objects; if they are numbers, convert it to a type of numbers; "
            f"if vectors, pass points[{name!r}]; if kinds, fit with prepare=Preparation(categories=[{name!r}])."
        )
    raise TypeError(
        f"Column {name!r} of points holds {kind}, not numbers; drop it, encode it, "
        f"or fit with prepare=Preparation(categories=[{name!r}])."
    )


def float32_columns(given: Any) -> Array:
    """Which of the columns that `read_frame` gives were float32 in the frame."""
    if is_dataset(given):
        return np.array(given.float32_columns())
    nw = import_module("narwhals")
    return np.array([kind == nw.Float32 for kind in eager_frame(given, None).schema.values()])


def eager_frame(given: Any, wanted: Sequence[str] | None) -> Any:
    """As a narwhals frame. A pandas index that Arrow stored stays only if columns are `wanted` by name."""
    nw = import_module("narwhals")
    if is_dataset(given):
        given = given.frame(wanted)
    if hasattr(getattr(given, "schema", None), "pandas_metadata"):
        given = _arrow_table(given, wanted)
    try:
        return nw.from_native(given, eager_only=True)
    except nw.exceptions.DuplicateError as error:
        raise ValueError(f"points repeats a column name; rename or drop the copies. {error}") from None


def places_of(wanted: Sequence[str], names: Sequence[object]) -> list[int]:
    places = {str(name): place for place, name in enumerate(names)}
    if missing := [name for name in wanted if name not in places]:
        raise ValueError(f"points has no column {missing[0]!r}; the model needs {shortened(str(list(wanted)), 200)}.")
    return [places[name] for name in wanted]


def _numbers(frame: Any, dtype: np.dtype) -> Array:
    """A null becomes NaN, which the check of the values then reports by row and name."""
    native = frame.to_native()
    if frame.implementation.is_pandas_like():
        plain = all(isinstance(kind, np.dtype) for kind in native.dtypes)  # looking for nulls takes a copy
        return np.asarray(native.to_numpy(dtype, **({} if plain else {"na_value": np.nan})))
    columns = [column.to_numpy() for column in (native if frame.implementation.is_polars() else native.columns)]
    table = np.empty(frame.shape, dtype)
    step = max(_FEWEST_ROWS, _CACHED_VALUES // max(1, len(columns)))
    for start in range(0, len(table) if columns else 0, step):
        table[start : start + step] = np.array([column[start : start + step] for column in columns], dtype).T
    return table


def _arrow_table(given: Any, wanted: Sequence[str] | None) -> Any:
    """A table or record batch as a table, less any pandas index that was stored among its columns."""
    import pyarrow as pa

    index = (given.schema.pandas_metadata or {}).get("index_columns", [])
    table = given if isinstance(given, pa.Table) else pa.table(given)
    stored = [name for name in index if name in table.column_names and wanted is None]
    return table.drop_columns(stored) if stored else table

"""pandas and polars frames and Arrow tables, through narwhals."""

import re
from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np

from kmeans_engine.kernels.transposing import interleave
from kmeans_engine.plugins.text import shortened
from kmeans_engine.runtime.forks import import_module
from kmeans_engine.runtime.limits import check_memory
from kmeans_engine.runtime.naming import check_distinct
from kmeans_engine.runtime.types import Array

_FEW_VALUES = 2**13  # numpy turns so few from columns into rows in less time than it takes to call a kernel
_FEW_ROWS = 256  # in columns this short, copying the values takes less time than finding where they lie

# Columns of another type are converted a slice at a time: long enough to hide Python's work on each, and no longer.
_SLICE_VALUES = 2**20
_FEWEST_ROWS = 2**14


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
        check_distinct(wanted)
        frame = frame[:, places_of(wanted, names)]
        names = frame.columns
    kinds = _first_of_each_kind(frame, names)
    for name, kind in kinds.items():
        if not (kind.is_numeric() or kind == nw.Boolean):
            refuse_column(name, kind)
    table = _numbers(frame, float32=all(kind == nw.Float32 for kind in kinds.values()))
    return table, tuple(map(str, names)) if named else None


def plain_numbers(given: Any) -> tuple[Array, list[Any]] | None:
    """All of a frame's columns and their names, if all are float32, or each is float64, an integer or a boolean.

    As in scikit-learn, only pandas' float32 stays that.
    """
    nw = import_module("narwhals")
    try:
        frame = nw.from_native(given, eager_only=True, pass_through=True)
    except nw.exceptions.DuplicateError:  # older releases of scikit-learn accept repeated names
        return None
    if frame is given or 0 in given.shape:
        return None
    names = frame.columns
    kinds = _first_of_each_kind(frame, names).values()
    float32 = all(kind == nw.Float32 for kind in kinds)
    if float32 or all(kind.is_integer() or kind in (nw.Float64, nw.Boolean) for kind in kinds):
        return _numbers(frame, float32=float32 and frame.implementation.is_pandas_like()), names
    return None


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
    if hasattr(type(given), "replace_schema_metadata"):  # Arrow's. Asking polars for its schema would build one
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


def _first_of_each_kind(frame: Any, names: Sequence[Any]) -> dict[Any, Any]:
    """The name and narwhals type of the first column of each kind. Translating every column's type is slow."""
    own_kinds = _own_kinds(frame)
    firsts = (names[own_kinds.index(kind)] for kind in dict.fromkeys(own_kinds))
    return {name: frame.get_column(name).dtype for name in firsts}


def _own_kinds(frame: Any) -> list[Any]:
    """Each column's type. Those of Arrow and polars are slow to hash, so their id or class stands for them."""
    native = frame.to_native()
    if frame.implementation.is_pyarrow():
        return [kind.id for kind in native.schema.types]
    return list(map(type, native.dtypes) if frame.implementation.is_polars() else native.dtypes)


def _numbers(frame: Any, *, float32: bool) -> Array:
    """In C order. A null becomes NaN, which the check of the values then reports by row and name."""
    dtype = np.dtype(np.float32 if float32 else np.float64)
    n, d = frame.shape
    check_memory(n * d * dtype.itemsize, "A copy of the frame", "pass it in parts")
    native = frame.to_native()
    if frame.implementation.is_pandas_like():
        plain = all(isinstance(kind, np.dtype) for kind in set(native.dtypes))  # looking for nulls takes a copy
        return in_c_order(np.asarray(native.to_numpy(dtype, **({} if plain else {"na_value": np.nan}))))
    if frame.implementation.is_polars() and n <= _FEW_ROWS:
        return np.asarray(native.to_numpy(order="c"), dtype, order="C")
    own_columns = native.get_columns() if frame.implementation.is_polars() else native.columns
    columns = [column.to_numpy() for column in own_columns]
    if n <= _FEW_ROWS or n * d <= _FEW_VALUES:
        return np.ascontiguousarray(np.array(columns, dtype).reshape(d, n).T)
    table = np.empty((n, d), dtype)
    step = max(_FEWEST_ROWS, _SLICE_VALUES // d)
    for start in range(0, n, step):
        parts = [np.ascontiguousarray(column[start : start + step], dtype) for column in columns]
        interleave(np.array([part.ctypes.data for part in parts], np.int64), table[start : start + step])
    return table


def in_c_order(table: Array) -> Array:
    """A table of floats, copied if need be: several times as fast as numpy, if its columns lie in one piece each."""
    if table.size <= _FEW_VALUES or table.flags.c_contiguous or table.strides[0] != table.itemsize:
        return np.ascontiguousarray(table)
    rows = np.empty(table.shape, table.dtype)
    interleave(table.ctypes.data + table.strides[1] * np.arange(table.shape[1], dtype=np.int64), rows)
    return rows


def _arrow_table(given: Any, wanted: Sequence[str] | None) -> Any:
    """A table or record batch as a table, less any pandas index that was stored among its columns."""
    import pyarrow as pa

    index = (given.schema.pandas_metadata or {}).get("index_columns", [])
    table = given if isinstance(given, pa.Table) else pa.table(given)
    stored = [name for name in index if name in table.column_names and wanted is None]
    return table.drop_columns(stored) if stored else table

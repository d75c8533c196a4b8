"""pandas and polars frames and Arrow tables, through narwhals."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from kmeans_engine.forks import import_module
from kmeans_engine.kernels.jit import Array


def is_frame(given: Any) -> bool:
    return hasattr(given, "shape") and hasattr(given, "columns")


def read_frame(given: Any, wanted: Sequence[str] | None = None) -> tuple[Array, tuple[str, ...] | None]:
    """A frame's numbers, from the `wanted` columns if it has names, and those names."""
    nw = import_module("narwhals")  # only frames pay for the import

    if hasattr(getattr(given, "schema", None), "pandas_metadata"):
        given = _arrow_table(given, wanted)
    try:
        frame: Any = nw.from_native(given, eager_only=True)
    except nw.exceptions.DuplicateError as error:
        raise ValueError(f"points repeats a column name; rename or drop the copies. {error}") from None
    named = any(isinstance(name, str) for name in frame.columns)
    if named and wanted is not None:
        by_text = {str(name): name for name in frame.columns}
        if missing := [name for name in wanted if name not in by_text]:
            raise ValueError(f"points has no column {missing[0]!r}; the model needs {list(wanted)}.")
        frame = frame[:, [frame.columns.index(by_text[name]) for name in wanted]]
    schema, native = frame.schema, frame.to_native()
    for name, kind in schema.items():
        if not (kind.is_numeric() or kind == nw.Boolean):
            raise TypeError(f"Column {name!r} of points holds {kind}, not numbers; drop it or encode it.")
    target = np.float32 if all(kind == nw.Float32 for kind in schema.values()) else np.float64
    # A null becomes NaN, which the check of the values then reports by row and name.
    if frame.implementation.is_pandas():
        table = native.to_numpy(target, na_value=np.nan)
    else:
        table = np.array([column.to_numpy() for column in frame.iter_columns()], target).reshape(frame.shape[::-1]).T
    return table, tuple(map(str, schema)) if named else None


def _arrow_table(given: Any, wanted: Sequence[str] | None) -> Any:
    """A table or record batch as a table, less any pandas index that was stored among its columns."""
    import pyarrow as pa

    index = (given.schema.pandas_metadata or {}).get("index_columns", [])
    return pa.table(given).drop_columns([name for name in index if name in given.column_names and wanted is None])

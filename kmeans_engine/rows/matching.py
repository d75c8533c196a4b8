"""Reading new rows for a model: one row or a table, of its width, with a frame's columns found by name."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from kmeans_engine.rows.arrays import as_numbers, check_shape, holds_vectors
from kmeans_engine.rows.frames import is_frame
from kmeans_engine.rows.kinds import Rows, read_rows
from kmeans_engine.rows.narrow import from_tensor, is_narrow
from kmeans_engine.rows.sources import is_source
from kmeans_engine.runtime.limits import is_mapped


def read_matching(points: Any, columns: Sequence[str] | None, d: int) -> tuple[Rows, bool]:
    """The points as a table, and whether they were a single row."""
    if columns and _is_named_row(points):
        return read_matching(points.to_frame().T.infer_objects(), columns, d)[0], True
    points = from_tensor(points)
    if type(points) is np.ndarray and points.ndim == 2 and points.shape[1] != d:
        check_shape("points", points.shape, d)  # before any copy
    if _is_plain(points):
        points = as_numbers("points", points)
        if points.shape == (d,):
            return Rows(points[None]), True
        if points.ndim == 2 and points.shape[1] == d and len(points):
            return Rows(points), False
        points = points[None] if points.ndim == 1 and len(points) and d > 1 else points
    rows, _ = read_rows(points, columns)
    check_shape("points", rows.shape, d)
    return rows, False


def _is_named_row(points: Any) -> bool:
    """Whether this is one row of a pandas frame, and not a column of vectors under an index of text."""
    is_series = hasattr(points, "iloc") and points.ndim == 1
    return is_series and points.index.inferred_type == "string" and not holds_vectors(np.asarray(points[:1]))


def _is_plain(points: Any) -> bool:
    """Whether this is one row or a table in memory, which needs no reader."""
    if isinstance(points, np.ndarray):
        return points.ndim != 2 or len(points) == 1 or not (is_mapped(points) or is_narrow(points))
    return not (hasattr(points, "tocsr") or is_frame(points) or is_source(points))

"""A fitted model."""

import math
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from kmeans_engine import storage
from kmeans_engine.blocks import pass_nanoseconds, split
from kmeans_engine.checks import whole_number
from kmeans_engine.cpus import available_cpus
from kmeans_engine.kernels.choice import choose_screen
from kmeans_engine.kernels.distance import label_unscreened, squares_to_all, squares_to_own
from kmeans_engine.kernels.jit import Array
from kmeans_engine.kernels.screen import Screen
from kmeans_engine.points.arrays import (
    NO_WEIGHTS,
    as_centroids,
    as_numbers,
    as_rows,
    as_vector,
    as_weights,
    check_squares,
    largest_value,
    read_only,
)
from kmeans_engine.pool import CalculatorPool

Result = TypeVar("Result")

_UNSCREENED_TERMS = 16_000
"""Up to this n x k x d, setting up a screen takes longer than measuring every distance."""


class KMeansModel:
    """Centroids that label new points. Immutable, small, and safe to share between threads.

    Each method takes a table of rows, or one row, for which it drops the first axis of its result.
    Large calls use `workers` threads, by default the CPUs that the process may use.

    Attributes:
        centroids: k x d, in the data's own units.
        scale: What each column's differences are multiplied by: ones, unless the fit standardized.
        sizes: The training rows in each cluster, if known.
        radii: The root mean square distance of those rows from their centroid, if known.
        columns: The names of the columns, if known.
    """

    centroids: Array
    scale: Array
    sizes: Array | None
    radii: Array | None
    columns: tuple[str, ...] | None
    _centroids: Array
    _screens: dict[np.dtype, Screen]

    def __init__(
        self,
        centroids: ArrayLike,
        scale: ArrayLike | None = None,
        sizes: ArrayLike | None = None,
        radii: ArrayLike | None = None,
        columns: Sequence[str] | None = None,
    ) -> None:
        own = as_centroids("centroids", centroids)
        k, d = own.shape
        factors = as_vector("scale", np.ones(d) if scale is None else scale, d)
        if not factors.all():
            raise ValueError("scale has a zero; pass a positive factor for each column.")
        check_squares("centroids", float(np.abs(own * factors).max()), d)
        if columns is not None and (len(columns) != d or not all(isinstance(name, str) for name in columns)):
            raise ValueError(f"columns must be {d} strings, one for each column of the centroids.")
        vars(self).update(
            centroids=read_only(own),
            scale=factors,
            sizes=None if sizes is None else read_only(as_vector("sizes", sizes, k).astype(np.int64)),
            radii=None if radii is None else as_vector("radii", radii, k),
            columns=None if columns is None else tuple(map(str, columns)),
            _centroids=own,
            _screens={},
        )

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"A KMeansModel cannot change; make a new one with the {name} that you want.")

    def __reduce__(self) -> tuple[Any, ...]:
        return KMeansModel, (self._centroids, self.scale, self.sizes, self.radii, self.columns)

    def __repr__(self) -> str:
        return "<KMeansModel of {:,} centroids in {:,} dimensions>".format(*self.centroids.shape)

    def with_columns(self, columns: Sequence[str]) -> "KMeansModel":
        """The same model with names for its columns."""
        return KMeansModel(self.centroids, self.scale, self.sizes, self.radii, columns)

    def predict(self, points: ArrayLike, *, workers: int | None = None) -> Array:
        """The id of each row's nearest centroid, as int32. Ties go to the lowest id."""
        rows, single = self._rows(points)
        if len(rows) * self._centroids.size <= _UNSCREENED_TERMS:
            labels = self._label(rows, 0)
        else:
            labels = np.concatenate(self._each_block(rows, lambda span: self._label(rows[span], span.start), workers))
        return labels[0] if single else labels

    def nearest(self, points: ArrayLike, m: int = 1, *, workers: int | None = None) -> tuple[Array, Array]:
        """The ids of each row's m nearest centroids, nearest first, and their distances: both n x m."""
        (rows, single), k = self._rows(points), len(self._centroids)
        if whole_number("m", m) > k:
            raise ValueError(f"m={m} exceeds the number of centroids ({k}); lower m.")
        ids, squares = np.empty((len(rows), m), np.int32), np.empty((len(rows), m))

        def find(span: slice) -> None:
            if m == 1:
                ids[span, 0] = self._label(rows[span], span.start)
                squares_to_own(rows[span], self._centroids, self.scale, ids[span].ravel(), True, squares[span].ravel())
                return
            for start in range(span.start, span.stop, step := 1 + 2**16 // k):
                part = slice(start, min(start + step, span.stop))
                table = self._squares(rows[part], start, np.empty((part.stop - start, k)))
                ids[part] = np.argsort(table, axis=1, kind="stable")[:, :m]
                squares[part] = np.take_along_axis(table, ids[part], axis=1)

        self._each_block(rows, find, workers)
        np.sqrt(squares, out=squares)
        return (ids[0], squares[0]) if single else (ids, squares)

    def distances(self, points: ArrayLike, *, workers: int | None = None) -> Array:
        """The distance, not squared, from each row to each centroid: n x k."""
        rows, single = self._rows(points)
        table = np.empty((len(rows), len(self._centroids)))
        self._each_block(
            rows, lambda span: np.sqrt(self._squares(rows[span], span.start, table[span]), table[span]), workers
        )
        return table[0] if single else table

    def cost(self, points: ArrayLike, weights: ArrayLike | None = None, *, workers: int | None = None) -> float:
        """The weighted sum of squared distances from the rows to their nearest centroids."""
        rows, _ = self._rows(points)
        factors = NO_WEIGHTS if weights is None else as_weights(weights, len(rows))

        def own_cost(span: slice) -> float:
            squares = np.empty(span.stop - span.start)
            squares_to_own(rows[span], self._centroids, self.scale, self._label(rows[span], span.start), False, squares)
            return float((squares * factors[span] if len(factors) else squares).sum())

        return math.fsum(self._each_block(rows, own_cost, workers))

    def save(self, file: storage.File) -> None:
        """Write the model as .npz, to exactly this path or to a binary file. A path is replaced atomically."""
        optional = {"sizes": self.sizes, "radii": self.radii, "columns": self.columns}
        entries = {"centroids": self.centroids, "scale": self.scale, "metric": "euclidean"}
        storage.write(file, "model", entries | {name: value for name, value in optional.items() if value is not None})

    @classmethod
    def load(cls, file: storage.File) -> "KMeansModel":
        """Read what `save` wrote. Any other content gets a ValueError; nothing is unpickled."""
        with storage.reading(file, "model") as entries:
            if str(entries["metric"]) != "euclidean":
                raise ValueError(f"its metric, {str(entries['metric'])!r}, needs a newer kmeans_engine")
            columns = entries["columns"].tolist() if "columns" in entries else None
            return cls(entries["centroids"], entries["scale"], entries.get("sizes"), entries.get("radii"), columns)

    def _rows(self, points: ArrayLike) -> tuple[Array, bool]:
        """The points as a table, and whether they were a single row."""
        rows, d = as_numbers("points", points), self._centroids.shape[1]
        if rows.shape == (d,):
            return rows[None], True
        if rows.ndim == 2 and rows.shape[1] == d and len(rows):
            return rows, False
        return as_rows("points", rows[None] if rows.ndim == 1 and len(rows) and d > 1 else rows, d), False

    def _each_block(self, rows: Array, job: Callable[[slice], Result], workers: int | None) -> list[Result]:
        spans = split(*rows.shape, pass_nanoseconds(*self._centroids.shape))
        with CalculatorPool(available_cpus() if workers is None else whole_number("workers", workers)) as pool:
            return list(pool.map(job, spans))

    def _label(self, rows: Array, start: int) -> Array:
        if len(rows) * self._centroids.size <= _UNSCREENED_TERMS:
            labels = np.empty(len(rows), np.int32)
            if label_unscreened(rows, self._centroids, self.scale, labels) == len(rows):
                return labels
        else:
            if rows.dtype not in self._screens:  # threads that race here build equal screens
                self._screens[rows.dtype] = choose_screen(self._centroids, self.scale, 0.0, rows.dtype)
            labels = self._screens[rows.dtype].label(rows)
            if labels.min() >= 0:
                return labels
        raise _not_finite(rows, start, labels >= 0)

    def _squares(self, rows: Array, start: int, out: Array) -> Array:
        squares_to_all(rows, np.ascontiguousarray(self._centroids.T), self.scale, out)
        if not out.max() < np.inf:
            raise _not_finite(rows, start, out.max(axis=1) < np.inf)
        return out


def _not_finite(rows: Array, start: int, finite: Array) -> ValueError:
    """The error for rows whose distance is not finite. NaN and infinity raise their own."""
    largest_value("points", rows, start)
    return ValueError(
        f"points has values in row {start + np.argmin(finite)} whose squares pass the range of float64; drop that row."
    )

"""A fitted model."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NoReturn, TypeVar

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from kmeans_engine.kernels.assign.screen import Screen
from kmeans_engine.kernels.assign.sparse import SparseScreen
from kmeans_engine.kernels.assign.top_m import TopM
from kmeans_engine.kernels.distance import label_unscreened
from kmeans_engine.kernels.measure import squares_to_own
from kmeans_engine.kernels.pairwise import PairwiseDistances
from kmeans_engine.points.blocks import split
from kmeans_engine.rows.arrays import (
    NO_WEIGHTS,
    as_centroids,
    as_numbers,
    as_vector,
    as_weights,
    check_shape,
    check_squares,
    read_only,
)
from kmeans_engine.rows.frames import is_frame
from kmeans_engine.rows.kinds import Rows, as_metric, on_sphere, read_rows, scale_for, unit_factors
from kmeans_engine.rows.sources import is_source
from kmeans_engine.runtime import storage
from kmeans_engine.runtime.checks import whole_number
from kmeans_engine.runtime.cpus import available_cpus
from kmeans_engine.runtime.forks import cached_property
from kmeans_engine.runtime.limits import check_memory, is_mapped
from kmeans_engine.runtime.types import Array
from kmeans_engine.workers.pool import CalculatorPool

Result = TypeVar("Result")

_UNSCREENED_TERMS = 16_000
"""Up to this n x k x d, setting up a screen takes longer than measuring every distance."""


def _is_plain(points: Any) -> bool:
    """Whether this is one row or a table in memory, which needs no reader."""
    if isinstance(points, np.ndarray):
        return points.ndim != 2 or len(points) == 1 or not is_mapped(points)
    return not (hasattr(points, "tocsr") or is_frame(points) or is_source(points))


class KMeansModel:
    """Centroids that label new points. Immutable, small, and safe to share between threads.

    Each method takes a table of rows, or one row, for which it drops the first axis of its result.
    Large calls use `workers` threads, by default the CPUs that the process may use.

    Attributes:
        centroids: k x d, in the data's own units.
        metric: "euclidean", or "cosine", under which a distance and a row's cost are one minus the cosine.
        scale: What each column's differences are multiplied by: ones, unless standardized or cosine.
        sizes: The training rows in each cluster, if known.
        radii: The root mean square (under cosine, the mean) distance of those rows from their centroid, if known.
        columns: The names of the columns, if known. A frame's columns are matched to them.
    """

    centroids: Array
    scale: Array
    sizes: Array | None
    radii: Array | None
    columns: tuple[str, ...] | None
    metric: str
    _centroids: Array
    _screens: dict[tuple[bool, np.dtype], Screen]

    def __init__(
        self,
        centroids: ArrayLike,
        scale: ArrayLike | None = None,
        sizes: ArrayLike | None = None,
        radii: ArrayLike | None = None,
        columns: Sequence[str] | None = None,
        metric: str = "euclidean",
    ) -> None:
        own = as_centroids("centroids", centroids)
        (k, d), own = own.shape, on_sphere(own) if as_metric(metric) == "cosine" else own
        factors = as_vector("scale", scale_for(metric, d) if scale is None else scale, d)
        if not factors.all():
            raise ValueError("scale has a zero; pass a positive factor for each column.")
        if metric == "cosine" and not np.array_equal(factors, scale_for(metric, d)):
            raise ValueError('scale cannot be chosen under metric="cosine"; leave it out.')
        check_squares("centroids", float(np.abs(own * factors).max()), d)
        if columns is not None and (len(columns) != d or not all(isinstance(name, str) for name in columns)):
            raise ValueError(f"columns must be {d} strings, one for each column of the centroids.")
        vars(self).update(
            centroids=read_only(own),
            scale=factors,
            sizes=None if sizes is None else read_only(as_vector("sizes", sizes, k).astype(np.int64)),
            radii=None if radii is None else as_vector("radii", radii, k),
            columns=None if columns is None else tuple(map(str, columns)),
            metric=metric,
            _centroids=own,
            _screens={},
        )

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"A KMeansModel cannot change; make a new one with the {name} that you want.")

    def __reduce__(self) -> tuple[Any, ...]:
        return KMeansModel, (self._centroids, self.scale, self.sizes, self.radii, self.columns, self.metric)

    def __repr__(self) -> str:
        return "<KMeansModel of {:,} centroids in {:,} dimensions>".format(*self.centroids.shape)

    def with_columns(self, columns: Sequence[str]) -> "KMeansModel":
        """The same model with names for its columns."""
        return KMeansModel(self.centroids, self.scale, self.sizes, self.radii, columns, self.metric)

    def predict(self, points: Any, *, workers: int | None = None) -> Array:
        """The id of each row's nearest centroid, as int32. Ties go to the lowest id."""
        rows, single = self._rows(points)
        labels = np.empty(rows.data.shape[0], np.int32)
        if self._is_small(rows):
            self._label(rows, 0, labels)
        else:
            self._each_block(rows, lambda block, at: self._label(block, at, labels[at : at + len(block)]), workers)
        return labels[0] if single else labels

    def nearest(self, points: Any, m: int = 1, *, workers: int | None = None) -> tuple[Array, Array]:
        """The ids of each row's m nearest centroids, nearest first, and their distances: both n x m."""
        (rows, single), k = self._rows(points), len(self._centroids)
        if whole_number("m", m) > k:
            raise ValueError(f"m={m} exceeds the number of centroids ({k}); lower m.")
        check_memory(12 * len(rows) * int(m), "The n x m result of `nearest`", "lower m, or pass the rows in parts")
        ids, squares = np.empty((len(rows), m), np.int32), np.empty((len(rows), m))

        def find(block: Rows, start: int) -> None:
            own_ids, own = ids[start : start + len(block)], squares[start : start + len(block)]
            if m == 1:
                own_ids[:, 0], own[:, 0] = self._own_squares(block, start)
            elif block.sparse:
                self._sort_all(block, start, own_ids, own)
            else:
                self._ranker.rank(self._as_read(block, start).data, own_ids, own)
                if own_ids.min() < 0:
                    self._refuse(block, start, int(own_ids[:, -1].argmin()))

        self._each_block(rows, find, workers)
        distances = squares if self.metric == "cosine" else np.sqrt(squares, out=squares)
        return (ids[0], distances[0]) if single else (ids, distances)

    def distances(self, points: Any, *, dtype: DTypeLike = np.float64, workers: int | None = None) -> Array:
        """The distance, not squared, from each row to each centroid: n x k, worked out in float64."""
        (rows, single), k, dtype = self._rows(points), len(self._centroids), np.dtype(dtype)
        if dtype not in (np.float32, np.float64):
            raise TypeError(f"dtype={dtype} cannot hold distances; pass float32 or float64.")
        check_memory(dtype.itemsize * len(rows) * k, "The n x k result of `distances`", "pass the rows in parts")
        table, root = np.empty((len(rows), k), dtype), self.metric != "cosine"
        self._each_block(
            rows, lambda block, at: self._measure(block, at, table[at : at + len(block)], root), workers, 8
        )
        return table[0] if single else table

    def cost(self, points: Any, weights: ArrayLike | None = None, *, workers: int | None = None) -> float:
        """The weighted sum of squared distances from the rows to their nearest centroids."""
        rows, _ = self._rows(points)
        factors = NO_WEIGHTS if weights is None else as_weights(weights, len(rows))

        def own_cost(block: Rows, start: int) -> float:
            _, squares = self._own_squares(block, start)
            return float((squares * factors[start : start + len(block)] if len(factors) else squares).sum())

        return math.fsum(self._each_block(rows, own_cost, workers))

    def save(self, file: storage.File) -> None:
        """Write the model as .npz, to exactly this path or to a binary file. A path is replaced atomically."""
        optional = {"sizes": self.sizes, "radii": self.radii, "columns": self.columns}
        entries = {"centroids": self.centroids, "scale": self.scale, "metric": self.metric}
        storage.write(file, "model", entries | {name: value for name, value in optional.items() if value is not None})

    @classmethod
    def load(cls, file: storage.File) -> "KMeansModel":
        """Read what `save` wrote. Any other content gets a ValueError; nothing is unpickled."""
        with storage.reading(file, "model") as entries:
            columns = entries["columns"].tolist() if "columns" in entries else None
            facts = entries.get("sizes"), entries.get("radii"), columns, str(entries["metric"])
            return cls(entries["centroids"], entries["scale"], *facts)

    def _rows(self, points: Any) -> tuple[Rows, bool]:
        """The points as a table, and whether they were a single row."""
        d = self._centroids.shape[1]
        if self.columns and hasattr(points, "iloc") and points.ndim == 1 and points.index.inferred_type == "string":
            return self._rows(points.to_frame().T.infer_objects())[0], True  # a pandas row has names too
        if _is_plain(points):
            points = as_numbers("points", points)
            if points.shape == (d,):
                return Rows(points[None]), True
            if points.ndim == 2 and points.shape[1] == d and len(points):
                return Rows(points), False
            points = points[None] if points.ndim == 1 and len(points) and d > 1 else points
        rows, _ = read_rows(points, self.columns)
        check_shape("points", rows.data.shape, d)
        return rows, False

    def _is_small(self, rows: Rows) -> bool:
        return type(rows) is Rows and rows.data.shape[0] * self._centroids.size <= _UNSCREENED_TERMS

    def _each_block(
        self, rows: Rows, job: Callable[[Rows, int], Result], workers: int | None, effort: int = 1
    ) -> list[Result]:
        """`effort` is the job's time, over that of labelling."""
        spans = split(len(rows), rows.width, effort * rows.nanoseconds(len(self._centroids)))
        with CalculatorPool(available_cpus() if workers is None else whole_number("workers", workers)) as pool:
            return list(pool.map(lambda span: job(rows.part(span), span.start), spans))

    def _as_read(self, rows: Rows, start: int) -> Rows:
        return rows.times(unit_factors(rows, start, self.columns)) if self.metric == "cosine" else rows

    def _screen(self, rows: Rows) -> Screen:
        if (kind := (rows.sparse, rows.dtype)) not in self._screens:  # threads that race here build equal screens
            self._screens[kind] = rows.screen(self._centroids, self.scale, 0.0)
        return self._screens[kind]

    def _label(self, rows: Rows, start: int, out: Array) -> Array:
        read = self._as_read(rows, start)
        if self._is_small(rows):
            finite = label_unscreened(read.data, self._centroids, self.scale, out) == len(out)
        else:
            self._screen(read).label(read.data, out)
            finite = out.min() >= 0
        return out if finite else self._refuse(rows, start, int(out.argmin()))

    def _own_squares(self, rows: Rows, start: int) -> tuple[Array, Array]:
        labels, squares = self._label(rows, start, np.empty(len(rows), np.int32)), np.empty(len(rows))
        ruler = rows.ruler(self._centroids, self.scale)
        squares_to_own(self._as_read(rows, start).data, self._centroids, ruler, labels, squares)
        return labels, squares

    def _measure(self, rows: Rows, start: int, out: Array, root: bool) -> None:
        read = self._as_read(rows, start)
        if isinstance(screen := self._screen(read) if rows.sparse else None, SparseScreen):
            measured = screen.distances(read.data, out, root=root)
        else:
            measured = self._table.distances(read.data, out, root=root)
        if measured < len(rows):
            self._refuse(rows, start, measured)

    def _sort_all(self, rows: Rows, start: int, ids: Array, squares: Array) -> None:
        k = len(self._centroids)
        for first in range(0, len(rows), step := 1 + 2**16 // k):
            part = rows.part(span := slice(first, min(first + step, len(rows))))
            self._measure(part, start + first, table := np.empty((len(part), k)), root=False)
            ids[span] = np.argsort(table, axis=1, kind="stable")[:, : ids.shape[1]]
            squares[span] = np.take_along_axis(table, ids[span], axis=1)

    @cached_property
    def _table(self) -> PairwiseDistances:
        return PairwiseDistances.of(self._centroids, self.scale)

    @cached_property
    def _ranker(self) -> TopM:
        return TopM(self._centroids, self.scale)

    def _refuse(self, rows: Rows, start: int, row: int) -> NoReturn:
        """Say why a row's distance is not finite."""
        rows.peak(start, self.columns)
        raise ValueError(
            f"points has values in row {start + row} whose squares pass the range of float64; drop that row."
        )

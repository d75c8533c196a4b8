"""A fitted model."""

from collections.abc import Sequence
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from kmeans_engine.kernels.assign.screen import Screen
from kmeans_engine.kernels.assign.sparse import SparseScreen
from kmeans_engine.kernels.assign.top_m import TopM
from kmeans_engine.kernels.pairwise import PairwiseDistances
from kmeans_engine.metrics.metric import Metric
from kmeans_engine.metrics.names import as_metric
from kmeans_engine.rows import passes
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
from kmeans_engine.rows.blocks import Block, RowBlocks, labelling_work
from kmeans_engine.rows.frames import is_frame
from kmeans_engine.rows.kinds import Rows, read_rows
from kmeans_engine.rows.sources import is_source
from kmeans_engine.runtime import storage
from kmeans_engine.runtime.checks import whole_number
from kmeans_engine.runtime.cpus import available_cpus
from kmeans_engine.runtime.forks import cached_property
from kmeans_engine.runtime.limits import check_memory, is_mapped
from kmeans_engine.runtime.types import Array
from kmeans_engine.workers.pool import WorkerPool

_ALONE = WorkerPool()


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
    _metric: Metric
    _screens: dict[tuple[type, np.dtype], Screen]

    def __init__(
        self,
        centroids: ArrayLike,
        scale: ArrayLike | None = None,
        sizes: ArrayLike | None = None,
        radii: ArrayLike | None = None,
        columns: Sequence[str] | None = None,
        metric: str = "euclidean",
    ) -> None:
        chosen = as_metric(metric)
        own = chosen.projected(as_centroids("centroids", centroids))
        k, d = own.shape
        factors = chosen.scale(d) if scale is None else as_vector("scale", scale, d)
        if not factors.all():
            raise ValueError("scale has a zero; pass a positive factor for each column.")
        if not chosen.scalable and not np.array_equal(factors, chosen.scale(d)):
            raise ValueError(f'scale cannot be chosen under metric="{chosen}"; leave it out.')
        check_squares("centroids", float(np.abs(own * factors).max()), d)
        if columns is not None and (len(columns) != d or not all(isinstance(name, str) for name in columns)):
            raise ValueError(f"columns must be {d} strings, one for each column of the centroids.")
        vars(self).update(
            centroids=read_only(own),
            scale=factors,
            sizes=None if sizes is None else read_only(as_vector("sizes", sizes, k).astype(np.int64)),
            radii=None if radii is None else as_vector("radii", radii, k),
            columns=None if columns is None else tuple(map(str, columns)),
            metric=chosen.name,
            _metric=chosen,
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
        stored, single = self._read(points)
        if passes.is_few(stored, self._centroids):
            labels = self._labels(self._prepared(stored, _ALONE))
        else:
            with _pool_of(workers) as pool:
                labels = self._labels(self._prepared(stored, pool))
        return labels[0] if single else labels

    def nearest(self, points: Any, m: int = 1, *, workers: int | None = None) -> tuple[Array, Array]:
        """The ids of each row's m nearest centroids, nearest first, and their distances: both n x m."""
        stored, single = self._read(points)
        k = len(self._centroids)
        if whole_number("m", m) > k:
            raise ValueError(f"m={m} exceeds the number of centroids ({k}); lower m.")
        check_memory(12 * len(stored) * int(m), "The n x m result of `nearest`", "lower m, or pass the rows in parts")
        with _pool_of(workers) as pool:
            rows = self._prepared(stored, pool)
            if m == 1:
                ids = self._labels(rows)[:, None]
                costs = passes.squares(rows, self._centroids, ids[:, 0])[:, None]
            else:
                ids, costs = self._ranked(rows, m)
        distances = self._metric.to_distances(costs)
        return (ids[0], distances[0]) if single else (ids, distances)

    def distances(self, points: Any, *, dtype: DTypeLike = np.float64, workers: int | None = None) -> Array:
        """The distance, not squared, from each row to each centroid: n x k, worked out in float64."""
        stored, single = self._read(points)
        k = len(self._centroids)
        dtype = np.dtype(dtype)
        if dtype not in (np.float32, np.float64):
            raise TypeError(f"dtype={dtype} cannot hold distances; pass float32 or float64.")
        check_memory(dtype.itemsize * len(stored) * k, "The n x k result of `distances`", "pass the rows in parts")
        table = np.empty((len(stored), k), dtype)

        def measure(block: Block) -> None:
            done = measurer.distances(block.stored.data, table[block.span], root=self._metric.rooted)
            if done < len(block.stored):
                passes.refuse_row(rows, block.start + done)

        with _pool_of(workers) as pool:
            rows = self._prepared(stored, pool)
            measurer = self._sparse_screen(rows) or self._pairwise
            list(rows.map(measure, 8 * labelling_work(stored, k)))
        return table[0] if single else table

    def cost(self, points: Any, weights: ArrayLike | None = None, *, workers: int | None = None) -> float:
        """The weighted sum of squared distances from the rows to their nearest centroids."""
        stored, _ = self._read(points)
        factors = None if weights is None else as_weights(weights, len(stored))
        with _pool_of(workers) as pool:
            rows = self._prepared(stored, pool)
            costs = passes.squares(rows, self._centroids, self._labels(rows))
        return float((costs if factors is None else costs * factors).sum())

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

    def _read(self, points: Any) -> tuple[Rows, bool]:
        """The points as a table, and whether they were a single row."""
        d = self._centroids.shape[1]
        if self.columns and hasattr(points, "iloc") and points.ndim == 1 and points.index.inferred_type == "string":
            return self._read(points.to_frame().T.infer_objects())[0], True  # a pandas row has names too
        if type(points) is np.ndarray and points.ndim == 2 and points.shape[1] != d:
            check_shape("points", points.shape, d)  # before any copy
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

    def _prepared(self, stored: Rows, pool: WorkerPool) -> RowBlocks:
        """The rows' values are not checked beforehand: one that is not finite shows in its distances."""
        return self._metric.prepared(RowBlocks(stored, pool, self.scale, NO_WEIGHTS, None, self.columns))

    def _labels(self, rows: RowBlocks) -> Array:
        return passes.labels(rows, self._centroids, self._screens)

    def _ranked(self, rows: RowBlocks, m: int) -> tuple[Array, Array]:
        ranker = self._sparse_screen(rows) or self._top_m
        ids = np.empty((len(rows), m), np.int32)
        costs = np.empty((len(rows), m))

        def rank(block: Block) -> None:
            ranker.rank(block.stored.data, own := ids[block.span], costs[block.span])
            if own.min() < 0:
                passes.refuse_row(rows, block.start + int(own[:, -1].argmin()))

        list(rows.map(rank, labelling_work(rows.stored, len(self._centroids))))
        return ids, costs

    def _sparse_screen(self, rows: RowBlocks) -> SparseScreen | None:
        if not rows.stored.sparse:
            return None
        return cast(SparseScreen, passes.aimed_screen(rows, self._centroids, self._screens))

    @cached_property
    def _pairwise(self) -> PairwiseDistances:
        return PairwiseDistances.of(self._centroids, self.scale)

    @cached_property
    def _top_m(self) -> TopM:
        return TopM(self._centroids, self.scale)


def _pool_of(workers: int | None) -> WorkerPool:
    return WorkerPool(available_cpus() if workers is None else whole_number("workers", workers))

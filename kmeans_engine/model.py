"""A fitted model."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from kmeans_engine.metrics.metric import Metric
from kmeans_engine.metrics.names import MetricLike, as_metric, as_setting, check_named
from kmeans_engine.monitoring.baseline import Baseline, required
from kmeans_engine.monitoring.drift import Drift
from kmeans_engine.points.local import GivenPoints
from kmeans_engine.preparation.encoding import Encoding
from kmeans_engine.preparation.settings import Preparation
from kmeans_engine.rows import passes
from kmeans_engine.rows.arrays import NO_WEIGHTS, as_centroids, as_vector, as_weights, check_squares, read_only
from kmeans_engine.rows.blocks import RowBlocks
from kmeans_engine.rows.frames import weights_for
from kmeans_engine.rows.kinds import Rows
from kmeans_engine.rows.matching import read_matching
from kmeans_engine.rows.measured import Measurer
from kmeans_engine.runtime import storage
from kmeans_engine.runtime.checks import whole_number
from kmeans_engine.runtime.cpus import default_workers
from kmeans_engine.runtime.forks import import_module
from kmeans_engine.runtime.limits import check_memory
from kmeans_engine.runtime.naming import check_distinct, checked_names, column_names
from kmeans_engine.runtime.types import Array
from kmeans_engine.size_limits.labeller import cheapest_labels
from kmeans_engine.size_limits.limits import SizeLimits, as_size_limits
from kmeans_engine.workers.pool import WorkerPool

if TYPE_CHECKING:
    from onnx import ModelProto

_ALONE = WorkerPool()
_ARGUMENTS = ("centroids", "scale", "sizes", "radii", "columns", "metric", "weights", "names", "encoding", "baseline")


class KMeansModel:
    """Centroids that label new points. Immutable, small, and safe to share between threads.

    Each method takes a table of rows, or one row, for which it drops the first axis of its result.
    Large calls use `workers` threads, by default the CPUs that the process may use.

    Attributes:
        centroids: k x d, in the data's own units; under a preparation, in its coordinates.
        metric: The name of a built-in metric, or a plug-in `Metric`. It defines distances and costs.
        scale: What each column's differences are multiplied by: ones, unless standardized or cosine.
        sizes: The training rows in each cluster, if known.
        radii: The distance at which a row has the mean cost of those rows, if known: by default their root mean square.
        columns: The names of the columns, if known. A frame's columns are matched to them.
        weights: The total weight of each cluster's training rows, if known.
        names: The clusters' names, if they have any.
        encoding: How a table's columns become coordinates, if the fit had a `Preparation`.
        baseline: What `outlier_scores` and `drift` know of ordinary rows, if anything.
    """

    centroids: Array
    scale: Array
    sizes: Array | None
    radii: Array | None
    columns: tuple[str, ...] | None
    metric: MetricLike
    weights: Array | None
    names: tuple[str, ...] | None
    encoding: Encoding | None
    baseline: Baseline | None
    _centroids: Array
    _metric: Metric
    _measurer: Measurer

    def __init__(
        self,
        centroids: ArrayLike,
        scale: ArrayLike | None = None,
        sizes: ArrayLike | None = None,
        radii: ArrayLike | None = None,
        columns: Sequence[str] | None = None,
        metric: MetricLike = "euclidean",
        *,
        weights: ArrayLike | None = None,
        names: Sequence[str] | None = None,
        encoding: Encoding | None = None,
        baseline: Baseline | None = None,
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
        if baseline is not None and baseline.k != k:
            raise ValueError(f"baseline is of {baseline.k} clusters, but there are {k} centroids; pass baseline=None.")
        vars(self).update(
            centroids=read_only(own),
            scale=factors,
            sizes=None if sizes is None else read_only(as_vector("sizes", sizes, k).astype(np.int64)),
            radii=None if radii is None else as_vector("radii", radii, k),
            columns=_checked_columns(columns, d, encoding),
            metric=as_setting(chosen),
            weights=None if weights is None else as_vector("weights", weights, k),
            names=None if names is None else checked_names(names, k),
            encoding=encoding,
            baseline=baseline,
            _metric=chosen,
            _centroids=own,
            _measurer=chosen.measurer(own, factors),
        )

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"A KMeansModel cannot change; make a new one with the {name} that you want.")

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(KMeansModel, **self._arguments()), ()

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, KMeansModel):
            return NotImplemented
        if self.metric != other.metric:
            return False
        ours = self.entries()
        theirs = other.entries()
        return ours.keys() == theirs.keys() and all(np.array_equal(ours[name], theirs[name]) for name in ours)

    def __hash__(self) -> int:
        return hash(self.centroids.shape)

    def __repr__(self) -> str:
        return "<KMeansModel of {:,} centroids in {:,} dimensions>".format(*self.centroids.shape)

    @property
    def standardized(self) -> bool:
        """Whether the columns of numbers have scales of their own."""
        own = self.scale != self._metric.scale(len(self.scale))
        return bool((own if self.encoding is None else own[self.encoding.numbers]).any())

    @property
    def preparation(self) -> Preparation | None:
        return None if self.encoding is None else self.encoding.preparation

    def but(self, **changes: Any) -> "KMeansModel":
        """A copy with other values for some of the constructor's arguments."""
        return KMeansModel(**self._arguments() | changes)

    def with_names(self, names: Sequence[str]) -> "KMeansModel":
        """The same model with a name for each cluster."""
        return self.but(names=names)

    def with_columns(self, columns: Sequence[str]) -> "KMeansModel":
        """The same model with names for its columns."""
        check_distinct(columns)
        return self.but(columns=columns, encoding=self.encoding and self.encoding.renamed(columns))

    def with_baseline(
        self, points: Any, weights: ArrayLike | None = None, *, workers: int | None = None
    ) -> "KMeansModel":
        """The same model, for which these rows are the ordinary ones. Rows that the fit did not see are best."""
        ids, distances = self.nearest(points, workers=workers)
        weights = weights_for(points, weights)
        return self.but(baseline=Baseline.of_new_rows(ids.ravel(), distances.ravel(), weights, len(self._centroids)))

    def predict(self, points: Any, *, workers: int | None = None) -> Array:
        """The id of each row's nearest centroid, as int32. Ties go to the lowest id."""
        stored, single = self.read(points)
        if passes.is_few(stored, self._centroids):
            labels = self._measurer.labels(self._prepared(stored, _ALONE))
        else:
            with _pool_of(workers) as pool:
                labels = self._measurer.labels(self._prepared(stored, pool))
        return labels[0] if single else labels

    def assign(
        self, points: Any, size_limits: SizeLimits, weights: ArrayLike | None = None, *, workers: int | None = None
    ) -> Array:
        """The cheapest labels for these rows that keep the limits, as int32. The centroids stay where they are."""
        limits = as_size_limits(size_limits)
        stored, single = self.read(points)
        with _pool_of(workers) as pool:
            checked = GivenPoints(stored, weights_for(points, weights), metric=self._metric, pool=pool)
            labels = cheapest_labels(checked, self._centroids, self.scale, limits)
        return labels[0] if single else labels

    def nearest(self, points: Any, m: int = 1, *, workers: int | None = None) -> tuple[Array, Array]:
        """The ids of each row's m nearest centroids, nearest first, and their distances: both n x m."""
        stored, single = self.read(points)
        k = len(self._centroids)
        if whole_number("m", m) > k:
            raise ValueError(f"m={m} exceeds the number of centroids ({k}); lower m.")
        check_memory(12 * len(stored) * int(m), "The n x m result of `nearest`", "lower m, or pass the rows in parts")
        with _pool_of(workers) as pool:
            rows = self._prepared(stored, pool)
            if m == 1:
                ids, costs = (each[:, None] for each in self._measurer.nearest(rows))
            else:
                ids, costs = self._measurer.ranked(rows, m)
        distances = self._metric.to_distances(costs)
        return (ids[0], distances[0]) if single else (ids, distances)

    def distances(self, points: Any, *, dtype: DTypeLike = np.float64, workers: int | None = None) -> Array:
        """The distance, not squared, from each row to each centroid: n x k, worked out in float64."""
        stored, single = self.read(points)
        k = len(self._centroids)
        dtype = np.dtype(dtype)
        if dtype not in (np.float32, np.float64):
            raise TypeError(f"dtype={dtype} cannot hold distances; pass float32 or float64.")
        check_memory(dtype.itemsize * len(stored) * k, "The n x k result of `distances`", "pass the rows in parts")
        table = np.empty((len(stored), k), dtype)
        with _pool_of(workers) as pool:
            self._measurer.fill_distances(self._prepared(stored, pool), table)
        return table[0] if single else table

    def cost(self, points: Any, weights: ArrayLike | None = None, *, workers: int | None = None) -> float:
        """The weighted sum of what the rows cost about their nearest centroids: by default, squared distances."""
        stored, _ = self.read(points)
        weights = weights_for(points, weights)
        factors = None if weights is None else as_weights(weights, len(stored))
        with _pool_of(workers) as pool:
            _, costs = self._measurer.nearest(self._prepared(stored, pool))
        return float((costs if factors is None else costs * factors).sum())

    def outlier_scores(self, points: Any, *, workers: int | None = None) -> Array:
        """For each row, the estimated share of new, ordinary rows of its cluster that lie nearer the centroid."""
        baseline = required(self.baseline)
        ids, distances = self.nearest(points, workers=workers)
        scores = baseline.scores(ids.ravel(), distances.ravel())
        return scores[0] if ids.ndim == 1 else scores

    def drift(self, points: Any, weights: ArrayLike | None = None, *, workers: int | None = None) -> Drift:
        """Whether these rows differ from the training rows, in their distances or in the clusters' shares."""
        baseline = required(self.baseline)
        ids, distances = self.nearest(points, workers=workers)
        return baseline.drift(ids.ravel(), distances.ravel(), weights_for(points, weights), self.names)

    def to_onnx(self, dtype: DTypeLike = np.float64) -> "ModelProto":
        """An ONNX model from `points`, n x d of this type, to `labels` and to `distances`, n x k."""
        return import_module("kmeans_engine.export.model").to_onnx(self, dtype)

    def save(self, file: storage.File) -> None:
        """Write the model as .npz, to exactly this path or to a binary file. A path is replaced atomically."""
        check_named(self._metric)
        storage.write(file, "model", self.entries(), max(self._metric.file_version, 1 if self.encoding is None else 2))

    @classmethod
    def load(cls, file: storage.File) -> "KMeansModel":
        """Read what `save` wrote. Any other content gets a ValueError; nothing is unpickled."""
        with storage.reading(file, "model") as entries:
            return cls.of_entries(entries)

    def entries(self) -> dict[str, Array]:
        """The arrays of its file."""
        known = self._arguments() | {"metric": str(self.metric), "encoding": self.encoding and self.encoding.to_json()}
        del known["baseline"]
        if self.baseline is not None:
            known.update(self.baseline.entries())
        return {name: np.asarray(value) for name, value in known.items() if value is not None}

    @classmethod
    def of_entries(cls, entries: Mapping[str, Array]) -> "KMeansModel":
        optional: dict[str, Any] = {name: entries.get(name) for name in ("sizes", "radii", "weights")}
        optional |= {name: entries[name].tolist() for name in ("columns", "names") if name in entries}
        if "encoding" in entries:
            optional["encoding"] = Encoding.from_json(str(entries["encoding"]))
        optional["baseline"] = Baseline.read(entries, len(entries["centroids"]))
        return cls(entries["centroids"], entries["scale"], metric=str(entries["metric"]), **optional)

    def read(self, points: Any) -> tuple[Rows, bool]:
        """The points as a table of the model's coordinates, and whether they were a single row."""
        if self.columns is None:
            self._metric.check_frame(points)
        if self.encoding is not None:
            points = self.encoding.encode(points)
        return read_matching(points, self.columns, self._centroids.shape[1])

    def _arguments(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _ARGUMENTS}

    def _prepared(self, stored: Rows, pool: WorkerPool) -> RowBlocks:
        """The rows' values are not checked beforehand: one that is not finite shows in its distances."""
        return self._metric.prepared(RowBlocks(stored, pool, self.scale, NO_WEIGHTS, None, self.columns))


def _checked_columns(columns: Sequence[str] | None, d: int, encoding: Encoding | None) -> tuple[str, ...] | None:
    if encoding is not None:
        if len(encoding.coordinates) != d:
            raise ValueError(f"The preparation gives {len(encoding.coordinates)} coordinates, but centroids has {d}.")
        return encoding.names
    return None if columns is None else column_names(columns, d)


def _pool_of(workers: int | None) -> WorkerPool:
    return WorkerPool(default_workers() if workers is None else whole_number("workers", workers))

"""A fitted model."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from kmeans_engine.codebook import Codebook
from kmeans_engine.metrics.names import MetricLike, check_named
from kmeans_engine.monitoring.baseline import Baseline, as_counts, required
from kmeans_engine.monitoring.drift import Drift
from kmeans_engine.preparation.encoding import Encoding
from kmeans_engine.preparation.settings import Preparation
from kmeans_engine.rows.arrays import as_vector
from kmeans_engine.rows.frames import weights_for
from kmeans_engine.runtime import storage
from kmeans_engine.runtime.forks import import_module
from kmeans_engine.runtime.naming import check_distinct, checked_names
from kmeans_engine.runtime.types import Array

if TYPE_CHECKING:
    from onnx import ModelProto

_ARGUMENTS = ("centroids", "scale", "sizes", "radii", "columns", "metric", "weights", "names", "encoding", "baseline")


class KMeansModel(Codebook):
    """Centroids that label new points. Immutable, small, and safe to share between threads.

    `predict`, `assign`, `nearest`, `distances` and `cost` are those of `Codebook`.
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

    sizes: Array | None
    radii: Array | None
    weights: Array | None
    names: tuple[str, ...] | None
    baseline: Baseline | None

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
        super().__init__(centroids, scale, metric, columns, encoding)
        k = len(self.centroids)
        if baseline is not None and baseline.k != k:
            raise ValueError(f"baseline is of {baseline.k} clusters, but there are {k} centroids; pass baseline=None.")
        vars(self).update(
            sizes=None if sizes is None else as_counts("sizes", sizes, k),
            radii=None if radii is None else as_vector("radii", radii, k),
            weights=None if weights is None else as_vector("weights", weights, k),
            names=None if names is None else checked_names(names, k),
            baseline=baseline,
        )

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
        return self.but(baseline=Baseline.of_new_rows(ids.ravel(), distances.ravel(), weights, len(self.centroids)))

    def outlier_scores(self, points: Any, *, workers: int | None = None) -> Array:
        """For each row, the estimated share of new, ordinary rows of its cluster that lie nearer the centroid."""
        baseline = required(self.baseline)
        ids, distances = self.nearest(points, workers=workers)
        scores = baseline.scores(ids.ravel(), distances.ravel())
        return scores[0] if ids.ndim == 1 else scores

    def drift(self, points: Any, weights: ArrayLike | None = None, *, workers: int | None = None) -> Drift:
        """Whether these rows differ from the training rows: in distances, the clusters' shares or category values."""
        baseline = required(self.baseline)
        stored, _ = self.read(points)
        ids, distances = self._nearest(stored, 1, workers)
        unseen = None if self.encoding is None else self.encoding.unseen(stored.table)
        return baseline.drift(ids.ravel(), distances.ravel(), weights_for(points, weights), self.names, unseen)

    def to_onnx(self, dtype: DTypeLike = np.float64) -> "ModelProto":
        """An ONNX model from `points`, n x d of this type, to `labels` and to `distances`, n x k."""
        return import_module("kmeans_engine.export.model").to_onnx(self, dtype)

    def save(self, file: storage.File) -> None:
        """Write the model as .npz, to exactly this path or to a binary file. A path is replaced atomically."""
        check_named(self._metric)
        version = max(self._metric.file_version, 1 if self.encoding is None else 2)
        storage.write(file, "model", self.entries(), version)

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
        """The inverse of `entries`."""
        optional: dict[str, Any] = {name: entries.get(name) for name in ("sizes", "radii", "weights")}
        optional |= {name: entries[name].tolist() for name in ("columns", "names") if name in entries}
        if "encoding" in entries:
            optional["encoding"] = Encoding.from_json(str(entries["encoding"]))
        optional["baseline"] = Baseline.read(entries, len(np.atleast_1d(entries["centroids"])))
        return cls(entries["centroids"], entries["scale"], metric=str(entries["metric"]), **optional)

    def _arguments(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _ARGUMENTS}

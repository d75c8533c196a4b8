"""The stream that users hold: its settings, its lock and its file."""

import os
import threading
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kmeans_engine.clustering import KMeansClustering
from kmeans_engine.engine.policy import PolicyLike, initial_centroids
from kmeans_engine.fitting import refit
from kmeans_engine.fitting.opening import check_room
from kmeans_engine.kernels.update.streaming import WEIGHTS
from kmeans_engine.metrics.names import MetricLike, as_metric
from kmeans_engine.model import KMeansModel
from kmeans_engine.points.compact import UsedColumns
from kmeans_engine.points.local import GivenPoints, LocalPoints
from kmeans_engine.rows.arrays import as_centroids, as_vector
from kmeans_engine.rows.frames import weights_for
from kmeans_engine.rows.kinds import read_rows
from kmeans_engine.runtime import storage
from kmeans_engine.runtime.checks import real_number, whole_number
from kmeans_engine.runtime.types import Array
from kmeans_engine.variants.streaming.start import MergedDraws
from kmeans_engine.variants.streaming.state import StreamState
from kmeans_engine.workers.pool import WorkerPool

_SAVED_STATISTICS = ("weights", "costs", "sizes", "idle")
_KEPT_FROM_A_MODEL = ("scale", "names", "encoding")


class StreamingKMeans:
    """Centroids that follow a stream, in constant memory. Threads may share one.

    As in Spark's streaming k-means, each batch first multiplies the weight of all that came before
    by `decay`: 1 forgets nothing, 0 everything. Each centroid then moves to the weighted mean of
    its past and of the batch's rows nearest to it. Under cosine and haversine, it is the normalised mean of the
    unit vectors. Other metrics have centres that no sum can carry, and are refused.

    The first batch chooses the start: through `policy` if there is one, or else by merging drawn rows.
    While fewer than k distinct rows have come, there are fewer centroids.
    """

    def __init__(
        self,
        k: int,
        decay: float = 1.0,
        *,
        policy: PolicyLike | None = None,
        workers: int | None = None,
        seed: int | None = 0,
        metric: MetricLike = "euclidean",
    ) -> None:
        chosen: dict[str, Any] = {"workers": workers, "policy": MergedDraws() if policy is None else policy}
        self._settings = KMeansClustering(k, seed=seed, metric=metric, **chosen)
        as_metric(metric).check_means("Learning from batches")
        self._decay = real_number("decay", decay, most=1)
        self._state: StreamState | None = None
        self._locks: dict[int, threading.Lock] = {}  # by process, since a fork may copy one that is held

    @classmethod
    def from_model(
        cls, model: KMeansModel, *, k: int | None = None, decay: float = 1.0, workers: int | None = None
    ) -> "StreamingKMeans":
        """A stream that goes on from a model's clusters, with their weights, ids and names.

        It keeps the model's metric, scaling, preparation and columns. With a larger `k`, new clusters follow the old.
        """
        settings = KMeansClustering.from_model(model, **({} if k is None else {"k": k}))
        stream = cls(settings.k, decay, workers=workers, metric=settings.metric)
        stream._state = StreamState.after_model(model)
        return stream

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_locks": {}}

    def __repr__(self) -> str:
        return f"StreamingKMeans({self.k}, decay={self.decay})"

    @property
    def k(self) -> int:
        return self._settings.k

    @property
    def decay(self) -> float:
        return self._decay

    @property
    def model(self) -> KMeansModel:
        """The centroids as they stand. Later updates do not change the model that this returns."""
        return self._started().model

    @property
    def weights(self) -> Array:
        """The weight that each cluster remembers."""
        return self._started().statistics[WEIGHTS].copy()

    def update(self, batch: Any, weights: ArrayLike | None = None) -> "StreamingKMeans":
        """Learn from a batch of rows. A frame's columns are matched by name. A refused batch changes nothing."""
        with self._lock(), WorkerPool(self._settings.workers) as pool:
            self._take(self._read(batch, weights, pool))
        return self

    def save(self, file: storage.File) -> None:
        """Write all that `load` needs to go on exactly as this stream would. A path is replaced atomically."""
        state = self._started()
        arrays = {"centroids": state.whole_centroids, **dict(zip(_SAVED_STATISTICS, state.statistics, strict=False))}
        if state.columns is not None:
            arrays["columns"] = np.array(state.columns)
        if state.used is not None:
            arrays["used"] = state.used.indices
        if state.origin is not None:
            arrays |= {name: entry for name, entry in state.model.entries().items() if name in _KEPT_FROM_A_MODEL}
        entries = {"k": self.k, "decay": self.decay, "metric": str(state.metric), **arrays}
        storage.write(file, "stream", entries, max(state.metric.file_version, 1 if state.origin is None else 2))

    @classmethod
    def load(cls, file: storage.File, *, workers: int | None = None) -> "StreamingKMeans":
        """Read what `save` wrote. Any other content gets a ValueError; nothing is unpickled."""
        workers = None if workers is None else whole_number("workers", workers)
        with storage.reading(file, "stream") as entries:
            centroids = as_centroids("centroids", entries["centroids"])
            k = whole_number("k", storage.single(entries, "k"), len(centroids))
            metric = str(entries["metric"])
            stream = cls(k, storage.single(entries, "decay"), workers=workers, metric=metric)
            statistics = np.array([as_vector(name, entries[name], len(centroids)) for name in _SAVED_STATISTICS])
            checked = KMeansModel.of_entries({"scale": as_metric(metric).scale(centroids.shape[1]), **entries})
            origin = checked if "scale" in entries else None
            state = StreamState.of(centroids, statistics, checked.columns, as_metric(metric), origin)
            stream._state = _in_columns(state, entries["used"]) if "used" in entries else state
            return stream

    def _lock(self) -> threading.Lock:
        return self._locks.setdefault(os.getpid(), threading.Lock())

    def _read(self, batch: Any, weights: ArrayLike | None, pool: WorkerPool) -> LocalPoints:
        state = self._state
        weights = weights_for(batch, weights)
        if state and state.origin:
            return refit.scaled_as(state.origin, refit.points_for(state.origin, batch, weights, pool))
        if state and state.columns:
            batch, _ = read_rows(batch, state.columns)
        return GivenPoints(batch, weights, metric=self._settings.metric, pool=pool)

    def _take(self, points: LocalPoints) -> None:
        state = self._state or self._first_state(points)
        if points.dimension != (d := state.dimension):
            raise ValueError(f"batch has {points.dimension} columns, but the stream has {d}; pass rows that wide.")
        state, points = state.meeting(points)
        self._state = state.filled_to(self.k, points).after(points, self._decay)

    def _started(self) -> StreamState:
        if self._state is None:
            raise ValueError("The stream has no centroids yet; call update(batch) first.")
        return self._state

    def _first_state(self, points: LocalPoints) -> StreamState:
        check_room(points, self.k)
        rng = np.random.default_rng(self._settings.seed)
        return StreamState.starting(initial_centroids(self._settings.policy, self.k, points, rng), points)


def _in_columns(state: StreamState, indices: Array) -> StreamState:
    """The state in the columns that its file lists. Sums are rounded by the places of their terms, so that counts."""
    d = state.dimension
    listed = indices.dtype == np.uint32 and indices.ndim == 1 and len(indices) > 0
    if listed and indices[-1] < d and (indices[:-1] < indices[1:]).all():
        used = UsedColumns(np.array(indices), d)
        centroids = used.taken(state.centroids)
        if np.count_nonzero(centroids) == np.count_nonzero(state.centroids):
            return replace(state, centroids=centroids, used=used)
    raise ValueError("used must be ascending columns, as uint32, outside which the centroids are zero.")

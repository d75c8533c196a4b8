"""k-means on batches as they arrive."""

import os
import threading
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kmeans_engine import storage
from kmeans_engine.assignment import Assignment
from kmeans_engine.checks import real_number, whole_number
from kmeans_engine.clustering import KMeansClustering
from kmeans_engine.controller import run_until
from kmeans_engine.convergence.criteria import MaxIterations
from kmeans_engine.forks import cached_property
from kmeans_engine.kernels.jit import Array
from kmeans_engine.limits import check_fit
from kmeans_engine.lloyd import Lloyd
from kmeans_engine.model import KMeansModel
from kmeans_engine.multiset import MergedMultiset
from kmeans_engine.points.arrays import as_centroids, as_vector
from kmeans_engine.points.frames import is_frame, read_frame
from kmeans_engine.points.point_set import PointSet
from kmeans_engine.policies.base import PolicyLike, filled, initial_centroids
from kmeans_engine.pool import CalculatorPool

_DEAD_SHARE = 1e-8
_IDLE_ROWS = 10
"""A cluster is dead once it weighs under that share of the heaviest, and k times this many rows have passed it by."""

_VECTORS = ("weights", "costs", "sizes", "idle")
"""What a state has one number of for each cluster."""


@dataclass(frozen=True)
class _State:
    """All that a stream remembers."""

    centroids: Array
    weights: Array  # decayed
    costs: Array  # decayed, about the centroid
    sizes: Array  # rows taken
    idle: Array  # rows seen since the cluster last took one
    columns: tuple[str, ...] | None  # of the first batch, if it was a frame
    metric: str

    def padded(self, centroids: Array) -> "_State":
        """With these centroids, of which the last ones are new."""
        extra = np.zeros(len(centroids) - len(self.weights))
        return replace(self, centroids=centroids, **{name: np.r_[getattr(self, name), extra] for name in _VECTORS})

    @cached_property
    def model(self) -> KMeansModel:
        squares = np.divide(self.costs, self.weights, out=np.zeros(len(self.costs)), where=self.weights > 0)
        radii = squares if self.metric == "cosine" else np.sqrt(squares)
        return KMeansModel(self.centroids, None, self.sizes, radii, self.columns, self.metric)


class StreamingKMeans:
    """Centroids that follow a stream, in constant memory. Threads may share one.

    As in Spark's streaming k-means, each batch first multiplies the weight of all that came before
    by `decay`: 1 forgets nothing, 0 everything. Each centroid then moves to the weighted mean of
    its past and of the batch's rows nearest to it. Under cosine, each of the three has unit length.

    The first batch chooses the start: through `policy` if there is one, or else by a short fit.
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
        metric: str = "euclidean",
    ) -> None:
        chosen: dict[str, Any] = {"workers": workers} | ({} if policy is None else {"policy": policy})
        self._settings, self._fits_first = KMeansClustering(k, seed=seed, metric=metric, **chosen), policy is None
        self._decay = real_number("decay", decay, most=1)
        self._state: _State | None = None
        self._locks: dict[int, threading.Lock] = {}  # by process, since a fork may copy one that is held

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
        return self._started().weights.copy()

    def update(self, batch: Any, weights: ArrayLike | None = None) -> "StreamingKMeans":
        """Learn from a batch of rows. A frame's columns are matched by name. A refused batch changes nothing."""
        with self._locks.setdefault(os.getpid(), threading.Lock()), CalculatorPool(self._settings.workers) as pool:
            if self._state and self._state.columns and is_frame(batch):
                batch, _ = read_frame(batch, self._state.columns)
            points = PointSet(batch, weights, metric=self._settings.metric, pool=pool)
            state = self._state or self._first_state(points)
            if points.dimension != (d := state.centroids.shape[1]):
                raise ValueError(f"batch has {points.dimension} columns, but the stream has {d}; pass rows that wide.")
            if len(state.centroids) < self.k:
                state = state.padded(filled(state.centroids, self.k, points))
            self._state = self._absorb(state, points)
        return self

    def save(self, file: storage.File) -> None:
        """Write all that `load` needs to go on exactly as this stream would. A path is replaced atomically."""
        state = self._started()
        arrays = {
            name: value for name in ("centroids", *_VECTORS, "columns") if (value := getattr(state, name)) is not None
        }
        storage.write(file, "stream", {"k": self.k, "decay": self.decay, "metric": state.metric, **arrays})

    @classmethod
    def load(cls, file: storage.File, *, workers: int | None = None) -> "StreamingKMeans":
        """Read what `save` wrote. Any other content gets a ValueError; nothing is unpickled."""
        workers = None if workers is None else whole_number("workers", workers)
        with storage.reading(file, "stream") as entries:
            centroids = as_centroids("centroids", entries["centroids"])
            k, metric = whole_number("k", entries["k"].item(), len(centroids)), str(entries["metric"])
            stream = cls(k, entries["decay"].item(), workers=workers, metric=metric)
            vectors = {name: as_vector(name, entries[name], len(centroids)) for name in _VECTORS}
            checked = KMeansModel(centroids, columns=entries["columns"].tolist() if "columns" in entries else None)
            stream._state = _State(centroids, columns=checked.columns, metric=metric, **vectors)
            return stream

    def _started(self) -> _State:
        if self._state is None:
            raise ValueError("The stream has no centroids yet; call update(batch) first.")
        return self._state

    def _first_state(self, points: PointSet) -> _State:
        check_fit(len(points), points.dimension, self.k, sparse=points.sparse)
        centroids = initial_centroids(self._settings.policy, self.k, points, np.random.default_rng(self._settings.seed))
        if self._fits_first:
            run_until(lloyd := Lloyd(points, centroids), MaxIterations(10))
            centroids = lloyd.centroids
        vectors = {name: np.zeros(len(centroids)) for name in _VECTORS}
        return _State(points.projected(centroids), columns=points.columns, metric=points.metric, **vectors)

    def _absorb(self, state: _State, points: PointSet) -> _State:
        assignment = Assignment(points, state.centroids, once=True)
        batch = MergedMultiset(state.centroids, points)
        for local in assignment.assign(state.centroids, batch.origins):
            batch.merge(local)
        means = assignment.place(batch, state.centroids, to_means=True)
        counts, fresh, past = batch.counts, batch.weights, state.weights * self.decay
        weights, gaps = past + fresh, means.centroids - state.centroids
        past_shares = past / np.maximum(weights, 5e-324)
        centroids = means.centroids - past_shares[:, None] * gaps
        if points.metric == "cosine":  # where past and present cancel out, the present wins
            centroids = points.projected(
                np.where(np.abs(centroids).max(axis=1)[:, None] > 1e-12, centroids, means.centroids)
            )
        between = np.einsum("ij,ij->i", gaps, gaps) * (points.scale[0] ** 2 * fresh * past_shares)
        costs = state.costs * self.decay + means.costs + between
        sizes, idle = state.sizes + counts, (state.idle + len(points)) * (counts == 0)
        if means.empty and (dead := (weights < _DEAD_SHARE * weights.max()) & (idle >= _IDLE_ROWS * self.k)).any():
            rows, _ = assignment.squares(centroids).largest(dead.sum())
            refilled = np.flatnonzero(dead)[: len(rows)]
            centroids[refilled] = points.take(rows)
            weights[refilled] = costs[refilled] = sizes[refilled] = idle[refilled] = 0
        return _State(centroids, weights, costs, sizes, idle, state.columns, state.metric)

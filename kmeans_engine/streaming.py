"""k-means on batches as they arrive."""

import threading
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kmeans_engine import storage
from kmeans_engine.assignment import Assignment
from kmeans_engine.checks import real_number
from kmeans_engine.clustering import KMeansClustering
from kmeans_engine.controller import run_until
from kmeans_engine.convergence.criteria import MaxIterations
from kmeans_engine.kernels.jit import Array
from kmeans_engine.lloyd import Lloyd
from kmeans_engine.model import KMeansModel
from kmeans_engine.multiset import MergedMultiset
from kmeans_engine.points.arrays import as_centroids, as_vector
from kmeans_engine.points.point_set import PointSet
from kmeans_engine.policies.base import SelectInitialCentroidsPolicy, filled, initial_centroids
from kmeans_engine.pool import CalculatorPool

_DEAD_SHARE = 1e-8
_IDLE_ROWS = 10
"""A cluster is dead once it weighs under that share of the heaviest, and k times this many rows have passed it by."""


@dataclass(frozen=True)
class _State:
    """All that a stream remembers. Each array but the first has one number a cluster."""

    centroids: Array
    weights: Array  # decayed
    costs: Array  # decayed, about the centroid
    sizes: Array  # rows taken
    idle: Array  # rows seen since the cluster last took one

    def padded(self, centroids: Array) -> "_State":
        """With these centroids, of which the last ones are new."""
        extra = np.zeros(len(centroids) - len(self.weights))
        return _State(centroids, *(np.r_[old, extra] for old in (self.weights, self.costs, self.sizes, self.idle)))

    @cached_property
    def model(self) -> KMeansModel:
        squares = np.divide(self.costs, self.weights, out=np.zeros(len(self.costs)), where=self.weights > 0)
        return KMeansModel(self.centroids, sizes=self.sizes, radii=np.sqrt(squares))


class StreamingKMeans:
    """Centroids that follow a stream, in constant memory. Threads may share one.

    As in Spark's streaming k-means, each batch first multiplies the weight of all that came before
    by `decay`: 1 forgets nothing, 0 everything. Each centroid then moves to the weighted mean of
    its past and of the batch's rows nearest to it.

    The first batch chooses the start: through `policy` if there is one, or else by a short fit.
    While fewer than k distinct rows have come, there are fewer centroids.
    """

    def __init__(
        self,
        k: int,
        decay: float = 1.0,
        *,
        policy: SelectInitialCentroidsPolicy | None = None,
        workers: int | None = None,
        seed: int | None = 0,
    ) -> None:
        chosen: dict[str, Any] = {"workers": workers} | ({} if policy is None else {"policy": policy})
        self._settings, self._fits_first = KMeansClustering(k, seed=seed, **chosen), policy is None
        self._decay = real_number("decay", decay, most=1)
        self._state: _State | None = None
        self._lock = threading.Lock()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_lock"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.Lock())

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

    def update(self, batch: ArrayLike, weights: ArrayLike | None = None) -> "StreamingKMeans":
        """Learn from a batch of rows. One that is refused changes nothing."""
        with self._lock, CalculatorPool(self._settings.workers) as pool:
            points = PointSet(batch, weights, pool=pool)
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
        arrays = {field.name: getattr(state, field.name) for field in fields(state)}
        storage.write(file, "stream", {"k": self.k, "decay": self.decay, **arrays})

    @classmethod
    def load(cls, file: storage.File, *, workers: int | None = None) -> "StreamingKMeans":
        with storage.reading(file, "stream") as entries:
            stream = cls(entries["k"].item(), entries["decay"].item(), workers=workers)
            centroids = as_centroids("centroids", entries["centroids"])
            vectors = (as_vector(field.name, entries[field.name], len(centroids)) for field in fields(_State)[1:])
            stream._state = _State(centroids, *vectors)
            return stream

    def _started(self) -> _State:
        if self._state is None:
            raise ValueError("The stream has no centroids yet; call update(batch) first.")
        return self._state

    def _first_state(self, points: PointSet) -> _State:
        centroids = initial_centroids(self._settings.policy, self.k, points, np.random.default_rng(self._settings.seed))
        if self._fits_first:
            run_until(lloyd := Lloyd(points, centroids), MaxIterations(10))
            centroids = lloyd.centroids
        return _State(centroids, *np.zeros((4, len(centroids))))

    def _absorb(self, state: _State, points: PointSet) -> _State:
        assignment, batch = (
            Assignment(points, state.centroids, once=True),
            MergedMultiset(state.centroids, points),
        )
        for local in assignment.assign(state.centroids, batch.origins):
            batch.merge(local)
        means, counts, fresh = batch.place(state.centroids, to_means=True), batch.counts, batch.weights
        weights = state.weights * self.decay + fresh
        shares, gaps = fresh / np.maximum(weights, 5e-324), means.centroids - state.centroids
        centroids = means.centroids - (1 - shares)[:, None] * gaps
        between = np.einsum("ij,ij->i", gaps, gaps) * fresh * (1 - shares)
        costs = state.costs * self.decay + np.fmax(means.costs, 0) + between  # a stale cost is too small to matter
        sizes, idle = state.sizes + counts, (state.idle + len(points)) * (counts == 0)
        if (
            means.empty
            and (dead := np.flatnonzero((weights < _DEAD_SHARE * weights.max()) & (idle >= _IDLE_ROWS * self.k))).size
        ):
            rows, _ = assignment.squares(centroids).largest(len(dead))
            dead = dead[: len(rows)]
            centroids[dead] = points.take(rows)
            weights[dead] = costs[dead] = sizes[dead] = idle[dead] = 0
        return _State(centroids, weights, costs, sizes, idle)

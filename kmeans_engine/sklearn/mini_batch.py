"""scikit-learn's MiniBatchKMeans."""

import math
import warnings
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any, Self

import numpy as np

from kmeans_engine.clustering import KMeansClustering
from kmeans_engine.engine.policy import initial_centroids
from kmeans_engine.model import KMeansModel
from kmeans_engine.points.labelling import Labelling, nearest_labels
from kmeans_engine.points.point_set import PointSet
from kmeans_engine.policies.given import GivenCentroids
from kmeans_engine.runtime.checks import real_number, whole_number
from kmeans_engine.sklearn.base import CentroidEstimator
from kmeans_engine.sklearn.parameters import check_choice, mean_variance, weights_for
from kmeans_engine.variants.streaming.batch import Batch
from kmeans_engine.variants.streaming.state import StreamState
from kmeans_engine.variants.streaming.stream import StreamingKMeans
from kmeans_engine.workers.pool import CalculatorPool


class MiniBatchKMeans(CentroidEstimator):
    """A `StreamingKMeans` with the parameters and attributes of `sklearn.cluster.MiniBatchKMeans`.

    `init`, `workers` and `metric` are as in `KMeans`. `reassignment_ratio` changes nothing: the stream moves
    a centre only once it is idle and worth little.
    """

    _RANDOM_STARTS = 3

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "k-means++",
        max_iter: int = 100,
        batch_size: int = 1024,
        verbose: int = 0,
        compute_labels: bool = True,
        random_state: Any = None,
        tol: float = 0.0,
        max_no_improvement: int | None = 10,
        init_size: int | None = None,
        n_init: int | str = "auto",
        reassignment_ratio: float = 0.01,
        workers: int | None = None,
        metric: str = "euclidean",
    ) -> None:
        self.n_clusters, self.init, self.n_init, self.max_iter, self.tol = n_clusters, init, n_init, max_iter, tol
        self.batch_size, self.init_size, self.max_no_improvement = batch_size, init_size, max_no_improvement
        self.verbose, self.random_state, self.compute_labels = verbose, random_state, compute_labels
        self.reassignment_ratio, self.workers, self.metric = reassignment_ratio, workers, metric

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Start afresh, and learn from batches drawn from `X` in proportion to weight. `y` is ignored."""
        X = self._checked(X, reset=True)
        settings, weights = KMeansClustering(**self._shared_settings(X)), weights_for(sample_weight, X.shape[0])
        rng = np.random.default_rng(settings.seed)
        with settings.open(X, weights) as points:
            self._stream = self._new_stream(settings, points, rng)
            n, size = len(points), min(self.batch_size, len(points))
            states = map(self._stream.absorb, islice(_batches(points, size, rng), self.max_iter * n // size))
            least_shift = self.tol and self.tol * mean_variance(Batch(points.source, points))
            self.n_steps_, batch_cost, last = self._learn(states, min(1.0, 2 * size / (n + 1)), least_shift)
            self.n_iter_, self.inertia_ = math.ceil(self.n_steps_ * size / n), batch_cost * points.total_weight / size
            return self._publish(last, points, X.dtype)

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn from `X` as one batch. `y` is ignored."""
        started = hasattr(self, "_stream")
        X = self._checked(X, reset=not started)
        with CalculatorPool(self._workers) as pool:
            points = PointSet(X, weights_for(sample_weight, X.shape[0]), metric=self.metric, pool=pool)
            if not started:
                settings = replace(KMeansClustering(**self._shared_settings(X)), restarts=1)
                self._stream = self._new_stream(settings, points, np.random.default_rng(settings.seed))
                self.n_steps_ = 0
            state, self.n_steps_ = self._stream.absorb(points), self.n_steps_ + 1
            return self._publish(state, points, X.dtype)

    @property
    def _model(self) -> KMeansModel:  # type: ignore[override]
        """Built only when it is asked for: on wide rows that takes longer than a step."""
        return self._stream.model

    def _new_stream(self, settings: KMeansClustering, points: PointSet, rng: np.random.Generator) -> StreamingKMeans:
        """A stream from the best of `n_init` starts on `init_size` rows."""
        check_choice("compute_labels", self.compute_labels, True, False)
        real_number("reassignment_ratio", self.reassignment_ratio)
        if self.max_no_improvement is not None:
            whole_number("max_no_improvement", self.max_no_improvement, least=0)
        if (size := self._init_rows()) < len(points):
            points = next(_batches(points, size, rng))
        starts = [initial_centroids(settings.policy, settings.k, points, rng) for _ in range(settings.restarts)]
        best = starts[0] if len(starts) == 1 else min(starts, key=lambda start: points.nearest(start).total)
        return StreamingKMeans(settings.k, policy=GivenCentroids(best), workers=settings.workers, metric=self.metric)

    def _init_rows(self) -> int:
        size = 3 * whole_number("batch_size", self.batch_size)
        if self.init_size is not None and (size := whole_number("init_size", self.init_size)) < self.n_clusters:
            message = f"init_size={size} should be larger than n_clusters={self.n_clusters}; 3 x n_clusters is used."
            warnings.warn(message, RuntimeWarning, stacklevel=4)
        return size if size >= self.n_clusters else 3 * self.n_clusters

    def _learn(
        self, states: Iterator[StreamState], smoothing: float, least_shift: float
    ) -> tuple[int, float, StreamState]:
        """Go on until the centres or a batch's smoothed cost settle. Returns the steps, that cost and the state."""
        best_step, smoothed, lowest = 0, 0.0, math.inf
        for step, state in enumerate(states, start=1):
            cost = state.batch_cost
            smoothed = cost if step <= 2 else smoothed + smoothing * (cost - smoothed)
            if self.verbose:
                print(f"step {step}: cost of the batch {cost:.8g}, smoothed {smoothed:.8g}")
            if step == 1:  # its cost is not comparable with the others
                continue
            if smoothed < lowest:
                lowest, best_step = smoothed, step
            stalled = self.max_no_improvement is not None and step - best_step >= self.max_no_improvement
            if stalled or (least_shift and state.total_shift <= least_shift):
                break
        return step, smoothed, state

    def _publish(self, state: StreamState, points: PointSet, dtype: np.dtype) -> Self:
        """Repeats make up any shortfall of centres: ties go to the first, so they stay empty."""
        centroids = state.centroids
        self.cluster_centers_ = centroids[np.arange(self.n_clusters) % len(centroids)].astype(dtype, copy=False)
        if self.compute_labels:
            labelling = Labelling(points, nearest_labels(points, centroids), centroids)
            self.labels_, self.inertia_ = labelling.labels, float(labelling.costs.sum())
        return self


def _batches(points: PointSet, size: int, rng: np.random.Generator) -> Iterator[Batch]:
    """One batch after another, drawn with replacement. Weights are added up once for all of them."""
    ends = np.cumsum(points.given_weights)
    while True:
        shares = rng.random(size)
        rows = np.searchsorted(ends, (1 - shares) * ends[-1]) if len(ends) else (shares * len(points)).astype(np.int64)
        yield Batch(points.source.part(rows), points)

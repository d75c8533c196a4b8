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
from kmeans_engine.fitting.opening import check_room
from kmeans_engine.metrics.names import MetricLike
from kmeans_engine.model import KMeansModel
from kmeans_engine.points.local import GivenPoints, LocalPoints
from kmeans_engine.rows import passes
from kmeans_engine.runtime.checks import real_number, whole_number
from kmeans_engine.runtime.types import Array
from kmeans_engine.sklearn.base import CentroidEstimator, padded
from kmeans_engine.sklearn.parameters import check_choice, mean_variance, weights_for
from kmeans_engine.variants.streaming.state import StreamState
from kmeans_engine.workers.pool import WorkerPool


class MiniBatchKMeans(CentroidEstimator):
    """Streaming k-means with the parameters and attributes of `sklearn.cluster.MiniBatchKMeans`.

    `init`, `workers` and `metric` are as in `KMeans`. `reassignment_ratio` changes nothing: a centre is
    moved to other rows only once it is idle and worth little.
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
        metric: MetricLike = "euclidean",
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.max_iter = max_iter
        self.batch_size = batch_size
        self.verbose = verbose
        self.compute_labels = compute_labels
        self.random_state = random_state
        self.tol = tol
        self.max_no_improvement = max_no_improvement
        self.init_size = init_size
        self.n_init = n_init
        self.reassignment_ratio = reassignment_ratio
        self.workers = workers
        self.metric = metric

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Start afresh, and learn from batches drawn from `X` in proportion to weight. `y` is ignored."""
        X = self._checked(X, reset=True)
        settings = KMeansClustering(**self._shared_settings(X))
        rng = np.random.default_rng(settings.seed)
        with settings.open(X, weights_for(sample_weight, X.shape[0])) as points:
            unweighted = points.holding(points.blocks.stored)
            least_shift = self.tol * mean_variance(unweighted) if self.tol else 0.0
            state, points = self._first_state(settings, points, rng).meeting(points)
            n = len(points)
            size = min(self.batch_size, n)
            batches = islice(_batches(points, size, rng), self.max_iter * n // size)
            smoothing = min(1.0, 2 * size / (n + 1))
            state, steps, batch_cost = self._learn(state, batches, smoothing, least_shift)
            self.n_steps_ = steps
            self.n_iter_ = math.ceil(steps * size / n)
            self.inertia_ = batch_cost * points.total_weight / size
            return self._publish(state, settings.k, points, X)

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn from `X` as one batch, going on from `cluster_centers_` if there are any. `y` is ignored."""
        started = self.__sklearn_is_fitted__()
        X = self._checked(X, reset=not (started and hasattr(self, "n_features_in_")))
        with WorkerPool(self._workers) as pool:
            points = GivenPoints(X, weights_for(sample_weight, X.shape[0]), metric=self.metric, pool=pool)
            if started:
                state, k = self._resumed_state(points)
            else:
                settings = replace(KMeansClustering(**self._shared_settings(X)), restarts=1)
                state = self._first_state(settings, points, np.random.default_rng(settings.seed))
                k = settings.k
            state, batch = state.meeting(points)
            state = state.filled_to(k, batch).after(batch, decay=1.0)
            self.n_steps_ = getattr(self, "n_steps_", 0) + 1
            return self._publish(state, k, batch, X)

    @property
    def _model(self) -> KMeansModel:  # type: ignore[override]
        """Built only when it is asked for: on wide rows that takes longer than a step."""
        if len(self._state.centroids) == self._k:
            return self._state.model
        return KMeansModel(self._fitted_centroids(), metric=self._state.metric)

    def _fitted_centroids(self) -> Array:
        return padded(self._state.whole_centroids, self._k)

    def _first_state(self, settings: KMeansClustering, points: LocalPoints, rng: np.random.Generator) -> StreamState:
        """The best of `n_init` starts on `init_size` rows, with no weight yet."""
        check_room(points, settings.k)
        check_choice("compute_labels", self.compute_labels, True, False)
        real_number("reassignment_ratio", self.reassignment_ratio)
        if self.max_no_improvement is not None:
            whole_number("max_no_improvement", self.max_no_improvement, least=0)
        size = self._init_rows()
        if size < len(points):
            points = next(_batches(points, size, rng))
        starts = [initial_centroids(settings.policy, settings.k, points, rng) for _ in range(settings.restarts)]
        best = starts[0] if len(starts) == 1 else min(starts, key=lambda start: points.nearest(start).total)
        return StreamState.starting(best, points)

    def _resumed_state(self, points: LocalPoints) -> tuple[StreamState, int]:
        """The last state, at the centres that the user has since assigned, if any; and how many it should have.

        As in scikit-learn, each centre keeps the weight of the one whose place it takes. Another number of
        centres, or of columns, starts with no weight.
        """
        assigned = self._assigned_centers()
        if assigned is not None and assigned.shape[1] != points.dimension:
            raise ValueError(
                f"cluster_centers_ has {assigned.shape[1]} columns, but X has {points.dimension}; "
                "assign centres of that width, or call fit."
            )
        last = getattr(self, "_state", None)
        if assigned is not None and (last is None or assigned.shape != (self._k, last.dimension)):
            return StreamState.starting(assigned, points), len(assigned)
        assert last is not None
        if last.metric != points.metric:
            raise ValueError(
                f"metric={self.metric!r}, but learning began with {str(last.metric)!r}; keep that, or call fit."
            )
        if assigned is None:
            return last, self._k
        return StreamState.of(points.metric.projected(assigned), last.statistics, last.columns, last.metric), self._k

    def _init_rows(self) -> int:
        size = 3 * whole_number("batch_size", self.batch_size)
        if self.init_size is not None:
            size = whole_number("init_size", self.init_size)
            if size < self.n_clusters:
                message = (
                    f"init_size={size} should be larger than n_clusters={self.n_clusters}. Setting it to "
                    "min(3*n_clusters, n_samples) for this fit; raise it, or leave it out."
                )
                warnings.warn(message, RuntimeWarning, stacklevel=4)
        return size if size >= self.n_clusters else 3 * self.n_clusters

    def _learn(
        self, state: StreamState, batches: Iterator[LocalPoints], smoothing: float, least_shift: float
    ) -> tuple[StreamState, int, float]:
        """Go on until the centres or a batch's smoothed cost settle. Returns the state, the steps and that cost."""
        smoothed = 0.0
        lowest = math.inf
        best_step = 0
        for step, batch in enumerate(batches, start=1):
            state = state.filled_to(self.n_clusters, batch).after(batch, decay=1.0, spend=step > 1)
            cost = state.batch_cost
            smoothed = cost if step <= 2 else smoothed + smoothing * (cost - smoothed)
            if self.verbose:
                print(f"step {step}: cost of the batch {cost:.8g}, smoothed {smoothed:.8g}")
            if step == 1:  # its cost is that of the start, which says nothing of progress
                continue
            if smoothed < lowest:
                lowest = smoothed
                best_step = step
            stalled = self.max_no_improvement is not None and step - best_step >= self.max_no_improvement
            if stalled or (least_shift and state.total_shift <= least_shift):
                break
        return state, step, smoothed

    def _publish(self, state: StreamState, k: int, points: LocalPoints, X: Any) -> Self:
        """Keep the state, and set the attributes that users read. The state has met the points."""
        self._state = state
        self._k = k
        self._publish_centers(X)
        if self.compute_labels:
            self.labels_ = passes.labels(points.blocks, state.centroids)
            costs = passes.squares(points.blocks, state.centroids, self.labels_)
            self.inertia_ = float((costs * points.given_weights if points.weighted else costs).sum())
        return self


def _batches(points: LocalPoints, size: int, rng: np.random.Generator) -> Iterator[LocalPoints]:
    """One batch after another, drawn with replacement in proportion to weight. Equal weights draw as none do."""
    running_weight = np.cumsum(points.given_weights)
    while True:
        shares = rng.random(size)
        if points.weighted:
            rows = np.searchsorted(running_weight[:-1], shares * running_weight[-1], side="right")
        else:
            rows = (shares * len(points)).astype(np.int64)
        yield points.holding(points.blocks.stored.part(rows))

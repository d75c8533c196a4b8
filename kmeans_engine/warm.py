"""Calls that between them reach every kernel. A build compiles the signatures that they use: `make signatures`."""

from importlib.util import find_spec
from typing import Any

import numpy as np

from kmeans_engine.clustering import KMeansClustering
from kmeans_engine.convergence.criteria import MaxIterations
from kmeans_engine.engine.calculator import CentroidCalculator
from kmeans_engine.evaluation.scores import squared_silhouette_score
from kmeans_engine.metrics.metric import Metric
from kmeans_engine.model import KMeansModel
from kmeans_engine.policies.optimal import Optimal
from kmeans_engine.policies.parallel import KMeansParallel
from kmeans_engine.policies.plus_plus import KMeansPlusPlus
from kmeans_engine.refinement.breathing import Breathing
from kmeans_engine.rows.arrays import read_only
from kmeans_engine.rows.frames import in_c_order
from kmeans_engine.runtime.forks import import_module
from kmeans_engine.runtime.types import Array
from kmeans_engine.size_limits.limits import SizeLimits
from kmeans_engine.variants.bisecting import BisectingKMeansClustering
from kmeans_engine.variants.streaming.stream import StreamingKMeans
from kmeans_engine.workers.crew import Crew

_SHAPES = [
    (100, 4, 3),
    (100, 20, 3),
    (8000, 20, 3),
    (70_000, 2, 3),
    (8000, 2, 700),
    (8000, 12, 40),
    (3000, 160, 40),
    (3000, 160, 100),
]
"""Rows, columns and k that between them reach every screen."""


class _Plugin(CentroidCalculator):
    """Any subclass needs the same kernels."""


class _PluginMetric(Metric):
    """So does any metric in Python."""

    def costs(self, rows: Array, centroids: Array) -> Array:
        return np.square(rows[:, None] - centroids).sum(axis=2)

    def centre(self, rows: Array, weights: Array) -> Array:
        return np.average(rows, axis=0, weights=weights)


def warm_up() -> None:
    """Compile the kernels that fits and models use, or load them from the cache, so that no later call waits."""
    rng = np.random.default_rng(0)
    for dtype in (np.float32, np.float64):
        for metric in ("euclidean", "cosine"):
            _use_dense(rng, dtype, metric)
            if find_spec("scipy"):
                _use_sparse(rng.random((40_000, 4), dtype), metric)
        for other in ("manhattan", "haversine", _PluginMetric()):
            _use_metric(rng.random((300, 2), dtype), other)
        in_c_order(rng.random((100, 100), dtype).T)
        KMeansClustering(2, standardize=True).fit(rng.random((100, 2), dtype))
        for d in (2, 20):
            tables = rng.random((3, 20, d), dtype)
            KMeansClustering(2).fit_many([*tables, *read_only(tables)])
    narrow = rng.integers(100, size=(2000, 20), dtype=np.int8)
    KMeansClustering(2, stop=MaxIterations(1)).fit(narrow).model.distances(narrow)
    KMeansClustering(2, policy=Optimal()).fit(rng.random((2000, 1)))
    _use_threads()


def _use_threads() -> None:
    """On one CPU no fit starts a thread, but an image that is warmed up there may run on more."""
    crew = Crew(2)
    try:
        crew.grow(2)
    finally:
        crew.end()


def _use_dense(rng: np.random.Generator, dtype: Any, metric: str) -> None:
    for n, d, k in _SHAPES:
        _use(rng.random((n, d), dtype), k, metric)
    _use_limits(rng.random((3000, 40), dtype), metric)
    for k, d in ((1100, 2), (3000, 192)):  # a tree of two levels, and a shortlist
        KMeansModel(rng.random((k, d)), metric=metric).predict(rng.random((600, d), dtype))


def _use_sparse(values: Array, metric: str) -> None:
    sparse = import_module("scipy.sparse")
    points = sparse.csr_array(values)
    _use(points, 3, metric)
    _use_limits(points[:300], metric)
    _measure(KMeansClustering(3, metric=metric).fit(points[:300]).model, points)
    KMeansClustering(3, metric=metric).fit(sparse.eye(9, 9999))


def _use_metric(points: Array, metric: str | Metric) -> None:
    model = KMeansClustering(3, metric=metric).fit(points).model
    _measure(model, points)
    model.predict(np.tile(points, (100, 1)))
    model.nearest(points, 2)
    _use_limits(points, metric)


def _measure(model: KMeansModel, points: Any) -> None:
    model.predict(points)
    for dtype in (np.float32, np.float64):
        model.distances(points, dtype=dtype)


def _use_limits(points: Any, metric: str | Metric) -> None:
    weights = np.linspace(1, 2, points.shape[0])
    for limits in (SizeLimits.equal(), SizeLimits(max_weight=1.01 * weights.sum() / 8)):
        KMeansClustering(8, stop=MaxIterations(2), metric=metric, size_limits=limits).fit(points, weights)


def _use(points: Any, k: int, metric: str) -> None:
    result = KMeansClustering(k, stop=MaxIterations(2), metric=metric).fit(points)
    model = result.model
    KMeansClustering(2, stop=MaxIterations(1), metric=metric, calculator=_Plugin).fit(result.points.subset(range(50)))
    squared_silhouette_score(points, result.labels, metric=metric)
    for policy in (KMeansParallel(), KMeansPlusPlus(trials=2)):
        KMeansClustering(k, policy=policy, stop=MaxIterations(1), metric=metric).fit(points)
    KMeansClustering(2, stop=MaxIterations(1), metric=metric, refine=Breathing()).fit(points[:100])
    BisectingKMeansClustering(3, metric=metric).fit(points)
    StreamingKMeans(min(k, 40), metric=metric).update(points)
    model.nearest(points)
    model.nearest(points[:1])
    model.nearest(points[:1], 2)
    _measure(model, points[:1])

"""Compiling ahead of time."""

from importlib.util import find_spec
from itertools import product
from typing import Any

import numpy as np

from kmeans_engine.clustering import KMeansClustering
from kmeans_engine.convergence.criteria import MaxIterations
from kmeans_engine.engine.calculator import CentroidCalculator
from kmeans_engine.evaluation.scores import squared_silhouette_score
from kmeans_engine.policies.parallel import KMeansParallel
from kmeans_engine.refinement.breathing import Breathing
from kmeans_engine.rows.arrays import read_only
from kmeans_engine.runtime.forks import import_module
from kmeans_engine.variants.bisecting import BisectingKMeansClustering
from kmeans_engine.variants.streaming.stream import StreamingKMeans

_SHAPES = [
    (100, 4, 3),
    (100, 20, 3),
    (8000, 20, 3),
    (70_000, 2, 3),
    (8000, 2, 600),
    (8000, 12, 40),
    (3000, 160, 40),
    (3000, 160, 100),
]
"""Rows, columns and k that between them reach every screen."""


class _Plugin(CentroidCalculator):
    """Any subclass needs the same kernels."""


def warm_up() -> None:
    """Compile the kernels that fits and models use, or load them from the cache, so that no later call waits."""
    rng = np.random.default_rng(0)
    for metric, dtype in product(("euclidean", "cosine"), (np.float32, np.float64)):
        for n, d, k in _SHAPES:
            _use(rng.random((n, d)).astype(dtype), k, metric)
        if find_spec("scipy"):
            _use(import_module("scipy.sparse").csr_array(rng.random((40_000, 4)).astype(dtype)), 3, metric)
        for d in (2, 20):
            tables = rng.random((3, 20, d)).astype(dtype)
            KMeansClustering(2).fit_many([*tables, *read_only(tables)])


def _use(points: Any, k: int, metric: str) -> None:
    result = KMeansClustering(k, stop=MaxIterations(2), metric=metric).fit(points)
    model = result.model
    KMeansClustering(2, stop=MaxIterations(1), metric=metric, calculator=_Plugin).fit(result.points.subset(range(50)))
    squared_silhouette_score(points, result.labels, metric=metric)
    KMeansClustering(k, policy=KMeansParallel(), stop=MaxIterations(1), metric=metric).fit(points)
    KMeansClustering(2, stop=MaxIterations(1), metric=metric, refine=Breathing()).fit(points[:100])
    BisectingKMeansClustering(3, metric=metric).fit(points)
    StreamingKMeans(min(k, 40), metric=metric).update(points)
    model.nearest(points)
    model.nearest(points[:1])
    model.nearest(points[:1], 2)
    for dtype in (np.float32, np.float64):
        model.distances(points[:1], dtype=dtype)

"""The same work through each library that is installed. A runner returns centroids, having labelled every row.

The libraries that work only in float32 get their copy before the clock starts.
"""

import os
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np
from sklearn.cluster import KMeans
from threadpoolctl import threadpool_info

from benchmarks.timing import Preview, Runner
from kmeans_engine import KMeansModel
from kmeans_engine.runtime.cpus import available_cpus
from kmeans_engine.runtime.types import Array


def _if_installed(module: str) -> Any:
    return import_module(module) if find_spec(module.partition(".")[0]) else None


def _share_blas_kernels() -> None:
    """FAISS brings an old OpenBLAS, which on a CPU that it does not know takes kernels several times too slow."""
    for pool in threadpool_info():
        if pool["internal_api"] == "openblas":
            newer_than_it = pool["architecture"] in ("Cooperlake", "SapphireRapids")
            os.environ.setdefault("OPENBLAS_CORETYPE", "SkylakeX" if newer_than_it else pool["architecture"])


_share_blas_kernels()
cv2 = _if_installed("cv2")
faiss = _if_installed("faiss")
rabitqlib = _if_installed("rabitqlib")
sklearnex = _if_installed("sklearnex.cluster")
superkmeans = _if_installed("superkmeans")

NAMES = (
    "scikit-learn",
    "Elkan",
    "sklearnex",
    "FAISS",
    "SuperKMeans",
    "FAISS SuperKmeans",
    "RaBitQKMeans",
    "QGKMeans",
    "OpenCV",
)
"""Every peer of `lloyd`, in the order of the tables' columns."""

_ELKAN_MOST_CELLS = 2e8  # it keeps an n x k table
_FAISS_SUPER_LEAST_COLUMNS = 32
_RABITQ_LEAST_COLUMNS = 64
_QG_GRAPH_DEGREE = 32  # k must exceed it
_OPENCV_MOST_UPDATES = 100  # in one call; it lowers a larger count without a word
_PREVIEW_ITERATIONS = 3
_PREVIEW_TERMS = 2e10  # n x k x (d + 16), from which a preview takes only a quarter of the rows
_PRUNING = "SuperKMeans", "RaBitQKMeans"
_STEADY = "scikit-learn", "sklearnex", "FAISS", "OpenCV"


def lloyd(points: Array, start: Array, iterations: int) -> dict[str, Runner]:
    """Iterations on all rows, by each peer that accepts this shape: from `start`, if it takes one."""
    k, d = start.shape
    points32 = points.astype(np.float32, copy=False)
    parameters = {"init": start, "n_init": 1, "max_iter": iterations, "tol": 0}
    runners: dict[str, Runner] = {"scikit-learn": partial(_estimator, KMeans, points, k, **parameters)}
    if len(points) * k <= _ELKAN_MOST_CELLS:
        runners["Elkan"] = partial(_estimator, KMeans, points, k, algorithm="elkan", **parameters)
    if sklearnex:
        runners["sklearnex"] = partial(_estimator, sklearnex.KMeans, points, k, **parameters)
    if superkmeans:
        on_all_rows = {"hierarchical": False, "sampling_fraction": 1.0, "max_points_per_cluster": len(points)}
        runners["SuperKMeans"] = partial(
            _superkmeans, points32, k, iters=iterations, early_termination=False, **on_all_rows
        )
    if faiss:
        options = {"niter": iterations, "max_points_per_centroid": len(points)}
        runners["FAISS"] = partial(_faiss, faiss.Kmeans, points32, k, start.astype(np.float32), **options)
        if hasattr(faiss, "SuperKmeans") and d >= _FAISS_SUPER_LEAST_COLUMNS:
            runners["FAISS SuperKmeans"] = partial(_faiss, faiss.SuperKmeans, points32, k, **options)
    if rabitqlib and d >= _RABITQ_LEAST_COLUMNS:
        runners["RaBitQKMeans"] = partial(_rabitq, rabitqlib.RaBitQKMeans, points32, k, iterations)
        if k > _QG_GRAPH_DEGREE:
            runners["QGKMeans"] = partial(_rabitq, rabitqlib.QGKMeans, points32, k, iterations)
    if cv2:
        cv2.setNumThreads(available_cpus())
        runners["OpenCV"] = partial(_opencv, points32, k, KMeansModel(start).predict(points), iterations)
    return dict(sorted(runners.items(), key=lambda item: item[0] not in _PRUNING))  # a preview needs a time to beat


def lloyd_previews(points: Array, start: Array, iterations: int) -> dict[str, Preview]:
    """A few iterations of the peers that skip no work, and so take as long over each pass and each row."""
    share = (_PREVIEW_ITERATIONS + 1) / (iterations + 1)
    if share > 1 / 4:  # too little would be saved
        return {}
    if len(points) * (start.size + 16 * len(start)) > _PREVIEW_TERMS and len(points) >= 8 * len(start):
        points = np.ascontiguousarray(points[::4])
        share /= 4
    runners = lloyd(points, start, _PREVIEW_ITERATIONS)
    return {name: Preview(runners[name], share) for name in _STEADY if name in runners}


def shortcuts(points: Array, k: int) -> dict[str, Runner]:
    """The defaults that subsample, or cluster in two levels. Each takes a `seed`."""
    points32 = points.astype(np.float32, copy=False)
    runners: dict[str, Runner] = {}
    if faiss:
        runners["FAISS"] = partial(_faiss, faiss.Kmeans, points32, k)
    if superkmeans:
        runners["SuperKMeans"] = partial(_superkmeans, points32, k)
    return runners


def predict(points: Array, centroids: Array) -> dict[str, Runner]:
    """Labelling the points. These runners return their library's labels."""
    start = centroids.astype(points.dtype)
    estimator = KMeans(len(start), init=start, n_init=1, max_iter=1).fit(start)
    runners: dict[str, Runner] = {"scikit-learn": partial(estimator.predict, points)}
    if faiss:
        index = faiss.IndexFlatL2(points.shape[1])
        index.add(start.astype(np.float32))
        runners["FAISS"] = partial(index.search, points.astype(np.float32, copy=False), 1)
    return runners


def _estimator(kind: type, points: Array, k: int, **parameters: Any) -> Array:
    return kind(k, **parameters).fit(points).cluster_centers_


def _faiss(kind: type, points: Array, k: int, start: Array | None = None, **options: Any) -> Array:
    model = kind(points.shape[1], k, min_points_per_centroid=1, **options)
    model.train(points, init_centroids=start)
    model.assign(points)
    return model.centroids


def _superkmeans(points: Array, k: int, **options: Any) -> Array:
    model = superkmeans.SuperKMeans(k, points.shape[1], **options)
    centroids = model.train(points)
    model.assign_training_points(points, centroids)
    return centroids


def _rabitq(kind: type, points: Array, k: int, iterations: int) -> Array:
    """`train` uses all rows, and ends by labelling them. By default that is approximate, and can miss a third."""
    options = {"final_assignment": "exact", "min_points_per_centroid": 1, "num_threads": available_cpus()}
    model = kind(points.shape[1], k, niter=iterations, **options)
    model.train(points)
    return model.centroids


def _opencv(points: Array, k: int, first_labels: Array, iterations: int) -> Array:
    """OpenCV starts from labels, so it is given the first assignment for nothing.

    A call makes an assignment between each two updates. So `iterations` + 1 updates reach our final assignment,
    and return centroids that are one update ahead of ours.
    """
    labels = first_labels.reshape(-1, 1).copy()
    assignments_left = iterations
    while assignments_left:
        updates = min(assignments_left + 1, _OPENCV_MOST_UPDATES)
        criteria = cv2.TERM_CRITERIA_MAX_ITER | cv2.TERM_CRITERIA_EPS, updates, 0.0
        _, labels, centroids = cv2.kmeans(points, k, labels, criteria, 1, cv2.KMEANS_USE_INITIAL_LABELS)
        assignments_left -= updates - 1
    return centroids

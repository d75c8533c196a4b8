"""The same work through each library that is installed. A runner returns centroids, having labelled every row."""

from functools import partial
from importlib import import_module
from importlib.util import find_spec

import numpy as np
from sklearn.cluster import KMeans

faiss = import_module("faiss") if find_spec("faiss") else None
sklearnex = import_module("sklearnex.cluster") if find_spec("sklearnex") else None
superkmeans = import_module("superkmeans") if find_spec("superkmeans") else None

NAMES = ("scikit-learn", "Elkan", "sklearnex", "FAISS", "SuperKMeans")
_ELKAN_CELLS = 2e8  # it keeps an n x k table


def _estimator(kind, points, k, **options):
    return kind(k, **options).fit(points).cluster_centers_


def _faiss(points, k, start=None, **options):
    model = faiss.Kmeans(points.shape[1], k, min_points_per_centroid=1, **options)
    model.train(points, init_centroids=start)
    model.assign(points)
    return model.centroids


def _superkmeans(points, k, **options):
    model = superkmeans.SuperKMeans(k, points.shape[1], **options)
    centroids = model.train(points)
    model.assign_training_points(points, centroids)
    return centroids


def lloyd(points, start, iterations):
    """Iterations on all rows from one start. SuperKMeans takes no start, so it uses its own.

    The libraries that work only in float32 get their copy before the clock starts.
    """
    k, single = len(start), points.astype(np.float32, copy=False)
    options = {"init": start, "n_init": 1, "max_iter": iterations, "tol": 0}
    runners = {"scikit-learn": partial(_estimator, KMeans, points, k, **options)}
    if len(points) * k <= _ELKAN_CELLS:
        runners["Elkan"] = partial(_estimator, KMeans, points, k, algorithm="elkan", **options)
    if sklearnex:
        runners["sklearnex"] = partial(_estimator, sklearnex.KMeans, points, k, **options)
    if faiss:
        options = {"niter": iterations, "max_points_per_centroid": len(points)}
        runners["FAISS"] = partial(_faiss, single, k, start.astype(np.float32), **options)
    if superkmeans:
        options = {"hierarchical": False, "sampling_fraction": 1.0, "max_points_per_cluster": len(points)}
        runners["SuperKMeans"] = partial(_superkmeans, single, k, iters=iterations, early_termination=False, **options)
    return runners


def shortcuts(points, k):
    """The defaults that subsample, or cluster in two levels."""
    single = points.astype(np.float32, copy=False)
    runners = {"FAISS": partial(_faiss, single, k)} if faiss else {}
    return runners | ({"SuperKMeans": partial(_superkmeans, single, k)} if superkmeans else {})


def predict(points, centroids):
    start = centroids.astype(points.dtype)
    estimator = KMeans(len(start), init=start, n_init=1, max_iter=1).fit(start)
    runners = {"scikit-learn": partial(estimator.predict, points)}
    if faiss:
        index = faiss.IndexFlatL2(points.shape[1])
        index.add(start.astype(np.float32))
        runners["FAISS"] = partial(index.search, points.astype(np.float32, copy=False), 1)
    return runners

"""scikit-learn's two k-means functions."""

from typing import Any

import numpy as np
from sklearn.utils import check_array, check_random_state

from kmeans_engine.clustering import KMeansClustering
from kmeans_engine.engine.policy import initial_centroids
from kmeans_engine.model import KMeansModel
from kmeans_engine.policies.plus_plus import KMeansPlusPlus
from kmeans_engine.rows.narrow import is_narrow
from kmeans_engine.runtime.checks import whole_number
from kmeans_engine.runtime.types import Array
from kmeans_engine.sklearn.kmeans import KMeans
from kmeans_engine.sklearn.parameters import check_choice, cluster_count, draw_seed, weights_for
from kmeans_engine.sklearn.rows import ROW_FORMAT, result_type
from kmeans_engine.sklearn.threads import default_workers


def k_means(
    X: Any,
    n_clusters: int,
    *,
    sample_weight: Any = None,
    init: Any = "k-means++",
    n_init: int | str = "auto",
    max_iter: int = 300,
    verbose: bool = False,
    tol: float = 1e-4,
    random_state: Any = None,
    copy_x: bool = True,
    algorithm: str = "lloyd",
    return_n_iter: bool = False,
) -> tuple[Array, Array, float] | tuple[Array, Array, float, int]:
    """The centres, labels and inertia of a `KMeans` with these parameters, and with `return_n_iter` its `n_iter_`."""
    check_choice("return_n_iter", return_n_iter, True, False)
    estimator = KMeans(
        n_clusters,
        init=init,
        n_init=n_init,
        max_iter=max_iter,
        tol=tol,
        verbose=verbose,
        random_state=random_state,
        copy_x=copy_x,
        algorithm=algorithm,
    )
    estimator.fit(X, sample_weight=sample_weight)
    answer = estimator.cluster_centers_, estimator.labels_, estimator.inertia_
    return (*answer, estimator.n_iter_) if return_n_iter else answer


def kmeans_plusplus(
    X: Any,
    n_clusters: int,
    *,
    sample_weight: Any = None,
    x_squared_norms: Any = None,
    random_state: Any = None,
    n_local_trials: int | None = None,
) -> tuple[Array, Array]:
    """The rows that k-means++ picks, as dense centres, and their indices in `X`.

    By default they are the start of a `KMeans` with this `random_state`. If `X` has too few distinct rows, the
    first ones are repeated. Only the length of `x_squared_norms` is looked at.
    """
    X = X if is_narrow(X) else check_array(X, input_name="X", **ROW_FORMAT)
    n = X.shape[0]
    k = cluster_count(n_clusters, n)
    if x_squared_norms is not None and np.shape(x_squared_norms)[:1] != (n,):
        raise ValueError(
            f"The length of x_squared_norms {np.size(x_squared_norms)} should be equal to the length of "
            f"n_samples {n}; leave it out, as it is not needed."
        )
    policy = KMeansPlusPlus(None if n_local_trials is None else whole_number("n_local_trials", n_local_trials))
    weights = weights_for(sample_weight, n)
    rng = np.random.default_rng(draw_seed(check_random_state(random_state)))
    workers = default_workers()
    with KMeansClustering(k, workers=workers).open(X, weights) as points:
        picked = initial_centroids(policy, k, points, rng)
        indices = np.resize(_indices_of(picked, X, weights, workers), k)
        return points.take(indices).astype(result_type(X), copy=False), indices


def _indices_of(picked: Array, X: Any, weights: Array | None, workers: int) -> Array:
    """Where each picked row stands in `X`: the first of its copies that has weight. A policy gives only values."""
    labels, distances = (column[:, 0] for column in KMeansModel(picked).nearest(X, workers=workers))
    if weights is not None:
        distances[weights == 0] = np.inf
    least = np.full(len(picked), np.inf)
    np.minimum.at(least, labels, distances)
    copies = np.flatnonzero(distances == least[labels])
    _, first = np.unique(labels[copies], return_index=True)
    return copies[first]

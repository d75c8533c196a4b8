"""scikit-learn's KMeans."""

import warnings
from typing import Any, Self

from sklearn.exceptions import ConvergenceWarning

from kmeans_engine.clustering import KMeansClustering
from kmeans_engine.convergence.criteria import CentroidShift, ConvergenceCriterion, CriterionLike, TotalShift
from kmeans_engine.metrics.names import MetricLike
from kmeans_engine.refinement.breathing import Breathing
from kmeans_engine.sklearn.base import FullBatchEstimator
from kmeans_engine.sklearn.parameters import mean_variance, weights_for


class KMeans(FullBatchEstimator):
    """k-means with the parameters and attributes of `sklearn.cluster.KMeans`, and these besides.

    Args:
        init: May also be a policy, or its text form, such as "kmeans||".
        workers: The most threads to use. It never changes a result.
        stop: A stopping rule to take the place of `tol`. `max_iter` still applies.
        metric: "euclidean", "cosine", "manhattan", "haversine", or a `Metric` of your own.
        refine: `Breathing()` searches on from the best start for a lower inertia.
    """

    _RANDOM_STARTS = 10

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float = 1e-4,
        verbose: int = 0,
        random_state: Any = None,
        copy_x: bool = True,
        algorithm: str = "lloyd",
        workers: int | None = None,
        stop: CriterionLike | None = None,
        metric: MetricLike = "euclidean",
        refine: Breathing | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.verbose = verbose
        self.random_state = random_state
        self.copy_x = copy_x
        self.algorithm = algorithm
        self.workers = workers
        self.stop = stop
        self.metric = metric
        self.refine = refine

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows of `X`. `y` is ignored."""
        X = self._checked(X, reset=True)
        shared = self._shared_settings(X)
        weights = weights_for(sample_weight, X.shape[0])
        stop = self._stop(self._tolerance(X, weighted=weights is not None))
        result = self._run(KMeansClustering(**shared, stop=stop, refine=self.refine), X, weights)
        self.n_iter_ = len(result.history)
        found = len(result.centroids)
        if found < self.n_clusters:
            message = (
                f"Number of distinct clusters ({found}) found smaller than n_clusters ({self.n_clusters}). "
                "Possibly due to duplicate points in X. Lower n_clusters to the number found."
            )
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return self

    def _tolerance(self, X: Any, *, weighted: bool) -> ConvergenceCriterion | None:
        if not self.tol or self.stop is not None:
            return None
        if not weighted:  # the fit's own sums hold the variance
            return CentroidShift(self.tol, relative=True)
        with KMeansClustering(1, workers=self._workers, metric=self.metric).open(X) as unweighted:
            return TotalShift(self.tol * mean_variance(unweighted))

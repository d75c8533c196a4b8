"""scikit-learn's BisectingKMeans."""

from typing import Any, Self

from scipy.sparse import issparse

from kmeans_engine.convergence.criteria import CriterionLike, TotalShift
from kmeans_engine.metrics.names import MetricLike, as_metric
from kmeans_engine.policies.given import GivenCentroids
from kmeans_engine.policies.random_points import RandomPoints
from kmeans_engine.runtime.checks import whole_number
from kmeans_engine.sklearn.base import FullBatchEstimator
from kmeans_engine.sklearn.parameters import check_choice, weights_for
from kmeans_engine.variants.bisecting import BisectingKMeansClustering, SplitOrder
from kmeans_engine.variants.halving import HartiganHalves

_ORDERS = {"biggest_inertia": SplitOrder.COSTLIEST, "largest_cluster": SplitOrder.LARGEST}

_MOST_CELLS_MADE_DENSE = 2**20
"""Hartigan's moves need dense rows. A sparse X up to this size is made dense, so that both get the same clusters."""


class BisectingKMeans(FullBatchEstimator):
    """Bisecting k-means with the parameters and attributes of `sklearn.cluster.BisectingKMeans`.

    `init`, `workers`, `stop` and `metric` are as in `KMeans`, for each split. Each row gets its nearest centre.
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "random",
        n_init: int = 1,
        random_state: Any = None,
        max_iter: int = 300,
        verbose: int = 0,
        tol: float = 1e-4,
        copy_x: bool = True,
        algorithm: str = "lloyd",
        bisecting_strategy: str = "biggest_inertia",
        workers: int | None = None,
        stop: CriterionLike | None = None,
        metric: MetricLike = "euclidean",
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.random_state = random_state
        self.max_iter = max_iter
        self.verbose = verbose
        self.tol = tol
        self.copy_x = copy_x
        self.algorithm = algorithm
        self.bisecting_strategy = bisecting_strategy
        self.workers = workers
        self.stop = stop
        self.metric = metric

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows of `X`. `y` is ignored."""
        X = self._checked(X, reset=True)
        whole_number("n_init", self.n_init)
        check_choice("bisecting_strategy", self.bisecting_strategy, *_ORDERS)
        shared = self._shared_settings(X)
        if isinstance(shared["policy"], GivenCentroids):
            raise ValueError(
                'init holds centres, but each split needs its own; pass "random", "k-means++" or a callable.'
            )
        if isinstance(shared["policy"], RandomPoints) and self._suits_single_moves():
            n, d = X.shape
            if issparse(X) and n * d <= _MOST_CELLS_MADE_DENSE:
                X = X.toarray()
            if not issparse(X):
                shared["policy"] = HartiganHalves.converging(d)
        stop = self._stop(TotalShift(self.tol))  # here scikit-learn does not scale tol by the variance
        settings = BisectingKMeansClustering(**shared, stop=stop, split=_ORDERS[self.bisecting_strategy])
        self._run(settings, X, weights_for(sample_weight, X.shape[0]))
        return self

    def _suits_single_moves(self) -> bool:
        """Whether the user asks only that each split converge from a random start. Hartigan's moves do that sooner."""
        converging = self.stop is None and self.tol <= 1e-4 and self.max_iter >= 300
        return converging and isinstance(self.init, str) and not as_metric(self.metric).spherical

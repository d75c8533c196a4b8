"""The k-means-constrained package's KMeansConstrained."""

from typing import Any, NoReturn, Self

from kmeans_engine.clustering import KMeansClustering
from kmeans_engine.convergence.criteria import CriterionLike
from kmeans_engine.runtime.types import Array
from kmeans_engine.size_limits.limits import SizeLimits
from kmeans_engine.sklearn.kmeans import KMeans
from kmeans_engine.sklearn.parameters import weights_for


class KMeansConstrained(KMeans):
    """k-means with limits on the rows in a cluster, and the parameters of `k_means_constrained.KMeansConstrained`.

    `predict` keeps the limits, so a row's label depends on the other rows. `transform` and `score` ignore them.

    Args:
        size_min: The fewest rows in a cluster: one number, or one for each. It is `SizeLimits.min_rows`.
        size_max: The most rows. It is `SizeLimits.max_rows`.
        n_jobs: Changes nothing. See `workers`.
        workers, stop, metric: As for `KMeans`.
    """

    algorithm = "lloyd"

    def __init__(
        self,
        n_clusters: int = 8,
        size_min: Any = None,
        size_max: Any = None,
        init: Any = "k-means++",
        n_init: int | str = 10,
        max_iter: int = 300,
        tol: float = 1e-4,
        verbose: int = False,
        random_state: Any = None,
        copy_x: bool = True,
        n_jobs: int | None = 1,
        *,
        workers: int | None = None,
        stop: CriterionLike | None = None,
        metric: str = "euclidean",
    ) -> None:
        self.n_clusters = n_clusters
        self.size_min = size_min
        self.size_max = size_max
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.verbose = verbose
        self.random_state = random_state
        self.copy_x = copy_x
        self.n_jobs = n_jobs
        self.workers = workers
        self.stop = stop
        self.metric = metric

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows of `X`. `y` is ignored. Weights count in the cost and the centres, but not in the sizes."""
        X = self._checked(X, reset=True)
        shared = self._shared_settings(X)
        weights = weights_for(sample_weight, X.shape[0])
        stop = self._stop(self._tolerance(X, weighted=weights is not None))
        limits = _limits(self.size_min, self.size_max)
        self.n_iter_ = len(self._run(KMeansClustering(**shared, stop=stop, size_limits=limits), X, weights).history)
        return self

    def predict(self, X: Any, size_min: Any = "init", size_max: Any = "init") -> Array:
        """The cheapest labels that keep the limits on these rows. "init" is the estimator's own, and None is none."""
        model = self._current_model()
        limits = _limits(_chosen(size_min, self.size_min), _chosen(size_max, self.size_max))
        return model.assign(self._checked(X), limits, workers=self._workers)

    def onnx_converter(self) -> NoReturn:
        raise ValueError("An ONNX graph cannot keep size limits; for the nearest centre, use model_.to_onnx().")


def _chosen(given: Any, own: Any) -> Any:
    return own if isinstance(given, str) and given == "init" else given


def _limits(size_min: Any, size_max: Any) -> SizeLimits:
    """That package takes a whole number as a float too, such as `len(X) / 4` or the result of `numpy.ceil`."""
    least, most = (int(x) if isinstance(x, float) and x.is_integer() else x for x in (size_min, size_max))
    return SizeLimits(least, most)

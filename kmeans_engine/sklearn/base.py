"""What the estimators share."""

import copy
import warnings
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from kmeans_engine.clustering import KMeansClustering
from kmeans_engine.convergence.criteria import CRITERION, ConvergenceCriterion, MaxIterations
from kmeans_engine.engine.policy import SelectInitialCentroidsPolicy
from kmeans_engine.metrics.names import as_metric
from kmeans_engine.model import KMeansModel
from kmeans_engine.policies.given import GivenCentroids
from kmeans_engine.policies.random_points import RandomPoints
from kmeans_engine.result import ClusteringResult, model_of
from kmeans_engine.rows.arrays import as_centroids
from kmeans_engine.runtime.checks import real_number, whole_number
from kmeans_engine.runtime.forks import cached_property, import_module
from kmeans_engine.runtime.types import Array
from kmeans_engine.sklearn.parameters import (
    CallableInit,
    check_choice,
    cluster_count,
    draw_seed,
    policy_for,
    weights_for,
)
from kmeans_engine.sklearn.rows import checked_rows, result_type
from kmeans_engine.sklearn.threads import default_workers

_CENTERS = "cluster_centers_"
_SMALL_TABLE = 2**16  # k x d, up to which copying or comparing the centres takes no time to speak of


class CentroidEstimator(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, BaseEstimator):
    """Checks input and parameters, and answers from the fitted centres."""

    _RANDOM_STARTS: ClassVar[int]
    """What `n_init="auto"` means for a random or callable `init`."""

    _model: KMeansModel
    """The fitted centres in float64, which gave `labels_`."""

    _dtype: np.dtype
    """The type in which a fit gives its centres. It is set once there are some."""

    @property
    def cluster_centers_(self) -> Any:
        """The centres. Once they have been handed out, each call must look whether they have been edited."""
        if _CENTERS not in vars(self):
            if not hasattr(self, "_dtype"):
                raise AttributeError(f"{type(self).__name__!r} object has no attribute {_CENTERS!r}")
            self._hand_out_centers()
        return vars(self)[_CENTERS]

    @cluster_centers_.setter
    def cluster_centers_(self, centers: Any) -> None:
        self.__dict__[_CENTERS] = centers

    @cluster_centers_.deleter
    def cluster_centers_(self) -> None:
        self._forget(_CENTERS, "_published", "_dtype")

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Array:
        """Fit, and return `labels_`."""
        return np.asarray(self.fit(X, sample_weight=sample_weight).labels_)

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        """Fit, and return each row's distance to each centre."""
        return self.fit(X, sample_weight=sample_weight).transform(X)

    def predict(self, X: Any) -> Array:
        """The index of each row's nearest centre."""
        return self._current_model().predict(self._checked(X), workers=self._workers)

    def transform(self, X: Any) -> Any:
        """Each row's distance to each centre: under the cosine metric, one minus the cosine."""
        model = self._current_model()
        X = self._checked(X)
        own = np.asarray(self.cluster_centers_).dtype if _CENTERS in vars(self) else self._dtype
        both_float32 = X.dtype == own == np.float32
        return model.distances(X, dtype=np.float32 if both_float32 else np.float64, workers=self._workers)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the inertia of these rows."""
        model = self._current_model()
        X = self._checked(X)
        return -model.cost(X, weights_for(sample_weight, X.shape[0]), workers=self._workers)

    @property
    def model_(self) -> KMeansModel:
        """The centres as the engine's model, which can be saved without pickle and used without scikit-learn."""
        model = self._current_model()
        return model.with_columns(list(self.feature_names_in_)) if hasattr(self, "feature_names_in_") else model

    def onnx_shape_calculator(self) -> Any:
        """skl2onnx asks for this and `onnx_converter`, so nothing needs to be registered with it."""
        return import_module("kmeans_engine.sklearn.to_onnx").shape_outputs

    def onnx_converter(self) -> Any:
        """What writes the graph when skl2onnx exports this estimator."""
        return import_module("kmeans_engine.sklearn.to_onnx").convert

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return _CENTERS in vars(self) or hasattr(self, "_dtype")

    @property
    def _n_features_out(self) -> int:
        return len(self._current_model().centroids)

    @cached_property
    def _published(self) -> Array:
        """What the fit gives as `cluster_centers_`, kept to see whether the user has changed it."""
        return self._fitted_centroids().astype(self._dtype, copy=False)

    @property
    def _workers(self) -> int:
        return default_workers() if self.workers is None else whole_number("workers", self.workers)

    def _checked(self, X: Any, *, reset: bool = False) -> Any:
        as_metric(self.metric).check_frame(X)
        return checked_rows(self, X, reset=reset)

    def _shared_settings(self, X: Any) -> dict[str, Any]:
        """Arguments of `KMeansClustering`, from the parameters that all the estimators have."""
        n, d = X.shape
        k = cluster_count(self.n_clusters, n)
        whole_number("max_iter", self.max_iter)
        real_number("tol", self.tol)
        random_state = check_random_state(self.random_state)
        policy = policy_for(self.init, k, d, random_state)
        restarts = self._restarts(policy)
        # A callable gets the generator untouched, so that it draws what it would under scikit-learn.
        seed = draw_seed(copy.deepcopy(random_state) if isinstance(policy, CallableInit) else random_state)
        return {
            "k": k,
            "policy": policy,
            "restarts": restarts,
            "seed": seed,
            "workers": self._workers,
            "metric": self.metric,
        }

    def _restarts(self, policy: SelectInitialCentroidsPolicy) -> int:
        if isinstance(self.n_init, str):
            check_choice("n_init", self.n_init, "auto")
            return self._RANDOM_STARTS if isinstance(policy, RandomPoints | CallableInit) else 1
        restarts = whole_number("n_init", self.n_init)
        if restarts > 1 and isinstance(policy, GivenCentroids):
            message = (
                f"Explicit initial center position passed: performing only one init in {type(self).__name__} "
                f"instead of n_init={restarts}. Every start would be the same, so pass n_init=1."
            )
            warnings.warn(message, RuntimeWarning, stacklevel=4)
            return 1
        return restarts

    def _fitted_centroids(self) -> Array:
        return self._model.centroids

    def _publish_centers(self, X: Any) -> None:
        """Those of the latest fit replace any earlier ones. A large table for sparse rows waits to be read."""
        self._forget(_CENTERS, "_published")
        self._dtype = result_type(X)
        if not issparse(X) or self.n_clusters * X.shape[1] <= _SMALL_TABLE:
            self._hand_out_centers()

    def _hand_out_centers(self) -> None:
        self.__dict__.setdefault(_CENTERS, self._published.copy())

    def _forget(self, *names: str) -> None:
        for name in names:
            self.__dict__.pop(name, None)

    def _assigned_centers(self) -> Array | None:
        """`cluster_centers_` in float64 if the user assigned or edited it, and None if it is as the fit left it."""
        if _CENTERS not in vars(self):
            if not self.__sklearn_is_fitted__():
                check_is_fitted(self)  # for its error
            return None
        centers = self.cluster_centers_
        same_type = hasattr(self, "_dtype") and isinstance(centers, np.ndarray) and centers.dtype == self._dtype
        if same_type and np.array_equal(centers, self._published):
            return None
        return as_centroids("cluster_centers_", centers)

    def _current_model(self) -> KMeansModel:
        assigned = self._assigned_centers()
        return self._model if assigned is None else KMeansModel(assigned, metric=self.metric)


class FullBatchEstimator(CentroidEstimator):
    """An estimator that is one fit of the engine."""

    def _stop(self, tolerance: ConvergenceCriterion | None) -> ConvergenceCriterion:
        rule = tolerance if self.stop is None else CRITERION.convert("stop", self.stop)
        return MaxIterations(self.max_iter) if rule is None else rule | MaxIterations(self.max_iter)

    def _run(self, settings: KMeansClustering, X: Any, weights: Array | None) -> ClusteringResult:
        check_choice("algorithm", self.algorithm, "lloyd", "elkan")
        check_choice("copy_x", self.copy_x, True, False)
        with settings.open(X, weights) as points:  # `settings.fit` would warn of too few clusters in its own words
            result = settings.fit_opened(points, print if self.verbose else None)
        known: Sequence[Array] = (result.sizes, result.cluster_costs, result.cluster_weights)
        if lacking := settings.k - len(result.centroids):
            known = tuple(np.pad(each, (0, lacking)) for each in known)
        self._model = model_of(points, padded(result.centroids, settings.k), *known)
        self._publish_centers(X)
        self.labels_ = result.labels
        self.inertia_ = result.cost
        return result


def padded(centroids: Array, k: int) -> Array:
    """The centroids, repeated until there are k. Ties go to the lowest label, so the repeats get no rows."""
    return centroids if len(centroids) == k else np.resize(centroids, (k, centroids.shape[1]))

"""What the three estimators share."""

import copy
import os
import warnings
from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from kmeans_engine.clustering import KMeansClustering
from kmeans_engine.convergence.criteria import CRITERION, ConvergenceCriterion, MaxIterations
from kmeans_engine.model import KMeansModel
from kmeans_engine.policies.given import GivenCentroids
from kmeans_engine.policies.random_points import RandomPoints
from kmeans_engine.result import ClusteringResult
from kmeans_engine.runtime.checks import real_number, whole_number
from kmeans_engine.runtime.cpus import available_cpus
from kmeans_engine.runtime.types import Array
from kmeans_engine.sklearn.parameters import CallableInit, check_choice, policy_for, weights_for


class CentroidEstimator(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, BaseEstimator):
    """Checks input and parameters, and answers from the fitted centres."""

    _RANDOM_STARTS: ClassVar[int]
    """What `n_init="auto"` means for a random or callable `init`."""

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
        model, X = self._current_model(), self._checked(X)
        dtype = np.result_type(X.dtype, self.cluster_centers_.dtype)
        return model.distances(X, dtype=dtype, workers=self._workers)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the inertia of these rows."""
        model, X = self._current_model(), self._checked(X)
        return -model.cost(X, weights_for(sample_weight, X.shape[0]), workers=self._workers)

    @property
    def model_(self) -> KMeansModel:
        """The centres as the engine's model, which can be saved without pickle and used without scikit-learn."""
        model = self._current_model()
        return model.with_columns(list(self.feature_names_in_)) if hasattr(self, "feature_names_in_") else model

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "cluster_centers_")

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)

    @property
    def _workers(self) -> int:
        """By default no more than OMP_NUM_THREADS, through which joblib shares out the CPUs among its processes."""
        if self.workers is not None:
            return whole_number("workers", self.workers)
        limit = os.environ.get("OMP_NUM_THREADS", "")
        return min(int(limit), available_cpus()) if limit.isdecimal() and int(limit) else available_cpus()

    def _checked(self, X: Any, *, reset: bool = False) -> Any:
        """The engine refuses NaN and infinity as it reads the rows, so they are not looked for here."""
        floats = [np.float64, np.float32]
        return validate_data(
            self, X, reset=reset, accept_sparse="csr", dtype=floats, order="C", ensure_all_finite=False
        )

    def _shared_settings(self, X: Any) -> dict[str, Any]:
        """Arguments of `KMeansClustering`, from the parameters that all three estimators have."""
        (n, d), k = X.shape, whole_number("n_clusters", self.n_clusters)
        if n < k:
            raise ValueError(f"n_samples={n} should be >= n_clusters={k}; lower n_clusters or pass more rows.")
        whole_number("max_iter", self.max_iter)
        real_number("tol", self.tol)
        random_state = check_random_state(self.random_state)
        policy = policy_for(self.init, k, d, random_state)
        if isinstance(self.n_init, str):
            check_choice("n_init", self.n_init, "auto")
            restarts = self._RANDOM_STARTS if isinstance(policy, RandomPoints | CallableInit) else 1
        elif (restarts := whole_number("n_init", self.n_init)) > 1 and isinstance(policy, GivenCentroids):
            message = f"Explicit initial center position passed: one start is made, not n_init={restarts}."
            warnings.warn(message, RuntimeWarning, stacklevel=3)
            restarts = 1
        # A callable gets the generator untouched, so that it draws what it would under scikit-learn.
        seed = (copy.deepcopy(random_state) if isinstance(policy, CallableInit) else random_state).randint(2**31 - 1)
        return dict(k=k, policy=policy, restarts=restarts, seed=seed, workers=self._workers, metric=self.metric)  # noqa: C408

    def _keep(self, centroids: Array, dtype: np.dtype) -> None:
        """Set the centres. Repeats make up any shortfall: ties go to the first, so they stay empty."""
        self._model = KMeansModel(np.resize(centroids, (self.n_clusters, centroids.shape[1])), metric=self.metric)
        self.cluster_centers_ = self._model.centroids.astype(dtype)

    def _current_model(self) -> KMeansModel:
        """The float64 centres that gave `labels_`, unless the user has since changed `cluster_centers_`."""
        check_is_fitted(self)
        centers, fitted = np.asarray(self.cluster_centers_), getattr(self, "_model", None)
        if fitted is not None and np.array_equal(fitted.centroids.astype(centers.dtype, copy=False), centers):
            return fitted
        return KMeansModel(centers, metric=self.metric)


class FullBatchEstimator(CentroidEstimator):
    """An estimator that is one fit of the engine."""

    def _stop(self, tolerance: ConvergenceCriterion | None) -> ConvergenceCriterion:
        rule = tolerance if self.stop is None else CRITERION.convert("stop", self.stop)
        return MaxIterations(self.max_iter) if rule is None else rule | MaxIterations(self.max_iter)

    def _run(self, settings: KMeansClustering, X: Any, sample_weight: Any) -> ClusteringResult:
        check_choice("algorithm", self.algorithm, "lloyd", "elkan")
        check_choice("copy_x", self.copy_x, True, False)
        seed = settings.seed or 0
        with settings.open(X, weights_for(sample_weight, X.shape[0])) as points:  # `fit` would add its own warning
            result = settings._fit(points, np.random.default_rng(seed), seed, print if self.verbose else None)
        self._keep(result.centroids, X.dtype)
        self.labels_, self.inertia_ = result.labels, result.cost
        return result

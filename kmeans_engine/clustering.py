"""The settings of a fit, and the fit itself."""

import os
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import KW_ONLY, dataclass, field, replace
from threading import Event
from typing import Any, Self, TypeVar, overload

import numpy as np
from numpy.typing import ArrayLike

from kmeans_engine.convergence.criteria import (
    CRITERION,
    ConvergenceCriterion,
    CostImprovement,
    CriterionLike,
    MaxIterations,
    MovingPointRate,
    UnchangedCentroids,
)
from kmeans_engine.convergence.triggers import exact_triggers
from kmeans_engine.engine.calculator import CalculatorLike, CentroidCalculator, check_maker
from kmeans_engine.engine.controller import Observer, with_logging
from kmeans_engine.engine.policy import POLICY, PolicyLike, SelectInitialCentroidsPolicy
from kmeans_engine.fitting import plain, refit
from kmeans_engine.fitting.opening import Opener
from kmeans_engine.fitting.search import Search, sampled
from kmeans_engine.many.datasets import fit_each, named
from kmeans_engine.many.seats import Recipe
from kmeans_engine.metrics.metric import Metric
from kmeans_engine.metrics.names import MetricLike, as_metric, as_setting
from kmeans_engine.model import KMeansModel
from kmeans_engine.plugins.kinds import Converted
from kmeans_engine.points.local import LocalPoints
from kmeans_engine.points.point_set import PointSet
from kmeans_engine.policies.plus_plus import KMeansPlusPlus
from kmeans_engine.preparation.settings import Preparation, as_preparation
from kmeans_engine.refinement.breathing import Breathing
from kmeans_engine.result import ClusteringResult
from kmeans_engine.runtime.checks import truth_value, whole_number
from kmeans_engine.runtime.cpus import default_workers
from kmeans_engine.runtime.limits import check_clusters
from kmeans_engine.size_limits.labeller import labeller_for
from kmeans_engine.size_limits.limits import SizeLimits, as_size_limits
from kmeans_engine.workers.pool import WorkerPool

Key = TypeVar("Key")

DEFAULT_POLICY = KMeansPlusPlus()
DEFAULT_STOP = (MovingPointRate(0.001) & CostImprovement(0.0001)) | UnchangedCentroids() | MaxIterations(300)
"""The rate alone is fooled by many rows, or a heavy one, that never move. Those add little to the cost."""


class FewerClustersWarning(UserWarning):
    """The points have fewer distinct rows of positive weight than k, so there are fewer clusters."""


def warn_if_fewer(found: int, k: int, stacklevel: int) -> None:
    """`stacklevel` counts from the caller."""
    if found < k:
        message = f"k={k}, but the points have only {found} distinct row(s), so there are that many clusters."
        warnings.warn(message, FewerClustersWarning, stacklevel=stacklevel + 1)


def new_seed() -> int:
    """For settings whose seed is None."""
    return int.from_bytes(os.urandom(4))


@dataclass(frozen=True)
class KMeansClustering:
    """Immutable settings. All the state of a fit belongs to that one call, so threads may share them.

    Attributes:
        k: The number of clusters.
        policy: Picks the first centroids: a policy, a plain function, or text such as "kmeans++(trials=1)".
        stop: Says when to stop: a rule, a plain function, or text such as "moving-rate(0.01) | max-iterations(50)".
        workers: The most threads to use, by default the CPUs that the process may use. It never changes a result.
        seed: Fixes every random choice. With None, each fit draws one and reports it.
        restarts: How many starts to try. The lowest cost wins.
        sample: If given, fit on this many drawn rows, then assign all rows exactly.
        refine: `Breathing()` searches on from the best start, and never ends at a higher cost.
        standardize: Cluster as if each column had unit variance. Centroids stay in the data's own units.
        metric: "euclidean"; "cosine" for spherical k-means; "manhattan" for k-medians; "haversine" for latitude and
            longitude; or a `Metric` of your own, or its text form.
        calculator: What each worker is: a subclass of `CentroidCalculator`, or a `functools.partial` of one.
        prepare: How a table's columns become coordinates: its categories, missing values and logarithms.
        size_limits: The fewest and the most rows in a cluster, or its most weight. A label may then not be the nearest.
        model: The model that a refit goes on from. See `from_model`.
    """

    k: int
    _: KW_ONLY
    policy: Converted[PolicyLike, SelectInitialCentroidsPolicy] = Converted(POLICY, DEFAULT_POLICY)  # noqa: RUF009
    stop: Converted[CriterionLike, ConvergenceCriterion] = Converted(CRITERION, DEFAULT_STOP)  # noqa: RUF009
    workers: int = field(default_factory=default_workers)
    seed: int | None = 0
    restarts: int = 1
    sample: int | None = None
    refine: Breathing | None = None
    standardize: bool = False
    metric: MetricLike = "euclidean"
    calculator: CalculatorLike = CentroidCalculator
    prepare: Preparation | None = None
    size_limits: SizeLimits | None = None
    model: KMeansModel | None = None

    def __post_init__(self) -> None:
        checked = {
            "k": whole_number("k", self.k),
            "workers": default_workers() if self.workers is None else whole_number("workers", self.workers),
            "seed": None if self.seed is None else whole_number("seed", self.seed, least=0),
            "restarts": whole_number("restarts", self.restarts),
            "sample": None if self.sample is None else whole_number("sample", self.sample, least=self.k),
            "refine": plain.as_refinement(self.refine),
            "standardize": truth_value("standardize", self.standardize),
            "calculator": plain.as_calculator(self.calculator),
            "prepare": as_preparation(self.prepare),
            "size_limits": None if self.size_limits is None else as_size_limits(self.size_limits),
            "model": plain.as_model(self.model),
        }
        metric = as_metric(self.metric)
        vars(self).update(checked, metric=as_setting(metric))
        check_clusters(self.k)
        check_maker(self.calculator)
        self._check_together(metric)

    @classmethod
    def from_model(cls, model: KMeansModel, **settings: Any) -> Self:
        """Settings that start from a model's centroids, and keep its ids, names, metric, scaling and columns.

        With a larger `k`, new clusters follow the old ones.
        """
        kept = refit.settings_of(model)
        return cls(**{"k": len(model.centroids), **kept, **settings}, model=model)

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        """The settings that `to_dict` described."""
        settings = dict(data)
        model = plain.as_model(settings.pop("model", None))
        return cls(**settings) if model is None else cls.from_model(model, **settings)

    def to_dict(self) -> dict[str, Any]:
        """The settings that are not at their defaults, as data that JSON or YAML can hold."""
        return plain.to_plain(self)

    def fit(
        self,
        points: ArrayLike | PointSet,
        weights: ArrayLike | None = None,
        *,
        on_iteration: Observer | None = None,
        cancel: Event | None = None,
        trace: bool = False,
    ) -> ClusteringResult:
        """Cluster the rows of `points`.

        `on_iteration` is called in this thread after each iteration. Setting `cancel` raises `FitCancelled`.
        With `trace`, the result keeps the centroids of every iteration.
        """
        with self.open(points, weights, cancel) as prepared:
            best = self.fit_opened(prepared, on_iteration, trace=trace)
        warn_if_fewer(len(best.centroids), self.k, stacklevel=2)
        return best

    @overload
    def fit_many(self, datasets: Mapping[Key, Any], *, cancel: Event | None = None) -> dict[Key, ClusteringResult]: ...  # type: ignore[overload-overlap]

    @overload
    def fit_many(self, datasets: Iterable[Any], *, cancel: Event | None = None) -> list[ClusteringResult]: ...

    def fit_many(self, datasets: Any, *, cancel: Event | None = None) -> Any:
        """Cluster each dataset by itself: a dict of results for a mapping, or a list for a sequence or a 3-D array.

        Each result equals that of `fit`, with k lowered to the rows of a smaller dataset, except in a refit.
        """
        settings = self if self.seed is not None else replace(self, seed=new_seed())
        counts: set[tuple[int, int]] = set()  # of the clusters found, and of those asked for

        def fit(given: Any) -> ClusteringResult:
            points = self._opener.checked(given, None, pool)
            too_few = len(points) < self.k and self.model is None
            own = replace(settings, k=len(points)) if too_few else settings
            result = own.fit_opened(own._prepared(points, given))
            counts.add((len(result.centroids), own.k))
            return result

        with WorkerPool(self.workers, cancel) as pool:
            results = fit_each(named(datasets), self.k, fit, settings._recipe(), pool)
        for found, k in sorted(counts):
            warn_if_fewer(found, k, stacklevel=2)
        return results if isinstance(datasets, Mapping) else list(results.values())

    @contextmanager
    def open(
        self, points: ArrayLike | PointSet, weights: ArrayLike | None = None, cancel: Event | None = None
    ) -> Iterator[LocalPoints]:
        """The checked points as these settings see them, with workers that end with the `with` block."""
        with WorkerPool(self.workers, cancel) as pool:
            yield self._prepared(self._opener.checked(points, weights, pool), points)

    def fit_opened(
        self, points: LocalPoints, on_iteration: Observer | None = None, *, trace: bool = False
    ) -> ClusteringResult:
        """`fit` for what `open` gave, with no warning of fewer clusters."""
        seed = new_seed() if self.seed is None else self.seed
        result = self._search(points, np.random.default_rng(seed), seed, with_logging(on_iteration), trace)
        return result if self.model is None else refit.inheriting(self.model, result, self.k)

    def _check_together(self, metric: Metric) -> None:
        """Refuse settings that are sound one by one, but rule each other out."""
        if self.standardize and not metric.scalable:
            raise ValueError(
                f'standardize=True and metric="{metric}" do not go together; scale the columns beforehand.'
            )
        if self.prepare is not None:
            self.prepare.check_metric(metric)
        if self.size_limits is not None:
            self.size_limits.check_clusters(self.k)
            if self.calculator is not CentroidCalculator:
                raise ValueError("calculator labels a block at a time, but size_limits must see all rows; pass one.")
        if self.model is not None:
            refit.check_settings(self.model, self)

    @property
    def _opener(self) -> Opener:
        return Opener(self.metric, self.standardize, self.prepare, self.model)

    def _prepared(self, points: LocalPoints, given: Any) -> LocalPoints:
        opener = self._opener
        opener.check_size(points, self.k, compacting=self.calculator is CentroidCalculator)
        return opener.scaled(points, given)

    def _recipe(self) -> Recipe | None:
        """These settings for `fit_many`'s seats, if compiled code can do all that they ask."""
        usual = KMeansClustering(self.k, workers=self.workers, seed=self.seed, restarts=self.restarts)
        if self != replace(usual, policy=self.policy, stop=self.stop) or type(self.policy) is not KMeansPlusPlus:
            return None
        triggers = exact_triggers(self.stop)
        if triggers is None or self.seed is None or with_logging(None):
            return None
        return Recipe(self.k, self.policy, self.stop, triggers, self.seed, self.restarts)

    def _sampled(self, points: LocalPoints, rng: np.random.Generator) -> LocalPoints:
        return points if self.sample is None else sampled(points, self.sample, rng)

    def _search(
        self, points: LocalPoints, rng: np.random.Generator, seed: int, on_iteration: Observer | None, trace: bool
    ) -> ClusteringResult:
        fitted = self._sampled(points, rng)
        labeller = None if self.size_limits is None else labeller_for(self.size_limits, self.k, points)
        search = Search(
            self.k, self.policy, self.stop, self.calculator, labeller, points, fitted, seed, rng, on_iteration, trace
        )
        return search.best(self.restarts, self.refine)

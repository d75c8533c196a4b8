"""The settings of a fit, and the fit itself."""

import os
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import KW_ONLY, dataclass, field, replace
from operator import attrgetter
from threading import Event
from typing import Any, TypeVar, overload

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
from kmeans_engine.engine.fit import run_fit
from kmeans_engine.engine.policy import POLICY, PolicyLike, SelectInitialCentroidsPolicy, filled, initial_centroids
from kmeans_engine.many.datasets import fit_each, named
from kmeans_engine.many.seats import Recipe
from kmeans_engine.many.sharing import side_by_side, suits_one_worker
from kmeans_engine.metrics.names import as_metric
from kmeans_engine.plugins.kinds import Converted
from kmeans_engine.points.local import GivenPoints, LocalPoints
from kmeans_engine.points.point_set import PointSet
from kmeans_engine.points.standardize import standardized
from kmeans_engine.policies.plus_plus import KMeansPlusPlus
from kmeans_engine.refinement.breathing import Breathing
from kmeans_engine.result import ClusteringResult
from kmeans_engine.rows.frames import float32_columns, is_frame
from kmeans_engine.runtime.checks import whole_number
from kmeans_engine.runtime.cpus import available_cpus
from kmeans_engine.runtime.limits import check_clusters, check_fit
from kmeans_engine.runtime.types import Array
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


def _new_seed() -> int:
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
        metric: "euclidean", or "cosine" for spherical k-means: unit centroids, and a cost of one minus the cosine.
        calculator: What each worker is: a subclass of `CentroidCalculator`, or a `functools.partial` of one.
    """

    k: int
    _: KW_ONLY
    policy: Converted[PolicyLike, SelectInitialCentroidsPolicy] = Converted(POLICY, DEFAULT_POLICY)  # noqa: RUF009
    stop: Converted[CriterionLike, ConvergenceCriterion] = Converted(CRITERION, DEFAULT_STOP)  # noqa: RUF009
    workers: int = field(default_factory=available_cpus)
    seed: int | None = 0
    restarts: int = 1
    sample: int | None = None
    refine: Breathing | None = None
    standardize: bool = False
    metric: str = "euclidean"
    calculator: CalculatorLike = CentroidCalculator

    def __post_init__(self) -> None:
        checked = {
            "k": whole_number("k", self.k),
            "workers": available_cpus() if self.workers is None else whole_number("workers", self.workers),
            "seed": None if self.seed is None else whole_number("seed", self.seed, least=0),
            "restarts": whole_number("restarts", self.restarts),
            "sample": None if self.sample is None else whole_number("sample", self.sample, least=self.k),
        }
        metric = as_metric(self.metric)
        vars(self).update(checked, metric=metric.name)
        check_clusters(self.k)
        check_maker(self.calculator)
        if self.standardize and not metric.scalable:
            raise ValueError(
                f'standardize=True and metric="{metric}" do not go together; scale the columns beforehand.'
            )
        if not isinstance(self.refine, Breathing | None):
            raise TypeError(f"refine={self.refine!r} is not a refinement; pass Breathing() or None.")
        if not isinstance(self.standardize, bool | np.bool_):
            raise TypeError(f"standardize={self.standardize!r} is not a bool; pass True or False.")

    def fit(
        self,
        points: ArrayLike | PointSet,
        weights: ArrayLike | None = None,
        *,
        on_iteration: Observer | None = None,
        cancel: Event | None = None,
    ) -> ClusteringResult:
        """Cluster the rows of `points`.

        `on_iteration` is called in this thread after each iteration. Setting `cancel` raises `FitCancelled`.
        """
        with self.open(points, weights, cancel) as prepared:
            best = self.fit_opened(prepared, on_iteration)
        warn_if_fewer(len(best.centroids), self.k, stacklevel=2)
        return best

    @overload
    def fit_many(self, datasets: Mapping[Key, Any], *, cancel: Event | None = None) -> dict[Key, ClusteringResult]: ...  # type: ignore[overload-overlap]

    @overload
    def fit_many(self, datasets: Iterable[Any], *, cancel: Event | None = None) -> list[ClusteringResult]: ...

    def fit_many(self, datasets: Any, *, cancel: Event | None = None) -> Any:
        """Cluster each dataset by itself: a dict of results for a mapping, or a list for a sequence or a 3-D array.

        Each result equals that of `fit`, with k lowered to the rows of a smaller dataset.
        """
        settings = self if self.seed is not None else replace(self, seed=_new_seed())

        def fit(points: Any) -> ClusteringResult:
            checked = self._checked(points, None, pool)
            lowered = settings if self.k <= len(checked) else replace(settings, k=len(checked))
            result = lowered.fit_opened(lowered._prepared(checked, points))
            found.append((len(result.centroids), lowered.k))
            return result

        found: list[tuple[int, int]] = []
        with WorkerPool(self.workers, cancel) as pool:
            results = fit_each(named(datasets), self.k, fit, settings._recipe(), pool)
        for clusters, k in sorted(set(found)):
            warn_if_fewer(clusters, k, stacklevel=2)
        return results if isinstance(datasets, Mapping) else list(results.values())

    @contextmanager
    def open(
        self, points: ArrayLike | PointSet, weights: ArrayLike | None = None, cancel: Event | None = None
    ) -> Iterator[LocalPoints]:
        """The checked points as these settings see them, with workers that end with the `with` block."""
        with WorkerPool(self.workers, cancel) as pool:
            yield self._prepared(self._checked(points, weights, pool), points)

    def fit_opened(self, points: LocalPoints, on_iteration: Observer | None = None) -> ClusteringResult:
        """`fit` for what `open` gave, with no warning of fewer clusters."""
        seed = _new_seed() if self.seed is None else self.seed
        return self._search(points, np.random.default_rng(seed), seed, with_logging(on_iteration))

    def _checked(self, points: Any, weights: ArrayLike | None, pool: WorkerPool) -> LocalPoints:
        if not isinstance(points, PointSet):
            return GivenPoints(points, weights, metric=self.metric, pool=pool)
        if weights is not None:
            raise ValueError("weights cannot be given beside a PointSet; pass them to PointSet(points, weights).")
        if not isinstance(points, LocalPoints):
            raise TypeError("points is not in this process; use run_fit, or fit points.subset(indices).")
        if points.metric.name != self.metric:
            raise ValueError(
                f"points was made for the {points.metric} metric; pass metric={self.metric!r} to PointSet."
            )
        return points.on(pool)

    def _prepared(self, points: LocalPoints, given: Any) -> LocalPoints:
        if self.k > len(points):
            raise ValueError(f"k={self.k} exceeds the number of points ({len(points)}); lower k or pass more points.")
        check_fit(len(points), points.dimension, self.k, sparse=points.sparse)
        if self.standardize:
            return standardized(points, float32_columns(given) if is_frame(given) else None)
        return points

    def _recipe(self) -> Recipe | None:
        """These settings for `fit_many`'s seats, if compiled code can do all that they ask."""
        plain = KMeansClustering(self.k, workers=self.workers, seed=self.seed, restarts=self.restarts)
        if self != replace(plain, policy=self.policy, stop=self.stop) or type(self.policy) is not KMeansPlusPlus:
            return None
        triggers = exact_triggers(self.stop)
        if triggers is None or self.seed is None or with_logging(None):
            return None
        return Recipe(self.k, self.policy, self.stop, triggers, self.seed, self.restarts)

    def _sampled(self, points: LocalPoints, rng: np.random.Generator) -> LocalPoints:
        """`sample` rows of positive weight, drawn evenly without replacement. They keep their weights."""
        if self.sample is None:
            return points
        eligible = np.flatnonzero(points.given_weights) if len(points.given_weights) else len(points)
        if self.sample >= (eligible if isinstance(eligible, int) else len(eligible)):
            return points
        return points.subset(np.sort(rng.choice(eligible, self.sample, replace=False, shuffle=False))).gathered()

    def _search(
        self, points: LocalPoints, rng: np.random.Generator, seed: int, on_iteration: Observer | None
    ) -> ClusteringResult:
        """Run the starts and any refinement, and keep the best."""
        fitted = self._sampled(points, rng)
        by_cost = attrgetter("cost")

        def iterate(centroids: Array) -> ClusteringResult:
            run = run_fit(fitted, centroids, self.stop, calculator=self.calculator, on_iteration=on_iteration)
            assert run.stop_reason is not None
            return ClusteringResult.of(run, fitted, seed, run.history, run.stop_reason)

        def assign_all(result: ClusteringResult) -> ClusteringResult:
            run = run_fit(points, filled(result.centroids, self.k, points), None, calculator=self.calculator)
            return ClusteringResult.of(run, points, seed, result.history, result.stop_reason)

        starts = (initial_centroids(self.policy, self.k, fitted, rng) for _ in range(self.restarts))
        unwatched = on_iteration is None and self.restarts > 1 and self.calculator is CentroidCalculator
        together = unwatched and suits_one_worker(len(fitted), fitted.dimension, self.k)
        results = side_by_side(iterate, starts, points.pool) if together else map(iterate, starts)
        finalists = [min(results, key=by_cost)]
        if self.refine is not None:
            finalists.append(iterate(self.refine.improve(fitted, np.array(finalists[0].centroids), rng)))
        return min(finalists if fitted is points else map(assign_all, finalists), key=by_cost)

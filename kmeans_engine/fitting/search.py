"""The course of a fit: its starts, their refinement, and the last assignment of all rows."""

from dataclasses import dataclass, replace
from operator import attrgetter

import numpy as np

from kmeans_engine.convergence.criteria import ConvergenceCriterion, TimeLimit
from kmeans_engine.engine.calculator import CalculatorLike, CentroidCalculator
from kmeans_engine.engine.controller import Observer
from kmeans_engine.engine.fit import run_fit
from kmeans_engine.engine.labeller import LabellerMaker
from kmeans_engine.engine.policy import SelectInitialCentroidsPolicy, filled, initial_centroids
from kmeans_engine.many.sharing import side_by_side, suits_one_worker
from kmeans_engine.points.compact import compacted
from kmeans_engine.points.local import LocalPoints
from kmeans_engine.policies.given import GivenCentroids
from kmeans_engine.refinement.breathing import Breathing
from kmeans_engine.refinement.deadline import Deadline
from kmeans_engine.refinement.matching import best_order
from kmeans_engine.result import ClusteringResult
from kmeans_engine.rows import passes
from kmeans_engine.runtime.types import Array

_BY_COST = attrgetter("cost")


def sampled(points: LocalPoints, count: int, rng: np.random.Generator) -> LocalPoints:
    """This many rows of positive weight, drawn evenly without replacement. They keep their weights."""
    counted = np.flatnonzero(points.given_weights) if points.weighted else None
    available = len(points) if counted is None else len(counted)
    if count >= available:
        return points
    places = np.sort(rng.choice(available, count, replace=False, shuffle=False))
    return points.subset(places if counted is None else counted[places]).gathered()


@dataclass(slots=True)
class Search:
    """One fit's search for the clustering of least cost.

    Attributes:
        labeller: What keeps the size limits, if there are any.
        points: All the rows.
        fitted: Those that are iterated on: the same, or a sample.
    """

    k: int
    policy: SelectInitialCentroidsPolicy
    stop: ConvergenceCriterion
    calculator: CalculatorLike
    labeller: LabellerMaker | None
    points: LocalPoints
    fitted: LocalPoints
    seed: int
    rng: np.random.Generator
    on_iteration: Observer | None
    trace: bool

    def best(self, restarts: int, refine: Breathing | None) -> ClusteringResult:
        start = self._best_start(restarts)
        if refine is None:
            return self._on_all_rows(start)
        deadline = Deadline.of(self.stop, spent=start.history[-1].elapsed if start.history else 0.0)
        best = self._on_all_rows(start)
        if not deadline.passed:
            centroids = self._improved(refine, np.array(start.centroids), deadline)
            refined = self._on_all_rows(self._iterated(centroids, deadline.limiting(self.stop)))
            if isinstance(self.policy, GivenCentroids):
                refined = self._with_ids_of(self.policy.matched_to(self.points), refined)
            best = min(best, refined, key=_BY_COST)
        return replace(best, stop_reason=TimeLimit(deadline.seconds)) if deadline.passed else best

    def _improved(self, refine: Breathing, centroids: Array, deadline: Deadline) -> Array:
        """Sparse rows are searched in the columns that they use."""
        compact = compacted(self.fitted, self.k, centroids)
        if compact is None:
            return refine.improve(self.fitted, centroids, self.rng, deadline)
        return compact.used.spread(refine.improve(compact.points, compact.used.taken(centroids), self.rng, deadline))

    def _best_start(self, restarts: int) -> ClusteringResult:
        fitted = self.fitted
        starts = (initial_centroids(self.policy, self.k, fitted, self.rng) for _ in range(restarts))
        unwatched = self.on_iteration is None and restarts > 1 and self.calculator is CentroidCalculator
        together = unwatched and suits_one_worker(len(fitted), fitted.dimension, self.k)
        results = side_by_side(self._iterated, starts, fitted.pool) if together else map(self._iterated, starts)
        return min(results, key=_BY_COST)

    def _iterated(self, centroids: Array, stop: ConvergenceCriterion | None = None) -> ClusteringResult:
        stop = self.stop if stop is None else stop
        run = run_fit(
            self.fitted,
            self._for_limits(centroids),
            stop,
            calculator=self.calculator,
            labeller=self.labeller,
            on_iteration=self.on_iteration,
            trace=self.trace,
        )
        assert run.stop_reason is not None
        return ClusteringResult.of(run, self.fitted, self.seed, run.history, run.stop_reason)

    def _for_limits(self, centroids: Array) -> Array:
        """Size limits are for k clusters, so with fewer distinct rows than that some centroids repeat."""
        return centroids if self.labeller is None else np.resize(centroids, (self.k, centroids.shape[1]))

    def _on_all_rows(self, result: ClusteringResult) -> ClusteringResult:
        return result if self.fitted is self.points else self._assigned(result)

    def _assigned(self, result: ClusteringResult) -> ClusteringResult:
        centroids = filled(result.centroids, self.k, self.points)
        run = run_fit(self.points, centroids, None, calculator=self.calculator, labeller=self.labeller)
        return result.followed_by(run, self.points)

    def _with_ids_of(self, given: Array, result: ClusteringResult) -> ClusteringResult:
        """Refinement removes and adds centroids, so the ids are dealt out again to keep the most labels."""
        points = self.points
        old_labels = passes.labels(points.blocks, points.metric.projected(np.array(given)))
        weights = points.given_weights if points.weighted else None
        order, reseeded = best_order(old_labels, result.labels, weights, len(result.centroids), len(given))
        return self._assigned(replace(result.renumbered(order), reseeded=reseeded))

"""Judging many stopping rules along one fit."""

from collections.abc import Iterable, Mapping
from functools import partial
from time import perf_counter
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import ArrayLike

from kmeans_engine.clustering import KMeansClustering
from kmeans_engine.convergence.criteria import ConvergenceCriterion, CriterionLike, UnchangedCentroids, as_criterion
from kmeans_engine.convergence.history import History
from kmeans_engine.convergence.iteration import Iteration
from kmeans_engine.engine.calculator import CentroidCalculator
from kmeans_engine.engine.fit import run_fit
from kmeans_engine.engine.lloyd import Lloyd
from kmeans_engine.engine.policy import initial_centroids
from kmeans_engine.evaluation.comparisons.arguments import labelled, refuse, seed_list
from kmeans_engine.evaluation.comparisons.records import Comparison, CriterionRecord
from kmeans_engine.kernels.compiler.events import warmed
from kmeans_engine.points.point_set import PointSet
from kmeans_engine.runtime.types import Array

CONVERGED = "converged"
"""The label, in `Comparison.histories`, of the fit along which the rules were judged."""

_MOST_IDLE_ITERATIONS = 100
"""A plug-in calculator need not converge. It is given up on after this many iterations without a new lowest cost."""


def compare_criteria(
    points: ArrayLike | PointSet,
    k: int,
    criteria: Iterable[CriterionLike] | Mapping[str, CriterionLike],
    *,
    seeds: int | Iterable[int] = 5,
    weights: ArrayLike | None = None,
    **settings: Any,
) -> Comparison[CriterionRecord]:
    """Run one fit a seed to full convergence, and record what each rule would have made of it.

    `seeds` is a count, from seed 0, or the seeds themselves. `settings` go to `KMeansClustering`.
    """
    rules = labelled("criteria", criteria, as_criterion)
    chosen = seed_list(seeds)
    single = "leave it out, since the rules are judged along a single run over all rows"
    refuse(settings, stop="put it in `criteria`", seed="pass `seeds`", restarts=single, sample=single, refine=single)
    clustering = KMeansClustering(k, **settings)
    with clustering.open(points, weights) as prepared:
        outcomes = [warmed(partial(_judge, clustering, prepared, rules, seed)) for seed in chosen]
    histories = {(CONVERGED, seed): history for seed, (_, history) in zip(chosen, outcomes, strict=True)}
    return Comparison([records[label] for label in rules for records, _ in outcomes], histories)


class _Ending(NamedTuple):
    """What the last assignment gives after some iteration."""

    cost: float
    labels: Array

    @classmethod
    def of(cls, cost: float, labels: Array, k: int) -> "_Ending":
        """With a compact copy of the labels."""
        return cls(cost, labels.astype(np.min_scalar_type(k)))


class _Jury(ConvergenceCriterion):
    """Notes where each rule first fires, and is never met itself. Unlike a real rule, it serves a single run.

    A fit that stops makes a last assignment. The run that goes on makes the same one in its next
    iteration, so an ending is read off that, with no pass of its own.
    """

    def __init__(self, clustering: KMeansClustering, rules: Mapping[str, ConvergenceCriterion]) -> None:
        self.stops: dict[str, tuple[int, ConvergenceCriterion]] = {}
        self.endings: dict[int, _Ending] = {}
        self._clustering = clustering
        self._waiting = dict(rules)
        self._just_stopped = False
        self._cheapest: Iteration | None = None

    def is_met(self, history: History) -> bool:
        if self._clustering.calculator is not CentroidCalculator:
            self._check_progress(history[-1])
        if self._just_stopped:
            self.endings[len(history) - 1] = self._ending(cast(Lloyd, history.fit))
            self._just_stopped = False
        for label, rule in list(self._waiting.items()):
            if (reason := rule.fired(history)) is not None:
                self.stops[label] = len(history), reason
                self._just_stopped = True
                del self._waiting[label]
        return False

    def _check_progress(self, latest: Iteration) -> None:
        if self._cheapest is None or latest.cost < self._cheapest.cost:
            self._cheapest = latest
        elif latest.number - self._cheapest.number >= _MOST_IDLE_ITERATIONS:
            raise ValueError(
                f"calculator has not lowered the cost in {_MOST_IDLE_ITERATIONS} iterations, but rules are judged "
                "against full convergence; fit with each rule instead."
            )

    def _ending(self, lloyd: Lloyd) -> _Ending:
        centroids = lloyd.assigner.centroids
        placement = lloyd.clusters.place(centroids, to_means=False)
        if placement.empty or placement.stale:  # finishing would change the run, so another one does it
            run = run_fit(lloyd.points, centroids, None, calculator=self._clustering.calculator)
            return _Ending.of(run.cost, run.labels, len(centroids))
        return _Ending.of(placement.cost, lloyd.assigner.labels, len(centroids))


def _judge(
    clustering: KMeansClustering, points: PointSet, rules: Mapping[str, ConvergenceCriterion], seed: int
) -> tuple[dict[str, CriterionRecord], tuple[Iteration, ...]]:
    began = perf_counter()
    start = initial_centroids(clustering.policy, clustering.k, points, np.random.default_rng(seed))
    seeding = perf_counter() - began
    jury = _Jury(clustering, rules)
    run = run_fit(points, start, jury, calculator=clustering.calculator)
    history = run.history
    unchanged = UnchangedCentroids()
    final = _Ending.of(run.cost, run.labels, clustering.k)
    seconds = (seeding + np.cumsum([iteration.seconds for iteration in history])).tolist()
    endings = jury.endings | {len(history): final}
    changed = {number: np.count_nonzero(ending.labels != final.labels) for number, ending in endings.items()}

    def record(label: str) -> CriterionRecord:
        number, reason = jury.stops.get(label, (len(history), unchanged))
        if number == len(history) and reason.is_budget:
            reason = unchanged
        own = endings[number].cost
        return CriterionRecord(
            rule=label,
            seed=seed,
            fired=label in jury.stops,
            stop_reason=str(reason),
            iterations=number,
            seconds=seconds[min(number, len(history) - 1)],  # the next iteration stands in for the last assignment
            cost=own,
            excess_cost=_excess(own, run.cost),
            changed_labels=int(changed[number]) / len(points),
        )

    return {label: record(label) for label in rules}, history


def _excess(cost: float, converged_cost: float) -> float:
    if converged_cost:
        return (cost - converged_cost) / converged_cost
    return np.inf if cost else 0.0

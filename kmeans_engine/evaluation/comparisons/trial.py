"""One fit of a study, and the records that it gives."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from time import perf_counter
from typing import NamedTuple

import numpy as np

from kmeans_engine.clustering import KMeansClustering, warn_if_fewer
from kmeans_engine.convergence.criteria import ConvergenceCriterion, UnchangedCentroids
from kmeans_engine.engine.policy import initial_centroids
from kmeans_engine.evaluation.agreement import Overlaps
from kmeans_engine.evaluation.comparisons.jury import Ending, Jury
from kmeans_engine.evaluation.comparisons.records import CriterionRecord, PolicyRecord
from kmeans_engine.kernels.compiler.events import warmed
from kmeans_engine.points.local import LocalPoints
from kmeans_engine.points.point_set import PointSet
from kmeans_engine.result import ClusteringResult
from kmeans_engine.runtime.types import Array

_UNCHANGED = UnchangedCentroids()


class _TimedFit(NamedTuple):
    result: ClusteringResult
    start: Array
    seeding_seconds: float
    seconds: float


@dataclass(frozen=True)
class Trial:
    """The settings of one fit, with the names of its points and its policy. `truth` has labels that count from 0."""

    dataset: str
    policy: str
    clustering: KMeansClustering
    points: LocalPoints
    truth: Array | None

    def whole(self) -> PolicyRecord:
        """The fit as its settings have it."""
        return self._record(warmed(lambda: self._fit(self.clustering.stop)))

    def judged(self, rules: Mapping[str, ConvergenceCriterion]) -> list[CriterionRecord]:
        """What each rule makes of the fit, which runs to full convergence."""

        def run() -> tuple[_TimedFit, Jury]:
            jury = Jury(self.clustering, self.points, rules)
            return self._fit(jury), jury

        fit, jury = warmed(run)
        whole = self._record(fit)
        history = fit.result.history
        seconds = (fit.seeding_seconds + np.cumsum([iteration.seconds for iteration in history])).tolist()
        evaluations = np.cumsum([iteration.evaluations for iteration in history]).tolist()
        final = Ending.of(whole.cost, fit.result.labels, whole.k)
        outcomes = {
            number: {
                "iterations": number,
                "evaluations": evaluations[number - 1],
                "seconds": seconds[min(number, len(history) - 1)],  # the next iteration stands in for the last pass
                "cost": ending.cost,
                "excess_cost": _excess(ending.cost, whole.cost),
                "changed_labels": int(np.count_nonzero(ending.labels != final.labels)) / len(self.points),
                **self._agreement(ending.labels),
            }
            for number, ending in (jury.endings | {len(history): final}).items()
        }

        def record(label: str) -> CriterionRecord:
            number, reason = jury.stops.get(label, (len(history), _UNCHANGED))
            if number == len(history) and reason.is_budget:
                reason = _UNCHANGED
            measures = vars(whole) | outcomes[number]
            return CriterionRecord(**measures, rule=label, fired=label in jury.stops, stop_reason=str(reason))

        return list(map(record, rules))

    def _fit(self, stop: ConvergenceCriterion) -> _TimedFit:
        starts: list[tuple[Array, float]] = []

        def timed(k: int, fitted: PointSet, rng: np.random.Generator) -> Array:
            began = perf_counter()
            centroids = initial_centroids(self.clustering.policy, k, fitted, rng)
            starts.append((centroids, perf_counter() - began))
            return centroids

        watched = replace(self.clustering, policy=timed, stop=stop)
        began = perf_counter()
        result = watched.fit_opened(self.points)
        return _TimedFit(result, *starts[0], perf_counter() - began)

    def _record(self, fit: _TimedFit) -> PolicyRecord:
        result = fit.result
        warn_if_fewer(len(result.centroids), self.clustering.k, stacklevel=5)
        return PolicyRecord(
            dataset=self.dataset,
            k=self.clustering.k,
            policy=self.policy,
            seed=result.seed,
            seeding_seconds=fit.seeding_seconds,
            seeding_cost=self.points.nearest(fit.start).total,
            iterations=len(result.history),
            evaluations=sum(iteration.evaluations for iteration in result.history),
            seconds=fit.seconds,
            cost=result.cost,
            curve=tuple(iteration.cost for iteration in result.history),
            **self._agreement(result.labels),
        )

    def _agreement(self, labels: Array) -> dict[str, float | None]:
        if self.truth is None:
            return {"adjusted_rand": None, "normalized_mutual_information": None}
        overlaps = Overlaps.of(self.truth, labels)
        return {
            "adjusted_rand": overlaps.adjusted_rand(),
            "normalized_mutual_information": overlaps.normalized_mutual_information(),
        }


def _excess(cost: float, converged_cost: float) -> float:
    if converged_cost:
        return (cost - converged_cost) / converged_cost
    return np.inf if cost else 0.0

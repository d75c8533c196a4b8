"""Judging many stopping rules along one fit."""

from collections.abc import Mapping
from typing import NamedTuple, cast

import numpy as np

from kmeans_engine.clustering import KMeansClustering
from kmeans_engine.convergence.criteria import ConvergenceCriterion, fired_at_start
from kmeans_engine.convergence.history import History
from kmeans_engine.convergence.iteration import Iteration
from kmeans_engine.engine.calculator import CentroidCalculator
from kmeans_engine.engine.fit import run_fit
from kmeans_engine.engine.state import RunState
from kmeans_engine.metrics.metric import BuiltIn
from kmeans_engine.points.local import LocalPoints
from kmeans_engine.runtime.types import Array
from kmeans_engine.size_limits.labeller import labeller_for

_MOST_IDLE_ITERATIONS = 100
"""With a plug-in or limits, a fit may never converge. It gets this many iterations to reach a new lowest cost."""


class Ending(NamedTuple):
    """What the last assignment gives after some iteration."""

    cost: float
    labels: Array

    @classmethod
    def of(cls, cost: float, labels: Array, k: int) -> "Ending":
        """With a compact copy of the labels."""
        return cls(cost, labels.astype(np.min_scalar_type(k)))


class Jury(ConvergenceCriterion):
    """Notes where each rule first fires, and is never met itself. Unlike a real rule, it serves a single run.

    A fit that stops makes a last assignment. The run that goes on makes the same one in its next
    iteration, so an ending is read off that, with no pass of its own.
    """

    def __init__(
        self, clustering: KMeansClustering, points: LocalPoints, rules: Mapping[str, ConvergenceCriterion]
    ) -> None:
        for label, rule in rules.items():
            if fired_at_start(rule) is not None:
                raise ValueError(f"The rule {label} takes no iteration to judge; read a record's seeding_cost instead.")
        self.stops: dict[str, tuple[int, ConvergenceCriterion]] = {}
        self.endings: dict[int, Ending] = {}
        self._clustering = clustering
        self._points = points
        self._must_converge = (
            clustering.calculator is CentroidCalculator
            and clustering.size_limits is None
            and isinstance(points.metric, BuiltIn)
        )
        self._waiting = dict(rules)
        self._just_stopped = False
        self._cheapest: Iteration | None = None

    def is_met(self, history: History) -> bool:
        if not self._must_converge:
            self._check_progress(history[-1])
        if self._just_stopped:
            self.endings[len(history) - 1] = self._ending(history)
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
                f"The fit has not lowered the cost in {_MOST_IDLE_ITERATIONS} iterations, but rules are judged "
                "against full convergence; fit with each rule instead."
            )

    def _ending(self, history: History) -> Ending:
        k = self._clustering.k
        if (cost := cast(RunState, history.fit).pass_cost()) is not None:
            return Ending.of(cost, history.labels, k)
        # Finishing would change the run, so another one does it.
        limits = self._clustering.size_limits
        labeller = None if limits is None else labeller_for(limits, k, self._points)
        calculator = self._clustering.calculator
        run = run_fit(self._points, history.previous_centroids, None, calculator=calculator, labeller=labeller)
        return Ending.of(run.cost, run.labels, k)

"""What a stopping rule can see."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import numpy as np

from kmeans_engine.convergence.iteration import Iteration
from kmeans_engine.engine.lloyd import Lloyd
from kmeans_engine.rows.arrays import read_only
from kmeans_engine.runtime.forks import cached_property
from kmeans_engine.runtime.types import Array

if TYPE_CHECKING:
    from kmeans_engine.convergence.criteria import ConvergenceCriterion


class History(list[Iteration]):
    """The iterations of a fit so far, and its clusters after the latest one.

    The clusters are read from the running fit when a rule asks, so they cost nothing otherwise, and
    no earlier ones are kept. Distances are scaled as the fit's are, so that their squares are costs.
    """

    def __init__(self, iterations: Iterable[Iteration] = (), *, lloyd: Lloyd | None = None) -> None:
        super().__init__(iterations)
        self._lloyd = lloyd
        self._before = self._latest = np.empty(0) if lloyd is None else lloyd.centroids
        self._answers: dict[tuple[int, int], tuple[ConvergenceCriterion, ConvergenceCriterion | None]] = {}

    def record(self, iteration: Iteration) -> None:
        """For the controller: add the iteration that the fit has just made."""
        self.append(iteration)
        self._before, self._latest = self._latest, self._fit().centroids

    @property
    def centroids(self) -> Array:
        """The latest centroids, k x d, in the data's own units."""
        return read_only(self._fit().centroids)

    @property
    def sizes(self) -> Array:
        """The rows of positive weight in each cluster."""
        return self._fit().clusters.counts

    @property
    def weights(self) -> Array:
        """The total weight of each cluster."""
        return self._fit().clusters.weights

    @property
    def shifts(self) -> Array:
        """How far each centroid moved in the latest iteration."""
        return np.sqrt(self._squares(self._fit().centroids - self._before))

    @cached_property
    def variance(self) -> float:
        """The mean variance of the columns: that within the clusters plus that between them, with no pass."""
        fit, means, weights, within = self._fit(), self.centroids, self.weights, self[-1].cost
        if fit.points.metric == "cosine":  # a mean falls short of its unit centroid by the cluster's mean cost
            costs = fit.clusters.place(fit.centroids, to_means=False).costs
            short = np.divide(costs, weights, out=np.zeros(len(costs)), where=weights > 0)
            means, within = means * (1 - short[:, None]), within - (costs * short).sum() / 2
        gaps, total = means - means[weights.argmax()], fit.points.total_weight
        between = (weights * self._squares(gaps - np.einsum("i,ij->j", weights / total, gaps))).sum()
        return float(within + between) / total / fit.points.dimension

    def reasons(self, rule: "ConvergenceCriterion") -> Iterator["ConvergenceCriterion"]:
        """Why a rule fired after each iteration, from the latest back to the last time that it did not.

        Answers are remembered, so a rule that is asked after every iteration may read the clusters.
        """
        for length in range(len(self), 0, -1):
            if (key := (id(rule), length)) not in self._answers:  # holding the rule keeps its id from being reused
                self._answers[key] = rule, rule.fired(self if length == len(self) else History(self[:length]))
            if (reason := self._answers[key][1]) is None:
                return
            yield reason

    def _squares(self, gaps: Array) -> Array:
        scaled = gaps * self._fit().points.scale
        return np.asarray((scaled * scaled).sum(axis=1))

    def _fit(self) -> Lloyd:
        if self._lloyd is None:
            raise ValueError("Only a running fit's latest iteration has clusters; ask this rule as the fit's `stop`.")
        return self._lloyd

"""What a fit's time limit leaves for its refinement."""

import math
from time import perf_counter
from typing import NamedTuple

from kmeans_engine.convergence.criteria import AllOf, AnyOf, ConvergenceCriterion, Patience, TimeLimit


class Deadline(NamedTuple):
    """The time limit that a stop sets, in seconds, and the moment at which it runs out."""

    seconds: float
    moment: float

    @classmethod
    def of(cls, stop: ConvergenceCriterion, spent: float) -> "Deadline":
        seconds = _seconds(stop)
        return cls(seconds, perf_counter() + seconds - spent)

    @property
    def passed(self) -> bool:
        return perf_counter() >= self.moment

    def limiting(self, stop: ConvergenceCriterion) -> ConvergenceCriterion:
        """For a run that starts now: the rule, or the time that is left."""
        return stop if self.moment == math.inf else stop | TimeLimit(max(0.0, self.moment - perf_counter()))


NEVER = Deadline(math.inf, math.inf)


def _seconds(rule: ConvergenceCriterion) -> float:
    """The time after which this rule is met whatever else happens."""
    if isinstance(rule, TimeLimit):
        return rule.seconds
    if isinstance(rule, AnyOf | AllOf):
        return (min if isinstance(rule, AnyOf) else max)(map(_seconds, rule.rules))
    return _seconds(rule.rule) if isinstance(rule, Patience) else math.inf

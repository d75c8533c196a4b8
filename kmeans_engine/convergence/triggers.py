"""How far the engine can run unattended: the built-in rules, as limits that compiled code can watch.

The rules themselves still decide. A trigger only has to go off no later than its rule is met.
"""

import math
from itertools import product
from typing import NamedTuple

from kmeans_engine.convergence import criteria
from kmeans_engine.convergence.criteria import ConvergenceCriterion
from kmeans_engine.convergence.history import History

MOST_TRIGGERS = 8

_SPARE = 1 + 1e-9  # the engine and a rule add up the shifts in different orders


class Trigger(NamedTuple):
    """Goes off after an iteration that reaches the first two limits and stays within all the others."""

    iterations: float = 0.0
    seconds: float = 0.0
    moving_rate: float = math.inf
    max_shift: float = math.inf
    total_shift: float = math.inf
    improvement: float = math.inf


ALWAYS = [Trigger()]


def triggers_of(rule: ConvergenceCriterion, history: History) -> list[Trigger]:
    """The rule can be met only once one of these goes off. A rule with a plug-in in it is asked every time."""
    found = _triggers(rule, history)
    return ALWAYS if found is None or len(found) > MOST_TRIGGERS else found


def exact_triggers(rule: ConvergenceCriterion) -> list[Trigger] | None:
    """Triggers of which one goes off just when the rule is met, if there are such."""
    found = triggers_of(rule, History())
    return None if found is ALWAYS or any(trigger.total_shift < math.inf for trigger in found) else found


def _triggers(rule: ConvergenceCriterion, history: History) -> list[Trigger] | None:
    if type(rule).__module__ != criteria.__name__:  # a subclass of a built-in rule may decide otherwise
        return None
    match rule:
        case criteria.MaxIterations():
            return [Trigger(iterations=rule.iterations)]
        case criteria.UnchangedCentroids():
            return [Trigger(max_shift=0.0)]
        case criteria.MovingPointRate():
            return [Trigger(moving_rate=rule.rate)]
        case criteria.CostImprovement():
            return [Trigger(iterations=2, improvement=rule.share)]
        case criteria.TimeLimit():
            return [Trigger(seconds=rule.seconds)]
        case criteria.TotalShift():
            return [Trigger(total_shift=rule.limit * _SPARE)]
        case criteria.CentroidShift() if not rule.relative:
            return [Trigger(max_shift=rule.tolerance)]
        case criteria.CentroidShift() if history:
            return [Trigger(total_shift=rule.tolerance * history.variance * _SPARE)]
        case criteria.AnyOf() | criteria.AllOf():
            parts = [part for each in rule.rules if (part := _triggers(each, history)) is not None]
            if len(parts) < len(rule.rules):
                return None
            if isinstance(rule, criteria.AnyOf):
                return [trigger for part in parts for trigger in part]
            if math.prod(map(len, parts)) <= MOST_TRIGGERS:
                return [_together(some) for some in product(*parts)]
    return None


def _together(triggers: tuple[Trigger, ...]) -> Trigger:
    iterations, seconds, *others = zip(*triggers, strict=True)
    return Trigger(max(iterations), max(seconds), *map(min, others))

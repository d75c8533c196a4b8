"""How far the engine can run unattended: the built-in rules, as limits that compiled code can watch.

The rules themselves still decide. A trigger only has to go off no later than its rule is met.
"""

import math
from collections.abc import Callable
from itertools import product
from typing import Any, NamedTuple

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


_UNCHANGED = Trigger(max_shift=0.0)

_SINGLE: dict[type, Callable[[Any], Trigger]] = {
    criteria.MaxIterations: lambda rule: Trigger(iterations=rule.iterations),
    criteria.UnchangedCentroids: lambda rule: _UNCHANGED,
    criteria.MovingPointRate: lambda rule: Trigger(moving_rate=rule.rate),
    criteria.CostImprovement: lambda rule: Trigger(iterations=2, improvement=rule.share),
    criteria.TimeLimit: lambda rule: Trigger(seconds=rule.seconds),
    criteria.TotalShift: lambda rule: Trigger(total_shift=rule.limit * _SPARE),
}
"""By a rule's very class, since a subclass may decide otherwise."""


def triggers_of(rule: ConvergenceCriterion, history: History) -> list[Trigger]:
    """A fit under this rule can end only once one of these goes off. Any plug-in in it is asked every time."""
    found = _triggers(rule, history)
    return ALWAYS if found is None or len(found) >= MOST_TRIGGERS else [*found, _UNCHANGED]


def exact_triggers(rule: ConvergenceCriterion) -> list[Trigger] | None:
    """Triggers of which one goes off just when a fit under this rule ends, if there are such."""
    found = triggers_of(rule, History())
    if found is ALWAYS or criteria.fired_at_start(rule) is not None:
        return None
    return None if any(trigger.total_shift < math.inf for trigger in found) else found


def _triggers(rule: Any, history: History) -> list[Trigger] | None:
    kind = type(rule)
    if kind in _SINGLE:
        return [_SINGLE[kind](rule)]
    if kind is criteria.CentroidShift and not rule.relative:
        return [Trigger(max_shift=rule.tolerance)]
    if kind is criteria.CentroidShift and history:
        return [Trigger(total_shift=rule.tolerance * history.variance * _SPARE)]
    if kind not in (criteria.AnyOf, criteria.AllOf):
        return None
    parts = [part for each in rule.rules if (part := _triggers(each, history)) is not None]
    if len(parts) < len(rule.rules):
        return None
    if kind is criteria.AnyOf:
        return [trigger for part in parts for trigger in part]
    return [_together(some) for some in product(*parts)] if math.prod(map(len, parts)) < MOST_TRIGGERS else None


def _together(triggers: tuple[Trigger, ...]) -> Trigger:
    iterations, seconds, *others = zip(*triggers, strict=True)
    return Trigger(max(iterations), max(seconds), *map(min, others))

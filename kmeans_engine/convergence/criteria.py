"""Stopping rules."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice

from kmeans_engine.convergence.history import History
from kmeans_engine.convergence.iteration import Iteration
from kmeans_engine.plugins.kinds import Kind, PlainFunction
from kmeans_engine.plugins.registry import CRITERIA
from kmeans_engine.runtime.checks import real_number, truth_value, whole_number


class ConvergenceCriterion(ABC):
    """A stateless rule that reads a fit's history. Rules join with `|` (either) and `&` (both)."""

    @abstractmethod
    def is_met(self, history: History) -> bool:
        """Whether to stop after the last iteration of `history`."""

    @property
    def is_budget(self) -> bool:
        """Whether this rule limits effort, so that a fit which it stops has not converged."""
        return False

    def fired(self, history: History) -> "ConvergenceCriterion | None":
        """The rule to give as the reason for stopping, or None to go on."""
        return self if self.is_met(history) else None

    def __or__(self, other: "CriterionLike") -> "ConvergenceCriterion":
        return AnyOf.joining(self, as_criterion(other))

    def __ror__(self, other: "CriterionLike") -> "ConvergenceCriterion":
        return AnyOf.joining(as_criterion(other), self)

    def __and__(self, other: "CriterionLike") -> "ConvergenceCriterion":
        return AllOf.joining(self, as_criterion(other))

    def __rand__(self, other: "CriterionLike") -> "ConvergenceCriterion":
        return AllOf.joining(as_criterion(other), self)

    def __str__(self) -> str:
        """The text form, which the settings accept."""
        return CRITERION.text(self)


class FunctionCriterion(PlainFunction, ConvergenceCriterion):
    """A plain function of `(history)` as a rule."""

    def is_met(self, history: History) -> bool:
        return self.call(history)


CriterionLike = ConvergenceCriterion | Callable[..., bool] | str

CRITERION: Kind[ConvergenceCriterion] = Kind(
    CRITERIA, ConvergenceCriterion, FunctionCriterion, ("history",), "moving-rate(0.01) | max-iterations(50)", bare=1
)


def as_criterion(rule: CriterionLike) -> ConvergenceCriterion:
    """The rule that a text form or a plain function stands for."""
    return CRITERION.convert("rule", rule)


@dataclass(frozen=True)
class _Joined(ConvergenceCriterion):
    rules: tuple[ConvergenceCriterion, ...]

    @classmethod
    def joining(cls, *rules: ConvergenceCriterion) -> ConvergenceCriterion:
        """One flat rule: `(a | b) | c` has three parts."""
        parts: list[ConvergenceCriterion] = []
        for rule in rules:
            parts += rule.rules if type(rule) is cls else [rule]
        return cls(tuple(parts))

    @property
    def is_budget(self) -> bool:
        return all(rule.is_budget for rule in self.rules)

    def is_met(self, history: History) -> bool:
        return self.fired(history) is not None

    def __str__(self) -> str:
        return self._written(str)

    def __repr__(self) -> str:
        return self._written(repr)

    @abstractmethod
    def _written(self, write: Callable[[object], str]) -> str: ...


class AnyOf(_Joined):
    """`a | b`. The first rule that is met is the reason; a budget only if no other rule is met."""

    def fired(self, history: History) -> ConvergenceCriterion | None:
        met = [reason for rule in self.rules if (reason := rule.fired(history)) is not None]
        return min(met, key=lambda reason: reason.is_budget) if met else None

    def _written(self, write: Callable[[object], str]) -> str:
        return " | ".join(map(write, self.rules))


class AllOf(_Joined):
    """`a & b`: met when all its rules are met after the same iteration."""

    def fired(self, history: History) -> ConvergenceCriterion | None:
        met = [reason for rule in self.rules if (reason := rule.fired(history)) is not None]
        return AllOf.joining(*met) if len(met) == len(self.rules) else None

    def _written(self, write: Callable[[object], str]) -> str:
        return " & ".join(f"({write(rule)})" if isinstance(rule, AnyOf) else write(rule) for rule in self.rules)


@dataclass(frozen=True)
class MovingPointRate(ConvergenceCriterion):
    """Met when at most this share of the total weight changed cluster in the last iteration."""

    rate: float = 0.001

    def __post_init__(self) -> None:
        real_number("rate", self.rate, most=1)

    def is_met(self, history: Sequence[Iteration]) -> bool:
        return bool(history) and history[-1].moving_rate <= self.rate


@dataclass(frozen=True)
class UnchangedCentroids(ConvergenceCriterion):
    """Met when the last iteration moved no centroid. Every fit ends then, whatever its rule."""

    def is_met(self, history: Sequence[Iteration]) -> bool:
        return bool(history) and history[-1].max_shift == 0


@dataclass(frozen=True)
class CentroidShift(ConvergenceCriterion):
    """Met when no centroid last moved farther than `tolerance`: Spark's epsilon.

    With `relative`, it is scikit-learn's `tol`: met when the squared shifts add up to at most
    `tolerance` x the mean variance of the columns, which here counts each row by its weight.
    """

    tolerance: float = 1e-4
    relative: bool = False

    def __post_init__(self) -> None:
        real_number("tolerance", self.tolerance)
        truth_value("relative", self.relative)

    def is_met(self, history: History) -> bool:
        if history and self.relative:
            return float((history.shifts**2).sum()) <= self.tolerance * history.variance
        return bool(history) and history[-1].max_shift <= self.tolerance


@dataclass(frozen=True)
class TotalShift(ConvergenceCriterion):
    """Met when the squares of the centroids' last moves add up to at most `limit`."""

    limit: float

    def is_met(self, history: History) -> bool:
        return bool(history) and float((history.shifts**2).sum()) <= self.limit


@dataclass(frozen=True)
class CostImprovement(ConvergenceCriterion):
    """Met when the last iteration lowered the cost by at most this share of it."""

    share: float = 1e-4

    def __post_init__(self) -> None:
        real_number("share", self.share, most=1)

    def is_met(self, history: Sequence[Iteration]) -> bool:
        return len(history) > 1 and history[-2].cost - history[-1].cost <= self.share * history[-2].cost


@dataclass(frozen=True, init=False)
class Patience(ConvergenceCriterion):
    """Met when `rule` was met after each of the last `iterations` iterations."""

    rule: ConvergenceCriterion
    iterations: int

    def __init__(self, rule: CriterionLike, iterations: int = 3) -> None:
        vars(self).update(rule=as_criterion(rule), iterations=whole_number("iterations", iterations))

    @property
    def is_budget(self) -> bool:
        return self.rule.is_budget

    def is_met(self, history: History) -> bool:
        return self.fired(history) is not None

    def fired(self, history: History) -> ConvergenceCriterion | None:
        whole = history if isinstance(history, History) else History(history)
        reasons = list(islice(whole.reasons(self.rule), self.iterations))
        if len(reasons) < self.iterations:
            return None
        budgets = [reason for reason in reasons if reason.is_budget]
        return Patience(budgets[0], self.iterations) if budgets else self


@dataclass(frozen=True)
class MaxIterations(ConvergenceCriterion):
    """A budget: met after this many iterations. With 0, the rows are only labelled."""

    iterations: int = 300

    def __post_init__(self) -> None:
        whole_number("iterations", self.iterations, least=0)

    @property
    def is_budget(self) -> bool:
        return True

    def is_met(self, history: Sequence[Iteration]) -> bool:
        return len(history) >= self.iterations


@dataclass(frozen=True)
class TimeLimit(ConvergenceCriterion):
    """A budget: met once the iterations have taken this many seconds.

    Seeding and the last assignment come on top, and each restart has the whole budget.
    """

    seconds: float

    def __post_init__(self) -> None:
        real_number("seconds", self.seconds)

    @property
    def is_budget(self) -> bool:
        return True

    def is_met(self, history: Sequence[Iteration]) -> bool:
        return bool(history) and history[-1].elapsed >= self.seconds


def fired_at_start(rule: ConvergenceCriterion) -> ConvergenceCriterion | None:
    """The reason to take no iteration, if there is one. Only `MaxIterations` is asked: other rules need a history."""
    if isinstance(rule, MaxIterations):
        return None if rule.iterations else rule
    if not isinstance(rule, _Joined):
        return None
    met = [reason for part in rule.rules if (reason := fired_at_start(part)) is not None]
    return met[0] if met and (isinstance(rule, AnyOf) or len(met) == len(rule.rules)) else None

"""Stopping rules."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

from kmeans_engine.checks import real_number, whole_number
from kmeans_engine.convergence.iteration import Iteration


class ConvergenceCriterion(ABC):
    """A stateless rule that reads a fit's history. Rules join with `|` (either) and `&` (both)."""

    @abstractmethod
    def is_met(self, history: Sequence[Iteration]) -> bool:
        """Whether to stop after the last iteration of `history`."""

    @property
    def is_budget(self) -> bool:
        """Whether this rule limits effort, so that a fit which it stops has not converged."""
        return False

    def fired(self, history: Sequence[Iteration]) -> "ConvergenceCriterion | None":
        """The rule to give as the reason for stopping, or None to go on."""
        return self if self.is_met(history) else None

    def __or__(self, other: "ConvergenceCriterion") -> "ConvergenceCriterion":
        return AnyOf.joining(self, other) if isinstance(other, ConvergenceCriterion) else NotImplemented

    def __and__(self, other: "ConvergenceCriterion") -> "ConvergenceCriterion":
        return AllOf.joining(self, other) if isinstance(other, ConvergenceCriterion) else NotImplemented


@dataclass(frozen=True)
class _Joined(ConvergenceCriterion):
    rules: tuple[ConvergenceCriterion, ...]

    @classmethod
    def joining(cls, *rules: ConvergenceCriterion) -> ConvergenceCriterion:
        return cls(tuple(part for rule in rules for part in (rule.rules if isinstance(rule, cls) else [rule])))

    @property
    def is_budget(self) -> bool:
        return all(rule.is_budget for rule in self.rules)

    def is_met(self, history: Sequence[Iteration]) -> bool:
        return self.fired(history) is not None


class AnyOf(_Joined):
    """`a | b`. The first rule that is met is the reason; a budget only if no other rule is met."""

    def fired(self, history: Sequence[Iteration]) -> ConvergenceCriterion | None:
        met = [reason for rule in self.rules if (reason := rule.fired(history)) is not None]
        return min(met, key=lambda reason: reason.is_budget) if met else None

    def __repr__(self) -> str:
        return " | ".join(map(repr, self.rules))


class AllOf(_Joined):
    """`a & b`: met when all its rules are met after the same iteration."""

    def fired(self, history: Sequence[Iteration]) -> ConvergenceCriterion | None:
        met = [reason for rule in self.rules if (reason := rule.fired(history)) is not None]
        return AllOf.joining(*met) if len(met) == len(self.rules) else None

    def __repr__(self) -> str:
        return " & ".join(f"({rule!r})" if isinstance(rule, AnyOf) else repr(rule) for rule in self.rules)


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
class MaxIterations(ConvergenceCriterion):
    """A budget: met after this many iterations."""

    iterations: int = 300

    def __post_init__(self) -> None:
        whole_number("iterations", self.iterations)

    @property
    def is_budget(self) -> bool:
        return True

    def is_met(self, history: Sequence[Iteration]) -> bool:
        return len(history) >= self.iterations

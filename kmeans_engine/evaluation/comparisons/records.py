"""What a comparison returns."""

import math
import statistics
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from kmeans_engine.convergence.iteration import Iteration
from kmeans_engine.plugins.text import shortened


@dataclass(frozen=True)
class CriterionRecord:
    """What a fit with one rule and one seed gives.

    Attributes:
        rule: The rule's label.
        seed: The fit's seed.
        fired: False if the fit converged fully, and so ended, without the rule being met.
        stop_reason: The text form of the rule that ended the fit.
        iterations: How many it took.
        seconds: The time for seeding, those iterations and the last assignment.
        cost: The fit's cost.
        excess_cost: The share by which that lies above the cost at full convergence.
        changed_labels: The share of rows whose label differs from that at full convergence.
    """

    rule: str
    seed: int
    fired: bool
    stop_reason: str
    iterations: int
    seconds: float
    cost: float
    excess_cost: float
    changed_labels: float


@dataclass(frozen=True)
class PolicyRecord:
    """What a fit with one policy and one seed gives.

    Attributes:
        policy: The policy's label.
        seed: The fit's seed.
        seeding_seconds: The time that it took to pick the first centroids.
        seeding_cost: Their cost.
        iterations: How many iterations followed.
        seconds: The time for the whole fit, seeding included.
        cost: The fit's cost.
    """

    policy: str
    seed: int
    seeding_seconds: float
    seeding_cost: float
    iterations: int
    seconds: float
    cost: float


Record = TypeVar("Record", bound=CriterionRecord | PolicyRecord)


class Comparison(list[Record]):
    """A list of records, ready for `pandas.DataFrame`. It prints as a table of means ± standard deviations.

    Attributes:
        histories: The iterations of each fit that was run, by label and seed.
    """

    def __init__(self, records: Iterable[Record], histories: Mapping[tuple[str, int], Sequence[Iteration]]) -> None:
        super().__init__(records)
        self.histories = histories

    def groups(self) -> dict[str, list[Record]]:
        """The records of each rule or policy, by its label."""
        groups: dict[str, list[Record]] = {}
        for record in self:
            label = record.rule if isinstance(record, CriterionRecord) else record.policy
            groups.setdefault(label, []).append(record)
        return groups

    def table(self) -> list[list[str]]:
        """The cells of the printed table, headings first."""
        noun, columns = ("policy", _POLICY) if self and isinstance(self[0], PolicyRecord) else ("rule", _CRITERION)
        groups = self.groups()
        cells = [
            [heading, *write([[getattr(record, name) for record in group] for group in groups.values()])]
            for heading, (name, write) in columns.items()
        ]
        return [list(row) for row in zip([noun, *map(shortened, groups)], *cells, strict=True)]

    def __repr__(self) -> str:
        rows = self.table()
        first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
        lines = ["   ".join([label.ljust(first), *map(str.rjust, cells, widths)]) for label, *cells in rows]
        return "\n".join([lines[0], "-" * len(lines[0]), *lines[1:]])


def _counts(groups: list[list[float]]) -> list[str]:
    return [f"{sum(values)}/{len(values)}" for values in groups]


def _spreads(groups: list[list[float]], factor: float = 1, digits: int = 3, exponent: int = 0) -> list[str]:
    """Each mean to this many digits, and its sample standard deviation to the same place."""

    def cell(values: list[float]) -> str:
        scaled = [value * factor / 10.0**exponent for value in values]
        if not (mean := statistics.fmean(scaled)) or not math.isfinite(mean):
            return f"{mean:g}"
        places = min(6, max(0, digits - 1 - _power(mean)))
        numbers = [mean, statistics.stdev(scaled)] if len(values) > 1 else [mean]
        text = " ± ".join(f"{number:.{places}f}" for number in numbers)
        return f"({text})e{exponent}" if exponent else text

    return [cell(values) for values in groups]


def _costs(groups: list[list[float]]) -> list[str]:
    """Costs come in any magnitude, so a column of them shares a power of ten."""
    power = min((_power(mean) for mean in map(statistics.fmean, groups) if mean), default=0)
    return _spreads(groups, digits=4, exponent=0 if -2 <= power < 4 else power)


def _power(number: float) -> int:
    return math.floor(math.log10(abs(number)))


_MILLISECONDS = partial(_spreads, factor=1000)
_PERCENT = partial(_spreads, factor=100, digits=2)
_Columns = dict[str, tuple[str, Callable[[list[list[float]]], list[str]]]]
_CRITERION: _Columns = {
    "fired": ("fired", _counts),
    "iterations": ("iterations", _spreads),
    "time (ms)": ("seconds", _MILLISECONDS),
    "excess cost (%)": ("excess_cost", _PERCENT),
    "changed labels (%)": ("changed_labels", _PERCENT),
}
_POLICY: _Columns = {
    "seeding (ms)": ("seeding_seconds", _MILLISECONDS),
    "seeding cost": ("seeding_cost", _costs),
    "iterations": ("iterations", _spreads),
    "time (ms)": ("seconds", _MILLISECONDS),
    "final cost": ("cost", _costs),
}

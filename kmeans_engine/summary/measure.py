"""One thing that is known of every cluster, and the words for it."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kmeans_engine.runtime.forks import cached_property
from kmeans_engine.runtime.types import Array

LEAST_SCORE = 0.5
"""How many standard deviations from the centre of all rows set a cluster apart."""

LEAST_FAINT_SCORE = 0.1
"""The same for a cluster that has no such trait, as a large one seldom has, since it weighs so much in that centre."""

_LEAST_EXTRA_SHARE = 0.15
"""How much more of a cluster must have a value than of all rows. Without it, a few rows of a rare value would do."""


@dataclass(frozen=True, eq=False)
class Measure:
    """A column's centres in its own unit, or the shares of one of its values.

    Attributes:
        value: Whose shares these are, or None for centres.
        centres: One for each cluster.
        overall: The same for all the rows.
        scores: How many standard deviations each cluster lies above all the rows.
        spread: About one standard deviation.
    """

    column: str
    value: str | None
    centres: Sequence[float]
    overall: float
    scores: Array
    spread: float

    @property
    def label(self) -> str:
        return label_of(self.column, self.value)

    def written(self, number: float) -> str:
        """A share in percent, or a centre with the same decimals as the column's others."""
        return format(number, self._format)

    def direction(self, cluster: int) -> str:
        """As in `high income` or `plan = gold`; if faint, `somewhat high income` or `more often plan = gold`."""
        score = self.scores[cluster]
        is_faint = abs(score) < LEAST_SCORE
        if self.value is not None:
            return f"more often {self.label}" if is_faint else self.label
        return f"{'somewhat ' if is_faint else ''}{'high' if score > 0 else 'low'} {self.column}"

    def trait(self, cluster: int) -> str:
        """As in `high income (86.5)` or `plan = gold (82%)`."""
        return f"{self.direction(cluster)} ({self.written(self.centres[cluster])})"

    @cached_property
    def _format(self) -> str:
        if self.value is not None:
            return "z.0%"
        scale = self._scale()
        return f"z,.{max(0, 2 - math.floor(math.log10(scale)))}f" if 1e-5 < scale < 1e12 else "z.6g"

    def _scale(self) -> float:
        """Numbers show a hundredth of this: the spread, or less where a few far values make that dwarf most centres."""
        sizes = [abs(centre) for centre in self.centres if abs(centre) > 1e-9 * self.spread]
        usual = statistics.median(sizes) if sizes else self.spread
        if not self.spread:
            return usual
        return self.spread if self.spread < 100 * usual else 10 * usual


def label_of(column: str, value: str | None) -> str:
    return column if value is None else f"{column} = {value}"


def scores_of(gaps: Array, deviations: Array) -> Array:
    """Gaps in standard deviations. They are zero where nothing varies."""
    return np.asarray(gaps / np.where(deviations > 0, deviations, np.inf))


def strengths_of_values(extra_shares: Array, scores: Array, least: float = LEAST_SCORE) -> Array:
    """The scores of a category's values in one cluster, set to zero for all but the one that is most in excess."""
    telling = (extra_shares >= _LEAST_EXTRA_SHARE) & (scores >= least)
    best = np.argmax(extra_shares * telling)
    return np.where(telling & (np.arange(len(scores)) == best), scores, 0.0)

"""How values are laid along one side of a picture, so that skewed ones do not end up in a corner."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from kmeans_engine.runtime.types import Array

_TAIL = 0.002  # the share of the values, at each end, that may be left out of view
_MOST_TYPICAL_GAPS = 12  # that values with a thin tail may span. Normal ones span 8.5, and log-normal ones 30
_MOST_GAPS_BETWEEN_GROUPS = 50  # the same for values that end in a group, whose shape an uneven scale would spoil
_THIN_TAIL = 1.25  # how much the outer 2% at each end must widen the span
_MOST_JUDGED = 100_000
_LETTERS_ALONG_A_SIDE = 45
_FEWEST_TICKS = 4
_ONE_DIGIT = 4  # the rank of a value such as 300


@dataclass(frozen=True)
class Ruler:
    """An even scale, or one that is even about `middle` and logarithmic beyond `width` from it.

    Attributes:
        low: The least value in view.
        high: The greatest.
        width: None on an even scale.
    """

    low: float
    high: float
    middle: float = 0.0
    width: float | None = None

    @classmethod
    def of(cls, values: Array, *, stretch: bool) -> "Ruler":
        """A ruler that shows these values. With `stretch`, it is uneven if they are skewed."""
        middle, width = _bulk(values) if stretch else (0.0, None)
        unbounded = cls(-math.inf, math.inf, middle, width)
        low, high = unbounded.to_values(_limits(unbounded.to_lengths(values)))
        return cls(float(low), float(high), middle, width)

    def to_lengths(self, values: Array) -> Array:
        return values if self.width is None else np.arcsinh((values - self.middle) / self.width)

    def to_values(self, lengths: Array) -> Array:
        return lengths if self.width is None else self.middle + self.width * np.sinh(lengths)

    def fractions(self, values: Array) -> Array:
        """How far along the side each value lies: from 0 to 1 if it is in view."""
        start, end = self.to_lengths(np.array([self.low, self.high]))
        return np.asarray((self.to_lengths(values) - start) / (end - start))

    def ticks(self) -> list[float]:
        """Round values in view that keep their distance on an uneven scale. The roundest get their places first."""
        start, end = self.to_lengths(np.array([self.low, self.high]))
        edges = self.to_values(np.linspace(start, end, 40)).tolist()
        gap = (2 + max(len(f"{value:,.0f}") for value in (self.low, self.high, 100))) / _LETTERS_ALONG_A_SIDE
        chosen: list[float] = []
        for rank, value in sorted(_roundest(low, high) for low, high in pairwise(edges) if low < high):
            is_wanted = rank <= _ONE_DIGIT or len(chosen) < _FEWEST_TICKS
            if is_wanted and (np.abs(self.fractions(np.array(chosen)) - self.fractions(np.array(value))) >= gap).all():
                chosen.append(value)
        return sorted(chosen)


def _bulk(values: Array) -> tuple[float, float | None]:
    """The median, and if the values are skewed, their typical gap from it. Ties with the median have no say in that."""
    judged = values if len(values) <= _MOST_JUDGED else np.random.default_rng(0).choice(values, _MOST_JUDGED)
    low, inner_low, middle, inner_high, high = np.quantile(judged, [_TAIL, 0.02, 0.5, 0.98, 1 - _TAIL]).tolist()
    gaps = np.abs(judged[judged != middle] - middle)
    typical = float(np.median(gaps)) if len(gaps) else math.inf
    has_thin_tail = high - low > _THIN_TAIL * (inner_high - inner_low)
    most_gaps = _MOST_TYPICAL_GAPS if has_thin_tail else _MOST_GAPS_BETWEEN_GROUPS
    return middle, typical if high - low > most_gaps * typical else None


def _limits(lengths: Array) -> Array:
    """The whole range, unless a few far values would squeeze all the others together."""
    lowest, low, high, highest = np.quantile(lengths, [0, _TAIL, 1 - _TAIL, 1], method="nearest")
    if 0 < 3 * (high - low) < highest - lowest:
        lowest = max(lowest, low - (high - low) / 4)
        highest = min(highest, high + (high - low) / 4)
    margin = max(0.03 * (highest - lowest), 1e-12 * abs(lowest)) or 1.0
    return np.array([lowest - margin, highest + margin])


def _roundest(low: float, high: float) -> tuple[float, float]:
    """The roundest value from `low` to `high`, after its rank: 0 comes before 100, 500, 200, 300 and 250."""
    if low <= 0 <= high:
        return 0, 0.0
    exponent = math.floor(math.log10(max(abs(low), abs(high))))
    while (digits := math.ceil(low / 10.0**exponent)) > high / 10.0**exponent:
        exponent -= 1
    return {1: 1, 5: 2, 2: 3}.get(abs(digits), 3 + len(str(abs(digits)))), digits * 10.0**exponent

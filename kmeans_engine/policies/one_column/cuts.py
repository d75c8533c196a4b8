"""The cheapest cuts of ascending values into k segments. `kernels/segments.py` has the sweep under a penalty."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from kmeans_engine.kernels import segments
from kmeans_engine.runtime.types import Array


class Cuts(NamedTuple):
    """Places from 0 to n, what the segments between them cost, and the penalty under which they were found."""

    places: Array
    cost: float
    penalty: float = 0.0

    @property
    def segments(self) -> int:
        return len(self.places) - 1


class Cutter:
    """Cuts at the places of some running sums, which are in units that keep them within range.

    Attributes:
        sums: Place x PARTS.
        totals: After a sweep, the least cost of the values before each place, penalties included.
    """

    def __init__(self, sums: Array) -> None:
        self.sums = np.ascontiguousarray(sums)
        self.totals = np.empty(len(sums))
        self._previous, self._backwards = np.empty((2, len(sums)), np.int64)
        self._queue = np.empty((len(sums), 2), np.int64)

    @classmethod
    def of(cls, values: Array, weights: Array) -> "Cutter":
        """With a place before each value, and one after the last. The units follow from the range and the weight."""
        gaps = values - values[len(values) // 2]
        sums = np.empty((len(values) + 1, segments.PARTS))
        segments.add_up(_below_one(gaps, values[-1] - values[0]), _below_one(weights, weights.sum()), sums)
        return cls(sums)

    def sweep(self, penalty: float) -> Cuts:
        """The cheapest cuts, when each segment also costs this much."""
        count = segments.cut_cheapest(self.sums, penalty, self.totals, self._previous, self._queue, self._backwards)
        return self._at(self._backwards[count::-1].copy(), penalty)

    def best(self, k: int, guess: float, check_cancel: Callable[[], None]) -> Cuts:
        """The cheapest cuts into k segments. `guess` is the penalty to try first, or zero.

        The least cost is convex in the number of segments. So under the penalty at which cuts into `fewer` and into
        `more` tie, either a number between them is cheaper still, or all those numbers tie too.
        """
        fewer = self._at(np.array([0, len(self.sums) - 1]))
        more = self._at(np.arange(len(self.sums)))
        while fewer.segments < k < more.segments:
            check_cancel()
            found = self.sweep(guess or max(0.0, fewer.cost - more.cost) / (more.segments - fewer.segments))
            if fewer.segments < found.segments <= k:
                fewer = found
            elif k < found.segments < more.segments:
                more = found
            elif not guess:
                return self._at(_spliced(fewer.places, more.places, k), found.penalty)
            guess = 0.0
        return fewer if fewer.segments == k else more

    def _at(self, places: Array, penalty: float = 0.0) -> Cuts:
        return Cuts(places, segments.total_cost(self.sums, places), penalty)


def _below_one(values: Array, largest: float) -> Array:
    """Divided by a power of two, which rounds nothing."""
    return np.asarray(np.ldexp(values, -math.frexp(largest)[1]))


def _spliced(fewer: Array, more: Array, k: int) -> Array:
    """Cuts into k segments that are as good under a penalty as these two are.

    Where a segment of `more` lies within one of `fewer`, the two can swap their tails at no extra cost.
    """
    around = np.searchsorted(fewer, more[:-1], "right")  # the cut of `fewer` that follows each segment's start
    counts = np.arange(len(more) - 1) + len(fewer) - around
    at = np.flatnonzero((more[1:] <= fewer[around]) & (counts == k))[0]
    return np.concatenate([more[: at + 1], fewer[around[at] :]])

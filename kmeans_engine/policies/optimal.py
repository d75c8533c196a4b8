"""The clustering of least cost, for one column."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kmeans_engine.engine.policy import SelectInitialCentroidsPolicy
from kmeans_engine.kernels import segments
from kmeans_engine.points.point_set import PointSet
from kmeans_engine.runtime.limits import check_memory
from kmeans_engine.runtime.types import Array

_BYTES_A_ROW = 150
_OUTLINE_PLACES = 64  # for each cluster, of each kind


@dataclass(frozen=True)
class Optimal(SelectInitialCentroidsPolicy):
    """For one column, the centroids of least cost, in time and memory that do not grow with k.

    The clusters are segments of the sorted values. With a penalty on each segment, the cheapest cuts take one sweep,
    so it searches for a penalty under which there are k.
    """

    def select(self, k: int, points: PointSet, rng: np.random.Generator) -> Array:
        if points.dimension != 1:
            raise ValueError(
                f"Optimal() is for one column, but points has {points.dimension}; "
                "pass another policy, and refine=Breathing() for a low cost."
            )
        if not points.metric.squared or points.metric.spherical:
            raise ValueError(f'Optimal() is for the Euclidean metric, not "{points.metric}"; pass another policy.')
        check_memory(_BYTES_A_ROW * len(points), f"Optimal() on {len(points):,} rows", "pass `sample`")
        values, weights = _distinct(points)
        if len(values) <= k:
            return values[:, None]
        starts = _best_cuts(values, weights, k, points.pool.check_cancel)[:-1]
        gaps = values - np.repeat(values[starts], np.diff(starts, append=len(values)))
        return (values[starts] + np.add.reduceat(gaps * weights, starts) / np.add.reduceat(weights, starts))[:, None]


class _Cuts(NamedTuple):
    """The cheapest way to cut into so many segments: places from 0 to n, and what the segments cost."""

    places: Array
    cost: float

    @classmethod
    def at(cls, places: Array, sums: Array) -> "_Cuts":
        return cls(places, segments.total_cost(sums, places))

    @property
    def segments(self) -> int:
        return len(self.places) - 1


def _distinct(points: PointSet) -> tuple[Array, Array]:
    """The values that have weight, ascending, and the weight of each."""
    everyone = np.arange(len(points))
    column = points.take(everyone)[:, 0]
    if not points.weighted:
        values, counts = np.unique(column, return_counts=True)
        return values, counts.astype(np.float64)
    values, places = np.unique(column, return_inverse=True)
    weights = np.bincount(places, points.weights_at(everyone))
    return values[weights > 0], weights[weights > 0]


def _best_cuts(values: Array, weights: Array, k: int, check_cancel: Callable[[], None]) -> Array:
    """A search among a few places gives a penalty under which one sweep of them all usually finds k segments."""
    gaps = values - values[len(values) // 2]
    sums = np.empty((len(values) + 1, segments.PARTS))
    segments.add_up(_below_one(gaps), _below_one(weights), sums)
    penalty = None
    if len(values) > 8 * _OUTLINE_PLACES * k:
        _, penalty = _search(sums[_outline(values, _OUTLINE_PLACES * k)], k, None, check_cancel)
    return _search(sums, k, penalty, check_cancel)[0]


def _below_one(values: Array) -> Array:
    """Divided by a power of two, which rounds nothing."""
    return np.asarray(np.ldexp(values, -np.frexp(np.abs(values).max())[1]))


def _outline(values: Array, count: int) -> Array:
    """Places at even steps of rank, at even steps of value, and at the widest gaps."""
    by_rank = np.linspace(0, len(values), count).astype(np.int64)
    by_value = np.searchsorted(values, np.linspace(values[0], values[-1], count))
    gaps = np.diff(values)
    by_gap = 1 + np.flatnonzero(gaps > np.partition(gaps, -count)[-count])
    return np.unique(np.concatenate([by_rank, by_value, by_gap]))


def _search(sums: Array, k: int, guess: float | None, check_cancel: Callable[[], None]) -> tuple[Array, float | None]:
    """The best cuts into k segments, and the last penalty tried.

    The least cost is convex in the number of segments. So under the penalty at which cuts into `fewer` and into `more`
    tie, either a number between them is cheaper still, or all those numbers tie too.
    """
    n = len(sums) - 1
    fewer = _Cuts.at(np.array([0, n]), sums)
    more = _Cuts(np.arange(n + 1), 0.0)  # in an outline only nearly so, which a guess can afford
    scratch = np.empty(n + 1), np.empty(n + 1, np.int64), np.empty((n + 1, 2), np.int64)
    backwards = np.empty(n + 1, np.int64)
    penalty = None
    while fewer.segments < k < more.segments:
        check_cancel()
        penalty = guess or max(0.0, fewer.cost - more.cost) / (more.segments - fewer.segments)
        count = segments.cut_cheapest(sums, penalty, *scratch, backwards)
        found = _Cuts.at(backwards[count::-1].copy(), sums)
        if fewer.segments < count <= k:
            fewer = found
        elif k < count < more.segments:
            more = found
        elif not guess:
            return _spliced(fewer.places, more.places, k), penalty
        guess = None
    return (fewer if fewer.segments == k else more).places, penalty


def _spliced(fewer: Array, more: Array, k: int) -> Array:
    """Cuts into k segments that are as good under a penalty as these two are.

    Where a segment of `more` lies within one of `fewer`, the two can swap their tails at no extra cost.
    """
    around = np.searchsorted(fewer, more[:-1], "right")  # the cut of `fewer` that follows each segment's start
    counts = np.arange(len(more) - 1) + len(fewer) - around
    at = np.flatnonzero((more[1:] <= fewer[around]) & (counts == k))[0]
    return np.concatenate([more[: at + 1], fewer[around[at] :]])

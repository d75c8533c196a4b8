"""Quantiles of each cluster's distances, and the scores that follow from them.

Both are interpolated in the *hazard*, -log(1 - level), in which an exponential tail is a straight line.
"""

from typing import NamedTuple

import numpy as np

from kmeans_engine.runtime.types import Array

LEVELS = (0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.98, 0.99, 0.995, 0.999)
"""Part of the file format."""

ENOUGH_ROWS = 200
"""A cluster with fewer cannot show its own 99th percentile."""

_HAZARDS = -np.log1p(-np.array(LEVELS))
_ROWS_A_PART = 2**15  # keeps the temporaries of scoring in the cache


class Observations(NamedTuple):
    """Distances at which new rows fell from their centroids.

    Attributes:
        heaviest: The most weight that counts as one observation. More is taken for that many repeats.
    """

    labels: Array
    distances: Array
    weights: Array
    heaviest: float

    @classmethod
    def of(cls, labels: Array, distances: Array, weights: Array) -> "Observations":
        """`weights` are positive, or empty for ones. They are capped, so that no one row is the whole distribution."""
        if not len(weights):
            return cls(labels, distances, np.ones(len(labels)), 10.0)
        heaviest = 10 * float(np.quantile(weights, 0.9, method="lower"))
        return cls(labels, distances, np.minimum(weights, heaviest), heaviest)

    def part(self, which: Array) -> "Observations":
        return Observations(self.labels[which], self.distances[which], self.weights[which], self.heaviest)

    def counts(self, k: int) -> Array:
        """For each cluster, how many rows of equal weight would tell as much (Kish's effective sample size)."""
        units = self.weights / self.heaviest
        totals = np.bincount(self.labels, units, k)
        squares = np.bincount(self.labels, units * np.minimum(units, 1), k)
        return np.asarray(np.divide(totals**2, squares, out=np.zeros(k), where=squares > 0))


def stable_order(values: Array) -> Array:
    """`np.argsort(values, kind="stable")`, by way of numpy's other sorts, which are several times as quick."""
    n = len(values)
    order = np.argsort(values)
    ranks = np.zeros(n, np.int64)
    np.cumsum(values[order[1:]] != values[order[:-1]], out=ranks[1:])
    return np.sort(ranks * n + order) - ranks * n


def quantiles_of(rows: Observations, k: int) -> Array:
    """k x levels. A large cluster has its own, and the small ones share a shape, each at its own scale."""
    rounding = 1e-9 * np.quantile(rows.distances, 0.9)  # a shorter distance is taken for zero
    rows = rows.part(stable_order(rows.labels))
    starts = np.searchsorted(rows.labels, np.arange(k + 1))
    large = np.flatnonzero(rows.counts(k) >= ENOUGH_ROWS)
    apart = rows.part(rows.distances > rounding)
    table = _pooled(apart, k) if len(large) < k and len(apart.labels) else np.zeros((k, len(LEVELS)))
    for cluster in large:
        table[cluster] = _quantiles(rows.part(np.arange(starts[cluster], starts[cluster + 1])))
    return np.asarray(np.maximum(table, rounding))


def scores_of(quantiles: Array, labels: Array, distances: Array) -> Array:
    """The level of each distance in its cluster. Past the last quantile, what is left falls as the inverse square."""
    found = np.empty(len(labels))
    for start in range(0, len(labels), _ROWS_A_PART):
        part = slice(start, start + _ROWS_A_PART)
        found[part] = _scores(quantiles, labels[part], distances[part])
    return found


def _scores(quantiles: Array, labels: Array, distances: Array) -> Array:
    last = len(LEVELS) - 1
    firsts = labels.astype(np.intp) * len(LEVELS)
    passed = np.zeros(len(labels), np.intp)
    for step in (8, 4, 2, 1):  # a binary search among the 15
        passed += step * (quantiles.take(firsts + passed + (step - 1)) < distances)
    below = quantiles.take(firsts + np.maximum(passed - 1, 0)) * (passed > 0)
    above = quantiles.take(firsts + np.minimum(passed, last))
    between = np.divide(distances - below, above - below, out=np.zeros(len(labels)), where=above > below)
    hazards = np.concatenate([[0], _HAZARDS, _HAZARDS[-1:]])
    left = np.exp(-hazards.take(passed) - between * np.diff(hazards).take(passed))
    return np.asarray(1 - left * np.divide(above, distances, out=np.ones(len(labels)), where=passed > last) ** 2)


def _pooled(rows: Observations, k: int) -> Array:
    """The quantiles of distance over scale in the smallest clusters together, times each cluster's scale.

    A scale is the geometric mean of a cluster's distances, drawn towards that of the typical cluster. Each row is
    divided by the scale that the others give, so that the error of a scale widens the quantiles as it should.
    """
    logs = np.log(rows.distances)
    sizes = np.bincount(rows.labels, minlength=k)
    sums: Array = np.bincount(rows.labels, logs, k)
    typical, strength = _prior(rows.labels, logs, sizes, sums)
    sums += strength * typical
    ratios = np.exp(logs - (sums[rows.labels] - logs) / (sizes[rows.labels] - 1 + strength))

    by_size = np.argsort(sizes, kind="stable")
    last_needed = by_size[min(k - 1, int(np.searchsorted(np.cumsum(sizes[by_size]), ENOUGH_ROWS)))]
    members = sizes[rows.labels] <= max(ENOUGH_ROWS, sizes[last_needed])
    pool = rows._replace(distances=ratios, weights=np.minimum(rows.weights, rows.heaviest)).part(members)
    return np.outer(np.exp(sums / (sizes + strength)), _quantiles(pool))


def _prior(labels: Array, logs: Array, sizes: Array, sums: Array) -> tuple[float, float]:
    """The typical cluster's mean logarithm, and how many rows that is worth to any one cluster (empirical Bayes)."""
    seen = sizes > 0
    means = sums / np.maximum(sizes, 1)
    typical = means[seen].mean()
    within = ((logs - means[labels]) ** 2).sum() / max(1, len(logs) - seen.sum())
    between = ((means[seen] - typical) ** 2 - within / sizes[seen]).mean()
    return typical, float(np.clip(within / between, 1, 50)) if between > 0 else 50.0


def _quantiles(rows: Observations) -> Array:
    """A new row passes the i-th of n with a chance of 1 - i / (n + 1). Past the last, the tail goes on as a power."""
    order = stable_order(rows.distances)
    weights = rows.weights[order]
    ends = np.cumsum(weights)
    halves = np.minimum(weights, rows.heaviest) / 2
    places = np.column_stack([ends - weights + halves, ends - halves]).ravel() / ends[-1]  # first and last repeat
    n = ends[-1] / (2 * halves * (weights / ends[-1])).sum()
    hazards = np.maximum.accumulate(-np.log1p(-(places * n + 0.5) / (n + 1)))
    distances = np.repeat(rows.distances[order], 2)
    found = np.interp(_HAZARDS, hazards, distances)

    tail_hazard = -np.log(np.clip(10 / n, 0.1, 0.5))
    tail_start = np.interp(tail_hazard, hazards, distances)
    if tail_start > 0 and hazards[-1] > tail_hazard:
        power = min(1.0, np.log(distances[-1] / tail_start) / (hazards[-1] - tail_hazard))
        found *= np.exp(power * np.maximum(0, _HAZARDS - hazards[-1]))
    return np.asarray(np.maximum.accumulate(found))

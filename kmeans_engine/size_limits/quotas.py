"""Limits as whole numbers for each cluster, and the refusal of those that cannot be met."""

import math
from typing import Any, NamedTuple

import numpy as np

from kmeans_engine.runtime.types import Array
from kmeans_engine.size_limits.limits import SizeLimits

NO_MASSES = np.empty(0, np.int64)


class Range(NamedTuple):
    """The least and the most that each cluster may hold."""

    least: Array
    most: Array

    def admits(self, loads: Array) -> bool:
        return bool((self.least <= loads).all() and (loads <= self.most).all())


class Quotas(NamedTuple):
    """What some limits mean for some rows.

    Weights are counted in whole *units*, a power of two so small that the total is about 2^51 of them. A row's mass is
    its weight rounded up, and a capacity is rounded down. Every sum of masses is exact in float64 too, so in whatever
    order a cluster's weights are added, the sum cannot pass the limit.

    Attributes:
        rows: The limits on rows.
        masses: One for each row, or none if no weight need be counted.
        capacities: The most mass in each cluster.
    """

    rows: Range
    masses: Array = NO_MASSES
    capacities: Array = NO_MASSES

    @classmethod
    def of(cls, limits: SizeLimits, k: int, n: int, weights: Array) -> "Quotas":
        """`weights` is empty if all are 1. Raises a ValueError if arithmetic shows that the limits cannot be met."""
        limits.check_clusters(k)
        rows = _row_range(limits, k, n)
        if limits.max_weight is None:
            return cls(rows)
        weights = weights if len(weights) else np.ones(n)
        caps = np.broadcast_to(np.array(limits.max_weight), k)
        shift = 52 - math.frexp(weights.sum())[1]
        masses = np.maximum(np.ceil(np.ldexp(weights, shift)), weights > 0).astype(np.int64)
        capacities = np.floor(np.ldexp(np.minimum(caps, 2 * weights.sum()), shift)).astype(np.int64)
        if masses.max() > capacities.max():
            raise ValueError(
                f"Row {weights.argmax():,} weighs {weights.max():,.12g}, but max_weight allows no cluster more than "
                f"{caps.max():,.12g}; raise max_weight, or split that row.{_rounding(weights.max(), caps.max())}"
            )
        if int(masses.sum()) > sum(capacities.tolist()):
            raise ValueError(
                f"max_weight allows {_sum_of(limits.max_weight, k)} in all, but the rows weigh {weights.sum():,.12g}; "
                f"raise max_weight or k.{_rounding(weights.sum(), caps.sum())}"
            )
        capacities -= capacities % np.gcd.reduce(masses)  # whole-numbered weights cannot use a fraction
        if int(masses.sum()) > sum(capacities.tolist()):
            step, usable = np.ldexp([np.gcd.reduce(masses), sum(capacities.tolist())], -shift)
            raise ValueError(
                f"Every weight is a multiple of {step:,.12g}, so max_weight allows only {usable:,.12g} in all, but "
                f"the rows weigh {weights.sum():,.12g}; raise max_weight or k."
            )
        rows = _within_capacities(rows, np.sort(masses).cumsum(), capacities)
        return cls(rows) if masses.min() == masses.max() else cls(rows, masses, capacities)

    def part(self, clusters: Array, rows: Array) -> "Quotas":
        """Those of some clusters, for the rows that they hold."""
        limits = Range(self.rows.least[clusters], np.minimum(self.rows.most[clusters], len(rows)))
        return Quotas(limits, self.masses[rows], self.capacities[clusters]) if len(self.masses) else Quotas(limits)


def for_sample(limits: SizeLimits, k: int, share: float, weight_share: float, heaviest: float) -> SizeLimits:
    """The limits for a sample that has these shares of the rows and of the weight. They are rounded outwards."""

    def scaled(limit: Any, factor: float) -> Array:
        return np.broadcast_to(np.array(limit, float), k) * factor

    return SizeLimits(
        None if limits.min_rows is None else np.floor(scaled(limits.min_rows, share)).astype(int).tolist(),
        None if limits.max_rows is None else list(map(math.ceil, scaled(limits.max_rows, share))),
        None if limits.max_weight is None else (scaled(limits.max_weight, weight_share) + heaviest).tolist(),
        limits.equal_rows,
    )


def _row_range(limits: SizeLimits, k: int, n: int) -> Range:
    if limits.equal_rows:
        return Range(np.full(k, n // k), np.full(k, -(-n // k)))
    least = _for_each(limits.min_rows, 0, k)
    most = _for_each(limits.max_rows, n, k)
    if sum(least) > n:
        raise ValueError(
            f"min_rows needs {_sum_of(limits.min_rows, k)} rows in all, but there are only {n:,}; "
            "lower min_rows or k, or pass more rows."
        )
    if sum(most) < n:
        raise ValueError(
            f"max_rows allows {_sum_of(limits.max_rows, k)} rows in all, but there are {n:,}; "
            "raise max_rows or k, or pass fewer rows."
        )
    return Range(np.array(least), np.array([min(n, limit) for limit in most]))


def _within_capacities(rows: Range, lightest: Array, capacities: Array) -> Range:
    """No cluster holds more rows than the lightest that fit it. `lightest[m - 1]` is the mass of the m lightest."""
    fitting = np.searchsorted(lightest, capacities, "right")
    for cluster in np.flatnonzero(fitting < rows.least)[:1]:
        raise ValueError(
            f"Cluster {cluster} needs {rows.least[cluster]:,} rows, but even of the lightest only "
            f"{fitting[cluster]:,} fit its max_weight; raise max_weight, or ask for fewer rows."
        )
    most = np.minimum(rows.most, fitting)
    if most.sum() < len(lightest):
        raise ValueError(
            f"Even of the lightest rows, only {most.sum():,} in all fit the {len(most):,} clusters' limits, but "
            f"there are {len(lightest):,}; raise max_weight or k."
        )
    return Range(rows.least, most if lightest[-1] == len(lightest) * int(lightest[0]) else rows.most)


def _for_each(limit: Any, default: int, k: int) -> tuple[int, ...]:
    return limit if isinstance(limit, tuple) else (default if limit is None else limit,) * k


def _sum_of(limit: Any, k: int) -> str:
    return f"{sum(limit):,.12g}" if isinstance(limit, tuple) else f"{k:,} x {limit:,.12g} = {k * limit:,.12g}"


def _rounding(weight: float, allowed: float) -> str:
    close = weight <= allowed * (1 + 1e-9)
    return " Weights that are not whole numbers need a little room for rounding." if close else ""

"""Whether a batch is still like the training rows.

A difference counts only if it passes both what chance gives at these numbers of rows and a fixed tolerance. Chance
keeps a small batch quiet, and the tolerance a huge one, in which any difference at all is significant.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from kmeans_engine.monitoring.quantiles import LEVELS
from kmeans_engine.preparation.columns import Category
from kmeans_engine.runtime.types import Array

_TOLERANCE = 0.05
"""On the scale of the population stability index: a share that goes from 50% to 61%, 10% to 17% or 1% to 4%."""

_RARE = 3.7  # standard deviations, which chance passes once in 10,000 times
_FAR = 10  # times the 99th percentile: if most rows lie past that, no number of them is too few

_OVERFIT = 2
"""The clusters were drawn around the training rows, so those tell the shares of new rows as half as many would."""


class Tally(NamedTuple):
    """Each cluster's rows and weight, and how many rows of equal weight would tell as much."""

    sizes: Array
    weights: Array
    rows: float

    @classmethod
    def of(cls, labels: Array, weights: Array, k: int) -> "Tally":
        sizes = np.bincount(labels, minlength=k)
        if not len(weights):
            return cls(sizes, sizes.astype(np.float64), float(len(labels)))
        return cls(sizes, np.bincount(labels, weights, k), float(1 / (_shares(weights) ** 2).sum()))


class Batch(NamedTuple):
    """New rows of positive weight, as a model measured them."""

    labels: Array
    distances: Array
    weights: Array  # empty for ones
    unseen: Mapping[Category, Array]  # whether each row has a value that training did not see


@dataclass(frozen=True, eq=False)
class Drift:
    """A batch against the training rows. It is true if the batch has drifted, and `str` says how.

    Attributes:
        rows: How many the batch has, of positive weight.
        farther: Whether they lie farther from their centroids than ordinary rows do.
        shifted: Whether they are shared out among the clusters in another way.
        unseen: The categories in which too many have a value that training did not see, with the share that do.
        outlier_share: The share of them whose outlier score is above 0.99: about 0.01 in an ordinary batch.
        distance_ratio: The median of a row's distance over its cluster's median distance: about 1 in such a batch.
        shares: Each cluster's share of the batch.
        training_shares: Its share of the training rows.
        names: The clusters' names, if they have any.
    """

    rows: int
    farther: bool
    shifted: bool
    unseen: Mapping[str, float]
    outlier_share: float
    distance_ratio: float
    shares: Array = field(repr=False)
    training_shares: Array = field(repr=False)
    names: Sequence[str] | None = field(repr=False)

    @property
    def drifted(self) -> bool:
        return self.farther or self.shifted or bool(self.unseen)

    def __bool__(self) -> bool:
        return self.drifted

    def __str__(self) -> str:
        rows = f"{self.rows:,} row{'s' * (self.rows != 1)}"
        outliers = f"{self.outlier_share:.1%} are outliers, where about 1% is usual"
        if not self.drifted:
            return f"No drift in {rows}: {outliers}."
        lines = [f"Drift in {rows}, against the training rows:"]
        if self.farther:
            ratio = self.distance_ratio
            times = f"{ratio:,.{2 if ratio < 10 else 0}f}" if ratio < 1e6 else "over a million"
            typical = f", and the typical row lies {times} times as far from its centroid" if ratio > 1.05 else ""
            lines.append(f"  Distances: {outliers}{typical}. Check the columns' units and order, or refit.")
        if self.shifted:
            changes = np.abs(np.sqrt(self.shares) - np.sqrt(self.training_shares))
            largest = np.argsort(-changes, kind="stable")[:3]
            lines.append(f"  Shares: {'; '.join(self._change(each) for each in largest if changes[each])}.")
        for name, share in self.unseen.items():
            lines.append(f"  Values: {share:.1%} have one in {name!r} that training did not see. Respell it, or refit.")
        return "\n".join(lines)

    def _change(self, cluster: int) -> str:
        name = "" if self.names is None else f" ({self.names[cluster]})"
        return f"cluster {cluster}{name} went from {self.training_shares[cluster]:.1%} to {self.shares[cluster]:.1%}"


def compared(quantiles: Array, training: Tally, batch: Batch, names: Sequence[str] | None) -> Drift:
    """Rows that lie nearer are no drift: the training rows themselves do."""
    labels, distances, weights, _ = batch
    tally = Tally.of(labels, weights, len(quantiles))
    factors = weights if len(weights) else None

    def limits(level: float) -> Array:
        return np.asarray(quantiles[:, LEVELS.index(level)].take(labels))

    def share_past(limit: Array) -> float:
        return float(np.average(distances > limit, weights=factors))

    def too_many(share: float, usual: float) -> bool:
        return share > usual and _excess(_both(share), tally.rows, _both(usual), training.rows) > 0

    outliers = share_past(limits(0.99))
    farther = (
        too_many(outliers, 0.01) or too_many(share_past(limits(0.9)), 0.1) or share_past(_FAR * limits(0.99)) > 0.5
    )

    # Rows without weights may be like the training rows, or like those rows repeated by weight.
    shares = _shares(tally.weights)
    usual = [_shares(training.weights)] if len(weights) else [_shares(training.weights), _shares(training.sizes)]
    excesses = [_excess(shares, tally.rows, each, training.rows / _OVERFIT) for each in usual]
    training_shares = usual[int(np.argmin(excesses))]

    # New values come about as often as training rows had a value of their own (Good 1953), so at most this often.
    unseen = {}
    for category, rows in batch.unseen.items():
        if too_many(share := float(np.average(rows, weights=factors)), len(category.values) / training.rows):
            unseen[category.name] = share

    ratio = _median_ratio(distances, limits(0.5), factors)
    return Drift(len(labels), farther, min(excesses) > 0, unseen, outliers, ratio, shares, training_shares, names)


def _excess(shares: Array, rows: float, usual: Array, usual_rows: float) -> float:
    """By how much two sets of shares differ past both chance and the tolerance, in a G-test of two samples."""
    joint = (rows * shares + usual_rows * usual) / (rows + usual_rows)
    statistic = 2 * (rows * _divergence(shares, joint) + usual_rows * _divergence(usual, joint))
    freedom = max(1, len(shares) - 1)
    spread = 2 / (9 * freedom)
    chance = freedom * (1 - spread + _RARE * math.sqrt(spread)) ** 3  # Wilson and Hilferty's chi-squared quantile
    tolerated = freedom + _TOLERANCE / (1 / rows + 1 / usual_rows)  # chance adds `freedom` on average
    return statistic - max(1.2 * chance, tolerated)  # G runs a fifth high where a cluster expects about one row


def _divergence(shares: Array, others: Array) -> float:
    present = (shares > 0) & (others > 0)
    return float((shares[present] * np.log(shares[present] / others[present])).sum())


def _median_ratio(distances: Array, medians: Array, weights: Array | None) -> float:
    with np.errstate(divide="ignore", over="ignore"):
        ratios = np.divide(distances, medians, out=np.ones(len(distances)), where=distances != medians)
    return float(np.quantile(ratios, 0.5, method="inverted_cdf", weights=weights))


def _shares(amounts: Array) -> Array:
    return np.asarray(amounts / amounts.sum())


def _both(share: float) -> Array:
    return np.array([share, 1 - share])

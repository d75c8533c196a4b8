"""Choosing k."""

import math
import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from threading import Event
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kmeans_engine.clustering import KMeansClustering, warn_if_fewer
from kmeans_engine.evaluation.axes import PrincipalAxes
from kmeans_engine.evaluation.noise import beats_noise
from kmeans_engine.evaluation.scores import Scorer
from kmeans_engine.model import KMeansModel
from kmeans_engine.points.labelling import Labelling
from kmeans_engine.points.local import LocalPoints
from kmeans_engine.points.point_set import PointSet
from kmeans_engine.refinement.breathing import Grown
from kmeans_engine.result import ClusteringResult
from kmeans_engine.runtime.checks import whole_number

MOST_KS = 10_000


class NoClearClustersWarning(UserWarning):
    """The best clustering is no better separated than one of noise, so the recommended k means little."""


@dataclass(frozen=True)
class KRecord:
    """The fit for one k. With one cluster, the three scores are NaN.

    Attributes:
        silhouette: As `squared_silhouette_score`. Higher is better.
        calinski_harabasz: Higher is better.
        davies_bouldin: Lower is better.
        model: Its centroids, which label any rows.
    """

    k: int
    cost: float
    silhouette: float
    calinski_harabasz: float
    davies_bouldin: float
    model: KMeansModel = field(repr=False, compare=False)

    @classmethod
    def of(cls, result: ClusteringResult, points: LocalPoints) -> "KRecord":
        if not result.cluster_weights.all():
            raise ValueError("calculator left a cluster empty, which cannot be scored; leave that k out of ks.")
        if len(result.centroids) == 1:
            return cls(1, result.cost, math.nan, math.nan, math.nan, result.model)
        scorer = Scorer(points, result.labels, np.array(result.centroids))
        scores = scorer.squared_silhouette(), scorer.calinski_harabasz(), scorer.davies_bouldin()
        return cls(len(result.centroids), result.cost, *scores, result.model)


@dataclass(frozen=True, eq=False)
class KChoice:
    """What `choose_k` found. Printed, it is a table and a verdict.

    Attributes:
        k: The recommended number of clusters.
        clear: False if noise would cluster about as well.
        result: The fit for `k`.
        records: One for each k, ascending.
    """

    k: int
    clear: bool
    result: ClusteringResult = field(repr=False)
    records: tuple[KRecord, ...] = field(repr=False)

    @property
    def verdict(self) -> str:
        if not self.clear:
            return f"No clear clusters: k={self.k} scores best, but no better than noise of the same spread would."
        if self.k == self.records[-1].k and self.result.cost > 0:
            return f"k={self.k} is recommended, but it is the largest that was tried; try larger ones too."
        return f"k={self.k} is recommended."

    def __str__(self) -> str:
        rows = (
            f"{r.k:>5} {r.cost:>12.6g} {r.silhouette:>11.3f} {r.calinski_harabasz:>18.6g} {r.davies_bouldin:>15.3f}"
            + (" <" if r.k == self.k else "")
            for r in self.records
        )
        return "\n".join(["    k         cost  silhouette  Calinski-Harabasz  Davies-Bouldin", *rows, self.verdict])


def choose_k(
    points: ArrayLike | PointSet,
    ks: Iterable[int],
    weights: ArrayLike | None = None,
    *,
    on_record: Callable[[KRecord], object] | None = None,
    cancel: Event | None = None,
    **settings: Any,
) -> KChoice:
    """Fit and score each of `ks`, and recommend one.

    `settings` are those of `KMeansClustering`. Unless they name a policy, each k starts from the
    centroids of the one before. `on_record` is called in this thread after each k.
    """
    ks = _checked(ks)
    clustering = KMeansClustering(ks[-1], **settings)
    records: list[KRecord] = []
    best: KRecord | None = None
    with clustering.open(points, weights, cancel) as prepared:
        grow = "policy" not in settings
        axes = PrincipalAxes.of(prepared)
        rows = int(np.count_nonzero(prepared.given_weights)) or len(prepared)
        merit = partial(_merit, rows=rows, dimension=axes.dimension)
        for result in _fits(clustering, ks, prepared, grow):
            record = KRecord.of(result, prepared)
            records.append(record)
            if best is None or merit(record) > merit(best):
                best = record
                best_result = result
            if on_record is not None:
                on_record(record)
        assert best is not None
        clear = best.k > 1 and beats_noise(prepared, axes, best_result)
    choice = KChoice(best.k, clear, best_result, tuple(records))
    if not clear:
        warnings.warn(choice.verdict, NoClearClustersWarning, stacklevel=2)
    return choice


def _checked(ks: Iterable[int]) -> list[int]:
    if not isinstance(ks, Iterable) or isinstance(ks, str):
        raise TypeError(f"ks={ks!r} is not a series of ks; pass one such as range(2, 11).")
    given = [whole_number("k", k) for k in islice(ks, MOST_KS + 1)]
    if len(given) > MOST_KS:
        raise ValueError(f"ks has more than {MOST_KS:,} values; pass fewer, as with a step in the range.")
    if max(given, default=0) < 2:
        raise ValueError(f"ks={given} has no k of 2 or more to score; pass a series such as range(2, 11).")
    return sorted(set(given))


def _fits(clustering: KMeansClustering, ks: list[int], points: LocalPoints, grow: bool) -> Iterator[ClusteringResult]:
    """A fit for each k, all with one seed, until the distinct rows run out."""
    found = 0
    for k in ks:
        result = replace(clustering, k=k).fit_opened(points)
        warn_if_fewer(len(result.centroids), k, stacklevel=3)
        if len(result.centroids) > found:
            yield result
        if (found := len(result.centroids)) < k:
            return
        policy = Grown(Labelling(points, result.labels, np.array(result.centroids))) if grow else clustering.policy
        clustering = replace(clustering, seed=result.seed, policy=policy)


def _merit(record: KRecord, rows: int, dimension: float) -> float:
    """The square of the silhouette, divided by the variance within clusters relative to that in noise.

    In d dimensions, the variance that k clusters leave in noise falls as k^(-2/d). Alone, the
    silhouette stops at a few far groups of clusters, and the variance rewards slicing long ones.
    """
    if record.k == 1:
        return -math.inf
    if record.cost == 0:  # perfect if most rows have copies, but worthless if each row is a cluster of its own
        return math.inf if record.silhouette > 0.9 else 0.0
    return float(max(record.silhouette, 0) ** 2 * (rows - record.k) / record.cost / record.k ** (2 / dimension))

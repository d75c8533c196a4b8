"""Choosing k."""

import math
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from threading import Event
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kmeans_engine.clustering import KMeansClustering, new_seed
from kmeans_engine.engine.fit import run_fit
from kmeans_engine.evaluation.axes import PrincipalAxes
from kmeans_engine.evaluation.scores import Scorer, is_its_square
from kmeans_engine.evaluation.sweep.fits import Sweep
from kmeans_engine.evaluation.sweep.noise import beats_noise
from kmeans_engine.evaluation.sweep.sampled import SampledSilhouette
from kmeans_engine.evaluation.sweep.shortlist import Fitted, shortlist
from kmeans_engine.metrics.metric import BuiltIn
from kmeans_engine.metrics.names import as_metric
from kmeans_engine.model import KMeansModel
from kmeans_engine.points.local import LocalPoints
from kmeans_engine.points.point_set import PointSet
from kmeans_engine.result import ClusteringResult
from kmeans_engine.runtime.checks import whole_number
from kmeans_engine.summary.grid import Grid

MOST_KS = 10_000

_COLUMNS = {
    "cost": ("cost", ".6g"),
    "silhouette": ("silhouette", ".3f"),
    "calinski_harabasz": ("Calinski-Harabasz", ".6g"),
    "davies_bouldin": ("Davies-Bouldin", ".3f"),
}
_REFUSED = {
    "size_limits": "would force the sizes that the scores should judge; choose k without them, then fit with them",
    "model": "fixes the clusters that a refit starts from; choose k without it",
}
_NO_LABELS = np.empty(0, np.int32)


class NoClearClustersWarning(UserWarning):
    """The best clustering is no better separated than one of noise, so the recommended k means little."""


@dataclass(frozen=True)
class KRecord:
    """The fit for one k. With one cluster the three scores are NaN, as are the last two under a metric with no means.

    Attributes:
        silhouette: As `silhouette_score`, from a sample if there are over 2,000 rows. Higher is better.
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


@dataclass(frozen=True, eq=False)
class KChoice:
    """What `choose_k` found. It shows as a table and a verdict.

    Attributes:
        k: The recommended number of clusters.
        shortlist: That k, and up to four larger ones that could serve as well.
        beats_noise: False if noise would cluster about as well as each of those.
        result: The fit for `k` that was scored.
        records: One for each k, ascending.
    """

    k: int
    shortlist: tuple[int, ...]
    beats_noise: bool
    result: ClusteringResult = field(repr=False)
    records: tuple[KRecord, ...] = field(repr=False)

    @property
    def clear(self) -> bool:
        """Whether there are clusters, and one k stands out."""
        return self.beats_noise and len(self.shortlist) == 1

    @property
    def verdict(self) -> str:
        if not self.beats_noise:
            return f"No clear clusters: k={self.k} scores best, but no better than noise of the same spread would."
        if not self.clear:
            listed = ", ".join(map(str, self.shortlist))
            return f"k={self.k} is recommended as the smallest of a shortlist in which none stands out: {listed}."
        if self.k == self.records[-1].k and self.result.cost > 0:
            return f"k={self.k} is recommended, but it is the largest that was tried; try larger ones too."
        return f"k={self.k} is recommended."

    def __str__(self) -> str:
        return f"{self._grid().text()}\n{self.verdict}"

    def _repr_html_(self) -> str:
        return self._grid().html()

    def _grid(self) -> Grid:
        columns = {"k": [str(record.k) for record in self.records]}
        for name, (heading, form) in _COLUMNS.items():
            values = [getattr(record, name) for record in self.records]
            if any(cells := ["" if math.isnan(value) else format(value, form) for value in values]):
                columns[heading] = cells
        marks = dict.fromkeys(self.shortlist, "< shortlist") | {self.k: "< recommended"}
        columns[""] = [marks.get(record.k, "") for record in self.records]
        bold = [place for place, record in enumerate(self.records) if record.k == self.k]
        rows = list(zip(*columns.values(), strict=True))
        return Grid(list(columns), rows, left=[len(columns) - 1], bold=bold, caption=self.verdict)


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

    `settings` are those of `KMeansClustering`. Unless they name a policy, a search over all the ks finds
    each one's start. `on_record` is called in this thread after each k.
    """
    ks = _checked(ks)
    clustering = _clustering(ks[-1], settings)
    records = []
    results = {}
    with clustering.open(points, weights, cancel) as prepared:
        sweep = Sweep(clustering, ks, prepared, afresh="policy" in settings)
        silhouettes = SampledSilhouette(prepared)
        for result in sweep.results():
            records.append(record := _record(result, silhouettes))
            results[record.k] = replace(result, labels=_NO_LABELS)  # labels for every k could fill the memory
            if on_record is not None:
                on_record(record)
        axes = PrincipalAxes.of(prepared.embedded)
        listed = _shortlist(records, sweep.neighbours(), prepared, axes)
        best = _relabelled(results[listed[0]], clustering)
        others = (_relabelled(results[k], clustering) for k in listed[1:])
        real = any(beats_noise(prepared, axes, result) for result in chain([best], others))
    choice = KChoice(listed[0], listed, real, best, tuple(records))
    if not choice.beats_noise:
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


def _clustering(k: int, settings: dict[str, Any]) -> KMeansClustering:
    """With one seed for the whole sweep."""
    for name, reason in _REFUSED.items():
        if settings.get(name) is not None:
            raise ValueError(f"{name} {reason}.")
    clustering = KMeansClustering(k, **settings)
    if not isinstance(as_metric(clustering.metric), BuiltIn):
        raise ValueError(
            f'choose_k tests against noise, and cannot know what noise is under metric="{clustering.metric}"; '
            "fit each k, and compare them by silhouette_score or stability."
        )
    return replace(clustering, seed=new_seed()) if clustering.seed is None else clustering


def _record(result: ClusteringResult, silhouettes: SampledSilhouette) -> KRecord:
    if not result.cluster_weights.all():
        raise ValueError("calculator left a cluster empty, which cannot be scored; leave that k out of ks.")
    k = len(result.centroids)
    if k == 1:
        return KRecord(1, result.cost, math.nan, math.nan, math.nan, result.model)
    if not result.points.metric.has_means:
        return KRecord(k, result.cost, silhouettes.of(result.labels, k), math.nan, math.nan, result.model)
    scorer = Scorer(result.points, result.labels, np.array(result.centroids))
    silhouette = scorer.squared_silhouette() if is_its_square(result.points) else silhouettes.of(result.labels, k)
    return KRecord(k, result.cost, silhouette, scorer.calinski_harabasz(), scorer.davies_bouldin(), result.model)


def _relabelled(result: ClusteringResult, clustering: KMeansClustering) -> ClusteringResult:
    return replace(
        result, labels=run_fit(result.points, result.centroids, None, calculator=clustering.calculator).labels
    )


def _shortlist(
    records: list[KRecord], neighbours: dict[int, float], points: LocalPoints, axes: PrincipalAxes
) -> tuple[int, ...]:
    fits = {k: Fitted(k, cost, math.nan) for k, cost in neighbours.items()}
    fits |= {record.k: Fitted(record.k, record.cost, record.silhouette) for record in records}
    rows = int(np.count_nonzero(points.given_weights)) or len(points)
    return shortlist(sorted(fits.values()), rows, axes.dimension, power=2 if points.metric.has_means else 1)

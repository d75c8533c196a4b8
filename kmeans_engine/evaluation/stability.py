"""Which clusters survive resampling, by the method of Hennig (2007)."""

from collections.abc import Callable
from dataclasses import replace
from threading import Event
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kmeans_engine.clustering import KMeansClustering, warn_if_fewer
from kmeans_engine.evaluation.agreement import Overlaps
from kmeans_engine.points.local import LocalPoints
from kmeans_engine.result import ClusteringResult
from kmeans_engine.runtime.checks import whole_number
from kmeans_engine.runtime.limits import can_spare
from kmeans_engine.runtime.types import Array
from kmeans_engine.workers.pool import WorkerPool

FIRM = 0.75
DISSOLVED = 0.5


def firmness(overlap: float) -> str:
    """A word for one of the numbers that `stability` gives."""
    if overlap >= FIRM:
        return "firm"
    return "doubtful" if overlap > DISSOLVED else "dissolves"


def stability(
    clustering: KMeansClustering,
    points: Any,
    resamples: int = 50,
    *,
    weights: ArrayLike | None = None,
    on_resample: Callable[[int], object] | None = None,
    cancel: Event | None = None,
) -> Array:
    """For each cluster of `clustering.fit(points)`, its mean Jaccard overlap with its best match in refits.

    Each refit is of rows drawn with replacement. A result in place of `points` has its own clusters judged.
    `on_resample` is called in this thread with the number of refits done.
    """
    if not isinstance(clustering, KMeansClustering):
        raise TypeError(f"clustering is a {type(clustering).__name__}; pass settings, such as KMeansClustering(5).")
    resamples = whole_number("resamples", resamples)
    if isinstance(points, ClusteringResult):
        result = points
        _check_match(clustering, result, weights)
    else:
        with clustering.open(points, weights, cancel) as prepared:
            result = clustering.fit_opened(prepared)
        warn_if_fewer(len(result.centroids), clustering.k, stacklevel=2)
    rng = np.random.default_rng([result.seed, 1])  # not the numbers that the fit drew
    totals = np.zeros(len(result.centroids))
    counts = np.zeros(len(result.centroids))
    with WorkerPool(clustering.workers, cancel) as pool:
        rows = result.points.on(pool)
        for done in range(1, resamples + 1):
            overlaps = _resampled(clustering, rows, result.labels, rng)
            present = np.flatnonzero(overlaps.first_totals)  # a resample that misses a cluster says nothing of it
            totals[present] += overlaps.best_jaccard()[present]
            counts[present] += 1
            if on_resample is not None:
                on_resample(done)
    return totals / np.maximum(counts, 1)


def _check_match(clustering: KMeansClustering, result: ClusteringResult, weights: ArrayLike | None) -> None:
    if weights is not None:
        raise ValueError("weights cannot be given beside a result, which has its own; leave them out.")
    if len(result.centroids) > clustering.k:
        raise ValueError(f"The result has {len(result.centroids)} clusters, but k={clustering.k}; pass its settings.")


def _resampled(clustering: KMeansClustering, points: LocalPoints, labels: Array, rng: np.random.Generator) -> Overlaps:
    """The labels beside those of one refit, on the distinct rows that were drawn.

    Rows keep their weights, and those of no weight stay as they are, so that limits on the rows can still be met.
    """
    weights = points.weights_at(np.arange(len(points)))
    counted = np.flatnonzero(weights)
    drawn = np.sort(np.concatenate([rng.choice(counted, len(counted)), np.flatnonzero(weights == 0)]))
    resample = points.subset(drawn)
    stored = points.blocks.stored
    if not stored.sparse and can_spare(stored.array.nbytes, stored.array):
        resample = resample.gathered()  # or else each iteration copies the rows anew, which doubles its time
    refit = replace(clustering, seed=int(rng.integers(2**32))).fit_opened(resample)
    firsts = np.flatnonzero(np.diff(drawn, prepend=-1))
    return Overlaps.of(labels[drawn[firsts]], refit.labels[firsts], weights[drawn[firsts]])

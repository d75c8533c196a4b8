"""The fits of a sweep."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from kmeans_engine.clustering import DEFAULT_STOP, KMeansClustering, warn_if_fewer
from kmeans_engine.engine.fit import run_fit
from kmeans_engine.evaluation.sweep.starts import find_starts
from kmeans_engine.points.local import LocalPoints
from kmeans_engine.policies.given import GivenCentroids
from kmeans_engine.result import ClusteringResult
from kmeans_engine.runtime.types import Array


class Sweep:
    """Fits each of the ascending `ks`: from the best start that a search finds, or `afresh` by the settings' policy.

    The settings must have a seed.
    """

    def __init__(self, clustering: KMeansClustering, ks: list[int], points: LocalPoints, *, afresh: bool) -> None:
        self._clustering = clustering
        self._ks = ks
        self._points = points
        self._afresh = afresh
        self._neighbours = [k for k in (ks[0] - 1, ks[-1] + 1) if 1 <= k <= len(points)]
        searched = sorted(self._neighbours + ([] if afresh else ks))
        # Starts of nearly equal cost can score quite differently. The seed must not pick among them, and so pick k.
        rng = np.random.default_rng(0)
        self._starts = find_starts(points, searched, clustering.restarts, rng) if searched else {}

    def results(self) -> Iterator[ClusteringResult]:
        """None costs more than the one before. They end early if the distinct rows run out."""
        before = None
        for k in self._ks:
            settings = replace(self._clustering, k=k)
            result = settings.fit_opened(self._points) if self._afresh else self._from(self._starts[k], settings)
            if before is not None and result.cost > before.cost:  # the farthest rows join the centroids before
                result = self._from(before.centroids, replace(settings, sample=None))
            warn_if_fewer(len(result.centroids), k, stacklevel=3)
            if before is None or len(result.centroids) > len(before.centroids):
                yield result
            if len(result.centroids) < k:
                return
            before = result

    def neighbours(self) -> dict[int, float]:
        """The costs of the ks just outside the range, which tell whether one at its end is an elbow."""
        return {k: run_fit(self._points, self._starts[k], DEFAULT_STOP).cost for k in self._neighbours}

    def _from(self, centroids: Array, settings: KMeansClustering) -> ClusteringResult:
        return replace(settings, policy=GivenCentroids(centroids), restarts=1).fit_opened(self._points)

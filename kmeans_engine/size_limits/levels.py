"""Solving again among the clusters whose costs are lost beside those of others.

A solution is good relative to the total cost. If the limits force rows to share a cluster with one far value, nearly
all of the total is theirs, and the labels of the other rows could be anything. So the costly clusters are left as they
are, and the rest becomes a problem of its own.
"""

import numpy as np

from kmeans_engine.points.local import LocalPoints
from kmeans_engine.rows import passes
from kmeans_engine.runtime.types import Array
from kmeans_engine.size_limits.counting import RowLabeller
from kmeans_engine.size_limits.packing import WeightLabeller
from kmeans_engine.size_limits.quotas import Quotas

_LOST = 16
"""Clusters are solved again if the next costliest costs this many times as much as all of them together."""


class LevelledLabeller:
    """The labeller for any quotas. A `start` keeps them, and stays unless there are cheaper labels."""

    def __init__(self, points: LocalPoints, quotas: Quotas, start: Array | None = None) -> None:
        self._points = points
        self._quotas = quotas
        weighs = len(quotas.masses) > 0
        self._solver = WeightLabeller(points, quotas, start) if weighs else RowLabeller(points, quotas.rows, start)

    def __call__(self, centroids: Array) -> tuple[Array, int]:
        labels, evaluations = self._solver(centroids)
        if self._solver.may_lose_costs and len(clusters := self._lost_clusters(centroids, labels)):
            rows = np.flatnonzero(np.isin(labels, clusters))
            start = np.searchsorted(clusters, labels[rows]).astype(np.int32)
            part = LevelledLabeller(self._points.subset(rows), self._quotas.part(clusters, rows), start)
            places, more = part(centroids[clusters])
            labels[rows] = clusters[places]  # in place, so that the solver goes on from these
            evaluations += more
        return labels, evaluations

    def _lost_clusters(self, centroids: Array, labels: Array) -> Array:
        """Their ids, ascending: two or more, or none."""
        points = self._points
        row_costs = passes.squares(points.blocks, centroids, labels)
        costs = np.bincount(labels, row_costs * points.given_weights if points.weighted else row_costs, len(centroids))
        order = np.argsort(costs, kind="stable")
        totals = np.cumsum(costs[order])[:-1]
        [ends] = np.nonzero((totals > 0) & (totals < costs[order[1:]] / _LOST))
        return np.sort(order[: ends[-1] + 1]) if len(ends) and ends[-1] else order[:0]

"""Labelled rows, and how near each is to changing cluster."""

import numpy as np

from kmeans_engine.kernels.silhouette import add_by_label
from kmeans_engine.points.local import LocalPoints
from kmeans_engine.points.point_set import PointSet
from kmeans_engine.rows import passes
from kmeans_engine.rows.measured import RunnersUp
from kmeans_engine.runtime.types import Array


class Labelling:
    """Labelled rows, and a centroid for each label that need not be their nearest.

    Attributes:
        squares: What each row costs about the centroid of its label.
        costs: Each cluster's weighted sum of those.
    """

    def __init__(self, points: LocalPoints, labels: Array, centroids: Array) -> None:
        self.points = points
        self.labels = labels
        self.centroids = centroids
        self.squares = passes.squares(points.blocks, centroids, labels)
        self.costs = self.totals(self.squares)

    def totals(self, values: Array) -> Array:
        """Each cluster's sum of weight x value."""
        totals = np.zeros(len(self.centroids))
        add_by_label(self.labels, values, self.points.given_weights, totals)
        return totals

    def runners_up(self, surcharges: Array | None = None) -> RunnersUp:
        """A cluster's surcharge is added to the costs about it. There must be at least two clusters."""
        surcharges = np.zeros(len(self.centroids)) if surcharges is None else surcharges
        return passes.runners_up(self.points.blocks, self.centroids, self.labels, surcharges)


def allows_single_moves(points: PointSet) -> bool:
    """Hartigan's rule is worked out for plain means, and its kernels read dense rows."""
    return points.metric.squared and not points.metric.spherical and not points.sparse

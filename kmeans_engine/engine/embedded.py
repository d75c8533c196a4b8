"""Lloyd's algorithm in a metric's embedding, seen in the points' own units."""

import numpy as np

from kmeans_engine.convergence.iteration import Iteration
from kmeans_engine.convergence.triggers import Trigger
from kmeans_engine.engine.calculator import CentroidCalculator
from kmeans_engine.engine.labeller import Labeller
from kmeans_engine.engine.lloyd import Lloyd
from kmeans_engine.engine.view import LloydView
from kmeans_engine.points.point_set import PointSet
from kmeans_engine.runtime.types import Array

_ROUNDING = 2.0**-50  # of the extent: rows that lie this near their centroid are copies of one


class EmbeddedLloyd(LloydView):
    """Restoring a centroid rounds it, so the last assignment is to the centroids as users get them."""

    def __init__(self, points: PointSet, centroids: Array, *, once: bool, labeller: Labeller | None) -> None:
        self._metric = points.metric
        vectors = self._metric.embedded(centroids)
        super().__init__(points, Lloyd(points.embedded, vectors, CentroidCalculator, once=once, labeller=labeller))
        self._previous = centroids
        self.centroids = centroids

    def iterate(self, triggers: list[Trigger]) -> list[Iteration]:
        iterations = self._lloyd.iterate(triggers)
        watched = len(iterations) == 1
        self._previous = self.centroids if watched else self._metric.restored(self._lloyd.previous_centroids())
        self._follow(self._restored())
        return iterations

    def finish(self) -> None:
        lloyd = self._lloyd
        vectors = self._metric.embedded(self.centroids)
        lloyd.move_to(vectors)
        lloyd.finish()
        kept = slice(None) if lloyd.survivors is None else lloyd.survivors
        centroids = self.centroids[kept].copy()
        for cluster in np.flatnonzero((lloyd.centroids != vectors[kept]).any(axis=1)).tolist():
            centroids[cluster] = self.points.take(lloyd.seeds[cluster])
        self._follow(centroids)

    def previous_centroids(self) -> Array:
        return self._previous

    def _follow(self, centroids: Array) -> None:
        self.centroids = centroids
        self._catch_up()

    def _restored(self) -> Array:
        """The latest centroids. A cluster of copies of one row gets that very row, and so costs nothing."""
        lloyd = self._lloyd
        centroids = self._metric.restored(lloyd.centroids)
        weights = lloyd.latest_weights()
        alike = (weights > 0) & (lloyd.costs <= weights * (_ROUNDING * lloyd.points.extent) ** 2)
        if alike.any():
            clusters, rows = lloyd.assigner.first_rows(alike)
            centroids[clusters] = self.points.take(rows)
        return centroids

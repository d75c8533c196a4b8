"""The labels that there would be without limits."""

import numpy as np

from kmeans_engine.kernels.queue.jobs import Step
from kmeans_engine.points.local import LocalPoints
from kmeans_engine.rows import passes
from kmeans_engine.rows.blocks import labelling_work
from kmeans_engine.rows.screens import screen_for
from kmeans_engine.runtime.forks import cached_property
from kmeans_engine.runtime.types import Array
from kmeans_engine.workers.plan import Plan


class NearestLabels:
    """Each row's nearest centroid. From the second call on, a screen keeps its bounds as it does in a plain fit."""

    def __init__(self, points: LocalPoints) -> None:
        self._points = points
        self._centroids: Array | None = None
        self._plan: Plan | None = None

    @cached_property
    def _labels(self) -> Array:
        """What the plan writes. Under tight limits there is none."""
        return np.full(len(self._points), -1, np.int32)

    def __call__(self, centroids: Array) -> Array:
        rows = self._points.blocks
        if self._centroids is None or not self._points.metric.squared:
            self._centroids = centroids.copy()
            return passes.labels(rows, self._centroids.copy())
        self._centroids[:] = centroids
        work = labelling_work(rows.stored, len(centroids))
        if self._plan is None:
            screen = screen_for(rows, centroids.copy(), len(rows))
            cut = rows.cut(work)
            labelling = screen.labelling(cut.blocks, self._labels, screen.new_bounds(cut.count, cut.size), cut.workers)
            steps = [*screen.aiming(self._centroids, cut.workers), Step(labelling, cut.count)]
            self._plan = Plan(steps, holding=screen)
        rows.pool.expect(len(rows) * work)
        rows.pool.run(self._plan)
        if self._labels.min() < 0:
            passes.refuse_change()
        return self._labels

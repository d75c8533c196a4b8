"""The columns in which a batch is pooled. A sparse one uses few, so it is pooled in those alone."""

from collections.abc import Callable
from functools import partial

import numpy as np

from kmeans_engine.kernels.queue.jobs import Job, Step, parts_for
from kmeans_engine.kernels.simd.vector import padded
from kmeans_engine.kernels.update.columns import condense, expand
from kmeans_engine.kernels.used_columns import Marks
from kmeans_engine.points.compact import renumbered
from kmeans_engine.points.local import LocalPoints
from kmeans_engine.runtime.types import Array
from kmeans_engine.workers.plan import Plan

_VALUE_NANOSECONDS = 0.5


class AllColumns:
    """Rows and centroids as they are.

    Attributes:
        centroids: In the columns of `points`.
        whole: The same in all columns.
    """

    def __init__(self, points: LocalPoints, centroids: Array) -> None:
        self.points = points
        self.centroids = self.whole = centroids

    def move_to(self, means: Array, *, in_place: bool) -> None:
        """Take means of the rows and the centroids in place of those. `in_place` allows `whole` to be overwritten."""
        self.centroids = self.whole = means

    def restart(self, clusters: Array, sources: Array, means: Array) -> None:
        """After `move_to`, give these clusters means of rows and of the centroids that `sources` names."""
        self.whole[clusters] = means


class Condensed(AllColumns):
    """Sparse rows and centroids in the columns that the rows use, and one more that stands for all the others.

    There the rows are zero, and a centroid has the length of its other coordinates. That keeps every
    distance between the two, and a mean of rows and a centroid shrinks all those coordinates alike.
    """

    def __init__(self, points: LocalPoints, centroids: Array) -> None:
        marks = Marks(points.dimension)
        marks.add(points.blocks.stored.data.columns)
        self._used = marks.listed()
        unused = np.ones(padded(points.dimension), np.float32)
        unused[self._used] = 0
        d = len(self._used) + 1
        super().__init__(renumbered(points, marks, d), np.empty((len(centroids), d)))
        self.whole = centroids
        self._share_out(partial(condense, centroids, self._used, unused, self.centroids), len(centroids))

    def move_to(self, means: Array, *, in_place: bool) -> None:
        every = np.arange(len(means), dtype=np.int32)
        out = self.whole if in_place else np.empty(self.whole.shape)
        self._expand(every, means, every, out)
        self.centroids = means
        self.whole = out

    def restart(self, clusters: Array, sources: Array, means: Array) -> None:
        self._expand(sources, means, clusters, self.whole)

    def _expand(self, sources: Array, means: Array, clusters: Array, out: Array) -> None:
        expanding = partial(expand, self.whole, self._used, self.centroids, sources, means, clusters, out)
        self._share_out(expanding, len(means))

    def _share_out(self, in_parts: Callable[[int], Job], centroids: int) -> None:
        pool = self.points.pool
        work = centroids * self.whole.shape[1] * _VALUE_NANOSECONDS
        parts = min(centroids, parts_for(work, pool.workers))
        pool.expect(work)
        pool.run(Plan([Step(in_parts(parts), parts)]))

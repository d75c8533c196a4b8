"""Distances to a growing set of centroids: what most seeding methods are made of."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from kmeans_engine.kernels.assign.rescaling import Rescaling
from kmeans_engine.kernels.assign.screen import WORD_ROWS
from kmeans_engine.kernels.assign.strips import CodedTile, Strips
from kmeans_engine.kernels.measure import squares_to_own
from kmeans_engine.kernels.seeding import mark_winnable, try_candidates
from kmeans_engine.kernels.simd.vector import LANES
from kmeans_engine.points.blocks import Block
from kmeans_engine.points.values import RowValues
from kmeans_engine.rows.arrays import as_centroids
from kmeans_engine.runtime.types import Array

if TYPE_CHECKING:
    from kmeans_engine.points.point_set import PointSet

_ALL_ROWS = np.empty((0, 0), np.int64)


class NearestDistances(RowValues):
    """Each row's squared distance to the nearest centroid added so far. `total` is their cost.

    Attributes:
        count: How many centroids there are.
    """

    def __init__(self, points: "PointSet", centroids: Array) -> None:
        super().__init__(points, np.full(len(points), np.inf))
        self._owners = np.zeros(len(points), np.int32)
        self._abreast = points.dimension < LANES and isinstance(points.source.data, np.ndarray)
        self._centroids: list[Array] = []
        self.count = 0
        self._add(centroids)

    @property
    def centroids(self) -> Array:
        return np.concatenate(self._centroids)

    @property
    def cluster_weights(self) -> Array:
        """The total weight of the rows nearest to each centroid."""
        return self._points.fold(lambda block: np.bincount(self._owners[block.span], block.weights, self.count))

    def add(self, centroids: ArrayLike) -> None:
        """Add a table of centroids, in one pass over the rows."""
        self._add(as_centroids("centroids", centroids, self._points.dimension))

    def candidates(self, count: int, rng: np.random.Generator) -> "Candidates":
        """Draw a stock of candidate centroids, of which many can be tried and added for the price of one pass."""
        indices, _ = self.draw(count, rng)
        return Candidates(self, indices, self._values[indices] * rng.random(count))

    def _add(self, centroids: Array) -> None:
        points, centroids = self._points, self._points.projected(centroids)
        if len(centroids) == 1:
            self._try(centroids, _ALL_ROWS, np.zeros(1, np.int64), take=True)
            return
        screen = points.source.screen(centroids, points.scale, points.extent)
        ruler = points.source.ruler(centroids, points.scale)

        def lower(block: Block) -> None:
            labels, squares = np.empty(len(block.source), np.int32), np.empty(len(block.source))
            screen.label(block.source.data, labels)
            squares_to_own(block.source.data, centroids, ruler, labels, squares)
            np.copyto(self._owners[block.span], labels + self.count, where=squares < self._values[block.span])
            np.minimum(self._values[block.span], squares, out=self._values[block.span])

        list(points.map(lower, points.source.nanoseconds(len(centroids))))
        self._record(centroids)

    def _try(self, candidates: Array, marks: Array, columns: Array, *, take: bool) -> Array:
        """What each candidate would save on the rows marked in its column. `take` adds it."""
        points, owner = self._points, self.count if take else -1
        ruler = points.source.ruler(candidates, points.scale)

        def own_gains(block: Block) -> Array:
            gains, span = np.zeros(len(columns)), block.span
            tile = np.empty((points.dimension, WORD_ROWS)) if self._abreast and not len(marks) else None
            rows = block.source.data, block.given_weights, ruler, self._values[span], self._owners[span]
            try_candidates(*rows, candidates, marks[_runs(span)], columns, owner, gains, tile)
            return gains

        share = 2.0 ** (2 - self.count.bit_length()) if len(marks) else 1.0
        gains, *others = points.map(own_gains, (1 + len(columns)) * share * (1 + points.source.width / 6))
        for other in others:
            gains += other
        if take:
            self._record(candidates)
        return gains

    def _mark(self, indices: Array) -> Array:
        """One bit for each row that each candidate might win, unless too many would be set to save time."""
        points, count, d = self._points, len(indices), self._points.dimension
        early, small = self.count < (2 if d >= 64 else 4), len(points) * count * (d + 12) < 2e6
        if early or small or count < 8 or points.sparse or (self._abreast and self.count * d**2 < 2000):
            return _ALL_ROWS
        candidates = points.take(indices)
        rescaling = Rescaling.around(candidates, points.scale, points.extent, points.dtype)
        strips = Strips.of(candidates, rescaling, CodedTile.empty(count, d))
        marks = np.zeros((-(-len(points) // WORD_ROWS), count), np.int64)

        def mark(block: Block) -> None:
            tile, own = CodedTile.empty(count, d), marks[_runs(block.span)]
            mark_winnable(block.source.data, self._values[block.span], rescaling, strips, tile, own)

        list(points.map(mark, points.source.nanoseconds(count)))
        return marks

    def _record(self, centroids: Array) -> None:
        self._centroids.append(centroids)
        self.count += len(centroids)
        self._total = None


class Candidates:
    """A stock of rows, each drawn in proportion to its share of the cost.

    As centroids are added the shares fall. `draw` passes over a candidate with the probability by
    which its distance fell, so what it returns is distributed exactly as a fresh draw would be.
    """

    def __init__(self, nearest: NearestDistances, indices: Array, thresholds: Array) -> None:
        self._nearest, self._indices, self._thresholds = nearest, indices, thresholds
        self._marks, self._numbers = nearest._mark(indices), np.arange(len(indices), dtype=np.int64)

    def draw(self, count: int) -> Array | None:
        """The numbers of the next `count` candidates, or None once the stock has run out."""
        chosen = (self._thresholds < self._nearest._values[self._indices]).nonzero()[0][:count]
        self._thresholds[chosen] = np.inf
        return chosen if len(chosen) == count else None

    def gains(self, chosen: ArrayLike) -> Array:
        """By how much each of these candidates would lower the cost."""
        return self._try(chosen, take=False)

    def add(self, candidate: int) -> None:
        """Make a candidate the next centroid."""
        self._try([candidate], take=True)

    def _try(self, chosen: Any, *, take: bool) -> Array:
        numbers = self._numbers.take(chosen).ravel()  # kernels check no index
        return self._nearest._try(self._nearest._points.take(self._indices[numbers]), self._marks, numbers, take=take)


def _runs(span: slice) -> slice:
    return slice(span.start // WORD_ROWS, -(-span.stop // WORD_ROWS))

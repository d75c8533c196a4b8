"""Distances to a growing set of centroids: what most seeding methods are made of."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from kmeans_engine.blocks import Block, pass_nanoseconds
from kmeans_engine.kernels.choice import choose_screen
from kmeans_engine.kernels.codes import Batch, Panels, fill_panels
from kmeans_engine.kernels.distance import squares_to_own
from kmeans_engine.kernels.jit import Array
from kmeans_engine.kernels.screen import Frame
from kmeans_engine.kernels.seeding import RUN, mark_rivals, try_candidates
from kmeans_engine.points.arrays import as_centroids
from kmeans_engine.points.values import RowValues

if TYPE_CHECKING:
    from kmeans_engine.points.point_set import PointSet


class NearestDistances(RowValues):
    """Each row's squared distance to the nearest centroid added so far. `total` is their cost.

    Attributes:
        count: How many centroids there are.
    """

    def __init__(self, points: "PointSet", centroids: Array) -> None:
        super().__init__(points, np.full(len(points), np.inf))
        self._owners = np.zeros(len(points), np.int32)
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
        points = self._points
        if len(centroids) == 1:
            self._try(centroids, None, np.zeros(1, np.int64), take=True)
            return
        screen = choose_screen(centroids, points.scale, points.extent, points.dtype)

        def lower(block: Block) -> None:
            labels, squares = screen.label(block.rows), np.empty(len(block.rows))
            squares_to_own(block.rows, centroids, block.scale, labels, False, squares)
            np.copyto(self._owners[block.span], labels + self.count, where=squares < self._values[block.span])
            np.minimum(self._values[block.span], squares, out=self._values[block.span])

        list(points.map(lower, pass_nanoseconds(*centroids.shape)))
        self._record(centroids)

    def _try(self, candidates: Array, marks: Array | None, chosen: Array, *, take: bool) -> Array:
        """What each chosen candidate would save, looking at its marked rows or else at all. `take` adds it."""
        owner = self.count if take else -1

        def own_gains(block: Block) -> Array:
            gains, span, runs = np.zeros(len(chosen)), block.span, _runs(block)
            own = np.full((runs.stop - runs.start, len(candidates)), -1) if marks is None else marks[runs]
            state = self._values[span], self._owners[span]
            try_candidates(block.rows, block.given_weights, block.scale, *state, candidates, own, chosen, owner, gains)
            return gains

        share = 1.0 if marks is None else 2.0 ** (2 - self.count.bit_length())
        gains, *others = self._points.map(own_gains, len(chosen) * share * (2 + self._points.dimension / 4))
        for other in others:
            gains += other
        if take:
            self._record(candidates[chosen])
        return gains

    def _mark(self, candidates: Array) -> Array | None:
        """One bit for each row that each candidate might win, unless too many would be set to save time."""
        points, (count, d) = self._points, candidates.shape
        if self.count < (2 if d >= 64 else 4) or count < 8 or len(points) * count * (d + 12) < 2e6:
            return None
        frame = Frame.around(candidates, points.scale, points.extent, points.dtype)
        panels = Panels.empty(np.arange(count, dtype=np.uint32), d)
        fill_panels(candidates, frame, panels, Batch.empty(16, d, panels))
        marks = np.zeros((-(-len(points) // RUN), count), np.int64)

        def mark(block: Block) -> None:
            rows, batch = np.arange(len(block.rows), dtype=np.uint32), Batch.empty(48, d, panels)
            mark_rivals(block.rows, rows, self._values[block.span], frame, panels, batch, marks[_runs(block)])

        list(points.map(mark, pass_nanoseconds(count, d)))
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
        self._rows = nearest._points.take(indices)
        self._marks = nearest._mark(self._rows)

    def draw(self, count: int) -> Array | None:
        """The numbers of the next `count` candidates, or None once the stock has run out."""
        chosen = (self._thresholds < self._nearest._values[self._indices]).nonzero()[0][:count]
        self._thresholds[chosen] = np.inf
        return chosen if len(chosen) == count else None

    def gains(self, chosen: ArrayLike) -> Array:
        """By how much each of these candidates would lower the cost."""
        return self._nearest._try(self._rows, self._marks, self._numbers(chosen), take=False)

    def add(self, candidate: int) -> None:
        """Make a candidate the next centroid."""
        self._nearest._try(self._rows, self._marks, self._numbers([candidate]), take=True)

    def _numbers(self, chosen: ArrayLike) -> Array:
        """Raises IndexError for what is not in the stock, since kernels check no index."""
        return np.arange(len(self._indices), dtype=np.int64)[np.asarray(chosen)].ravel()


def _runs(block: Block) -> slice:
    return slice(block.start // RUN, -(-block.span.stop // RUN))

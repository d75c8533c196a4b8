"""The screen for sparse rows: it scores by the short formula of `kernels/sparse.py`.

It keeps no bounds, since on text they prune little.

**Error bound.** With D a squared distance, |c|^2 <= 2 |x|^2 + 2D. So a score and `exact_square` differ by at most
t (3 |x|^2 + 2D), where t = (2m + 2d + 16)u for a row of m entries. A centroid that scores above
s + t (7 |x|^2 + 5s) is thus further away than one that scores s. All others are measured again.
"""

from typing import NamedTuple

import numpy as np

from kmeans_engine.kernels.assign.screen import Screen
from kmeans_engine.kernels.assign.sparse_scores import Targets, aim, find_runners_up, score_row
from kmeans_engine.kernels.blocks import Blocks, rows_of
from kmeans_engine.kernels.compiler.jit import inlined, kernel, signed
from kmeans_engine.kernels.queue.jobs import Job, Rooms, Step, job, parts_for, room_of
from kmeans_engine.kernels.rows import Csr
from kmeans_engine.kernels.simd.lanes import lane, lowest_bit, mask, maximum, minimum, smallest, splat, where
from kmeans_engine.kernels.simd.memory import load
from kmeans_engine.kernels.simd.vector import LANE_NUMBERS, LANES, padded
from kmeans_engine.kernels.sparse import ACCURACY, ROUNDING, refined_square, walk
from kmeans_engine.runtime.types import Array

_FEW_CENTROIDS = 4  # so few are compared one by one


class Ranking(NamedTuple):
    """A row's m nearest centroids, nearest first."""

    ids: Array  # m: -1 where no finite distance fills the place
    squares: Array  # m
    walked: Array  # m: whether each square has the bits of `exact_square`

    @classmethod
    def of_one(cls) -> "Ranking":
        return cls(np.empty(1, np.int32), np.empty(1), np.empty(1, np.bool_))


class SparseScreen(Screen):
    """`held` is as in `Targets`.

    Attributes:
        targets: The centroids as the kernels read them.
        norms: Those of the centroids that it is aimed at.
    """

    def __init__(self, centroids: Array, scale: Array, held: Array) -> None:
        super().__init__(centroids)
        self.targets = Targets.empty(centroids, scale, held)
        self.norms = self.targets.norms

    def aiming(self, centroids: Array, workers: int) -> list[Step]:
        parts = parts_for(centroids.size, workers)
        return [Step(aim(centroids, self.targets, parts), parts)]

    def new_bounds(self, blocks: int, rows: int) -> None:
        return None

    def labelling(self, blocks: Blocks, labels: Array, bounds: None, workers: int) -> Job:
        pattern = self._scores(), Ranking.of_one()
        return _label(blocks, labels, self.targets, Rooms.like(pattern, workers))

    def finding_runners_up(
        self, blocks: Blocks, labels: Array, surcharges: Array, ids: Array, squares: Array, workers: int
    ) -> Job:
        """As `silhouette.finding_runners_up`."""
        rooms = Rooms.like(self._scores(), workers)
        return find_runners_up(blocks, labels, self.targets, surcharges, ids, squares, rooms)

    def rank(self, points: Csr, ids: Array, squares: Array) -> None:
        """As `TopM.rank`."""
        _rank(points, self.targets, self._scores(), np.empty(ids.shape[1], np.bool_), ids, squares)
        np.maximum.accumulate(squares, axis=1, out=squares)  # refined squares can be slightly out of the exact order

    def distances(self, points: Csr, out: Array, *, root: bool) -> int:
        """As `PairwiseDistances.distances`."""
        return self.targets.distances(points, out, root=root)

    def _scores(self) -> Array:
        return np.empty(padded(len(self.centroids)))


@inlined
def _reach(points: Csr, row: int, score: float) -> float:
    """The highest score of a centroid that may be as near as one with this score."""
    entries = signed(points.starts[row + 1] - points.starts[row])
    doubt = (2 * entries + 2 * points.shape[1] + 16) * ROUNDING
    return score + doubt * (7 * points.squares[row] + 5 * abs(score)) + 2.0**-1000


@inlined
def _rank_within(points: Csr, row: int, targets: Targets, scores: Array, reach: float, ranking: Ranking) -> int:
    """Rank the centroids that score within reach, as `exact_square` would. Returns how many those are."""
    centroids, norms = targets.centroids, targets.norms
    ids, squares, walked = ranking
    close = 4 * ACCURACY + (points.shape[1] + 8) * 8 * ROUNDING
    for place in range(len(ids)):
        ids[place] = -1
        squares[place] = np.inf
    rechecked = 0
    for cluster in range(len(centroids)):
        if not scores[cluster] <= reach:
            continue
        rechecked += 1
        square, exact = refined_square(points, row, centroids, cluster, norms)
        for place in range(len(ids) - 1, -1, -1):
            if abs(square - squares[place]) < close * square + 2.0**-1000:
                if not exact:
                    square = walk(points, row, centroids, cluster, norms.support, norms.scale, None, 0.0)
                if not walked[place]:
                    other = signed(ids[place])
                    squares[place] = walk(points, row, centroids, other, norms.support, norms.scale, None, 0.0)
                exact = walked[place] = True
            if not square < squares[place]:
                break
            if place + 1 < len(ids):
                ids[place + 1], squares[place + 1], walked[place + 1] = ids[place], squares[place], walked[place]
            ids[place], squares[place], walked[place] = cluster, square, exact
    return rechecked


@inlined
def _best_two(scores: Array, k: int) -> tuple[int, float, float]:
    """A cluster with the lowest score, or -1 if none is finite; that score; and the next."""
    if k <= _FEW_CENTROIDS:
        label, best, second = -1, np.inf, np.inf
        for cluster in range(k):
            score = scores[cluster]
            label = cluster if score < best else label
            best, second = min(best, score), min(second, max(best, score))
        return label, best, second
    bests = seconds = splat(np.inf)
    ids = splat(np.int32(-1))
    for first in range(0, len(scores), LANES):
        some = load(scores, first)
        ids = where(some < bests, load(LANE_NUMBERS, 0) + splat(np.int32(first)), ids)
        bests, seconds = minimum(some, bests), minimum(maximum(bests, some), seconds)
    best = smallest(bests)
    label = lane(ids, lowest_bit(mask(bests <= splat(best))))
    return label, best, smallest(where(ids != splat(np.int32(label)), bests, seconds))


@inlined
def clear_label(points: Csr, row: int, targets: Targets, scores: Array) -> tuple[int, float]:
    """Score a row. Returns its label, or -1 at a near tie; and the reach of its best score."""
    score_row(points, row, targets, scores)
    label, best, second = _best_two(scores, len(targets.centroids))
    reach = _reach(points, row, best)
    return label if reach < second else -1, reach


@inlined
def label_row(points: Csr, row: int, targets: Targets, scores: Array, ranking: Ranking) -> tuple[int, int]:
    """A row's label, or -1 if no distance is finite; and how many distances were rechecked."""
    label, reach = clear_label(points, row, targets, scores)
    if label >= 0:
        return label, 0
    rechecked = _rank_within(points, row, targets, scores, reach, ranking)
    return signed(ranking.ids[0]), rechecked


@job
def _label(
    block: int,
    worker: int,
    blocks: Blocks,  # read
    labels: Array,  # written: n
    targets: Targets,  # read
    rooms: Rooms,  # scratch: padded k scores, and a ranking of one
) -> int:
    """Label a block's rows. Returns how many distances were worked out."""
    start, stop, points = rows_of(blocks, block, worker)
    scores, ranking = room_of(rooms, worker)
    evaluations = (stop - start) * len(targets.centroids)
    for row in range(stop - start):
        labels[start + row], rechecked = label_row(points, row, targets, scores, ranking)
        evaluations += rechecked
    return evaluations


@kernel
def _rank(
    points: Csr,  # read: n rows
    targets: Targets,  # read
    scores: Array,  # scratch: padded k
    walked: Array,  # scratch: m
    ids: Array,  # written: n x m
    squares: Array,  # written: n x m
) -> None:
    m = ids.shape[1]
    for row in range(len(ids)):
        score_row(points, row, targets, scores)
        lowest = squares[row]
        for place in range(m):
            lowest[place] = np.inf
        for score in scores:
            for place in range(m if score < lowest[m - 1] else 0):
                score, lowest[place] = max(score, lowest[place]), min(score, lowest[place])
        _rank_within(
            points, row, targets, scores, _reach(points, row, lowest[m - 1]), Ranking(ids[row], lowest, walked)
        )

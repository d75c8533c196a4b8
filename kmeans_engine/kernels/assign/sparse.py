"""The screen for sparse rows: the short formula of `kernels/sparse.py`, with 16 centroids across the lanes.

It keeps no bounds, since on text they prune little.

**Error bound.** With D a squared distance, |c|^2 <= 2 |x|^2 + 2D. So a score and `exact_square` differ by at most
t (3 |x|^2 + 2D), where t = (2m + 2d + 16)u for a row of m entries. A centroid that scores above
s + t (7 |x|^2 + 5s) is thus further away than one that scores s. All others are measured again.
"""

from typing import Any, NamedTuple

import numpy as np

from kmeans_engine.kernels.assign.screen import Screen, first_bits, follow
from kmeans_engine.kernels.blocks import Blocks, rows_of
from kmeans_engine.kernels.compiler.jit import inlined, kernel, signed, unsigned32
from kmeans_engine.kernels.pairwise import write_distances
from kmeans_engine.kernels.queue.jobs import Job, Rooms, Step, job, part_of, parts_for, room_of
from kmeans_engine.kernels.rows import Csr
from kmeans_engine.kernels.simd.lanes import lane, lowest_bit, mask, maximum, minimum, smallest, splat, where
from kmeans_engine.kernels.simd.memory import aligned, load, load_first, store
from kmeans_engine.kernels.simd.vector import LANE_NUMBERS, LANES, padded
from kmeans_engine.kernels.sparse import (
    ACCURACY,
    ROUNDING,
    Norms,
    measure_centroids,
    refined_square,
    trusted_share,
    walk,
)
from kmeans_engine.kernels.used_columns import Marks
from kmeans_engine.runtime.types import Array

_TRANSPOSED_AT_ONCE = 32  # columns
_MEASURED_AT_ONCE = 16  # rows
_LINE = 8  # values in a cache line
_FEW_CENTROIDS = 4  # so few are compared one by one


class _Targets(NamedTuple):
    """The centroids as the kernels read them."""

    centroids: Array  # k x d
    norms: Norms
    held: Array  # h, ascending: all centroids are zero outside these columns. Empty to read them where they lie
    table: Array  # (h + 1) x k, padded to whole cache lines: the centroids in each held column, and then zeros
    places: Array  # d: each column's row of the table


class _Ranking(NamedTuple):
    """A row's m nearest centroids, nearest first."""

    ids: Array  # m: -1 where no finite distance fills the place
    squares: Array  # m
    walked: Array  # m: whether each square has the bits of `exact_square`


class SparseScreen(Screen):
    """`transposed` says whether enough rows will come to repay a transposed copy of the centroids.

    If they are `fixed`, so that the screen is aimed at no others, the copy leaves out the columns that none uses.

    Attributes:
        norms: Those of the centroids that it is aimed at.
    """

    def __init__(self, centroids: Array, scale: Array, *, transposed: bool, fixed: bool = False) -> None:
        super().__init__(centroids)
        k, d = centroids.shape
        if transposed and k > 2 and fixed:
            marks = Marks(d)
            marks.add_held(centroids)
            held = marks.listed()
        else:
            held = np.arange(d if transposed and k > 2 else 0, dtype=np.uint32)
        table = aligned(len(held) + 1, padded(k, _LINE), dtype=np.float64)
        places = np.full(d if len(held) else 0, len(held), np.uint32)
        places[held] = np.arange(len(held))
        self.norms = Norms.empty(k, d, scale)
        self._targets = _Targets(centroids, self.norms, held, table, places)

    def aiming(self, centroids: Array, workers: int) -> list[Step]:
        parts = parts_for(centroids.size, workers)
        return [Step(_aim(centroids, self._targets, parts), parts)]

    def new_bounds(self, blocks: int, rows: int) -> None:
        return None

    def labelling(self, blocks: Blocks, labels: Array, bounds: None, workers: int, *, kept: bool = True) -> Job:
        pattern = self._scores(), _Ranking(np.empty(1, np.int32), np.empty(1), np.empty(1, np.bool_))
        return _label(blocks, labels, self._targets, Rooms.like(pattern, workers))

    def finding_runners_up(
        self, blocks: Blocks, labels: Array, surcharges: Array, ids: Array, squares: Array, workers: int
    ) -> Job:
        """As `silhouette.finding_runners_up`."""
        return _runners_up(blocks, labels, self._targets, surcharges, ids, squares, Rooms.like(self._scores(), workers))

    def rank(self, points: Csr, ids: Array, squares: Array) -> None:
        """As `TopM.rank`."""
        _rank(points, self._targets, self._scores(), np.empty(ids.shape[1], np.bool_), ids, squares)
        np.maximum.accumulate(squares, axis=1, out=squares)  # refined squares can be slightly out of the exact order

    def distances(self, points: Csr, out: Array, *, root: bool) -> int:
        """As `PairwiseDistances.distances`."""
        k = len(self.centroids)
        return _distances(points, self._targets, root, np.empty(_MEASURED_AT_ONCE * k + LANES), out.reshape(-1)) // k

    def _scores(self) -> Array:
        return np.empty(padded(len(self.centroids)))


@job
def _aim(
    part: int,
    worker: int,
    centroids: Array,  # read: k x d
    targets: _Targets,  # written: one part of the clusters, and one part of the columns
    parts: int,  # read
) -> int:
    k = len(centroids)
    first, stop = part_of(k, part, parts)
    for cluster in range(first, stop):
        follow(centroids, targets.centroids, cluster)
    measure_centroids(centroids, first, stop, targets.norms)
    first, stop = part_of(len(targets.held), part, parts)
    for start in range(first, stop, _TRANSPOSED_AT_ONCE):
        for cluster in range(k):
            for at in range(start, min(start + _TRANSPOSED_AT_ONCE, stop)):
                targets.table[unsigned32(at), cluster] = centroids[cluster, targets.held[unsigned32(at)]]
    return 0


@inlined
def _score(points: Csr, row: int, targets: _Targets, scores: Array) -> None:
    """Fill `scores` by the short formula, up to padded k. The padding gets no finite score."""
    k = len(targets.centroids)
    if not len(targets.held):
        store(scores, (k - 1) & -LANES, splat(np.inf))
        for first in range(0, k, 2):  # two at a time, as adding to one sum is slow
            second = min(first + 1, k - 1)
            one = other = 0.0
            for at in range(points.starts[row], points.starts[row + 1]):
                one += points.values[at] * targets.centroids[unsigned32(first), points.columns[at]]
                other += points.values[at] * targets.centroids[unsigned32(second), points.columns[at]]
            scores[first] = points.squares[row] + targets.norms.squares[first] - 2 * one
            scores[second] = points.squares[row] + targets.norms.squares[second] - 2 * other
        return
    table = targets.table
    width = table.shape[1]
    own = splat(points.squares[row])
    for first in range(0, k, 2 * LANES):  # two vectors at a time, as the CPU mispredicts each end of a row
        second = first + LANES
        ones = others = splat(0.0)
        for at in range(points.starts[row], points.starts[row + 1]):
            start = targets.places[points.columns[at]] * width
            ones = ones + splat(points.values[at]) * load_first(table, start + first, width - first)
            if second < k:
                others = others + splat(points.values[at]) * load_first(table, start + second, width - second)
        store(scores, first, own + load(targets.norms.squares, first) - (ones + ones))
        if second < k:
            store(scores, second, own + load(targets.norms.squares, second) - (others + others))


@inlined
def _reach(points: Csr, row: int, score: float) -> float:
    """The highest score of a centroid that may be as near as one with this score."""
    entries = signed(points.starts[row + 1] - points.starts[row])
    doubt = (2 * entries + 2 * points.shape[1] + 16) * ROUNDING
    return score + doubt * (7 * points.squares[row] + 5 * abs(score)) + 2.0**-1000


@inlined
def _rank_within(points: Csr, row: int, targets: _Targets, scores: Array, reach: float, ranking: _Ranking) -> int:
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


@job
def _label(
    block: int,
    worker: int,
    blocks: Blocks,  # read
    labels: Array,  # written: n
    targets: _Targets,  # read
    rooms: Rooms,  # scratch: padded k scores, and a ranking of one
) -> int:
    """Label a block's rows. Returns how many distances were worked out."""
    start, stop, points = rows_of(blocks, block, worker)
    scores, ranking = room_of(rooms, worker)
    evaluations = (stop - start) * len(targets.centroids)
    for row in range(stop - start):
        _score(points, row, targets, scores)
        label, best, second = _best_two(scores, len(targets.centroids))
        reach = _reach(points, row, best)
        if not reach < second:
            evaluations += _rank_within(points, row, targets, scores, reach, ranking)
            label = ranking.ids[0]
        labels[start + row] = label
    return evaluations


@kernel
def _rank(
    points: Csr,  # read: n rows
    targets: _Targets,  # read
    scores: Array,  # scratch: padded k
    walked: Array,  # scratch: m
    ids: Array,  # written: n x m
    squares: Array,  # written: n x m
) -> None:
    m = ids.shape[1]
    for row in range(len(ids)):
        _score(points, row, targets, scores)
        lowest = squares[row]
        for place in range(m):
            lowest[place] = np.inf
        for score in scores:
            for place in range(m if score < lowest[m - 1] else 0):
                score, lowest[place] = max(score, lowest[place]), min(score, lowest[place])
        _rank_within(
            points, row, targets, scores, _reach(points, row, lowest[m - 1]), _Ranking(ids[row], lowest, walked)
        )


@inlined
def _measure(points: Csr, row: int, targets: _Targets, squares: Array) -> None:
    """Fill `squares`, up to padded k, with the row's squared distance to each centroid: as `checked_square` would."""
    _score(points, row, targets, squares)
    centroids, norms = targets.centroids, targets.norms
    share = splat(trusted_share(points, row))
    for first in range(0, len(centroids), LANES):
        shorts = load(squares, first)
        trusted = mask(share * (splat(points.squares[row]) + load(norms.squares, first)) < shorts)
        store(squares, first, shorts * splat(norms.scale) * splat(norms.scale))
        doubtful = ~trusted & first_bits(min(LANES, len(centroids) - first))
        while doubtful:
            cluster = first + lowest_bit(doubtful)
            squares[cluster] = refined_square(points, row, centroids, cluster, norms)[0]
            doubtful &= doubtful - 1


@kernel
def _distances(
    points: Csr,  # read: n rows
    targets: _Targets,  # read
    root: bool,  # read: whether to write distances, or their squares
    squares: Array,  # scratch: 16 x k + 16
    out: Array,  # written: n x k, flat
) -> int:
    """Returns how many distances come before the first that is not finite."""
    n = points.shape[0]
    k = len(targets.centroids)
    for first in range(0, n, _MEASURED_AT_ONCE):
        size = min(_MEASURED_AT_ONCE, n - first)
        for at in range(size):
            _measure(points, first + at, targets, squares[at * k :])
        finite = write_distances(squares[: size * k], root, out[first * k :])
        if finite < size * k:
            return first * k + finite
    return len(out)


@job
def _runners_up(
    block: int,
    worker: int,
    blocks: Blocks,  # read
    labels: Array,  # read: n
    targets: _Targets,  # read
    surcharges: Array,  # read: k
    ids: Array,  # written: n
    squares: Array,  # written: n
    rooms: Rooms,  # scratch: padded k
) -> Any:
    start, stop, points = rows_of(blocks, block, worker)
    own = room_of(rooms, worker)
    for row in range(start, stop):
        _measure(points, row - start, targets, own)
        ids[row] = 0
        squares[row] = np.inf
        for cluster in range(len(surcharges)):
            if own[cluster] + surcharges[cluster] < squares[row] and cluster != labels[row]:
                ids[row] = cluster
                squares[row] = own[cluster] + surcharges[cluster]
    return 0

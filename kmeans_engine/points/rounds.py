"""k-means++ in rounds, each of which chooses many centroids. One pass over the rows then adds them all.

Each cluster proposes a few of its rows (`kernels/proposals.py`), and those of most merit are chosen. A group of rows
that several clusters share is proposed by each, so a proposal that lies close to a better one is left out.
"""

import numpy as np

from kmeans_engine.kernels.proposals import (
    PROPOSED,
    TALLY,
    Bench,
    Proposals,
    Samples,
    measure_to_earlier,
    propose,
    sample_clusters,
)
from kmeans_engine.kernels.queue.jobs import Rooms, Step
from kmeans_engine.kernels.simd.vector import LANES, padded
from kmeans_engine.rows import passes
from kmeans_engine.rows.arrays import read_only
from kmeans_engine.rows.blocks import RowBlocks
from kmeans_engine.rows.kinds import Rows
from kmeans_engine.runtime.types import Array
from kmeans_engine.workers.plan import Plan

_FEWEST_CENTROIDS = 16  # with fewer, the early rounds, which know least, decide too much
_FEWEST_TERMS = 10_000_000  # n x k x (d + 16), below which one centroid at a time is quicker

_CHOSEN_A_CLUSTER = 3  # in the mean, in one round
_WIDEST_RANGE = 256  # of the merits that one round chooses
_CLOSE = 0.75  # a proposal is left out if a better one lowers its square to this share
_MEASURED_IN_PAIRS = 1024  # more proposals than this repay a screen


def rounds_pay(rows: RowBlocks, k: int) -> bool:
    """The shape alone decides, since the answer shows in the result."""
    terms = len(rows) * k * (len(rows.scale) + 16)
    return k >= _FEWEST_CENTROIDS and terms >= _FEWEST_TERMS and not rows.stored.sparse


def choose_round(
    rows: RowBlocks, squares: Array, owners: Array, centroids: Array, k: int, rng: np.random.Generator
) -> Array:
    """The indices of the next centroids on the way to k: distinct rows, and none only if no cost is left.

    `squares` has each row's squared distance to the nearest of `centroids`, and `owners` that one's id.
    """
    wanted = _round_size(len(centroids), k)
    proposals = _proposals(rows, squares, owners, centroids, rng)
    merits = proposals.merits.ravel()
    worthy = np.flatnonzero(merits > _unseen_merit(proposals.merits))
    best = worthy[np.argsort(-merits[worthy], kind="stable")[: wanted * 4 // 3 + LANES]]
    indices = proposals.rows.take(best)
    apart = _squares_to_earlier(rows.take(indices) * rows.scale, rows) >= _CLOSE * proposals.squares.take(best)
    return np.asarray(indices[apart][:wanted])


def _round_size(count: int, k: int) -> int:
    """The last round is small, since no other makes up for its mistakes. It needs no pass, so it is not tiny."""
    left = k - count
    if left <= k // 4:
        return left
    return min(_CHOSEN_A_CLUSTER * count + 2, left - k // 5)


def _unseen_merit(merits: Array) -> float:
    """What a row that this round cannot choose may well be worth. Proposals below that wait for another round.

    It may follow a sample's last proposal, lie close to a better one, or be hidden from a sample by outliers.
    """
    return float(max(merits[:, -1].max() / 2, merits.max() / _WIDEST_RANGE))


def _proposals(rows: RowBlocks, squares: Array, owners: Array, centroids: Array, rng: np.random.Generator) -> Proposals:
    clusters = len(centroids)
    d = len(rows.scale)
    samples = Samples.empty(len(rows), clusters)
    sample_clusters(squares, owners, rows.weights, rng.random(clusters), np.zeros((clusters, TALLY)), samples)
    count = len(samples.clusters)
    found = Proposals(np.zeros((count, PROPOSED), np.int64), *np.zeros((2, count, PROPOSED)))
    cut = rows.cut(len(samples.rows) / len(rows) * (20 + d))
    parts = min(count, cut.count)
    benches = Rooms.like(Bench.pattern(d), cut.workers)
    job = propose(cut.blocks, squares, centroids, rows.scale, samples, rng.random(count), found, benches, parts)
    rows.pool.run(Plan([Step(job, parts)]))
    return found


def _squares_to_earlier(table: Array, rows: RowBlocks) -> Array:
    """Each row's squared distance to the nearest one above it in the table."""
    count, d = table.shape
    if count <= _MEASURED_IN_PAIRS:
        least = np.empty(padded(count))
        if count:
            tiles = Rooms.like(np.empty((d, LANES)), rows.pool.workers)
            rows.pool.expect(count * count * d / 64)
            rows.pool.run(Plan([Step(measure_to_earlier(table, least, tiles), len(least) // LANES)]))
        return least[:count]
    upper, lower = np.array_split(table, 2)
    below = RowBlocks(Rows(read_only(lower)), rows.pool, read_only(np.ones(d)), extent=rows.extent)
    across = passes.squares(below, upper, passes.labels(below, upper))
    return np.concatenate([_squares_to_earlier(upper, rows), np.minimum(across, _squares_to_earlier(lower, rows))])

"""Greedy k-means++ within each cluster by itself, so that a candidate is tried on few rows.

A cluster is stood for by a *sample* of its rows, drawn by cost. Sixteen of those are its candidates, and the ones that
save the most, one after another, are its *proposals*. A proposal's *merit* ranks it among those of all clusters.

What a proposal saves is a poor merit: it is also high where the cluster's centroid merely lies off centre, which the
first iteration will mend anyway. So the merit is mostly what it saves once the centroids have moved to their means.
"""

from typing import NamedTuple

import numpy as np

from kmeans_engine.kernels.assign.screen import fill
from kmeans_engine.kernels.blocks import Blocks, find_row
from kmeans_engine.kernels.compiler.jit import inlined, kernel, signed, unsigned
from kmeans_engine.kernels.queue.jobs import Rooms, job, part_of, room_of
from kmeans_engine.kernels.rows import as_read, stored
from kmeans_engine.kernels.simd.lanes import largest, lowest_bit, mask, maximum, minimum, splat, where
from kmeans_engine.kernels.simd.memory import gather, load, shaped, store
from kmeans_engine.kernels.simd.vector import LANE_NUMBERS, LANES
from kmeans_engine.runtime.types import Array

SAMPLED = 64
"""The most rows in a sample."""

PROPOSED = 6
"""The most proposals that a sample makes."""

_WEIGHT, _COST, _ROWS, _STEP, _SAMPLE, TALLY = range(6)
"""What is kept of a cluster while it is sampled. TALLY is how many numbers there are.

_ROWS: first those that have a cost, then those that its samples still have room for.
_SAMPLE: the one that takes its next row.
"""

_COSTS_A_SAMPLE = 4  # a cluster gets a sample for each this many times the mean cost
_FEW_COLUMNS = 8
_MOST_DISCOUNT = 0.75
_PLAIN_SHARE = 0.25  # of what a proposal saves with no centroid moved, which counts towards its merit
_MOST_GAINS = 2.0  # moving may multiply that by no more, or a twin of a centroid would get credit for far rows


class Samples(NamedTuple):
    """A row that costs less than its sample's step stands for others, up to that cost. Unused samples are empty."""

    rows: Array  # the lower of n and samples x SAMPLED
    clusters: Array  # by sample: the one that it is of
    starts: Array  # by sample: where its rows start
    stops: Array  # by sample: where they stop
    steps: Array  # by sample: zero if no row that has a cost was left out
    weights: Array  # by sample: its share of the weight of its cluster

    @classmethod
    def empty(cls, n: int, clusters: int) -> "Samples":
        most = clusters + clusters // _COSTS_A_SAMPLE
        rows = np.empty(min(n, most * SAMPLED), np.int64)
        return cls(rows, *np.zeros((3, most), np.int64), *np.zeros((2, most)))


class Proposals(NamedTuple):
    """Each is sample x PROPOSED. A place that holds none has the merit zero."""

    rows: Array
    squares: Array  # to the nearest of the centroid and the sample's earlier proposals
    merits: Array


class Bench(NamedTuple):
    """A thread's scratch for a sample. Part 0 has the rows that stay with the centroid, part p + 1 proposal p's."""

    offsets: Array  # SAMPLED x d: from the centroid, scaled
    weights: Array  # SAMPLED: of all the rows that each stands for
    squares: Array  # SAMPLED: to the centre of its part
    parts: Array  # SAMPLED
    candidates: Array  # by lane: a place in the sample
    tile: Array  # d x lane: the candidates' offsets
    table: Array  # SAMPLED x lane: squares to the candidates
    gains: Array  # by proposal: what it saves with no centroid moved
    parents: Array  # by proposal: the part that it was in
    sums: Array  # part x d: of weight x offset
    part_weights: Array  # by part

    @classmethod
    def pattern(cls, d: int) -> "Bench":
        return cls(
            offsets=np.empty((SAMPLED, d)),
            weights=np.empty(SAMPLED),
            squares=np.empty(SAMPLED),
            parts=shaped(SAMPLED, dtype=np.uint64),
            candidates=shaped(LANES, dtype=np.int64),
            tile=np.empty((d, LANES)),
            table=np.empty((SAMPLED, LANES)),
            gains=np.empty(PROPOSED),
            parents=shaped(PROPOSED, dtype=np.uint64),
            sums=np.empty((1 + PROPOSED, d)),
            part_weights=np.empty(1 + PROPOSED),
        )


@kernel
def sample_clusters(
    squares: Array,  # read: n, each row's squared distance to its centroid
    owners: Array,  # read: n, the id of that centroid
    weights: Array,  # read: n, or empty for ones
    phases: Array,  # scratch: by cluster, at first a random number from 0 to 1
    tallies: Array,  # scratch: cluster x TALLY, at first zeros
    samples: Samples,  # written, and at first as `Samples.empty` leaves it
) -> None:
    """Take a row each time that its cluster's running cost passes a step. No row adds more than a step to that."""
    for row in range(len(squares)):
        cluster = unsigned(owners[row])
        weight = weights[row] if len(weights) else 1.0
        tallies[cluster, _WEIGHT] += weight
        tallies[cluster, _COST] += weight * squares[row]
        tallies[cluster, _ROWS] += weight * squares[row] > 0
    _deal_samples(tallies, samples)
    for cluster in range(len(phases)):
        phases[cluster] *= tallies[cluster, _STEP]
    for row in range(len(squares)):
        cluster = unsigned(owners[row])
        cost = weights[row] * squares[row] if len(weights) else squares[row]
        step = tallies[cluster, _STEP]
        phases[cluster] += min(cost, step)
        if phases[cluster] >= step and cost > 0 and tallies[cluster, _ROWS] > 0:
            phases[cluster] -= step
            sample = unsigned(tallies[cluster, _SAMPLE])
            samples.rows[unsigned(samples.stops[sample])] = row
            samples.stops[sample] += 1
            tallies[cluster, _ROWS] -= 1
            tallies[cluster, _SAMPLE] += samples.stops[sample] - samples.starts[sample] == SAMPLED


@inlined
def _deal_samples(tallies: Array, samples: Samples) -> None:
    """Give each cluster a sample, or several if it has much of the cost: one alone could propose too few rows."""
    mean = 0.0
    for cluster in range(len(tallies)):
        mean += tallies[cluster, _COST] / len(tallies)
    spare = len(samples.steps) - len(tallies)
    sample = 0
    start = 0
    for cluster in range(len(tallies)):
        tally = tallies[cluster]
        wanted = min(tally[_COST] / mean / _COSTS_A_SAMPLE, tally[_ROWS] / SAMPLED)
        count = min(signed(wanted), 1 + spare) if wanted > 1 else 1
        spare -= count - 1
        size = min(signed(tally[_ROWS]), SAMPLED)
        tally[_STEP] = tally[_COST] / (count * SAMPLED) if tally[_ROWS] > count * SAMPLED else 0.0
        tally[_ROWS] = count * size
        tally[_SAMPLE] = sample
        for _ in range(count):
            samples.clusters[sample] = cluster
            samples.starts[sample] = samples.stops[sample] = start
            samples.steps[sample] = tally[_STEP]
            samples.weights[sample] = tally[_WEIGHT] / count
            sample += 1
            start += size


@job
def propose(
    part: int,
    worker: int,
    blocks: Blocks,  # read: of an array or `Directions`
    squares: Array,  # read: n
    centroids: Array,  # read: clusters x d
    scale: Array,  # read: d
    samples: Samples,  # read
    phases: Array,  # read: by sample, a random number from 0 to 1
    proposals: Proposals,  # written: those of one part of the samples, which are zeros at first
    benches: Rooms,  # scratch: a `Bench`
    parts: int,  # read
) -> int:
    bench = room_of(benches, worker)
    low, high = part_of(len(phases), part, parts)
    for sample in range(low, high):
        centroid = centroids[samples.clusters[sample]]
        rows = samples.rows[samples.starts[sample] : samples.stops[sample]]
        if not len(rows):
            continue
        _weigh(rows, squares, blocks.weights, samples.steps[sample], bench)
        for at in range(len(rows)):
            row = unsigned(find_row(blocks, rows[at], worker, 0))
            for j in range(len(scale)):
                value = as_read(blocks.points, row, stored(blocks.points)[row, j])
                bench.offsets[at, j] = (value - centroid[j]) * scale[j]
        _draw_candidates(len(rows), phases[sample], bench)
        count = _pick_greedily(rows, bench, proposals, sample)
        _sum_parts(len(rows), count, samples.weights[sample], bench)
        for number in range(count - 1, -1, -1):
            gain = bench.gains[number]
            moved = min(_merge_back(number, bench), _MOST_GAINS * gain)
            proposals.merits[sample, number] = moved + _PLAIN_SHARE * gain
    return 0


@inlined
def _weigh(rows: Array, squares: Array, weights: Array, step: float, bench: Bench) -> None:
    for at in range(len(rows)):
        row = unsigned(rows[at])
        bench.squares[at] = squares[row]
        bench.weights[at] = max(weights[row] if len(weights) else 1.0, step / squares[row] if step else 0.0)
        bench.parts[at] = 0


@inlined
def _draw_candidates(size: int, phase: float, bench: Bench) -> None:
    """Take them at even steps of the sample's cost, but none twice while there are others. Measure the sample."""
    cost = 0.0
    for at in range(size):
        cost += bench.weights[at] * bench.squares[at]
    at = -1
    passed = 0.0
    for lane in range(LANES):
        while at < size - 1:
            at += 1
            passed += bench.weights[unsigned(at)] * bench.squares[unsigned(at)]
            if passed > (lane + phase) / LANES * cost:
                break
        bench.candidates[lane] = at
        _put_in_lane(bench.offsets, at, bench.tile, lane)
    for at in range(size):
        store(bench.table, at * LANES, _squares_to_lanes(bench.offsets, at, bench.tile))


@inlined
def _pick_greedily(rows: Array, bench: Bench, proposals: Proposals, sample: int) -> int:
    """Let the candidate that saves the most take its rows, again and again. Returns how many did.

    With many columns, a candidate would also take rows from many other clusters, unless it is an outlier. Those are
    not seen here, so in the choice its own cost counts for less beside what it saves on other rows.
    """
    discount = min(_MOST_DISCOUNT, max(0.0, 1 - _FEW_COLUMNS / bench.offsets.shape[1]))
    discounted_weights = gather(bench.weights, bench.candidates, 0, 0) * splat(discount)
    for number in range(PROPOSED):
        gains = splat(0.0) - discounted_weights * gather(bench.squares, bench.candidates, 0, 0)
        for at in range(len(rows)):
            saved = maximum(splat(bench.squares[at]) - load(bench.table, at * LANES), splat(0.0))
            gains = gains + saved * splat(bench.weights[at])
        gain = largest(gains)
        if not gain > 0:
            return number
        lane = unsigned(lowest_bit(mask(splat(gain) <= gains)))
        winner = bench.candidates[lane]
        proposals.rows[sample, number] = rows[winner]
        proposals.squares[sample, number] = bench.squares[winner]
        bench.gains[number] = gain + discount * bench.weights[winner] * bench.squares[winner]
        bench.parents[number] = bench.parts[winner]
        for at in range(len(rows)):
            square = bench.table[at, lane]
            bench.parts[at] = unsigned(number + 1) if square < bench.squares[at] else bench.parts[at]
            bench.squares[at] = min(bench.squares[at], square)
    return PROPOSED


@inlined
def _sum_parts(size: int, count: int, weight: float, bench: Bench) -> None:
    """The weight that the sample does not stand for has next to no cost, so it counts as lying at the centroid."""
    for part in range(1 + count):
        fill(bench.sums[part], 0.0)
        bench.part_weights[part] = 0.0
    for at in range(size):
        part = bench.parts[at]
        weight -= bench.weights[at]
        bench.part_weights[part] += bench.weights[at]
        for j in range(bench.sums.shape[1]):
            bench.sums[part, j] += bench.weights[at] * bench.offsets[at, j]
    bench.part_weights[0] += max(weight, 0.0)


@inlined
def _merge_back(number: int, bench: Bench) -> float:
    """Give a proposal's rows back to the part that it came from. Returns by how much that raises their variation."""
    part = unsigned(number + 1)
    parent = bench.parents[number]
    own = bench.part_weights[part]
    other = bench.part_weights[parent]
    square = 0.0
    for j in range(bench.sums.shape[1]):
        gap = bench.sums[part, j] / own - bench.sums[parent, j] / other
        square += gap * gap
        bench.sums[parent, j] += bench.sums[part, j]
    bench.part_weights[parent] += own
    return square * own * (other / (own + other)) if own > 0 and other > 0 else 0.0


@job
def measure_to_earlier(
    block: int,
    worker: int,
    table: Array,  # read: any number x d
    least: Array,  # written: one for each row of the table, padded to whole vectors
    tiles: Rooms,  # scratch: d x lane
) -> int:
    """For a block of 16 rows, each one's squared distance to the nearest row above it. The first has infinity."""
    tile = room_of(tiles, worker)
    first = block * LANES
    stop = min(first + LANES, len(table))
    for lane in range(stop - first):
        _put_in_lane(table, first + lane, tile, lane)
    found = splat(np.inf)
    for row in range(stop - 1):
        lower = minimum(_squares_to_lanes(table, row, tile), found)
        found = where(splat(np.int32(row - first)) < load(LANE_NUMBERS, 0), lower, found)
    store(least, first, found)
    return 0


@inlined
def _put_in_lane(table: Array, row: int, tile: Array, lane: int) -> None:
    for j in range(table.shape[1]):
        tile[j, unsigned(lane)] = table[unsigned(row), j]


@inlined
def _squares_to_lanes(table: Array, row: int, tile: Array) -> Array:
    squares = splat(0.0)
    for j in range(table.shape[1]):
        gaps = load(tile, j * LANES) - splat(table[unsigned(row), j])
        squares = squares + gaps * gaps
    return squares

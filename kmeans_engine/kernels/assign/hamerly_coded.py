"""Hamerly's method on codes, with 16 points across the lanes: the screen for many columns.

`codes.py` derives the error bound of a score, and `slack.py` the bound that a point keeps.
"""

from typing import Any, NamedTuple

import numpy as np

from kmeans_engine.kernels.assign.codes import NORM, ceilings, end_to_end, roots, terms_at, three_terms
from kmeans_engine.kernels.assign.kept import Kept, coded
from kmeans_engine.kernels.assign.ranks import rank_scores
from kmeans_engine.kernels.assign.rescaling import Rescaling
from kmeans_engine.kernels.assign.screen import GROW, Screen, owner_of
from kmeans_engine.kernels.assign.slack import Losses, find_doubtful, note_shift, renew
from kmeans_engine.kernels.assign.strips import CodedTile, Strips, fill_strips_from, score_codes
from kmeans_engine.kernels.assign.ties import Found, recheck_within, settle_ties, start_rechecks
from kmeans_engine.kernels.blocks import SIZE, Blocks, bring, bring_row, places_of
from kmeans_engine.kernels.compiler.jit import inlined, signed
from kmeans_engine.kernels.queue.jobs import Job, Rooms, Step, job, part_of, parts_for, room_of
from kmeans_engine.kernels.rows import stored
from kmeans_engine.kernels.simd.fetching import fetch_row, fetch_short, plan_fetching, whereabouts
from kmeans_engine.kernels.simd.lanes import from_bits, splat
from kmeans_engine.kernels.simd.memory import shaped
from kmeans_engine.kernels.simd.vector import LANES
from kmeans_engine.runtime.types import Array


class _Bounds(NamedTuple):
    slacks: Array  # block x row
    kept: Kept


class CodedHamerly(Screen):
    """`rows` is how many points will keep bounds, and `keep_codes` whether they also keep their codes."""

    def __init__(
        self, centroids: Array, rescaling: Rescaling, rows: int, *, keep_codes: bool, bytewise: bool = False
    ) -> None:
        super().__init__(centroids)
        self._rescaling = rescaling
        self._keep_codes = keep_codes
        self._losses = Losses.empty(len(centroids), rescaling, rows)
        self._strips = Strips.empty(*centroids.shape, bytewise=bytewise)

    def aiming(self, centroids: Array, workers: int) -> list[Step]:
        parts = min(parts_for(2 * centroids.size, workers), -(-len(centroids) // LANES))
        tiles = Rooms.like(self._tile(1), workers)
        aim = _aim(centroids, self.centroids, self._rescaling, self._losses, self._strips, tiles, parts)
        if centroids is self.centroids:
            return [Step(aim, parts)]
        return [Step(aim, parts), self._losses.setting(self.centroids, self._rescaling, workers)]

    def new_bounds(self, blocks: int, rows: int) -> _Bounds:
        kept = Kept.empty(blocks, rows if self._keep_codes else 0, self._strips.coding)
        return _Bounds(np.empty((blocks, rows), np.float32), kept)

    def labelling(self, blocks: Blocks, labels: Array, bounds: _Bounds, workers: int) -> Job:
        pattern = (
            self._tile(len(self.centroids)),
            Found.pattern(),
            shaped(blocks.cut[SIZE] + 2 * LANES, dtype=np.uint32),
        )
        targets = self.centroids, self._rescaling, self._losses, self._strips
        return _assign(blocks, labels, bounds, *targets, Rooms.like(pattern, workers))

    def _tile(self, k: int) -> CodedTile:
        return CodedTile.pattern(k, self.centroids.shape[1], bytewise=self._strips.coding.bytewise)


@job
def _aim(
    part: int,
    worker: int,
    centroids: Array,  # read: k x d
    aimed: Array,  # updated: k x d, the last centroids and then these
    rescaling: Rescaling,  # read
    losses: Losses,  # written: `shifts`
    strips: Strips,  # written
    tiles: Rooms,  # scratch: a `CodedTile`
    parts: int,  # read
) -> int:
    """Code one part of the centroids."""
    k = len(centroids)
    low, high = part_of(-(-k // LANES), part, parts)
    for first in range(low * LANES, high * LANES, LANES):
        for cluster in range(first, min(k, first + LANES)):
            note_shift(centroids, aimed, cluster, rescaling, losses)
        fill_strips_from(centroids, first, rescaling, strips, room_of(tiles, worker))
    return 0


@job
def _assign(
    block: int,
    worker: int,
    blocks: Blocks,  # read: of an array or `Directions`
    all_labels: Array,  # updated: n
    bounds: _Bounds,  # updated: each block's, or each worker's
    centroids: Array,  # read: k x d
    rescaling: Rescaling,  # read
    losses: Losses,  # read
    strips: Strips,  # read
    rooms: Rooms,  # scratch: a `CodedTile`, a `Found` and a list of rows
) -> int:
    """Bring a block's labels and slacks up to date. Returns how many distances were worked out."""
    start, stop, points = places_of(blocks, block, worker)
    labels = all_labels[start:stop]
    own = owner_of(len(bounds.slacks), blocks, block, worker)
    slacks = bounds.slacks[own]
    kept = Kept(bounds.kept.terms[own], bounds.kept.codes[own])
    tile, found, rows = room_of(rooms, worker)
    known = len(kept.codes) > 0 and labels[0] >= 0  # the first pass codes every row
    count = find_doubtful(slacks, labels, losses, rows)
    if count == 0:
        return 0
    steps = len(strips.codes) * strips.coding.width
    codes = kept.codes if len(kept.codes) else tile.rows
    location = whereabouts(codes) if known else whereabouts(stored(points))
    evaluations = count * len(centroids)
    end_to_end(signed(0), codes, tile.coder)
    for first in range(0, count, LANES):
        size = min(LANES, count - first)
        if not known:
            bring(blocks, block, worker, rows[first:], size)
        described = coded(points, rows, first, signed(LANES), rescaling, strips.coding, tile.coder, kept, codes, known)
        fetch_short(location, rows, first + 2 * LANES, min(first + 3 * LANES, count))
        plan_fetching(location, rows, first + LANES, min(first + 2 * LANES, count), steps, tile.fetching)
        score_codes(codes, described, strips, tile)
        label, upper, lower = _rank(len(centroids), strips, tile)
        ties = renew((slacks, labels), rows, first, size, (label, upper, lower), losses)
        if ties:
            for at in range(LANES if known else 0):
                if ties >> at & 1:
                    bring_row(blocks, block, worker, signed(rows[first + at]))
                    fetch_row(whereabouts(stored(points)), signed(rows[first + at]))
            start_rechecks(found, upper, rescaling)
            reach = upper * upper * splat(GROW)
            evaluations += recheck_within(points, rows[first:], ties, reach, tile.scores, centroids, rescaling, found)
            settle_ties((slacks, labels), rows[first:], ties, found, rescaling)
    return evaluations


@inlined
def _rank(k: int, strips: Strips, tile: CodedTile) -> Any:
    """Each lane's best-scoring centroid, a bound above the distance to it, and one below that to any other."""
    best, second, label = rank_scores(tile.scores, k)
    points = three_terms(tile.coder.terms, NORM, signed(0))
    upper = roots(ceilings(from_bits(best), points, terms_at(strips.terms, label, strips.coding), strips.coding))
    return label, upper, roots(from_bits(second))

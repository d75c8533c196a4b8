"""Ejection chains (Glover 1996), which take weight off a cluster in whole rows.

A row leaves the *source*. If it does not fit where it goes, it ejects a row that makes enough room, and so on. The
chain ends in a cluster with room, or back at the source with a lighter row. So no cluster gains an overload, and only
the two ends change their number of rows.

A chain's length is what it adds to the cost. That is counted as the slacks of its moves at the prices of the
fractional optimum, plus the change in each cluster's unused room at its price. Those terms are seldom far below zero,
so Dijkstra's algorithm can look for the shortest. It keeps just one way into each cluster, and may miss it.
"""

from typing import NamedTuple

import numpy as np

from kmeans_engine.kernels.assign.screen import fill, first_bits
from kmeans_engine.kernels.compiler.jit import inlined, kernel, signed
from kmeans_engine.kernels.queue.jobs import Rooms, call, room_of
from kmeans_engine.kernels.simd.lanes import lowest_bit, mask, splat
from kmeans_engine.kernels.simd.memory import load, store
from kmeans_engine.kernels.simd.vector import LANES
from kmeans_engine.kernels.size_limits.costs import list_all
from kmeans_engine.kernels.size_limits.dijkstra import Search
from kmeans_engine.kernels.size_limits.pieces import Pieces, first_of, move, take_tile
from kmeans_engine.runtime.types import Array

_NEAR_CLUSTERS = 12  # a search that has met a good enough chain ends after this many


class Loading(NamedTuple):
    """By cluster."""

    rooms: Array  # the mass that it can still take: negative for an overload
    may_lose: Array  # the rows that it has above its least
    may_gain: Array  # the rows that it lacks of its most
    mass_prices: Array  # of a unit of mass
    row_prices: Array


class Attempt(NamedTuple):
    """What to search for."""

    relief: int  # the least mass that the source must lose
    depth: int  # how many of each cluster's rows to try, from the smallest slack
    first: int = -1  # the piece that must leave the source, or -1 for any
    longest: float = np.inf  # the chain must be shorter than this


@kernel
def relieve(
    source: int,  # read
    attempt: Attempt,  # read
    loading: Loading,  # updated
    pieces: Pieces,  # updated: each is a whole row or nothing, and there is room for k more
    search: Search,  # scratch
    costing: int,  # read: of whole rows, with the price of their mass
    tiles: Rooms,  # scratch
) -> tuple[bool, int]:
    """Make the moves of one chain. Returns whether there was one, and how many costs were worked out."""
    tile = room_of(tiles, 0)
    k = list_all(tile)
    lengths = search.tentative  # minus infinity once a cluster is settled
    fill(lengths, np.inf)
    openers = search.settled  # the mass that leaves the source, on the way to each cluster
    shortest = attempt.longest
    last = end = signed(-1)
    evaluations = 0
    a = source
    length = 0.0
    for settled in range(k):
        if length == np.inf or (settled >= _NEAR_CLUSTERS and shortest < np.inf):
            break
        lengths[a] = -np.inf
        entering = 0 if a == source else pieces.masses[search.carriers[a]]
        needed = attempt.relief if a == source else max(1, entering - max(0, loading.rooms[a]))
        cursor = first_of(pieces, a)
        for _ in range(0, attempt.depth, LANES):
            cursor = take_tile(pieces, cursor, needed, tile)
            if not tile.size[0]:
                break
            call(costing, k, 0)
            evaluations += k * tile.size[0]
            lanes = first_bits(tile.size[0])
            for lane in range(tile.size[0]):
                mass = pieces.masses[tile.pieces[lane]]
                paid = tile.costs[a, lane] + loading.row_prices[a]
                tile.terms[0, lane] = length + _waste(loading, a, mass - entering) - paid
                tile.terms[1, lane] = mass
                if a == source and attempt.first >= 0 and tile.pieces[lane] != attempt.first:
                    lanes &= ~(1 << lane)
            for b in range(k):
                through = load(tile.costs, b * LANES) + splat(loading.row_prices[b]) + load(tile.terms, 0)
                store(tile.costs, k * LANES, through)
                room = _room_at_end(loading, source, a, b, openers[a] - attempt.relief, lengths[b] == -np.inf)
                fitting = mask(load(tile.terms, LANES) <= splat(float(room)))
                most_gained = room * loading.mass_prices[b] + loading.row_prices[b] - loading.row_prices[source]
                ending = fitting & mask(through < splat(shortest + most_gained))
                hopeful = lanes & (ending | mask(through < splat(lengths[b])))
                while hopeful:
                    lane = lowest_bit(hopeful)
                    hopeful &= hopeful - 1
                    piece = tile.pieces[lane]
                    total = tile.costs[k, lane]
                    if total < lengths[b]:
                        lengths[b] = total
                        search.carriers[b] = piece
                        openers[b] = pieces.masses[piece] if a == source else openers[a]
                    lost = openers[a] if b == source else 0
                    total += _waste(loading, b, lost - pieces.masses[piece]) - _waste(loading, b, lost)
                    total += loading.row_prices[source] - loading.row_prices[b]
                    if ending >> lane & 1 and total < shortest:
                        shortest, last, end = total, piece, b
        length = np.inf
        for b in range(k):
            if -np.inf < lengths[b] < length:
                a, length = b, lengths[b]
    if last >= 0:
        _follow(loading, pieces, search, source, last, end)
    return last >= 0, evaluations


@inlined
def _waste(loading: Loading, cluster: int, lost: int) -> float:
    """The price of the unused room that a cluster gains if it loses this much mass, which may be negative."""
    room = loading.rooms[cluster]
    return loading.mass_prices[cluster] * (max(0, room + lost) - max(0, room))


@inlined
def _room_at_end(loading: Loading, source: int, a: int, b: int, returnable: int, settled: bool) -> int:
    """The most mass with which a move from a to b ends the chain. A settled cluster may be on it already."""
    if b == source:
        return returnable if a != source else 0
    return loading.rooms[b] if loading.may_lose[source] > 0 and loading.may_gain[b] > 0 and not settled else 0


@inlined
def _follow(loading: Loading, pieces: Pieces, search: Search, source: int, piece: int, b: int) -> None:
    """Make a chain's moves, from its last one back."""
    while True:
        a = signed(pieces.labels[piece])
        mass = pieces.masses[piece]
        move(pieces, piece, b, mass)
        for cluster, gained in ((a, signed(-1)), (b, signed(1))):
            loading.rooms[cluster] -= gained * mass
            loading.may_lose[cluster] += gained
            loading.may_gain[cluster] -= gained
        if a == source:
            return
        piece, b = search.carriers[a], a

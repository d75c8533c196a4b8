"""Successive shortest paths on the graph of clusters (Ahuja, Magnanti and Orlin, Network Flows, section 9.7).

Each cluster has a *price*, and each row lies where its cost plus the price is least. So the labels are always the
cheapest for the sizes that they give. A cluster passes a *flow* within its limits to a *sink*, node k: the most that
it may if its price is above the sink's, and the least if it is below. What a node holds beyond that is its *excess*.

A round finds the shortest path from a node with an excess to one with a shortage, where the length of an arc is its
smallest step plus the difference in price, which is never negative. It raises the prices of the nearer nodes until
that path has no length, and moves one row along each of its arcs. When no excess is left the limits are kept, and the
prices prove that no other assignment which keeps them costs less.

The search sees only bounds on the steps. Prices stay valid with those, so a path is checked only before it is used.
"""

from typing import NamedTuple

import numpy as np

from kmeans_engine.kernels.compiler.jit import inlined, kernel, signed
from kmeans_engine.kernels.queue.jobs import Rooms, call, room_of
from kmeans_engine.kernels.queue.system import now
from kmeans_engine.kernels.simd.lanes import lane, lowest_bit, mask, maximum, minimum, smallest, splat, where
from kmeans_engine.kernels.simd.memory import load, store
from kmeans_engine.kernels.simd.vector import LANES, padded
from kmeans_engine.kernels.size_limits.arcs import Arcs, cheapest_known, drop_heaps, enter, refill
from kmeans_engine.kernels.size_limits.costs import Tile, list_all
from kmeans_engine.kernels.size_limits.pieces import Pieces, first_of, move, take_tile
from kmeans_engine.runtime.types import Array

BALANCED, PAUSED, CROWDED, STUCK = range(4)
"""How `balance` ends. CROWDED: the pieces need more room. STUCK: no path has a finite length."""


class Network(NamedTuple):
    """The clusters, and the sink after them."""

    prices: Array  # padded k + 1
    surveyed_prices: Array  # the same, at the time of the survey
    surveyed: Array  # k: whether the cluster's arcs have bounds
    least: Array  # k
    most: Array  # k
    flows: Array  # k
    excess: Array  # k + 1
    cost: Array  # 1: the sum of mass x cost
    source: Array  # 1: where the last round began, or -1 before the first


class Search(NamedTuple):
    """Scratch for Dijkstra's algorithm, by node."""

    tentative: Array  # infinite once the node is settled
    offers: Array  # its price, or infinity once it is settled
    parents: Array
    distances: Array  # in the order of settling
    settled: Array  # the nodes in that order
    carriers: Array  # the piece that would enter it on the path

    @classmethod
    def empty(cls, k: int) -> "Search":
        tentative, offers, distances = np.empty((3, padded(k + 1)))
        parents, settled, carriers = np.zeros((3, padded(k + 1)), np.int64)
        return cls(tentative, offers, parents, distances, settled, carriers)


@kernel
def balance(
    network: Network,  # updated
    pieces: Pieces,  # updated
    arcs: Arcs,  # updated
    search: Search,  # scratch
    costing: int,  # read
    tiles: Rooms,  # scratch
    nanoseconds: int,  # read: after this long it pauses, which changes no result
) -> int:
    """Take rounds, from each node with an excess in turn, until none has any."""
    tile = room_of(tiles, 0)
    k = len(network.flows)
    deadline = now() + nanoseconds
    if network.source[0] < 0:
        drop_heaps(arcs)
        for cluster in range(k):
            _join_sink(network, arcs, cluster)
    while now() < deadline:
        if pieces.used[0] + k > len(pieces.rows):
            return CROWDED
        source = network.source[0]
        for _ in range(k + 1):
            source = source + 1 if source < k else 0
            if network.excess[source] > 0:
                break
        if network.excess[source] <= 0:
            return BALANCED
        network.source[0] = source
        end = _shortest_path(network, arcs, search, source)
        if end < 0:
            return STUCK
        if network.excess[end] >= 0:
            _survey_late(network, pieces, arcs, end, costing, tile)
            continue
        mass = _capacity(network, pieces, arcs, search, source, end, costing, tile)
        if mass:
            _send(network, pieces, arcs, search, source, end, mass, costing, tile)
    return PAUSED


@inlined
def _join_sink(network: Network, arcs: Arcs, cluster: int) -> None:
    """A flow changes at no cost, in each direction that its limits leave open."""
    sink = len(network.flows)
    arcs.bounds[cluster, sink] = 0.0 if network.flows[cluster] < network.most[cluster] else np.inf
    arcs.bounds[sink, cluster] = 0.0 if network.flows[cluster] > network.least[cluster] else np.inf


@inlined
def _shortest_path(network: Network, arcs: Arcs, search: Search, source: int) -> int:
    """Search up to the nearest node that has a shortage or needs a survey, and raise the prices. Returns it, or -1."""
    prices = network.prices
    sink = len(network.flows)
    width = len(prices)
    for at in range(0, width, LANES):
        store(search.tentative, at, splat(np.inf))
        store(search.offers, at, load(prices, at))
    node = source
    distance = 0.0
    for count in range(sink + 1):
        if (
            network.excess[node] >= 0
            and network.excess[sink] < 0
            and arcs.bounds[node, sink] + prices[sink] <= prices[node]
        ):
            search.parents[sink] = node
            node = sink
        if network.excess[node] < 0 or (node < sink and not network.surveyed[node]):
            for at in range(count):
                prices[search.settled[at]] += distance - search.distances[at]
            return node
        search.settled[count] = node
        search.distances[count] = distance
        search.tentative[node] = search.offers[node] = np.inf
        nearest = splat(np.inf)
        places = splat(signed(0))
        for at in range(0, width, LANES):
            lengths = load(arcs.bounds, node * width + at) + load(search.offers, at) - splat(prices[node])
            through = maximum(splat(0.0), lengths) + splat(distance)
            known = load(search.tentative, at)
            store(search.parents, at, where(through < known, splat(node), load(search.parents, at)))
            known = minimum(through, known)
            store(search.tentative, at, known)
            places = where(known < nearest, splat(at), places)
            nearest = minimum(known, nearest)
        distance = smallest(nearest)
        if not distance < np.inf:
            break
        first = lowest_bit(mask(nearest <= splat(distance)))
        node = lane(places, first) + first
    return -1


@inlined
def _survey_late(network: Network, pieces: Pieces, arcs: Arcs, cluster: int, costing: int, tile: Tile) -> None:
    """Bound the arcs of a cluster that had room at the time of the survey, and was left out of it."""
    network.surveyed[cluster] = True
    k = list_all(tile)
    cursor = take_tile(pieces, first_of(pieces, cluster), signed(1), tile)
    while tile.size[0]:
        call(costing, k, 0)
        enter(arcs, pieces, tile)
        cursor = take_tile(pieces, cursor, signed(1), tile)


@inlined
def _capacity(
    network: Network, pieces: Pieces, arcs: Arcs, search: Search, source: int, end: int, costing: int, tile: Tile
) -> int:
    """Find the piece for each arc of the path. Returns the mass that it can carry: none if a bound was too low."""
    sink = len(network.flows)
    mass = min(network.excess[source], -network.excess[end])
    b = end
    while b != source:
        a = search.parents[b]
        if b == sink:
            mass = min(mass, network.most[a] - network.flows[a])
        elif a == sink:
            mass = min(mass, network.flows[b] - network.least[b])
        else:
            bound = arcs.bounds[a, b]
            while True:
                piece = cheapest_known(arcs, pieces, a, b)
                if piece >= 0 or arcs.bounds[a, b] > bound:
                    break
                refill(arcs, pieces, a, b, network.surveyed_prices[a] - network.surveyed_prices[b], costing, tile)
            search.carriers[b] = piece
            mass = min(mass, pieces.masses[piece]) if arcs.bounds[a, b] <= bound else 0
        b = a
    return mass


@inlined
def _send(
    network: Network,
    pieces: Pieces,
    arcs: Arcs,
    search: Search,
    source: int,
    end: int,
    mass: int,
    costing: int,
    tile: Tile,
) -> None:
    """Move this much mass along the path, and tell the arcs of the pieces that it brings into being."""
    network.excess[source] -= mass
    network.excess[end] += mass
    sink = list_all(tile)
    tile.size[0] = 0
    b = end
    while b != source:
        a = search.parents[b]
        if sink in (a, b):
            network.flows[min(a, b)] += mass if b == sink else -mass
            _join_sink(network, arcs, min(a, b))
        else:
            network.cost[0] += mass * arcs.bounds[a, b]
            piece = move(pieces, search.carriers[b], b, mass)
            cheapest_known(arcs, pieces, a, b)
            tile.pieces[tile.size[0]] = piece
            tile.rows[tile.size[0]] = pieces.rows[piece]
            tile.size[0] += pieces.masses[piece] == mass and network.surveyed[b]
        b = a
        if tile.size[0] == LANES or (tile.size[0] and b == source):
            call(costing, sink, 0)
            enter(arcs, pieces, tile)
            tile.size[0] = 0

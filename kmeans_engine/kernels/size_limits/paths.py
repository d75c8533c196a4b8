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

import numpy as np

from kmeans_engine.kernels.compiler.jit import inlined, kernel, signed
from kmeans_engine.kernels.queue.jobs import Rooms, call, room_of
from kmeans_engine.kernels.queue.system import now
from kmeans_engine.kernels.simd.vector import LANES
from kmeans_engine.kernels.size_limits.arcs import Arcs, carrier, cheapest_known, drop_heaps, enter
from kmeans_engine.kernels.size_limits.costs import Tile, list_all
from kmeans_engine.kernels.size_limits.dijkstra import Network, Search, shortest_path
from kmeans_engine.kernels.size_limits.pieces import Pieces, first_of, move, take_tile
from kmeans_engine.runtime.types import Array

BALANCED, PAUSED, STUCK = range(3)
"""How `balance` ends. PAUSED: its time is up, or the pieces need more room. STUCK: no path has a finite length."""


@kernel
def begin(
    network: Network,  # updated: given its prices, limits and `surveyed`
    arcs: Arcs,  # updated: given the bounds between clusters
    loads: Array,  # read: k, the mass in each cluster
    costs: Array,  # read: k, and its sum of mass x cost
) -> float:
    """Take over from a survey. Returns the total excess."""
    k = len(loads)
    drop_heaps(arcs)
    network.cost[0] = network.excess[k] = network.source[0] = 0
    network.careful[0] = False
    excess = 0.0
    for cluster in range(k):
        price = network.surveyed_prices[cluster] = network.prices[cluster]
        least, most = network.least[cluster], network.most[cluster]
        network.flows[cluster] = most if price > 0 else least if price < 0 else min(max(least, loads[cluster]), most)
        network.excess[cluster] = loads[cluster] - network.flows[cluster]
        network.excess[k] -= network.excess[cluster]
        network.cost[0] += costs[cluster]
        excess += max(0, network.excess[cluster])
        _join_sink(network, arcs, cluster)
    return excess + max(0, network.excess[k])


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
    while now() < deadline and pieces.used[0] + k <= len(pieces.rows):
        source = network.source[0]
        for _ in range(k + 1):
            source = source + 1 if source < k else 0
            if network.excess[source] > 0:
                break
        if network.excess[source] <= 0:
            _recentre(network.prices, k)
            return BALANCED
        network.source[0] = source
        end = shortest_path(network, pieces, arcs, search, costing, tile)
        if end < 0:
            return STUCK
        if network.excess[end] >= 0:
            _survey_late(network, pieces, arcs, end, costing, tile)
            continue
        mass = _capacity(network, pieces, arcs, search, source, end, costing, tile)
        network.careful[0] = not mass
        if mass:
            _send(network, pieces, arcs, search, source, end, mass, costing, tile)
    return PAUSED


@inlined
def _recentre(prices: Array, sink: int) -> None:
    """Bring the sink's price to zero. If all clusters lie to one side of it, it first joins the nearest of them."""
    lowest = highest = prices[0]
    for cluster in range(sink):
        lowest, highest = min(lowest, prices[cluster]), max(highest, prices[cluster])
    prices[sink] = centre = min(max(lowest, prices[sink]), highest)
    for node in range(sink + 1):
        prices[node] -= centre


@inlined
def _join_sink(network: Network, arcs: Arcs, cluster: int) -> None:
    """A flow changes at no cost, in each direction that its limits leave open."""
    sink = len(network.flows)
    arcs.bounds[cluster, sink] = 0.0 if network.flows[cluster] < network.most[cluster] else np.inf
    arcs.bounds[sink, cluster] = 0.0 if network.flows[cluster] > network.least[cluster] else np.inf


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
            piece = carrier(arcs, pieces, a, b, network.surveyed_prices, costing, tile)
            search.carriers[b] = piece
            mass = min(mass, pieces.masses[piece]) if piece >= 0 else 0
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

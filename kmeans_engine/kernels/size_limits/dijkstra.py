"""The search for the nearest shortage. The graph is dense, so each step scans all nodes, 16 at a time."""

from typing import NamedTuple

import numpy as np

from kmeans_engine.kernels.compiler.jit import inlined, signed
from kmeans_engine.kernels.simd.lanes import lane, lowest_bit, mask, maximum, minimum, smallest, splat, where
from kmeans_engine.kernels.simd.memory import load, store
from kmeans_engine.kernels.simd.vector import LANES, padded
from kmeans_engine.kernels.size_limits.arcs import Arcs, carrier
from kmeans_engine.kernels.size_limits.costs import Tile
from kmeans_engine.kernels.size_limits.pieces import Pieces
from kmeans_engine.runtime.types import Array


class Network(NamedTuple):
    """The clusters, and the sink after them. Between solves, the sink's price is zero."""

    prices: Array  # padded k + 1
    surveyed_prices: Array  # the same, at the time of the survey
    surveyed: Array  # k: whether the cluster's arcs have bounds
    least: Array  # k
    most: Array  # k
    flows: Array  # k
    excess: Array  # k + 1
    cost: Array  # 1: the sum of mass x cost
    source: Array  # 1: where the last round began
    careful: Array  # 1: whether its path rested on a bound that was too low

    @classmethod
    def empty(cls, k: int) -> "Network":
        prices = np.zeros(padded(k + 1))
        least, most, flows = np.zeros((3, k), np.int64)
        clusters = np.ones(k, np.bool_), least, most, flows, np.zeros(k + 1, np.int64)
        return cls(prices, prices.copy(), *clusters, np.zeros(1), np.zeros(1, np.int64), np.zeros(1, np.bool_))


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


@inlined
def shortest_path(network: Network, pieces: Pieces, arcs: Arcs, search: Search, costing: int, tile: Tile) -> int:
    """Search up to the nearest node that has a shortage or needs a survey, and raise the prices. Returns it, or -1.

    A careful search checks the bound of each arc that it takes.
    """
    prices = network.prices
    sink = len(network.flows)
    for at in range(0, len(prices), LANES):
        store(search.tentative, at, splat(np.inf))
        store(search.offers, at, load(prices, at))
    node = network.source[0]
    distance = 0.0
    count = signed(0)
    while distance < np.inf:
        parent = search.parents[node]
        checked = network.careful[0] and count > 0 and max(parent, node) < sink
        if checked and carrier(arcs, pieces, parent, node, network.surveyed_prices, costing, tile) < 0:
            _reconnect(arcs, prices, search, count, node)
        else:
            beside_sink = arcs.bounds[node, sink] + prices[sink] <= prices[node]
            if beside_sink and network.excess[sink] < 0 and network.excess[node] >= 0:
                search.parents[sink] = node
                node = sink
            if network.excess[node] < 0 or (node < sink and not network.surveyed[node]):
                for at in range(count):
                    prices[search.settled[at]] += distance - search.distances[at]
                return node
            search.settled[count] = node
            search.distances[count] = distance
            count += 1
            _relax(arcs, prices[node], search, node, distance)
        node, distance = _nearest(search.tentative)
    return -1


@inlined
def _relax(arcs: Arcs, price: float, search: Search, node: int, distance: float) -> None:
    width = len(search.offers)
    search.tentative[node] = search.offers[node] = np.inf
    for at in range(0, width, LANES):
        lengths = load(arcs.bounds, node * width + at) + load(search.offers, at) - splat(price)
        through = maximum(splat(0.0), lengths) + splat(distance)
        known = load(search.tentative, at)
        store(search.parents, at, where(through < known, splat(node), load(search.parents, at)))
        store(search.tentative, at, minimum(through, known))


@inlined
def _reconnect(arcs: Arcs, prices: Array, search: Search, count: int, node: int) -> None:
    """Find a node's distance again from the settled ones, after a bound has risen."""
    search.tentative[node] = np.inf
    for at in range(count):
        parent = search.settled[at]
        through = max(0.0, arcs.bounds[parent, node] + prices[node] - prices[parent]) + search.distances[at]
        if through < search.tentative[node]:
            search.tentative[node] = through
            search.parents[node] = parent


@inlined
def _nearest(tentative: Array) -> tuple[int, float]:
    lowest = splat(np.inf)
    places = splat(signed(0))
    for at in range(0, len(tentative), LANES):
        places = where(load(tentative, at) < lowest, splat(at), places)
        lowest = minimum(load(tentative, at), lowest)
    distance = smallest(lowest)
    first = lowest_bit(mask(lowest <= splat(distance)))
    return lane(places, first) + first, distance

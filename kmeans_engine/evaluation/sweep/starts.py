"""A good start for each of many ks, found together: the best clusters for one k are nearly those for the next."""

import math
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from kmeans_engine.convergence.criteria import CostImprovement, MaxIterations, MovingPointRate
from kmeans_engine.engine.fit import run_fit
from kmeans_engine.points.labelling import Labelling
from kmeans_engine.points.local import LocalPoints
from kmeans_engine.policies.plus_plus import KMeansPlusPlus
from kmeans_engine.refinement.breathing import Grown, polished
from kmeans_engine.refinement.coreset import coreset
from kmeans_engine.runtime.types import Array

_PLUS_PLUS = KMeansPlusPlus()
_ROUGHLY = (MovingPointRate(0.005) & CostImprovement(0.001)) | MaxIterations(30)
_MOST_STARTS = 10
_FRESH_CENTROIDS = 60  # a k that follows on another gets this many over k fresh starts
_MOST_ROUNDS = 6
_PATIENCE = 4  # tries that may fail before a k is left alone
_PROGRESS = 0.003  # a try that saves a smaller share of the cost has failed
_TRIALS = 8  # rows tried for each centroid that is added
_LIGHTEST = 256  # only so many clusters are candidates to be merged into others
_FEWEST_CELLS = 1000
_CELLS_A_CLUSTER = 20


@dataclass
class _Found:
    """A clustering, and how many of its merges have been tried."""

    cost: float
    centroids: Array
    weights: Array
    labels: Array
    merges: int = 0


def find_starts(points: LocalPoints, ks: list[int], restarts: int, rng: np.random.Generator) -> dict[int, Array]:
    """Centroids for each of the ascending `ks`.

    After some fresh starts, each round climbs the ks, adding a centroid to the best of the k before, and comes down
    again, merging two clusters.
    """
    search = _Search(_condensed(points, ks[-1], rng), rng)
    wanted = set(ks)
    counts = {k: max(restarts if restarts > 1 else 0, _usual_starts(k, follows=k - 1 in wanted)) for k in ks}
    for number in range(max(counts.values())):
        search.start_afresh([k for k in ks if counts[k] > number])
    steps = sorted(wanted | {k + 1 for k in ks})
    for number in range(_MOST_ROUNDS):
        grow = search.add if number % 2 else search.split
        for smaller, k in pairwise(steps):
            if search.has_tries(k):
                grow(smaller, k)
        for k in reversed(ks):
            if k > 1 and search.has_tries(k):
                search.merge(k)
    return {k: search.polished(k) for k in ks}


def _usual_starts(k: int, *, follows: bool) -> int:
    """Few clusters are cheap to fit, and hard to mend one centroid at a time."""
    if k == 1:
        return 1
    return min(_MOST_STARTS, _FRESH_CENTROIDS // k) if follows else _MOST_STARTS


class _Search:
    """The cheapest clustering so far for each k. Where the distinct rows run out, one has fewer clusters."""

    def __init__(self, points: LocalPoints, rng: np.random.Generator) -> None:
        self._points = points
        self._rng = rng
        self._best: dict[int, _Found] = {}
        self._failures: Counter[int] = Counter()

    def has_tries(self, k: int) -> bool:
        return self._failures[k] < _PATIENCE

    def start_afresh(self, ks: list[int]) -> None:
        """k-means++ picks one centroid after another, so a start for the largest k holds one for each."""
        centroids = _PLUS_PLUS.select(ks[-1], self._points, self._rng)
        for k in ks:
            self._offer(k, centroids[:k])

    def add(self, smaller: int, k: int) -> None:
        """Go on with k-means++, which finds far rows."""
        nearest = self._points.nearest(self._best[smaller].centroids)
        nearest.grow(k, _TRIALS, self._rng)
        self._try(k, nearest.centroids)

    def split(self, smaller: int, k: int) -> None:
        """Take a breath, which finds clusters that share a centroid."""
        found = self._best[smaller]
        grown = Grown(Labelling(self._points, found.labels, found.centroids))
        self._try(k, grown.select(k, self._points, self._rng))

    def merge(self, k: int) -> None:
        """From k + 1, by the cheapest merge that has not been tried: by Ward's price, or its like in this metric."""
        found = self._best[k + 1]
        if len(found.centroids) <= k:
            return
        order = np.argsort(found.weights, kind="stable")
        centroids = found.centroids[order]
        weights = found.weights[order]
        light = weights[:_LIGHTEST, None]
        shares = light / np.maximum(light + weights, np.finfo(float).tiny)
        prices = self._points.costs(centroids[:_LIGHTEST], centroids) * shares * weights
        prices[np.tri(len(light), len(weights), dtype=bool)] = np.inf  # each pair once, with the lighter cluster first
        rank = min(found.merges, k - 1)
        found.merges += 1
        gone, kept = np.unravel_index(np.argpartition(prices, rank, axis=None)[rank], prices.shape)
        share = min(shares[gone, kept], 0.49)  # halfway between opposite directions, there is none
        centroids[[kept]] = self._points.metric.towards(centroids[[kept]], centroids[[gone]], share)
        self._try(k, np.delete(centroids, gone, axis=0))

    def polished(self, k: int) -> Array:
        centroids = self._best[k].centroids
        return polished(self._points, centroids) if len(centroids) > 1 else centroids

    def _try(self, k: int, centroids: Array) -> None:
        """Progress earns a k all its tries again, and each of its neighbours two."""
        before = self._best[k].cost if k in self._best else math.inf
        self._offer(k, centroids)
        self._failures[k] += 1
        if self._best[k].cost < before * (1 - _PROGRESS):
            self._failures[k] = 0
            for near in (k - 1, k + 1):
                self._failures[near] = min(self._failures[near], _PATIENCE - 2)

    def _offer(self, k: int, centroids: Array) -> None:
        run = run_fit(self._points, centroids, _ROUGHLY, last_assignment=False)
        if k not in self._best or run.cost < self._best[k].cost * (1 - 1e-9):
            self._best[k] = _Found(run.cost, run.centroids, run.cluster_weights, run.labels)


def _condensed(points: LocalPoints, k: int, rng: np.random.Generator) -> LocalPoints:
    """Few weighted rows that cluster as many do: the centres of small cells, half of them drawn from far rows.

    The cells' own cost is the same under any clustering of them, so clusterings rank as they would on all the rows.
    """
    count = max(_FEWEST_CELLS, _CELLS_A_CLUSTER * k, 6 * math.isqrt(len(points)))
    if len(points) <= 2 * count:
        return points
    nearest = points.nearest(_PLUS_PLUS.select(k, points, rng))
    if not nearest.total:  # there are no more distinct rows
        return points.like(nearest.centroids, nearest.cluster_weights)
    if points.sparse:  # centres would be dense
        return coreset(points, nearest.centroids, 4 * count, rng)
    drawn = np.union1d(nearest.draw(count // 2, rng)[0], points.draw(count // 2, rng)[0])
    start = np.concatenate([nearest.centroids, points.take_distinct(drawn)])
    cells = run_fit(points, start, MaxIterations(1), last_assignment=False)
    filled = cells.cluster_weights > 0
    return points.like(cells.centroids[filled], cells.cluster_weights[filled])

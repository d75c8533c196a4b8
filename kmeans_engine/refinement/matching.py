"""Giving refined clusters the ids of those that they came from."""

import heapq
from collections import defaultdict

import numpy as np

from kmeans_engine.runtime.types import Array


def best_order(old: Array, new: Array, weights: Array | None, k: int, old_k: int) -> tuple[Array, tuple[int, ...]]:
    """For each of k ids, the new cluster that takes it, so that the most weight keeps its old label.

    Also the ids below `old_k` that keep none of their rows.
    """
    pairs, places = np.unique(old.astype(np.int64) * k + new, return_inverse=True)
    overlaps: list[dict[int, float]] = [{k + id_: 0.0} for id_ in range(min(k, old_k))]  # k + id: no match
    for pair, weight in zip(pairs.tolist(), np.bincount(places, weights).tolist(), strict=True):
        if weight > 0 and pair // k < k:
            overlaps[pair // k][pair % k] = weight
    matches = _best_matching(overlaps)
    order = np.array([matches.get(id_, k) for id_ in range(k)])
    unmatched = np.flatnonzero(order >= k)
    order[unmatched] = np.setdiff1d(np.arange(k), order)
    return order, tuple(unmatched[unmatched < old_k].tolist())


def _best_matching(gains: list[dict[int, float]]) -> dict[int, int]:
    """A cluster for each id, none taken twice, with the largest sum of `gains[id][cluster]`.

    This is the Hungarian method, by shortest augmenting paths over only the pairs that are listed. Each cluster has a
    price, and each id that has been matched holds a cluster of the highest gain less price.
    """
    prices: dict[int, float] = defaultdict(float)
    holders: dict[int, int] = {}
    matches: dict[int, int] = {}
    for newcomer, wishes in enumerate(gains):
        waiting = sorted((prices[cluster] - gain, cluster, newcomer) for cluster, gain in wishes.items())
        reached: dict[int, tuple[float, int]] = {}  # a cluster's least loss, and the id that would take it
        while True:
            loss, cluster, taker = heapq.heappop(waiting)
            if cluster in reached:
                continue
            reached[cluster] = loss, taker
            if cluster not in holders:
                break
            holder = holders[cluster]
            profit = gains[holder][cluster] - prices[cluster]
            for other, gain in gains[holder].items():
                heapq.heappush(waiting, (loss + profit - (gain - prices[other]), other, holder))
        for passed, (loss_there, _) in reached.items():
            prices[passed] += loss - loss_there
        while cluster >= 0:
            _, taker = reached[cluster]
            holders[cluster] = taker
            matches[taker], cluster = cluster, matches.get(taker, -1)
    return matches

"""The *ranks* of a tile: each lane's best score, second score and label.

The scores are held as their bits, because integers compare faster. As bits, negative scores come first, but in
reverse order among themselves. A NaN comes first or last, by its sign. No rank is above FAR.
"""

from typing import Any

import numpy as np

from kmeans_engine.kernels.assign.screen import FAR
from kmeans_engine.kernels.compiler.jit import inlined
from kmeans_engine.kernels.simd.lanes import maximum, minimum, splat, to_bits, where
from kmeans_engine.kernels.simd.memory import load, pick
from kmeans_engine.kernels.simd.vector import LANE_NUMBERS, LANES
from kmeans_engine.runtime.types import Array

_RUN = 8
_RUN_CENTROIDS = 64  # from which it pays to rank the lowest score of each run, and then the best run


@inlined
def _no_ranks() -> Any:
    far = to_bits(splat(FAR))
    return far, far, splat(np.int32(0))


@inlined
def _rank(ranks: Any, bits: Any, labels: Any) -> Any:
    """Add one more score to each lane."""
    best, second, label = ranks
    return minimum(bits, best), minimum(maximum(bits, best), second), where(bits < best, labels, label)


@inlined
def rank_scores(scores: Array, k: int) -> Any:
    """The ranks of a table of centroid x lane."""
    runs = k // _RUN if k >= _RUN_CENTROIDS else 0
    ranks = _rank_runs(scores, runs) if runs else _no_ranks()
    for cluster in range(runs * _RUN, k):
        ranks = _rank(ranks, to_bits(load(scores, cluster * LANES)), splat(np.int32(cluster)))
    return ranks


@inlined
def _rank_runs(scores: Array, runs: int) -> Any:
    ranks = _no_ranks()
    for first in range(0, runs * _RUN, _RUN):
        lowest = to_bits(load(scores, first * LANES))
        for at in range(1, _RUN):
            lowest = minimum(to_bits(load(scores, (first + at) * LANES)), lowest)
        ranks = _rank(ranks, lowest, splat(np.int32(first)))
    _, other_runs, firsts = ranks
    ranks = to_bits(splat(FAR)), other_runs, firsts
    places = firsts * splat(np.int32(LANES)) + load(LANE_NUMBERS, 0)
    for at in range(_RUN):
        ranks = _rank(ranks, to_bits(pick(scores[at:], places)), firsts + splat(np.int32(at)))
    return ranks

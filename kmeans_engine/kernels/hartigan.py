"""Hartigan's rule: move one row at a time, whenever that lowers the cost once both means have followed it.

A row's pair is its cluster and the one that it may move to. Where no row can move, each is nearer
to its own mean than to the other, so Lloyd's rule would change nothing either.
"""

from kmeans_engine.kernels.distance import quick_square
from kmeans_engine.kernels.jit import Array, inlined, kernel, signed

_MOST_SWEEPS = 300


@kernel
def move_singly(
    points: Array, weights: Array, pairs: Array, means: Array, totals: Array, scale: Array, sweeps: int
) -> float:
    """Move a row from the first cluster of its pair to the second whenever that lowers the cost.

    `means` and the clusters' total weights follow each move, and the pair is swapped. Returns the cost saved.
    """
    saved = 0.0
    for _ in range(sweeps):
        before = saved
        for row in range(len(points)):
            home, rival, weight = signed(pairs[row, 0]), signed(pairs[row, 1]), weights[row]
            left, joined = totals[home] - weight, totals[rival] + weight
            if left <= 1e-6 * weight:  # what stays behind would be nothing, or rounding
                continue
            relief = quick_square(points, row, means, home, scale) * (totals[home] / left)
            burden = quick_square(points, row, means, rival, scale) * (totals[rival] / joined)
            if burden < relief * (1 - 1e-9):
                for j in range(points.shape[1]):
                    means[home, j] -= (points[row, j] - means[home, j]) * (weight / left)
                    means[rival, j] += (points[row, j] - means[rival, j]) * (weight / joined)
                totals[home], totals[rival], pairs[row, 0], pairs[row, 1] = left, joined, rival, home
                saved += weight * (relief - burden)
        if saved == before:
            break
    return saved


@kernel
def halve(points: Array, weights: Array, scale: Array, share: float, pairs: Array, means: Array, facts: Array) -> bool:
    """Split rows in two, from their mean and the row at which their cost passes `share` of the whole.

    `means` has two more rows to work in. `facts` gets the halves' weights and their costs. Returns
    False if a half has no weight.
    """
    n, d = points.shape
    for row in range(n):
        pairs[row, 0] = 0
    _centre(points, weights, scale, pairs, means, facts)
    left, drawn = share * facts[1, 0], 0
    while drawn < n - 1 and (left := left - weights[drawn] * quick_square(points, drawn, means, 0, scale)) >= 0:
        drawn += 1
    for j in range(d):
        means[1, j] = points[drawn, j]
    for row in range(n):
        side = quick_square(points, row, means, 1, scale) < quick_square(points, row, means, 0, scale)
        pairs[row, 0], pairs[row, 1] = side, 1 - side
    if not _centre(points, weights, scale, pairs, means, facts):
        return False
    move_singly(points, weights, pairs, means, facts[0], scale, _MOST_SWEEPS)
    return bool(_centre(points, weights, scale, pairs, means, facts))


@inlined
def _centre(points: Array, weights: Array, scale: Array, pairs: Array, means: Array, facts: Array) -> bool:
    """Find the means afresh, each about the heaviest row of its half. Returns whether both have weight."""
    n, d = points.shape
    for side in range(2):
        anchor, heaviest = 0, 0.0
        for row in range(n):
            if weights[row] * (pairs[row, 0] == side) > heaviest:
                anchor, heaviest = row, weights[row]
        facts[0, side] = facts[1, side] = 0.0
        for j in range(d):
            means[side, j], means[2 + side, j] = points[anchor, j], 0.0
    for row in range(n):
        side = signed(pairs[row, 0])
        facts[0, side] += weights[row]
        for j in range(d):
            means[2 + side, j] += (points[row, j] - means[side, j]) * weights[row]
    for side in range(2):
        for j in range(d):
            means[side, j] += means[2 + side, j] / facts[0, side] if facts[0, side] > 0 else 0.0
    for row in range(n):
        side = signed(pairs[row, 0])
        facts[1, side] += weights[row] * quick_square(points, row, means, side, scale)
    return facts[0, 0] > 0 and facts[0, 1] > 0

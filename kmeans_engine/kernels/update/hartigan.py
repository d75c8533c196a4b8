"""Hartigan's rule: move one row at a time, whenever that lowers the cost once both means have followed it.

A row's pair is its cluster and the one that it may move to. Where no row can move, each is nearer
to its own mean than to the other, so Lloyd's rule would change nothing either.
"""

from kmeans_engine.kernels.compiler.jit import inlined, kernel, signed, unsigned
from kmeans_engine.kernels.distance import quick_square
from kmeans_engine.runtime.types import Array

_MOST_SWEEPS = 2000
_FIRST_ROWS = 200  # a split is first found on about this many
_BORDER = 0.3  # of the way from the border to a mean: rows within it are settled before the others are read again


@kernel
def move_singly(
    points: Array, weights: Array, pairs: Array, means: Array, totals: Array, scale: Array, rows: Array, margin: float
) -> tuple[float, int]:
    """Move each of `rows` from the first cluster of its pair to the second, if that lowers the cost.

    `means` and the clusters' total weights follow each move, and the pair is swapped. Rows whose move would add
    less than `margin` for each unit of weight are gathered at the start of `rows`. Returns the cost saved, and
    how many those are.
    """
    saved, kept = 0.0, 0
    for at in range(len(rows)):
        row = rows[at]
        home, rival, weight = pairs[row, 0], pairs[row, 1], weights[row]
        left, joined = totals[home] - weight, totals[rival] + weight
        relief = quick_square(points, signed(row), means, signed(home), scale) * (totals[home] / left)
        burden = quick_square(points, signed(row), means, signed(rival), scale) * (totals[rival] / joined)
        rows[unsigned(kept)] = row
        kept += not burden - relief > margin  # also NaN, of a row that is alone
        if burden < relief * (1 - 1e-9) and left > 1e-6 * weight:  # or what stays is nothing, or rounding
            away, toward = weight / left, weight / joined
            for j in range(points.shape[1]):
                means[home, j] -= (points[row, j] - means[home, j]) * away
                means[rival, j] += (points[row, j] - means[rival, j]) * toward
            totals[home], totals[rival], pairs[row, 0], pairs[row, 1] = left, joined, rival, home
            saved += weight * (relief - burden)
    return saved, kept


@kernel
def halve(
    points: Array, weights: Array, scale: Array, share: float, pairs: Array, means: Array, facts: Array, rows: Array
) -> bool:
    """Split rows in two, from their mean and the row at which their cost passes `share` of the whole.

    `means` has two more rows to work in, and `rows` is room for a list of them all. `facts` gets the halves'
    weights and their costs. Returns False if a half has no weight.
    """
    n, split = len(points), False
    step = signed(n // _FIRST_ROWS if n > 3 * _FIRST_ROWS else 1)
    while step:
        if not split:
            _start(points, weights, scale, share, step, pairs, means, facts)
        for row in range(0, n, step):
            side = quick_square(points, row, means, 1, scale) < quick_square(points, row, means, 0, scale)
            pairs[unsigned(row), 0], pairs[unsigned(row), 1] = side, 1 - side
        split = _centre(points, weights, step, pairs, means, facts)
        if split:
            _settle(points, weights, scale, step, pairs, means, facts[0], rows)
        step = signed(step > 1)
    split = split and _centre(points, weights, signed(1), pairs, means, facts)
    _measure(points, weights, scale, signed(1), pairs, means, facts)
    return split


@inlined
def _start(
    points: Array, weights: Array, scale: Array, share: float, step: int, pairs: Array, means: Array, facts: Array
) -> None:
    n, d = points.shape
    for row in range(0, n, step):
        pairs[row, 0] = 0
    _centre(points, weights, step, pairs, means, facts)
    _measure(points, weights, scale, step, pairs, means, facts)
    left, drawn = share * facts[1, 0], 0
    while drawn + step < n and (left := left - weights[drawn] * quick_square(points, drawn, means, 0, scale)) >= 0:
        drawn += step
    for j in range(d):
        means[1, j] = points[drawn, j]


@inlined
def _settle(
    points: Array, weights: Array, scale: Array, step: int, pairs: Array, means: Array, totals: Array, rows: Array
) -> None:
    """Sweep every `step`th row, and in between those near the border, until none moves."""
    everyone = count = -(-len(points) // step)
    for _ in range(_MOST_SWEEPS):
        swept, margin = count, _BORDER * quick_square(means, 0, means, 1, scale)
        for at in range(count if count == everyone else 0):
            rows[at] = at * step
        saved, count = move_singly(points, weights, pairs, means, totals, scale, rows[:count], margin)
        if saved == 0:
            if swept == everyone:
                return
            count = everyone


@kernel
def _centre(points: Array, weights: Array, step: int, pairs: Array, means: Array, facts: Array) -> bool:
    """Find the means afresh, each about the heaviest row of its half. Returns whether both have weight."""
    n, d = points.shape
    for side in range(2):
        anchor, heaviest, whole = 0, 0.0, 0.0
        for row in range(0, n, step):
            weight = weights[unsigned(row)] * (pairs[unsigned(row), 0] == side)
            whole += weight
            if weight > heaviest:
                anchor, heaviest = row, weight
        facts[0, side] = whole
        for j in range(d):
            means[side, j], means[2 + side, j] = points[anchor, j], 0.0
    for at in range(0, n, step):
        row = unsigned(at)
        half, weight = pairs[row, 0], weights[row]
        for j in range(d):
            means[unsigned(2 + half), j] += (points[row, j] - means[half, j]) * weight
    for side in range(2):
        for j in range(d):
            means[side, j] += means[2 + side, j] / facts[0, side] if facts[0, side] > 0 else 0.0
    return facts[0, 0] > 0 and facts[0, 1] > 0


@kernel
def _measure(points: Array, weights: Array, scale: Array, step: int, pairs: Array, means: Array, facts: Array) -> None:
    first = second = 0.0
    for row in range(0, len(points), step):
        side = signed(pairs[unsigned(row), 0])
        cost = weights[unsigned(row)] * quick_square(points, row, means, side, scale)
        first, second = first + cost * (1 - side), second + cost * side
    facts[1, 0], facts[1, 1] = first, second

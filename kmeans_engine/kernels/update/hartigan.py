"""Hartigan's rule: move one row at a time, whenever that lowers the cost once both means have followed it.

A row's pair is its cluster and the one that it may move to. Where no row can move, each is nearer
to its own mean than to the other, so Lloyd's rule would change nothing either.
"""

from kmeans_engine.kernels.compiler.jit import inlined, kernel, signed, unsigned
from kmeans_engine.kernels.distance import quick_square
from kmeans_engine.runtime.types import Array

_MOST_SWEEPS = 2000
_FIRST_ROWS = 200  # a split is first found on about this many rows, evenly spaced
_BORDER = 0.3
"""Rows within this share of the way from the border to a mean are settled before the others are read again."""


@kernel
def move_singly(
    points: Array,  # read: n x d
    weights: Array,  # read: n
    pairs: Array,  # updated: n x 2, uint32
    means: Array,  # updated: k x d
    totals: Array,  # updated: k, the clusters' weights
    scale: Array,  # read: d
    rows: Array,  # updated: up to n row numbers
    margin: float,  # read
) -> tuple[float, int]:
    """Move each of `rows` from the first cluster of its pair to the second, if that lowers the cost.

    `means` and the clusters' total weights follow each move, and the pair is swapped. Rows whose move would add
    less than `margin` for each unit of weight are gathered at the start of `rows`. Returns the cost saved, and
    how many those are.
    """
    saved = 0.0
    kept = 0
    for at in range(len(rows)):
        row = rows[at]
        home = pairs[row, 0]
        other = pairs[row, 1]
        weight = weights[row]
        if max(home, other) >= len(totals):  # a label of -1, as an unsigned number
            continue
        left = totals[home] - weight
        joined = totals[other] + weight
        removed_cost = quick_square(points, signed(row), means, signed(home), scale) * (totals[home] / left)
        added_cost = quick_square(points, signed(row), means, signed(other), scale) * (totals[other] / joined)
        rows[unsigned(kept)] = row
        kept += not added_cost - removed_cost > margin  # a row that is alone in its cluster gives NaN, and is kept
        # Move only for a saving above rounding, and only if more than a rounding error of weight stays behind.
        if added_cost < removed_cost * (1 - 1e-9) and left > 1e-6 * weight:
            away = weight / left
            toward = weight / joined
            for j in range(points.shape[1]):
                means[home, j] -= (points[row, j] - means[home, j]) * away
                means[other, j] += (points[row, j] - means[other, j]) * toward
            totals[home] = left
            totals[other] = joined
            pairs[row, 0] = other
            pairs[row, 1] = home
            saved += weight * (removed_cost - added_cost)
    return saved, kept


@kernel
def halve(
    points: Array,  # read: n x d
    weights: Array,  # read: n
    scale: Array,  # read: d
    share: float,  # read: from 0 to 1
    pairs: Array,  # written: n x 2, each row's half and the other half
    means: Array,  # written: 4 x d, the two means and two rows of scratch
    halves: Array,  # written: 2 x 2, the halves' weights, then their costs
    rows: Array,  # scratch: n
) -> bool:
    """Split rows in two, starting from their mean and the row at which their cost passes `share` of the whole.

    Many rows are first split by an evenly spaced sample. Returns False if a half has no weight.
    """
    n = len(points)
    split = False
    step = signed(n // _FIRST_ROWS if n > 3 * _FIRST_ROWS else 1)
    while step:
        if not split:
            _start(points, weights, scale, share, step, pairs, means, halves)
        for row in range(0, n, step):
            side = quick_square(points, row, means, 1, scale) < quick_square(points, row, means, 0, scale)
            pairs[unsigned(row), 0] = side
            pairs[unsigned(row), 1] = 1 - side
        split = _centre(points, weights, step, pairs, means, halves)
        if split:
            _settle(points, weights, scale, step, pairs, means, halves[0], rows)
        step = signed(1 if step > 1 else 0)  # after the sample come all the rows, and then the end
    split = split and _centre(points, weights, signed(1), pairs, means, halves)
    _measure(points, weights, scale, signed(1), pairs, means, halves)
    return split


@inlined
def _start(
    points: Array, weights: Array, scale: Array, share: float, step: int, pairs: Array, means: Array, halves: Array
) -> None:
    """Put the first mean at that of every `step`th row, and the second on one of them, drawn by its cost."""
    n, d = points.shape
    for row in range(0, n, step):
        pairs[row, 0] = 0
    _centre(points, weights, step, pairs, means, halves)
    _measure(points, weights, scale, step, pairs, means, halves)
    left = share * halves[1, 0]
    drawn = 0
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
        swept = count
        margin = _BORDER * quick_square(means, 0, means, 1, scale)
        for at in range(count if count == everyone else 0):
            rows[at] = at * step
        saved, count = move_singly(points, weights, pairs, means, totals, scale, rows[:count], margin)
        if saved == 0:
            if swept == everyone:
                return
            count = everyone


@kernel
def _centre(
    points: Array,  # read: n x d
    weights: Array,  # read: n
    step: int,  # read: only every `step`th row counts
    pairs: Array,  # read: n x 2
    means: Array,  # written: 4 x d, the two means and two rows of scratch
    halves: Array,  # written: 2 x 2, only the weights in its first row
) -> bool:
    """Find the means afresh, each about the heaviest row of its half. Returns whether both have weight."""
    n, d = points.shape
    for side in range(2):
        anchor = 0
        heaviest = 0.0
        whole = 0.0
        for row in range(0, n, step):
            weight = weights[unsigned(row)] * (pairs[unsigned(row), 0] == side)
            whole += weight
            if weight > heaviest:
                anchor, heaviest = row, weight
        halves[0, side] = whole
        for j in range(d):
            means[side, j] = points[anchor, j]
            means[2 + side, j] = 0.0
    for at in range(0, n, step):
        row = unsigned(at)
        half = pairs[row, 0]
        weight = weights[row]
        for j in range(d):
            means[unsigned(2 + half), j] += (points[row, j] - means[half, j]) * weight
    for side in range(2):
        for j in range(d):
            means[side, j] += means[2 + side, j] / halves[0, side] if halves[0, side] > 0 else 0.0
    return halves[0, 0] > 0 and halves[0, 1] > 0


@kernel
def _measure(
    points: Array,  # read: n x d
    weights: Array,  # read: n
    scale: Array,  # read: d
    step: int,  # read: only every `step`th row counts
    pairs: Array,  # read: n x 2
    means: Array,  # read: 4 x d
    halves: Array,  # written: 2 x 2, only the costs in its second row
) -> None:
    """Find the cost of each half about its mean."""
    first = second = 0.0
    for row in range(0, len(points), step):
        side = signed(pairs[unsigned(row), 0])
        cost = weights[unsigned(row)] * quick_square(points, row, means, side, scale)
        first, second = first + cost * (1 - side), second + cost * side
    halves[1, 0] = first
    halves[1, 1] = second

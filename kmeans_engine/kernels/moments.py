"""The reach and the moments of each column about an anchor, over the rows that have weight."""

import numpy as np

from kmeans_engine.kernels.compiler.jit import kernel
from kmeans_engine.runtime.types import Array


@kernel
def widen_reach(
    rows: Array,  # read: n x d
    weights: Array,  # read: n, or empty for ones
    anchor: Array,  # read: d
    reach: Array,  # updated: d
) -> None:
    """Raise each column's reach to its largest gap from the anchor."""
    for row in range(len(rows)):
        if len(weights) and weights[row] == 0:
            continue
        for j in range(len(reach)):
            gap = abs(np.float64(rows[row, j]) - anchor[j])
            reach[j] = gap if gap > reach[j] else reach[j]


@kernel
def add_moment(
    rows: Array,  # read: n x d
    weights: Array,  # read: n, or empty for ones
    total_weight: float,  # read
    anchor: Array,  # read: d
    unit: Array,  # read: d
    mean: Array,  # read: d, of the gaps in that unit; or empty, to find it
    sums: Array,  # updated: d
) -> None:
    """Add, in row order, each row's share of the mean of its gap from the anchor, or of the variance about a `mean`."""
    for row in range(len(rows)):
        share = (weights[row] if len(weights) else 1.0) / total_weight
        if share == 0:
            continue
        if len(mean):
            for j in range(len(sums)):
                deviation = (np.float64(rows[row, j]) - anchor[j]) / unit[j] - mean[j]
                sums[j] += share * (deviation * deviation)
        else:
            for j in range(len(sums)):
                sums[j] += share * ((np.float64(rows[row, j]) - anchor[j]) / unit[j])

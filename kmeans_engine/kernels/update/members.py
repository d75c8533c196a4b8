"""Listing the rows of each cluster."""

from typing import NamedTuple

import numpy as np

from kmeans_engine.kernels.compiler.jit import kernel, unsigned
from kmeans_engine.runtime.types import Array


class Members(NamedTuple):
    """The rows that have weight, by cluster and then ascending: those of c are `rows[starts[c] : starts[c + 1]]`."""

    starts: Array  # k + 2
    rows: Array  # n

    @classmethod
    def grouping(cls, labels: Array, weights: Array, k: int) -> "Members":
        """`weights` is empty for ones."""
        starts = np.zeros(k + 2, np.int64)
        rows = np.zeros(len(labels), np.uint32)  # where some have no weight, the rest must still be valid indices
        _group(labels, weights, starts, rows)
        return cls(starts, rows)

    @property
    def sizes(self) -> Array:
        return self.starts[1:-1] - self.starts[:-2]

    def of(self, cluster: int) -> Array:
        return self.rows[self.starts[cluster] : self.starts[cluster + 1]]


@kernel
def _group(
    labels: Array,  # read: n
    weights: Array,  # read: n, or empty for ones
    starts: Array,  # updated: k + 2, zero at first
    rows: Array,  # written: n
) -> None:
    """A counting sort of the rows that have weight, by label. Those with no label come before `starts[0]`."""
    for row in range(len(labels)):
        starts[unsigned(labels[row] + 2)] += weights[row] > 0 if len(weights) else 1
    for at in range(1, len(starts)):
        starts[at] += starts[at - 1]
    for row in range(len(labels)):
        if not len(weights) or weights[row] > 0:
            at_next = unsigned(labels[row] + 1)
            rows[unsigned(starts[at_next])] = row
            starts[at_next] += 1

"""How well two labellings of the same rows agree."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from kmeans_engine.runtime.types import Array


def checked_labels(name: str, labels: ArrayLike, rows: int) -> Array:
    """One label of any kind for each row."""
    given = np.asarray(labels)
    if given.shape != (rows,):
        raise ValueError(f"{name} has shape {given.shape}, but there are {rows} points; pass one for each.")
    if given.dtype == object:  # as a frame's text comes
        missing = [not isinstance(label, str | bytes | int | float | np.generic) or label != label for label in given]
    else:
        missing = given != given
    if len(gaps := np.flatnonzero(missing)):
        raise ValueError(f"{name} has NaN in row {gaps[0]}, or no label there; drop that row or give it a label.")
    return given.astype(str) if given.dtype == object else given


def numbered(labels: Array) -> Array:
    """Each label's place among the distinct ones, as int32. Those that are small whole numbers need no sort."""
    if labels.dtype.kind in "iu" and labels.min() >= 0 and labels.max() < len(labels):
        indices = labels.astype(np.intp)
        places = np.cumsum(np.bincount(indices) > 0, dtype=np.int32) - 1
        return places.take(indices)
    return np.unique(labels, return_inverse=True)[1].astype(np.int32)


class Overlaps(NamedTuple):
    """The cells of a contingency table that are not empty, and its margins.

    Attributes:
        first, second: Each cell's label in either labelling.
        shared: The weight of its rows.
        first_totals, second_totals: The weight that each label has in all.
    """

    first: Array
    second: Array
    shared: Array
    first_totals: Array
    second_totals: Array

    @classmethod
    def of(cls, first: Array, second: Array, weights: Array | None = None) -> "Overlaps":
        """The labels count from 0. Time and memory follow the rows, however many pairs of labels there could be."""
        first_totals = np.bincount(first, weights).astype(float)
        second_totals = np.bincount(second, weights).astype(float)
        pairs = first.astype(np.int64) * len(second_totals) + second
        if (size := len(first_totals) * len(second_totals)) <= len(pairs):
            cells = np.arange(size)
        else:
            cells, pairs = np.unique(pairs, return_inverse=True)
        shared = np.bincount(pairs, weights, len(cells)).astype(float)
        first_labels, second_labels = np.divmod(cells[shared > 0], len(second_totals))
        return cls(first_labels, second_labels, shared[shared > 0], first_totals, second_totals)

    def adjusted_rand(self) -> float:
        """Hubert and Arabie's index: 1 for the same clusters, and about 0 for chance."""
        both, first, second = map(_pairs, (self.shared, self.first_totals, self.second_totals))
        if both == first == second:
            return 1.0
        chance = first * second / _pairs(self.shared.sum(keepdims=True))
        return (both - chance) / ((first + second) / 2 - chance)

    def normalized_mutual_information(self) -> float:
        """The mutual information over the arithmetic mean of the two entropies."""
        entropies = _entropy(self.first_totals) + _entropy(self.second_totals)
        return min(1.0, max(0.0, 2 * (1 - _entropy(self.shared) / entropies))) if entropies else 1.0

    def best_jaccard(self) -> Array:
        """For each first label, its largest intersection over union with a second one."""
        unions = self.first_totals[self.first] + self.second_totals[self.second] - self.shared
        best = np.zeros(len(self.first_totals))
        np.maximum.at(best, self.first, self.shared / unions)
        return np.asarray(best.clip(max=1))


def _pairs(counts: Array) -> float:
    return float((counts * (counts - 1)).sum()) / 2


def _entropy(counts: Array) -> float:
    shares = counts[counts > 0] / counts.sum()
    return float(-(shares * np.log(shares)).sum())

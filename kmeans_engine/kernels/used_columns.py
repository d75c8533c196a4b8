"""Finding the columns that sparse rows or centroids use, and numbering those."""

import numpy as np

from kmeans_engine.kernels.compiler.jit import kernel, signed, unsigned
from kmeans_engine.kernels.simd.lanes import count_bits, lowest_bit
from kmeans_engine.kernels.simd.memory import load_first
from kmeans_engine.kernels.simd.vector import LANES
from kmeans_engine.kernels.sparse import not_zero
from kmeans_engine.runtime.types import Array

_WORD_COLUMNS = 64


class Marks:
    """A bit for each of d columns, so that even millions of them stay in cache."""

    def __init__(self, d: int) -> None:
        self._words = np.zeros(-(-d // _WORD_COLUMNS), np.int64)
        self._before = np.empty(len(self._words), np.uint32)

    def add(self, columns: Array) -> None:
        _mark_listed(columns, self._words)

    def add_held(self, centroids: Array) -> None:
        """Mark the columns in which a centroid is not zero."""
        _mark_held(centroids, self._words)

    def listed(self) -> Array:
        """The marked columns, ascending."""
        columns = np.empty(_count_marked(self._words, self._before), np.uint32)
        _list_marked(self._words, columns)
        return columns

    def places_of(self, columns: Array) -> Array:
        """Where these marked columns stand in the list that `listed` has given."""
        places = np.empty(len(columns), np.uint32)
        _number_marked(columns, self._words, self._before, places)
        return places


@kernel
def _mark_listed(
    columns: Array,  # read: any number
    marks: Array,  # updated: a word for each 64 columns
) -> None:
    for at in range(len(columns)):
        column = signed(columns[at])
        marks[column >> 6] |= 1 << (column & 63)


@kernel
def _mark_held(
    centroids: Array,  # read: k x d
    marks: Array,  # updated: a word for each 64 columns
) -> None:
    k, d = centroids.shape
    for cluster in range(k):
        for j in range(0, d, LANES):
            marks[unsigned(j >> 6)] |= not_zero(load_first(centroids, cluster * d + j, d - j)) << (j & 63)


@kernel
def _count_marked(
    marks: Array,  # read: words
    before: Array,  # written: for each word, the marks in earlier ones
) -> int:
    count = 0
    for word in range(len(marks)):
        before[word] = count
        count += count_bits(marks[word])
    return count


@kernel
def _list_marked(
    marks: Array,  # read: words
    columns: Array,  # written: one for each mark, ascending
) -> None:
    count = 0
    for word in range(len(marks)):
        left = marks[word]
        while left:
            columns[unsigned(count)] = word * _WORD_COLUMNS + lowest_bit(left)
            count += 1
            left &= left - 1


@kernel
def _number_marked(
    columns: Array,  # read: any number, all marked
    marks: Array,  # read: words
    before: Array,  # read: as `_count_marked` wrote it
    places: Array,  # written: each column's place among the marked ones
) -> None:
    for at in range(len(columns)):
        column = signed(columns[at])
        places[at] = before[column >> 6] + count_bits(marks[column >> 6] & ~(-1 << (column & 63)))


@kernel
def spread(
    centroids: Array,  # read: k x u
    columns: Array,  # read: u
    out: Array,  # written: k x d, only in those columns
) -> None:
    for cluster in range(len(centroids)):
        for at in range(len(columns)):
            out[cluster, columns[at]] = centroids[cluster, at]

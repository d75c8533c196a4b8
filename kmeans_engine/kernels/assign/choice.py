"""Which screen suits which shape, by measurement. The choice never shows in a result.

For long work, `rows/trials.py` tries that screen on some of the rows, beside others that might be better.
"""

import numpy as np

from kmeans_engine.kernels.assign.codes import Coding
from kmeans_engine.kernels.assign.exhaustive import Exhaustive
from kmeans_engine.kernels.assign.hamerly_coded import CodedHamerly
from kmeans_engine.kernels.assign.hamerly_float32 import Float32Hamerly
from kmeans_engine.kernels.assign.hamerly_tree import TreeHamerly
from kmeans_engine.kernels.assign.projection import Axes
from kmeans_engine.kernels.assign.rescaling import Rescaling
from kmeans_engine.kernels.assign.screen import Screen
from kmeans_engine.kernels.assign.yinyang import Yinyang
from kmeans_engine.kernels.rows import Directions
from kmeans_engine.runtime.limits import can_spare
from kmeans_engine.runtime.types import Array

# No screen
_EXHAUSTIVE_TERMS = 50_000  # n x d x (k + 4), up to which preparing bounds takes longer than they save

# The k-d tree, whatever the data
_TREE_COLUMNS = 4  # with more columns, the boxes of most leaves may lie near every point
_TREE_CENTROIDS = 500  # in a fit, from which a search costs less than scoring all of them
_TREE_CENTROIDS_ONCE = 700  # the same for a single pass

# Yinyang
_MANY_CENTROIDS = 384  # so many that some always move fast, which uses up Hamerly's single bound
_GROUPED_CENTROIDS = 96  # six groups of 16: with fewer, skipping groups saves too little
_GROUPED_VALUES = 10_000  # k x d, from which the scores that are skipped cost more than keeping the bounds
_GROUPED_ROWS = 6  # for each centroid, which must repay coding it into a panel in every pass
_MANY_ROWS = 4000  # or so many in all
_ROOMY_SHARE = 1 / 2  # of the points' memory, which the bounds may take
_KEPT_SHARE = 5 / 8  # or the bounds and the codes together: for long rows, even if that halves the bounds
_GRANTED_BYTES = 2**24  # which they may take in any case
_TIGHT_SHARE = 1 / 16  # where memory is short

# int16 against float32, in a single pass
_CODING_CENTROIDS = 14  # coding a row costs as much as scoring it against this many centroids in float32
_SCORING_COLUMNS = 10  # turning an int16 product into a score costs as much as this many columns
_CODING_VALUES = 800  # what is left of k x d after those two must repay the fixed cost of a row
_FETCHED_COLUMNS = 200  # longer rows take longer to read than to code, and codes fetch them better

# int16 against float32, in a fit
_CODED_COLUMNS = 12  # up to here a float32 score is as quick
_CODED_WORK = 2e6  # n x k x d, below which a pass is too short to repay coding the centroids
_LONG_ROW = 160  # bytes: longer rows are slow to read, and their codes are a half or a quarter as long
_LONG_SCORING = 2600  # k x bytes of a row: above it the products take most of the time, and int16 halves them


def choose_screen(points: Array | Directions, centroids: Array, scale: Array, extent: float, rows: int) -> Screen:
    """The screen for this shape. See `Choice` for the arguments."""
    k, d = centroids.shape
    if 0 < rows * d * (k + 4) <= _EXHAUSTIVE_TERMS:
        return Exhaustive(centroids, scale)
    return Choice(points, centroids, scale, extent, rows).by_shape()


class Choice:
    """Makes screens that take over these centroids, for dense points of the same kind as these and of this extent.

    Attributes:
        rows: How many points will keep bounds from pass to pass: none, if each is seen only once.
        plain: Whether the points are an array. `Float32Hamerly` cannot read directions.
    """

    def __init__(self, points: Array | Directions, centroids: Array, scale: Array, extent: float, rows: int) -> None:
        self.centroids = centroids
        self.rows = rows
        self.plain = isinstance(points, np.ndarray)
        self._values = points.values if isinstance(points, Directions) else points
        self._row_bytes = centroids.shape[1] * max(4, self._values.itemsize)  # narrow types are read as float32
        self.rescaling = Rescaling.around(centroids, scale, extent, self._values.dtype if self.plain else scale.dtype)

    def by_shape(self) -> Screen:
        if self.tree_pays():
            return self.tree(Axes.none())
        return self.coded(bytewise=False) if self.codes_pay() else self.in_float32()

    def tree_pays(self) -> bool:
        k, d = self.centroids.shape
        return d <= _TREE_COLUMNS and k >= (_TREE_CENTROIDS if self.rows else _TREE_CENTROIDS_ONCE) / (2 - self.plain)

    def groups_pay(self) -> bool:
        k, d = self.centroids.shape
        many = k >= _MANY_CENTROIDS or (k >= _GROUPED_CENTROIDS and k * d >= _GROUPED_VALUES)
        return self.rows >= min(_GROUPED_ROWS * k, _MANY_ROWS) and d > _TREE_COLUMNS and many

    def codes_pay(self) -> bool:
        k, d = self.centroids.shape
        if not self.plain or self.groups_pay():
            return True
        if not self.rows:
            saved = (k - _CODING_CENTROIDS) * (d - _SCORING_COLUMNS)
            return d > _SCORING_COLUMNS and (saved > _CODING_VALUES or (d > _FETCHED_COLUMNS and saved > 0))
        if d <= _CODED_COLUMNS or self.rows * k * d <= _CODED_WORK:
            return False
        return self._row_bytes > _LONG_ROW or k * self._row_bytes > _LONG_SCORING

    def in_float32(self) -> Float32Hamerly:
        return Float32Hamerly(self.centroids, self.rescaling, self.rows)

    def tree(self, axes: Axes) -> TreeHamerly:
        return TreeHamerly(self.centroids, self.rescaling, self.rows, axes)

    def coded(self, *, bytewise: bool) -> Screen:
        k, d = self.centroids.shape
        code_bytes = 4 * Coding.of(d, bytewise=bytewise).width
        if not self.groups_pay():
            keep_codes = self.rows > 0 and self._can_keep(code_bytes, 0)
            return CodedHamerly(self.centroids, self.rescaling, self.rows, keep_codes=keep_codes, bytewise=bytewise)
        bound_bytes = min(k / 4, self._row_bytes * _ROOMY_SHARE)  # a float32 for each group of 16 centroids
        fewer_bytes = min(bound_bytes, self._row_bytes * _ROOMY_SHARE / 2)
        keep_codes = self._can_keep(code_bytes, bound_bytes)
        if not keep_codes and self._row_bytes > _LONG_ROW and self._can_keep(code_bytes, fewer_bytes):
            keep_codes, bound_bytes = True, fewer_bytes
        if not keep_codes and not self._can_spare(bound_bytes):
            bound_bytes = min(bound_bytes, self._row_bytes * _TIGHT_SHARE)
        groups = 1 + int(bound_bytes) // 4
        return Yinyang(self.centroids, self.rescaling, groups, keep_codes=keep_codes, bytewise=bytewise)

    def _can_keep(self, code_bytes: int, bound_bytes: float) -> bool:
        both = code_bytes + bound_bytes
        stored_bytes = self.centroids.shape[1] * self._values.itemsize
        return self.rows * both <= _GRANTED_BYTES or (both <= stored_bytes * _KEPT_SHARE and self._can_spare(both))

    def _can_spare(self, bytes_a_row: float) -> bool:
        return can_spare(int(self.rows * bytes_a_row), self._values)

"""Which screen suits which shape, by measurement. The choice never shows in a result."""

import numpy as np

from kmeans_engine.kernels.assign.codes import Margins
from kmeans_engine.kernels.assign.exhaustive import Exhaustive
from kmeans_engine.kernels.assign.hamerly_float32 import Float32Hamerly, KdTreeHamerly
from kmeans_engine.kernels.assign.hamerly_int16 import Int16Hamerly
from kmeans_engine.kernels.assign.rescaling import Rescaling
from kmeans_engine.kernels.assign.screen import Screen
from kmeans_engine.kernels.assign.yinyang import Yinyang
from kmeans_engine.kernels.compiler.jit import kernel
from kmeans_engine.kernels.distance import quick_square
from kmeans_engine.kernels.rows import Directions
from kmeans_engine.runtime.limits import can_spare
from kmeans_engine.runtime.types import Array

# No screen
_EXHAUSTIVE_TERMS = 50_000  # n x d x (k + 4), up to which preparing bounds takes longer than they save

# The k-d tree
_TREE_COLUMNS = 5  # with more columns, the boxes of most leaves lie near every point
_TREE_CENTROIDS = 48  # times 2^d: a point has about 2^d leaves around it, and the tree must rule out several times more
_TREE_CENTROIDS_ONCE = 128  # the same for a single pass, which alone must repay building the tree

# Yinyang
_MANY_CENTROIDS = 512  # so many that some always move fast, which uses up Hamerly's single bound
_GROUPED_CENTROIDS = 96  # six groups of 16: with fewer, skipping groups saves too little
_GROUPED_VALUES = 12_000  # k x d, from which the scores that are skipped cost more than keeping the bounds
_ROOMY_SHARE = 2  # the bounds may take half as much memory as the points
_TIGHT_SHARE = 16  # or a sixteenth, where memory is short

# int16 against float32, in a single pass
_CODING_CENTROIDS = 14  # coding a row costs as much as scoring it against this many centroids in float32
_SCORING_COLUMNS = 8  # turning an int16 product into a score costs as much as this many columns
_CODING_VALUES = 800  # what is left of k x d after those two must repay the fixed cost of a row

# int16 against float32, in a fit
_CODED_COLUMNS = 12  # up to here a float32 score is as quick
_CODED_WORK = 2e6  # n x k x d, below which a pass is too short to repay coding the centroids
_LONG_ROW = 160  # bytes: longer rows are slow to read, and their codes are a half or a quarter as long
_LONG_SCORING = 2600  # k x bytes of a row: above it the products take most of the time, and int16 halves them

# Centroids that int16 cannot tell apart
_CROWD_CENTROIDS = 16  # with fewer, rechecking all of them in float64 costs little
_CROWD_VALUES = 8000  # k x d, above which float32 is slower than int16 even with its rechecks
_CROWD_WIDTHS = 4  # a centroid is crowded if another lies within this many widths of the int16 error bound


def choose_screen(points: Array | Directions, centroids: Array, scale: Array, extent: float, rows: int) -> Screen:
    """A screen that takes over these centroids, for dense points of the same kind as these and of this extent.

    `rows` is how many points will keep bounds from pass to pass: none, if each is seen only once.
    """
    k, d = centroids.shape
    plain = isinstance(points, np.ndarray)  # only the int16 screens read directions
    if 0 < rows * d * (k + 4) <= _EXHAUSTIVE_TERMS:
        return Exhaustive(centroids, scale)
    values = points.values if isinstance(points, Directions) else points
    row_bytes = d * max(4, values.itemsize)  # narrow types are read as float32
    rescaling = Rescaling.around(centroids, scale, extent, values.dtype if plain else np.dtype(np.float64))
    if plain and _tree_pays(centroids, rows):
        return KdTreeHamerly(centroids, rescaling, rows)
    if rows and _groups_pay(k, d):
        bound_bytes = min(k // 4, row_bytes // _ROOMY_SHARE)  # four bytes for each group of 16 centroids
        share = _ROOMY_SHARE if can_spare(rows * bound_bytes, values) else _TIGHT_SHARE
        return Yinyang(centroids, rescaling, groups=1 + row_bytes // (4 * share))
    if plain and (not _codes_pay(k, d, rows, row_bytes) or _too_crowded_for_codes(centroids, rescaling)):
        return Float32Hamerly(centroids, rescaling, rows)
    return Int16Hamerly(centroids, rescaling, rows, keep_codes=rows > 0 and can_spare(2 * rows * d, values))


def _tree_pays(centroids: Array, rows: int) -> bool:
    """Unit vectors, such as places on the Earth, have as few leaves around them as with one column less."""
    k, d = centroids.shape
    if d > _TREE_COLUMNS:
        return False
    least = (_TREE_CENTROIDS if rows else _TREE_CENTROIDS_ONCE) * 2**d
    return bool(k >= least or (2 * k >= least and np.allclose(np.einsum("ij,ij->i", centroids, centroids), 1)))


def _groups_pay(k: int, d: int) -> bool:
    return d > _TREE_COLUMNS and (k >= _MANY_CENTROIDS or (k >= _GROUPED_CENTROIDS and k * d >= _GROUPED_VALUES))


def _codes_pay(k: int, d: int, rows: int, row_bytes: int) -> bool:
    if not rows:
        return d > _SCORING_COLUMNS and (k - _CODING_CENTROIDS) * (d - _SCORING_COLUMNS) > _CODING_VALUES
    if d <= _CODED_COLUMNS or rows * k * d <= _CODED_WORK:
        return False
    return row_bytes > _LONG_ROW or k * row_bytes > _LONG_SCORING


def _too_crowded_for_codes(centroids: Array, rescaling: Rescaling) -> bool:
    """Whether int16 would leave many ties, as when one column outweighs the rest, and float32 is not much slower.

    The first three centroids stand for all, and two of them must be crowded.
    """
    k, d = centroids.shape
    if not _CROWD_CENTROIDS <= k <= _CROWD_VALUES // d:
        return False
    return _count_crowded(centroids, rescaling, _CROWD_WIDTHS * Margins.of(d).width) >= 2


@kernel
def _count_crowded(
    centroids: Array,  # read: k x d
    rescaling: Rescaling,  # read
    share: float,  # read: of a centroid's squared distance from the origin, within which another crowds it
) -> int:
    count = 0
    for first in range(3):
        nearest = np.inf
        for other in range(3, len(centroids)):
            nearest = min(nearest, quick_square(centroids, first, centroids, other, rescaling.scale))
        own = 0.0
        for j in range(centroids.shape[1]):
            gap = (centroids[first, j] - rescaling.origin[j]) * rescaling.scale[j]
            own += gap * gap
        count += nearest < share * own
    return count

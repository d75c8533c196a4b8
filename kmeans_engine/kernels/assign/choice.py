"""Which screen suits which shape, by measurement. The choice never shows in a result."""

import numpy as np

from kmeans_engine.kernels.assign.codes import Margins
from kmeans_engine.kernels.assign.frame import Frame
from kmeans_engine.kernels.assign.hamerly_float32 import Float32Hamerly, KdTreeHamerly
from kmeans_engine.kernels.assign.hamerly_int16 import Int16Hamerly
from kmeans_engine.kernels.assign.screen import Screen
from kmeans_engine.kernels.assign.sparse import SparseScreen
from kmeans_engine.kernels.assign.yinyang import Yinyang
from kmeans_engine.kernels.rows import Csr, Directions
from kmeans_engine.runtime.limits import can_spare
from kmeans_engine.runtime.types import Array


def choose_screen(points: Array | Directions | Csr, centroids: Array, scale: Array, extent: float, rows: int) -> Screen:
    """A screen aimed at these centroids, for points of the same kind as these and of this extent.

    `rows` is how many points will keep bounds from pass to pass: none, if each is seen only once.
    """
    if isinstance(points, Csr):
        return SparseScreen(centroids, scale)
    (k, d), plain = centroids.shape, isinstance(points, np.ndarray)
    values = points.values if isinstance(points, Directions) else points
    frame = Frame.around(centroids, scale, extent, values.dtype if plain else np.dtype(np.float64))
    if plain and _tree_pays(k, d, rows):
        return KdTreeHamerly(centroids, frame, rows)
    if rows and _groups_pay(k, d):  # their bounds may take half as much memory as the points, or else a sixteenth
        share = 2 if can_spare(rows * min(k // 4, d * values.itemsize // 2), values) else 16
        return Yinyang(centroids, frame, groups=1 + d * values.itemsize // (4 * share))
    if plain and (not _codes_pay(k, d, rows, values.itemsize) or _too_crowded_for_codes(centroids, frame)):
        return Float32Hamerly(centroids, frame, rows)
    return Int16Hamerly(centroids, frame, rows, keep_codes=rows > 0 and can_spare(2 * rows * d, values))


def _tree_pays(k: int, d: int, rows: int) -> bool:
    return d <= 5 and k >= (48 if rows else 128) << d


def _groups_pay(k: int, d: int) -> bool:
    return d > 5 and (k >= 512 or (k >= 96 and k * d >= 12_000))


def _codes_pay(k: int, d: int, rows: int, itemsize: int) -> bool:
    if not rows:  # coding a row costs as much as scoring it against a dozen centroids in float32
        return d > 8 and (k - 14) * (d - 8) > 800
    return d > 12 and rows * k * d > 2e6 and (d * itemsize > 160 or k * d * itemsize > 2600)


def _too_crowded_for_codes(centroids: Array, frame: Frame) -> bool:
    """Whether int16 would leave many ties, as when one column outweighs the rest, and float32 is not much slower."""
    k, d = centroids.shape
    if not 16 <= k <= 8000 // d:
        return False
    framed = (centroids - frame.origin[:d]) * frame.stretch[:d]
    squares, products = np.einsum("ij,ij->i", framed, framed), np.einsum("ij,kj->ik", framed[:3], framed[3:])
    nearest = (squares[3:] - 2 * products).min(axis=1) + squares[:3]  # from three centroids to any other
    return int(np.count_nonzero(nearest < 4 * Margins.of(d).width * squares[:3])) >= 2

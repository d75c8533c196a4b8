"""Which screen suits which shape. The choice never shows in a result."""

import numpy as np

from kmeans_engine.kernels.jit import Array
from kmeans_engine.kernels.narrow import NarrowScreen, TreeScreen
from kmeans_engine.kernels.rows import Csr, Directions
from kmeans_engine.kernels.screen import Frame, Screen
from kmeans_engine.kernels.sparse import SparseScreen
from kmeans_engine.kernels.wide import WideScreen


def choose_screen(points: Array | Directions | Csr, centroids: Array, scale: Array, extent: float, rows: int) -> Screen:
    """A screen aimed at these centroids, for points of the same kind as these and of this extent.

    `rows` is how many points will keep bounds from pass to pass: none, if each is seen only once.
    """
    if isinstance(points, Csr):
        return SparseScreen(centroids, scale)
    (k, d), plain = centroids.shape, isinstance(points, np.ndarray)
    dtype = points.values.dtype if isinstance(points, Directions) else points.dtype
    extent = max(extent, np.abs(centroids * scale).max())
    frame = Frame.around(centroids, scale, extent, dtype if plain else np.dtype(np.float64))
    if plain and d <= 5 and k >= (48 if rows else 128) << d:
        return TreeScreen(centroids, frame, rows)
    few = 12 if dtype == np.float64 else 8  # centroids, for which coding a row costs more than it saves
    slim = 5 if rows else 20  # columns, up to which the wide screen gains only by its bounds
    if plain and (d <= slim or k <= few or (d <= 128 and k * (d + 3) <= 3300) or 0 < rows * k * d < 2e6):
        return NarrowScreen(centroids, frame, rows)
    # Bounds may take half as much memory as the points, and twelve bytes.
    return WideScreen(centroids, frame, groups=1 + d * dtype.itemsize // 8 if rows else 1)

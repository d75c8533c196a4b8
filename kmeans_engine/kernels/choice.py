"""Which screen suits which shape. The choice never shows in a result."""

import numpy as np

from kmeans_engine.kernels.jit import Array
from kmeans_engine.kernels.narrow import NarrowScreen, TreeScreen
from kmeans_engine.kernels.screen import Frame, Screen
from kmeans_engine.kernels.wide import WideScreen


def choose_screen(centroids: Array, scale: Array, extent: float, dtype: np.dtype, rows: int = 0) -> Screen:
    """A screen aimed at these centroids, for points of this dtype and extent.

    `rows` is how many points will keep bounds from pass to pass: none, if each is seen only once.
    """
    k, d = centroids.shape
    frame = Frame.around(centroids, scale, max(extent, np.abs(centroids * scale).max()), dtype)
    if d <= 5 and k >= 48 << d:
        return TreeScreen(centroids, frame, rows)
    if d <= 5 or (d <= 128 and k * (d + 3) <= 2400) or (0 < rows * k * d < 2e6):
        return NarrowScreen(centroids, frame, rows)
    # Bounds may take half as much memory as the points, and twelve bytes.
    return WideScreen(centroids, frame, groups=1 + d * dtype.itemsize // 8 if rows else 1)

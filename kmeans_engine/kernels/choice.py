"""Which screen suits which shape. The choice never shows in a result."""

import numpy as np

from kmeans_engine.kernels.jit import Array
from kmeans_engine.kernels.narrow import NarrowScreen, TreeScreen
from kmeans_engine.kernels.screen import Frame, Screen
from kmeans_engine.kernels.wide import WideScreen


def choose_screen(centroids: Array, scale: Array, extent: float, dtype: np.dtype, *, once: bool = False) -> Screen:
    """A screen aimed at these centroids, for points of this dtype and extent. `once` means a single pass."""
    k, d = centroids.shape
    frame = Frame.around(centroids, scale, max(extent, np.abs(centroids * scale).max()), dtype)
    if d <= 5 and k >= 32 << d:
        return TreeScreen(centroids, frame)
    if d <= 5 or (d <= 48 and (k + 8) * (d + 3) <= 1200):
        return NarrowScreen(centroids, frame)
    # Bounds may take half as much memory as the points, and twelve bytes.
    return WideScreen(centroids, frame, groups=1 if once else 2 + d * dtype.itemsize // 8)

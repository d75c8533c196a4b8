"""The clusters' colours."""

import numpy as np

from kmeans_engine.runtime.types import Array

_HEX = (
    "1f77b4 ff7f0e 2ca02c d62728 9467bd 8c564b e377c2 bcbd22 17becf 6b7b8c "
    "1a237e ffc400 00594c 880e4f b9a2f5 d2a679 ff1493 7ed957 8fc3f0 2b2b2b "
    "3d5afe a64b00 5fd3ad ff9896 6a00b8 5c6b00 d500f9 e6d96a 00838f b5b5b5"
)
PALETTE = [f"#{colour}" for colour in _HEX.split()]

_RGB = np.array([list(bytes.fromhex(colour)) for colour in _HEX.split()]) / 255
_MOST_SHARED = 10  # the colours that differ most, which are used again and again where clusters are many
_MOST_COMPARED = 2048  # clusters that a colour is kept away from, so that the time does not grow with k x k


def colours_of(centroids_xy: Array) -> Array:
    """Red, green and blue for each cluster: its own of the palette, or if they are too many, one used far from it."""
    x, y = centroids_xy
    if len(x) <= len(PALETTE):
        return np.asarray(_RGB[: len(x)])
    nearest_use = np.full((_MOST_SHARED, len(x)), np.inf)  # squared distance, by colour and cluster
    chosen = []
    for cluster in range(len(x)):
        colour = nearest_use[:, cluster].argmax()
        chosen.append(colour)
        later = slice(cluster, cluster + _MOST_COMPARED)
        squares = (x[later] - x[cluster]) ** 2 + (y[later] - y[cluster]) ** 2
        np.minimum(nearest_use[colour, later], squares, out=nearest_use[colour, later])
    return np.asarray(_RGB[chosen])

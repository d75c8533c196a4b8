"""Measuring rows of any kind. A `ruler` is the column scale for dense rows, and `Norms` for sparse ones."""

from typing import Any

import numpy as np

from kmeans_engine.kernels.blocks import Blocks, rows_of
from kmeans_engine.kernels.compiler.jit import kernel, signed
from kmeans_engine.kernels.distance import largest_magnitude, quick_square
from kmeans_engine.kernels.queue.jobs import job
from kmeans_engine.kernels.rows import Csr, by_kind
from kmeans_engine.kernels.sparse import Norms, checked_square, short_square
from kmeans_engine.runtime.types import Array


def _dense_square(points: Any, row: int, centroids: Array, cluster: int, ruler: Array) -> Any:
    return quick_square(points, row, centroids, cluster, ruler)


def _sparse_square(points: Csr, row: int, centroids: Array, cluster: int, ruler: Norms) -> Any:
    return checked_square(points, row, centroids, cluster, ruler, short_square(points, row, centroids, cluster, ruler))


any_square = by_kind(_dense_square, _sparse_square)
"""A row's squared distance to a centroid."""


@kernel
def squares_to_own(
    points: Any,  # read: n x d, of any kind
    centroids: Array,  # read: k x d
    ruler: Any,  # read: d, or `Norms`
    labels: Array,  # read: n
    out: Array,  # written: n
) -> None:
    """Each row's squared distance to the centroid that its label names, or NaN if it has no label."""
    for row in range(len(out)):
        label = signed(labels[row])
        out[row] = any_square(points, row, centroids, label, ruler) if label >= 0 else np.nan


@job
def own_squares(
    block: int,
    worker: int,
    blocks: Blocks,  # read
    centroids: Array,  # read: k x d
    ruler: Any,  # read: d, or `Norms`
    labels: Array,  # read: n
    out: Array,  # written: n
) -> int:
    """`squares_to_own` for a block."""
    start, stop, points = rows_of(blocks, block, worker)
    squares_to_own(points, centroids, ruler, labels[start:stop], out[start:stop])
    return 0


@job
def largest_magnitudes(
    block: int,
    worker: int,
    bits: Array,  # read: any length, floats viewed as integers
    without_sign: int,  # read: a mask of all bits but the sign
    size: int,  # read: the values in a block
    peaks: Array,  # written: one for each block
) -> int:
    """`largest_magnitude` for a block."""
    peaks[block] = largest_magnitude(bits[block * size : (block + 1) * size], without_sign)
    return 0

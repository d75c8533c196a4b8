"""Distances for rows of any kind. A `ruler` is the column scale for dense rows, and `Norms` for sparse ones."""

from typing import Any

import numpy as np
from numba.extending import overload

from kmeans_engine.kernels.assign.sparse import sparse_square
from kmeans_engine.kernels.compiler.jit import INLINED, kernel, signed
from kmeans_engine.kernels.distance import quick_square
from kmeans_engine.kernels.rows import Csr
from kmeans_engine.runtime.types import Array


def any_square(points: Any, row: int, centroids: Array, cluster: int, ruler: Any) -> float:
    """A row's squared distance to a centroid. Only kernels can call it: numba picks the body by the rows' type."""
    raise NotImplementedError


@overload(any_square, jit_options=INLINED, strict=False)
def _any_square(points: Any, row: Any, centroids: Any, cluster: Any, ruler: Any) -> Any:
    def sparse(points: Any, row: int, centroids: Array, cluster: int, ruler: Any) -> Any:
        return sparse_square(points, row, centroids, cluster, ruler)

    def dense(points: Any, row: int, centroids: Array, cluster: int, ruler: Any) -> Any:
        return quick_square(points, row, centroids, cluster, ruler)

    return sparse if getattr(points, "instance_class", None) is Csr else dense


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

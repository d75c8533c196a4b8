"""The clusters of a result, as multisets of points."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sortedcontainers import SortedDict

from kmeans_engine.points.point_set import PointSet
from kmeans_engine.rows.arrays import as_numbers
from kmeans_engine.runtime.types import Array


class Cluster:
    """The multiset of one cluster's points: a view of the rows that were fitted, copies included.

    Attributes:
        indices: The cluster's rows, ascending.
    """

    def __init__(self, points: PointSet, indices: Array) -> None:
        self._points = points
        self.indices = indices

    def __len__(self) -> int:
        return len(self.indices)

    def __iter__(self) -> Iterator[Array]:
        for rows in self._chunks():
            yield from rows

    def __contains__(self, point: ArrayLike) -> bool:
        return self.count(point) > 0

    def __repr__(self) -> str:
        return f"<Cluster of {len(self):,} points>"

    def count(self, point: ArrayLike) -> int:
        """How many of the cluster's rows equal this point, once it is rounded to their float type."""
        wanted = as_numbers("point", point).astype(self._points.dtype)
        if wanted.shape != (self._points.dimension,):
            raise ValueError(f"point has shape {wanted.shape}; pass one row of {self._points.dimension} numbers.")
        return sum(int((rows == wanted).all(axis=1).sum()) for rows in self._chunks())

    def _chunks(self) -> Iterator[Array]:
        size = 1 + 2**18 // self._points.dimension
        return (self._points.take(self.indices[start : start + size]) for start in range(0, len(self), size))


class Clusters(SortedDict):
    """Each `Centroid`, in order of id, with its `Cluster`. An id will also do as a key."""

    def __missing__(self, key: Any) -> Cluster:
        if self._is_id(key):
            return self.peekitem(int(key))[1]
        raise KeyError(key)

    def __contains__(self, key: Any) -> bool:
        return self._is_id(key) or super().__contains__(key)

    def get(self, key: Any, default: Any = None) -> Any:
        return self[key] if key in self else default  # noqa: SIM401

    def _is_id(self, key: Any) -> bool:
        return isinstance(key, int | np.integer) and bool(0 <= key < len(self))

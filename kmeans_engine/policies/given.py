"""Starting from centroids that the user has."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from kmeans_engine.engine.centroid import Centroid
from kmeans_engine.engine.policy import SelectInitialCentroidsPolicy
from kmeans_engine.points.point_set import PointSet
from kmeans_engine.rows.arrays import as_centroids, read_only
from kmeans_engine.rows.frames import is_frame, read_frame
from kmeans_engine.runtime.naming import column_names
from kmeans_engine.runtime.types import Array


class GivenCentroids(SelectInitialCentroidsPolicy):
    """Starts from a copy of these centroids. Row i starts cluster i, so a refit keeps a model's ids.

    If they come as a frame or with `columns`, and the points as a frame, columns are matched by name.
    """

    def __init__(self, centroids: ArrayLike | Sequence[Centroid], columns: Sequence[str] | None = None) -> None:
        given, names = read_frame(centroids, columns) if is_frame(centroids) else (centroids, columns)
        self._centroids = as_centroids("centroids", given)
        self._columns = None if names is None else column_names(names, self._centroids.shape[1])

    @property
    def columns(self) -> tuple[str, ...] | None:
        return self._columns

    @property
    def centroids(self) -> Array:
        return read_only(self._centroids)

    def select(self, k: int, points: PointSet, rng: np.random.Generator) -> Array:
        return self.matched_to(points)

    def matched_to(self, points: PointSet) -> Array:
        """The centroids, with their columns in the order of the points'."""
        if self._columns is None or points.columns is None:
            return self.centroids
        places = {name: place for place, name in enumerate(self._columns)}
        if missing := [name for name in points.columns if name not in places]:
            raise ValueError(f"centroids has no column {missing[0]!r}; give it all the columns of the points.")
        return self._centroids[:, [places[name] for name in points.columns]]

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, GivenCentroids):
            return NotImplemented
        return self._columns == other._columns and np.array_equal(self._centroids, other._centroids)

    def __hash__(self) -> int:
        return hash(self._centroids.shape)

    def __repr__(self) -> str:
        return "GivenCentroids(<{} x {}>)".format(*self._centroids.shape)

"""Sparse points without the columns that they do not use, such as most of those of hashed text.

A column in which a row and a centroid are both zero adds exactly zero to their distance. So leaving it out changes no
label, and a mean of such rows is zero there too.
"""

from typing import NamedTuple

import numpy as np

from kmeans_engine.kernels.used_columns import Marks, spread
from kmeans_engine.points.local import LocalPoints
from kmeans_engine.points.point_set import PointSet
from kmeans_engine.rows.arrays import read_only
from kmeans_engine.rows.kinds import SparseRows
from kmeans_engine.runtime.types import Array

_SMALL_TABLE = 2**13  # k x d, up to which finding the used columns takes longer than it can save
_ENTRIES_A_VALUE = 4  # the same goes for rows with this many entries for each value of such a table


class UsedColumns(NamedTuple):
    """Some of d columns, ascending."""

    indices: Array
    d: int

    def taken(self, centroids: Array) -> Array:
        """A copy of the centroids in just these columns."""
        return centroids.take(self.indices, axis=1)

    def spread(self, centroids: Array, out: Array | None = None) -> Array:
        """In all d columns, centroids that are given in these. `out` must be zero in the others."""
        out = np.zeros((len(centroids), self.d)) if out is None else out
        spread(centroids, self.indices, out)
        return out

    def within(self, outer: "UsedColumns | None") -> "UsedColumns":
        """The same columns as `outer` numbers them, if these count only those that it uses."""
        return self if outer is None else UsedColumns(outer.indices[self.indices], outer.d)


class Compact(NamedTuple):
    """Points in the `used` columns of others."""

    points: LocalPoints
    used: UsedColumns

    @classmethod
    def of(cls, points: LocalPoints, marks: Marks) -> "Compact | None":
        """In the columns that sparse points use, which it marks, and those already marked. None if they are most."""
        columns = points.blocks.stored.data.columns
        marks.add(columns if len(columns) else np.zeros(1, np.uint32))  # points need a column
        indices = marks.listed()
        if 2 * len(indices) > points.dimension:
            return None
        return cls(renumbered(points, marks, len(indices)), UsedColumns(indices, points.dimension))


def renumbered(points: LocalPoints, marks: Marks, d: int) -> LocalPoints:
    """Sparse points in d columns, the first of which are those that `marks` has listed."""
    rows = points.blocks.stored.data
    stored = SparseRows(rows._replace(columns=marks.places_of(rows.columns), shape=(len(points), d)))
    scale = read_only(np.full(d, points.scale[0]))
    return LocalPoints(points.blocks.but(stored=stored, scale=scale, columns=None), points.metric)


def compacted(points: PointSet, k: int, centroids: Array | None = None) -> Compact | None:
    """The points in the columns that they or the centroids use, if that pays in work with k centroids."""
    if not (points.sparse and isinstance(points, LocalPoints)):
        return None
    entries = len(points) * points.blocks.stored.width
    if k * points.dimension <= max(_SMALL_TABLE, entries / _ENTRIES_A_VALUE):
        return None
    marks = Marks(points.dimension)
    if centroids is not None:
        marks.add_held(centroids)
    return Compact.of(points, marks)


def ignores_zero_columns(policy: object) -> bool:
    """Whether a policy may be given compact points. Its very class must say so: a subclass may read any column."""
    return bool(vars(type(policy)).get("ignores_zero_columns"))

"""The table's columns behind the coordinates of some points."""

import operator
from bisect import bisect_right
from collections.abc import Sequence
from typing import NamedTuple

from kmeans_engine.plugins.text import shortened
from kmeans_engine.points.point_set import PointSet
from kmeans_engine.preparation.columns import Category, Commonest, Number
from kmeans_engine.preparation.points import encoding_of
from kmeans_engine.runtime.types import Array


class Column(NamedTuple):
    """A column, how it is read back, and which coordinates are its own."""

    name: str
    kind: Number | Category
    span: slice


class Columns:
    """The columns by place. Sparse rows may have millions, so one is described only when it is asked for."""

    def __init__(self, points: PointSet, names: Sequence[object] | None = None) -> None:
        encoding = encoding_of(points)
        self._prepared = [] if encoding is None else list(encoding.spans())
        self._count = len(self._prepared) or points.dimension
        if names is not None and (isinstance(names, str) or len(names) != self._count):
            raise ValueError(
                f"columns={shortened(repr(names))} does not name the points' {self._count} columns; "
                "pass a name for each."
            )
        own_names = points.columns if encoding is None else encoding.names
        self._names = own_names if names is None else list(names)

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, place: int) -> Column:
        if not 0 <= place < self._count:
            raise IndexError(place)
        name = f"column {place}" if self._names is None else str(self._names[place])
        if self._prepared:
            return Column(name, *self._prepared[place])
        return Column(name, Number(name, logged=False, fill=None), slice(place, place + 1))

    def all(self) -> list[Column]:
        return [self[place] for place in range(self._count)]

    def categories(self) -> list[Column]:
        return [self[place] for place, (kind, _) in enumerate(self._prepared) if isinstance(kind, Category)]

    def place_of(self, coordinate: int) -> int:
        """That of the column to which a coordinate belongs."""
        if not self._prepared:
            return coordinate
        return bisect_right(self._prepared, coordinate, key=lambda prepared: prepared[1].start) - 1

    def meaning(self, coordinate: int) -> tuple[Column, str | None]:
        """A coordinate's column, and if that is a category, the value that the coordinate stands for."""
        column = self[self.place_of(coordinate)]
        return column, column.kind.values[coordinate - column.span.start] if isinstance(column.kind, Category) else None

    def read(self, centroid: Array) -> list[float | str]:
        """A number for each column in its own unit; for a category, the commonest value and then its share."""
        if not self._prepared:
            return list(centroid.tolist())
        values: list[float | str] = []
        for kind, span in self._prepared:
            centre = kind.centres(centroid[None, span])[0]
            values += centre if isinstance(centre, Commonest) else [centre]
        return values

    def find(self, argument: str, wanted: str | int) -> Column:
        """The column with this name, or at this place."""
        if not isinstance(wanted, str):
            if not 0 <= operator.index(wanted) < self._count:
                raise ValueError(f"{argument}={wanted} is not a column; pass a name, or 0 to {self._count - 1}.")
            return self[wanted]
        names = [column.name for column in self.all()]
        if wanted not in names:
            raise ValueError(f"{wanted!r} is not a clustered column; choose from {shortened(', '.join(names), 300)}.")
        return self[names.index(wanted)]

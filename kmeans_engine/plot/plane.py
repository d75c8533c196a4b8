"""The plane in which points of any dimension are drawn."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any

import numpy as np

from kmeans_engine.evaluation.axes import PrincipalAxes
from kmeans_engine.plugins.text import shortened
from kmeans_engine.points.local import LocalPoints
from kmeans_engine.preparation.columns import Category
from kmeans_engine.runtime.types import Array
from kmeans_engine.summary.columns import Column, Columns
from kmeans_engine.summary.measure import label_of

_MOST_NAMED = 3  # columns in the name of a principal axis
_LONGEST_NAME = 28
_STRIP = 0.3  # how far a point is moved from the middle of its strip


@dataclass(frozen=True)
class Side:
    """What one axis of the picture shows.

    Attributes:
        read: Where rows lie along it. None gives each cluster a strip.
        mix: For a principal axis, its main columns, as in `more income, age; less debt`.
        values: For a category, which has a strip for each.
        stretchable: Whether an uneven scale would suit it.
    """

    name: str
    read: Callable[[Any], Array] | None
    _: KW_ONLY
    mix: str = ""
    values: Sequence[str] = ()
    stretchable: bool = False

    @property
    def has_strips(self) -> bool:
        return self.read is None or bool(self.values)


class Plane:
    """The columns `x` and `y`; or the table's own if it has one or two; or else the first two principal axes.

    Attributes:
        sides: What runs across, and what runs up.
    """

    def __init__(
        self,
        points: LocalPoints,
        columns: Sequence[object] | None,
        x: str | int | None = None,
        y: str | int | None = None,
    ) -> None:
        if x is None and y is not None:
            raise ValueError(f"y={y!r} needs a column to go across; pass x too, or x alone.")
        table = Columns(points, columns)
        self._points = points
        if x is not None:
            chosen = [table.find("x", x), *([] if y is None else [table.find("y", y)])]
        elif points.metric.embedding is not None:
            chosen = [table[1], table[0]]  # longitude runs across
        else:
            chosen = table.all() if len(table) <= 2 else []
        sides = [_own_side(points, column) for column in chosen] or _principal_sides(points, table)
        self.sides = [*sides, Side("cluster", None)][:2]

    def project(self, centroids: Array) -> Array:
        """Where some centroids go, in order of id: their x, and their y."""
        return self._project(centroids, np.arange(len(centroids)))

    def place(self, labels: Array) -> Array:
        """Where the points go. Those in a strip are spread over its width."""
        parts = self._points.map(lambda block: self._project(block.rows, labels[block.span]))
        points_xy = np.concatenate(list(parts), axis=1)
        rng = np.random.default_rng(0)
        for values, side in zip(points_xy, self.sides, strict=True):
            if side.has_strips:
                values += rng.uniform(-_STRIP, _STRIP, len(values))
        return points_xy

    def _project(self, rows: Any, labels: Array) -> Array:
        return np.array([labels if side.read is None else side.read(rows) for side in self.sides], np.float64)


def _own_side(points: LocalPoints, column: Column) -> Side:
    """A column in its own unit."""
    kind = column.kind

    def coordinates(rows: Any) -> Array:
        own = rows[:, column.span]
        return np.asarray(own if isinstance(own, np.ndarray) else own.toarray(), np.float64)

    if isinstance(kind, Category):
        return Side(column.name, lambda rows: coordinates(rows).argmax(axis=1), values=kind.values)
    if points.metric.embedding is not None:
        return _map_side(points, column)
    name = f"{column.name} (rows at unit length)" if points.metric.spherical else column.name
    if kind.logged:
        return Side(name, lambda rows: np.array(kind.centres(coordinates(rows))), stretchable=True)
    return Side(name, lambda rows: coordinates(rows)[:, 0], stretchable=True)


def _map_side(points: LocalPoints, column: Column) -> Side:
    """Degrees, which run on past 180 if that keeps places together that the date line would part."""
    place = column.span.start
    degrees = points.table()[:, place]
    if place == 1 and np.ptp(degrees % 360) < np.ptp(degrees) / 2:
        return Side(column.name, lambda rows: rows[:, place] % 360)
    return Side(column.name, lambda rows: rows[:, place])


def _principal_sides(points: LocalPoints, table: Columns) -> list[Side]:
    origin, variances, axes = PrincipalAxes.of(points)
    sides = []
    for number, axis in enumerate(axes):
        share = variances[number : number + 1].sum() / (variances.sum() or 1.0)  # a missing variance is zero
        name = f"principal axis {number + 1} ({share:.0%} of variance)"
        sides.append(Side(name, partial(_along, axis * points.scale, origin), mix=_mix(axis, table), stretchable=True))
    return sides


def _along(axis: Array, origin: Array, rows: Any) -> Array:
    if not isinstance(rows, np.ndarray):  # subtracting the origin first would make sparse rows dense
        return np.asarray(rows @ axis - origin @ axis)
    return np.asarray(np.einsum("j,ij->i", axis, rows - origin))


def _mix(axis: Array, table: Columns) -> str:
    """The columns that weigh most in an axis, and at least half as much as the first."""
    heaviest = np.argsort(-np.abs(axis), kind="stable")[:_MOST_NAMED].tolist()
    names: dict[str, list[str]] = {}
    for coordinate in heaviest:
        if abs(axis[coordinate]) >= abs(axis[heaviest[0]]) / 2:
            column, value = table.meaning(coordinate)
            name = shortened(label_of(column.name, value), _LONGEST_NAME)
            names.setdefault("more" if axis[coordinate] > 0 else "less", []).append(name)
    return "; ".join(f"{word} {', '.join(listed)}" for word, listed in names.items())

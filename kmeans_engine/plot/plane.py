"""The plane in which points of any dimension are drawn."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from kmeans_engine.evaluation.axes import PrincipalAxes
from kmeans_engine.plot.canvas import literal
from kmeans_engine.points.point_set import PointSet
from kmeans_engine.runtime.types import Array


class Plane:
    """The points' own columns if they have one or two, and else their first two principal axes.

    Attributes:
        names: What the two axes show.
    """

    def __init__(self, points: PointSet, columns: Sequence[object] | None) -> None:
        d = points.dimension
        if columns is not None and (isinstance(columns, str) or len(columns) != d):
            raise ValueError(f"columns={columns!r} does not name the points' {d} columns; pass a name for each.")
        names = [f"column {j}" for j in range(d)] if columns is None else [str(name) for name in columns]
        self._points, self._origin, self._axes = points, np.zeros(d), np.eye(2, d)
        self.names = [*map(literal, names[:2]), "cluster"][:2]
        if d > 2:
            self._origin, variances, axes = PrincipalAxes.of(points)
            self._axes = axes * points.scale
            for at, axis in enumerate(axes):
                share, main = variances[at : at + 1].sum() / (variances.sum() or 1.0), np.abs(axis).argmax()
                hint = f"\nmostly {literal(names[main][:40])}" if axis[main] ** 2 > 0.5 else ""
                self.names[at] = f"principal axis {at + 1} ({share:.0%} of variance){hint}"

    def place(self, labels: Array, centroids: Array) -> tuple[Array, Array]:
        """Where the points and the centroids go, each as x and y. In one dimension, each cluster gets a strip."""
        spots = np.concatenate(list(self._points.map(lambda block: self._project(block.rows))), axis=1)
        centres = self._project(centroids)
        if self._points.dimension == 1:
            spots[1] = labels + np.random.default_rng(0).uniform(-0.3, 0.3, len(labels))
            centres[1] = np.arange(len(centroids))
        return spots, centres

    def _project(self, rows: Any) -> Array:
        if not isinstance(rows, np.ndarray):  # sparse, which centring would fill in
            return np.asarray(self._axes @ rows.T - self._axes @ self._origin[:, None])
        return np.asarray(np.einsum("aj,ij->ai", self._axes, rows - self._origin))

"""The plane in which points of any dimension are drawn."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from kmeans_engine.evaluation.axes import PrincipalAxes
from kmeans_engine.plot.canvas import literal
from kmeans_engine.points.local import LocalPoints
from kmeans_engine.runtime.types import Array


class Plane:
    """The points' own columns if they have one or two, and else their first two principal axes.

    Attributes:
        names: What the two axes show.
    """

    def __init__(self, points: LocalPoints, columns: Sequence[object] | None) -> None:
        d = points.dimension
        if columns is not None and (isinstance(columns, str) or len(columns) != d):
            raise ValueError(f"columns={columns!r} does not name the points' {d} columns; pass a name for each.")
        headings = [f"column {j}" for j in range(d)] if columns is None else [str(name) for name in columns]
        self._points = points
        if d <= 2:
            self._origin = np.zeros(d)
            self._axes = np.eye(2, d)
            self.names = [literal(headings[0]), literal(headings[1]) if d == 2 else "cluster"]
            return
        self._origin, variances, axes = PrincipalAxes.of(points)
        self._axes = axes * points.scale
        self.names = []
        for number, axis in enumerate(axes):
            share = variances[number : number + 1].sum() / (variances.sum() or 1.0)  # a missing variance is zero
            main_column = np.abs(axis).argmax()
            hint = f"\nmostly {literal(headings[main_column][:40])}" if axis[main_column] ** 2 > 0.5 else ""
            self.names.append(f"principal axis {number + 1} ({share:.0%} of variance){hint}")

    def place(self, labels: Array, centroids: Array) -> tuple[Array, Array]:
        """Where the points and the centroids go, each as x and y. In one dimension, each cluster gets a strip."""
        points_xy = np.concatenate(list(self._points.map(lambda block: self._project(block.rows))), axis=1)
        centroids_xy = self._project(centroids)
        if self._points.dimension == 1:
            points_xy[1] = labels + np.random.default_rng(0).uniform(-0.3, 0.3, len(labels))
            centroids_xy[1] = np.arange(len(centroids))
        return points_xy, centroids_xy

    def _project(self, rows: Any) -> Array:
        if not isinstance(rows, np.ndarray):  # subtracting the origin first would make sparse rows dense
            return np.asarray(self._axes @ rows.T - self._axes @ self._origin[:, None])
        return np.asarray(np.einsum("aj,ij->ai", self._axes, rows - self._origin))

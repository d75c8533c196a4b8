"""Where the centroids went in the course of a fit."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from kmeans_engine.plot.clusters import scatter
from kmeans_engine.plot.plane import Plane
from kmeans_engine.result import ClusteringResult
from kmeans_engine.runtime.wording import counted

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_FADED = 0.3  # the points stay behind the paths


def centroid_paths(
    result: ClusteringResult,
    *,
    columns: Sequence[object] | None = None,
    x: str | int | None = None,
    y: str | int | None = None,
    stretch: bool = True,
    ax: "Axes | None" = None,
) -> "Figure":
    """A `scatter` of a fit with `trace=True`, and each centroid's path: a cross at its start, a dot an iteration."""
    if isinstance(result, ClusteringResult) and result.trace is None:
        raise ValueError("result has no trace of its centroids; fit with `fit(points, trace=True)`.")
    figure = scatter(result, columns=columns, x=x, y=y, stretch=stretch, ax=ax)
    ax = figure.axes[0] if ax is None else ax
    (ax.images or ax.collections[-2:])[0].set_alpha(_FADED)
    plane = Plane(result.points, columns, x, y)
    assert result.trace is not None
    steps = np.array([plane.project(centroids) for centroids in result.trace])  # iteration x side x cluster
    parted = np.concatenate([steps, np.full_like(steps[:1], np.nan)])  # one line, broken between clusters
    size = 3 if len(result.centroids) <= 100 else 1
    across, up = parted.transpose(1, 2, 0).reshape(2, -1)
    ax.plot(across, up, color="black", linewidth=size / 3, marker="o", markersize=0.8 * size, zorder=2.5)
    ax.plot(*steps[0], color="black", linestyle="none", marker="x", markersize=2.5 * size, zorder=2.5)
    key = f"crosses: the start; dots: {counted(len(steps) - 1, 'iteration')}"
    ax.set_title(f"{ax.get_title()}\n{key}", fontsize="medium")
    return figure

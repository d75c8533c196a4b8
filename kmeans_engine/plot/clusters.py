"""Points, coloured by cluster."""

import math
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from kmeans_engine.plot.canvas import new_figure
from kmeans_engine.plot.plane import Plane
from kmeans_engine.result import ClusteringResult
from kmeans_engine.runtime.types import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MOST_PANELS = 36
_MOST_COMPARED = 2048  # clusters that a colour is kept away from, so that the time does not grow with k x k
_MOST_DOTS = 30_000  # more points are drawn as a density
_MOST_NUMBERED = 30  # more centroids are drawn without their ids
_PIXELS = 400  # along each side of a density
_HEX = "1f77b4 ff7f0e 2ca02c d62728 9467bd 8c564b e377c2 bcbd22 17becf 6b7b8c"
_PALETTE = np.array([list(bytes.fromhex(colour)) for colour in _HEX.split()]) / 255


def scatter(result: ClusteringResult, *, columns: Sequence[object] | None = None, ax: "Axes | None" = None) -> "Figure":
    """Draw the fitted points and their centroids, on `ax` or in a new figure. `columns` names the points' columns.

    More than two columns are projected on their principal axes. Many points are drawn as a density, none left out.
    """
    if not isinstance(result, ClusteringResult):
        raise TypeError(f"result is a {type(result).__name__}; pass what a clustering's `fit` returned.")
    plane = Plane(result.points, result.model.columns if columns is None else columns)
    ax = new_figure(7, 5.5).add_subplot() if ax is None else ax
    points_xy, centroids_xy = plane.place(result.labels, result.centroids)
    limits = np.array([_limits(values) for values in points_xy])
    colours = _colours(centroids_xy)
    shown = _within(points_xy, limits)
    points_xy = points_xy[:, shown]
    labels = result.labels[shown]
    if len(labels) <= _MOST_DOTS:
        size = float(np.clip(20_000 / len(labels), 2, 24))
        ax.scatter(points_xy[0], points_xy[1], s=size, c=colours[labels], alpha=0.7, linewidths=0, rasterized=size < 4)
    else:
        ax.imshow(
            _density(points_xy, labels, colours, limits), extent=tuple(limits.flat), origin="lower", aspect="auto"
        )
    _draw_centroids(ax, centroids_xy, colours)
    title = f"k = {len(colours):,}, cost {result.cost:.4g}"
    if not shown.all():
        hidden_points = np.count_nonzero(~shown)
        hidden_centroids = np.count_nonzero(~_within(centroids_xy, limits))
        title += f"\nout of view: {hidden_points:,} of the points, {hidden_centroids} of the centroids"
    ax.set_title(title, fontsize="medium")
    ax.set(xlim=limits[0], ylim=limits[1], xlabel=plane.names[0], ylabel=plane.names[1])
    ax.locator_params(nbins=6)
    if result.centroids.shape[1] == 1:
        ax.locator_params(axis="y", integer=True, min_n_ticks=1)
    return ax.figure.figure


def side_by_side(results: Iterable[ClusteringResult], *, columns: Sequence[object] | None = None) -> "Figure":
    """A `scatter` of each result. Those of the same points get the same view."""
    results = list(results)
    if not 1 <= len(results) <= MOST_PANELS:
        raise ValueError(f"results has {len(results)} clusterings; pass from 1 to {MOST_PANELS}.")
    across = len(results) if len(results) <= 3 else math.ceil(math.sqrt(len(results)))
    down = math.ceil(len(results) / across)
    figure = new_figure(5.2 * across, 4.4 * down)
    for number, result in enumerate(results, 1):
        scatter(result, columns=columns, ax=figure.add_subplot(down, across, number))
    return figure


def _limits(values: Array) -> tuple[float, float]:
    """The whole range, unless a few far values would squeeze all the others into a corner."""
    lowest, low, high, highest = np.quantile(values, [0, 0.002, 0.998, 1], method="nearest")
    if 0 < 3 * (high - low) < highest - lowest:
        lowest = max(lowest, low - (high - low) / 4)
        highest = min(highest, high + (high - low) / 4)
    margin = max(0.03 * (highest - lowest), 1e-12 * abs(lowest)) or 1.0
    return lowest - margin, highest + margin


def _within(points_xy: Array, limits: Array) -> Array:
    return np.asarray(((points_xy >= limits[:, :1]) & (points_xy <= limits[:, 1:])).all(axis=0))


def _colours(centroids_xy: Array) -> Array:
    """A colour for each cluster. Once every colour is in use, a cluster takes the one that is used farthest from it."""
    spread = np.ptp(centroids_xy, axis=1, keepdims=True)
    x, y = centroids_xy / np.where(spread > 0, spread, 1.0)
    nearest_use = np.full((len(_PALETTE), len(x)), np.inf)  # squared distance, by colour and cluster
    chosen = []
    for cluster in range(len(x)):
        colour = nearest_use[:, cluster].argmax()
        chosen.append(colour)
        later = slice(cluster, cluster + _MOST_COMPARED)
        squares = (x[later] - x[cluster]) ** 2 + (y[later] - y[cluster]) ** 2
        np.minimum(nearest_use[colour, later], squares, out=nearest_use[colour, later])
    return np.asarray(_PALETTE[chosen])


def _density(points_xy: Array, labels: Array, colours: Array, limits: Array) -> Array:
    """An RGBA image: each pixel has its points' mean colour, and is more opaque the more of them there are."""
    x, y = np.minimum((points_xy - limits[:, :1]) / np.diff(limits) * _PIXELS, _PIXELS - 1).astype(np.int64)
    pixels = y * _PIXELS + x
    counts = np.bincount(pixels, minlength=_PIXELS**2)
    channels = [np.bincount(pixels, channel[labels], _PIXELS**2) / np.maximum(counts, 1) for channel in colours.T]
    opacity = np.where(counts > 0, 0.35 + 0.65 * np.log1p(counts) / np.log1p(np.quantile(counts[counts > 0], 0.99)), 0)
    return np.stack([*channels, opacity], axis=1).clip(0, 1).reshape(_PIXELS, _PIXELS, 4)


def _draw_centroids(ax: "Axes", centroids_xy: Array, colours: Array) -> None:
    """Draw the centroids: with their ids if they are few, and else as dots."""
    x, y = centroids_xy
    if len(colours) > _MOST_NUMBERED:
        ax.scatter(x, y, s=min(20, 2000 / len(colours)), c="black", edgecolors="white", linewidths=0.4, zorder=3)
        return
    ax.scatter(x, y, s=130, c="white", edgecolors=list(0.6 * colours), linewidths=1.3, alpha=0.9, zorder=3)
    for cluster, position in enumerate(zip(x, y, strict=True)):
        ax.annotate(str(cluster), position, ha="center", va="center_baseline", fontsize=7, zorder=4)

"""Points, coloured by cluster."""

import math
import textwrap
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from kmeans_engine.plot.canvas import MOST_PANELS, literal, new_figure
from kmeans_engine.plot.colours import PALETTE, colours_of
from kmeans_engine.plot.plane import Plane, Side
from kmeans_engine.plot.ruler import Ruler
from kmeans_engine.plugins.text import shortened
from kmeans_engine.result import ClusteringResult
from kmeans_engine.runtime.types import Array
from kmeans_engine.runtime.wording import counted

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MOST_NUMBERED = len(PALETTE)
"""More centroids are drawn without their ids, and so without a legend."""

_MOST_DOTS = 30_000  # more points are drawn as a density
_MOST_TICKED_VALUES = 20
_PIXELS = 400  # along each side of a density
_LEGEND_LINES = 15  # in each of its columns
_LONGEST_NAME = 30
_LETTERS_AN_INCH = 14


class View(NamedTuple):
    """What a picture hides, and whether each of its two scales is uneven."""

    hidden_points: int
    hidden_centroids: int
    stretched: list[bool]


def scatter(
    result: ClusteringResult,
    *,
    columns: Sequence[object] | None = None,
    x: str | int | None = None,
    y: str | int | None = None,
    stretch: bool = True,
    ax: "Axes | None" = None,
) -> "Figure":
    """Draw the fitted points and their centroids, on `ax` or in a new figure. `columns` names the points' columns.

    `x` and `y` choose two columns, by name or place; `x` alone gives each cluster a strip. Otherwise more than two
    columns are projected on their principal axes. With `stretch`, an axis of skewed values gets an uneven scale.
    Many points are drawn as a density, none left out.
    """
    _check(result)
    plane = Plane(result.points, columns, x, y)
    ax = new_figure(7 + _legend_inches(result), 5.5).add_subplot() if ax is None else ax
    view = draw_clusters(ax, result, plane, stretch=stretch)
    title = f"k = {len(result.sizes):,}, cost {result.cost:.4g}"
    if len(result.sizes) > MOST_NUMBERED:
        title += f", {result.sizes.min():,} to {result.sizes.max():,} rows each"
    else:
        _draw_legend(ax, result)
    if view.hidden_points:
        title += f"\nout of view: {view.hidden_points:,} of the points, {view.hidden_centroids} of the centroids"
    ax.set_title(title, fontsize="medium")
    ax.set_xlabel(_label(plane.sides[0], view.stretched[0]))
    ax.set_ylabel(_label(plane.sides[1], view.stretched[1]))
    return ax.figure.figure


def side_by_side(
    results: Iterable[ClusteringResult],
    *,
    columns: Sequence[object] | None = None,
    x: str | int | None = None,
    y: str | int | None = None,
    stretch: bool = True,
) -> "Figure":
    """A `scatter` of each result. Those of the same points get the same view."""
    results = list(results)
    if not 1 <= len(results) <= MOST_PANELS:
        raise ValueError(f"results has {len(results)} clusterings; pass from 1 to {MOST_PANELS}.")
    for result in results:
        _check(result)
    across = len(results) if len(results) <= 3 else math.ceil(math.sqrt(len(results)))
    down = math.ceil(len(results) / across)
    figure = new_figure((5.2 + max(map(_legend_inches, results))) * across, 4.8 * down)
    for number, result in enumerate(results, 1):
        scatter(result, columns=columns, x=x, y=y, stretch=stretch, ax=figure.add_subplot(down, across, number))
    return figure


def draw_clusters(ax: "Axes", result: ClusteringResult, plane: Plane, *, stretch: bool = True) -> View:
    """The points, the centroids and the scales, with no words around them."""
    points_xy = plane.place(result.labels)
    centroids_xy = plane.project(result.centroids)
    rulers = [
        Ruler.of(values, stretch=stretch and side.stretchable)
        for values, side in zip(points_xy, plane.sides, strict=True)
    ]
    fractions = _fractions(rulers, points_xy)
    centroid_fractions = _fractions(rulers, centroids_xy)
    colours = colours_of(centroid_fractions)
    shown = _in_view(fractions)
    labels = result.labels[shown]
    if len(labels) <= _MOST_DOTS:
        size = float(np.clip(30_000 / len(labels), 2, 24))
        x, y = points_xy[:, shown]
        ax.scatter(x, y, s=size, c=colours[labels], alpha=0.7, linewidths=0, rasterized=size < 4)
    else:
        image = _density(fractions[:, shown], labels, colours)
        ax.imshow(image, extent=(0, 1, 0, 1), transform=ax.transAxes, origin="lower", aspect="auto")
    _draw_centroids(ax, centroids_xy, colours)
    for letter, ruler, side in zip("xy", rulers, plane.sides, strict=True):
        _set_scale(ax, letter, ruler, side)
    hidden_centroids = np.count_nonzero(~_in_view(centroid_fractions))
    return View(len(shown) - len(labels), int(hidden_centroids), [ruler.width is not None for ruler in rulers])


def _check(result: ClusteringResult) -> None:
    if not isinstance(result, ClusteringResult):
        raise TypeError(f"result is a {type(result).__name__}; pass what a clustering's `fit` returned.")


def _fractions(rulers: Sequence[Ruler], xy: Array) -> Array:
    return np.array([ruler.fractions(values) for ruler, values in zip(rulers, xy, strict=True)])


def _in_view(fractions: Array) -> Array:
    return np.asarray(((fractions >= 0) & (fractions <= 1)).all(axis=0))


def _set_scale(ax: "Axes", letter: str, ruler: Ruler, side: Side) -> None:
    axis = ax.xaxis if letter == "x" else ax.yaxis
    if ruler.width is not None:
        getattr(ax, f"set_{letter}scale")("function", functions=(ruler.to_lengths, ruler.to_values))
        axis.set_ticks(ruler.ticks())
        axis.set_major_formatter("{x:,.12g}")
    elif side.values:
        names = [literal(shortened(value, _LONGEST_NAME)) for value in side.values[:_MOST_TICKED_VALUES]]
        axis.set_ticks(range(len(names)), names, rotation=30 if letter == "x" and len(names) > 4 else 0)
    elif side.has_strips:
        ax.locator_params(axis=letter, nbins=10, integer=True, min_n_ticks=1)  # type: ignore[arg-type]
    else:
        ax.locator_params(axis=letter, nbins=6)  # type: ignore[arg-type]
    ax.set(**{f"{letter}lim": (ruler.low, ruler.high)})


def _label(side: Side, stretched: bool) -> str:
    name = shortened(side.name) + (", uneven scale" if stretched else "")
    return literal("\n".join([name, *textwrap.wrap(side.mix, 56)]))


def _density(fractions: Array, labels: Array, colours: Array) -> Array:
    """An RGBA image: each pixel has its points' mean colour, and is more opaque the more of them there are."""
    x, y = np.minimum(fractions * _PIXELS, _PIXELS - 1).astype(np.int64)
    pixels = y * _PIXELS + x
    counts = np.bincount(pixels, minlength=_PIXELS**2)
    channels = [np.bincount(pixels, channel[labels], _PIXELS**2) / np.maximum(counts, 1) for channel in colours.T]
    opacity = np.where(counts > 0, 0.35 + 0.65 * np.log1p(counts) / np.log1p(np.quantile(counts[counts > 0], 0.99)), 0)
    return np.stack([*channels, opacity], axis=1).clip(0, 1).reshape(_PIXELS, _PIXELS, 4)


def _draw_centroids(ax: "Axes", centroids_xy: Array, colours: Array) -> None:
    """Draw the centroids: with their ids if they are few, and else as dots."""
    x, y = centroids_xy
    if len(colours) > MOST_NUMBERED:
        ax.scatter(x, y, s=min(20, 2000 / len(colours)), c="black", edgecolors="white", linewidths=0.4, zorder=3)
        return
    ax.scatter(x, y, s=130, c="white", edgecolors=list(0.6 * colours), linewidths=1.3, alpha=0.9, zorder=3)
    for cluster, position in enumerate(zip(x, y, strict=True)):
        ax.annotate(str(cluster), position, ha="center", va="center_baseline", fontsize=7, zorder=4)


def _legend_lines(result: ClusteringResult) -> list[str]:
    """Each cluster's id, name and rows."""
    lines = []
    for cluster, size in enumerate(result.sizes[:MOST_NUMBERED].tolist()):
        name = "" if result.names is None else f" {shortened(result.names[cluster], _LONGEST_NAME)}"
        lines.append(f"{cluster}{name}: {counted(size, 'row')}")
    return lines


def _legend_inches(result: ClusteringResult) -> float:
    if len(result.sizes) > MOST_NUMBERED:
        return 0.0
    lines = _legend_lines(result)
    return math.ceil(len(lines) / _LEGEND_LINES) * (0.4 + max(map(len, lines)) / _LETTERS_AN_INCH)


def _draw_legend(ax: "Axes", result: ClusteringResult) -> None:
    from matplotlib.lines import Line2D

    lines = _legend_lines(result)
    ax.legend(
        [Line2D([], [], color=colour, marker="o", linestyle="none") for colour in PALETTE[: len(lines)]],
        list(map(literal, lines)),
        loc="upper left",
        bbox_to_anchor=(1, 1),
        ncols=math.ceil(len(lines) / _LEGEND_LINES),
        frameon=False,
        fontsize="small",
        handletextpad=0.1,
        columnspacing=0.6,
    )

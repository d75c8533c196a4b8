"""Pictures of studies. Each takes any of a study's records, in a list or a frame."""

import itertools
import math
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from kmeans_engine.evaluation.comparisons.records import Comparison
from kmeans_engine.evaluation.comparisons.summaries import by_seed, estimate
from kmeans_engine.plot.canvas import MOST_PANELS, literal, new_figure
from kmeans_engine.plugins.text import shortened

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_CONFIDENCE = 0.95
_GREY = "0.45"
_EFFORTS = {"seconds": ("time (ms)", 1000), "evaluations": ("distances worked out", 1), "iterations": ("iterations", 1)}

Row = dict[str, Any]


class _Series(NamedTuple):
    """The records of one rule or policy in one panel."""

    rows: list[Row]
    style: dict[str, Any]


class _Chart(NamedTuple):
    """`key` has the words and the style of each kind of mark, beside those of the rules or policies."""

    x_label: str
    draw: Callable[["Axes", list[_Series]], None]
    key: dict[str, dict[str, Any]]


def convergence_curves(records: Any, *, ax: "Axes | None" = None) -> "Figure":
    """Each fit's cost at each iteration, with a mark where each rule stops it, or where each policy's fit ends.

    Each data set and k has a panel, unless all go on `ax`.
    """
    rows = _rows(records)
    of_rules = _of_rules(rows)
    lowest = _lowest(rows, lambda row: row["curve"][-1])

    def curve(row: Row) -> Any:
        return _percent_above(np.array(row["curve"]), row["curve"][-1] if of_rules else lowest[_case(row)])

    def draw(ax: "Axes", series: list[_Series]) -> None:
        fits = {(*_case(row), row["policy"], row["seed"]): (row, style) for rows, style in series for row in rows}
        for row, style in fits.values():  # the rules share one curve
            colour = "0.7" if of_rules else style["color"]
            ax.plot(np.arange(1, len(row["curve"]) + 1), curve(row), linewidth=1, color=colour, alpha=0.7, zorder=1)
        for rows, style in series:
            marks = [(row["iterations"], curve(row)[row["iterations"] - 1]) for row in rows if row.get("fired", True)]
            ax.plot(*np.reshape(marks, (-1, 2)).T, fillstyle="none", markersize=8, **style)
        ax.locator_params("x", integer=True)

    key: dict[str, dict[str, Any]] = {
        "one seed's fit": {"linewidth": 1},
        "where it stops": {"marker": "o", "fillstyle": "none", "linestyle": "none"},
    }
    return _figure(rows, _Chart("iteration", draw, key), ax)


def cost_against_time(records: Any, *, effort: str = "seconds", ax: "Axes | None" = None) -> "Figure":
    """The cost and time of each fit, faintly, and for each rule or policy the means, with confidence intervals.

    `effort` may also be "evaluations" or "iterations". Each data set and k has a panel, unless all go on `ax`.
    """
    if effort not in _EFFORTS:
        raise ValueError(f"effort={effort!r} is not a measure of it; pass one of {', '.join(_EFFORTS)}.")
    x_label, factor = _EFFORTS[effort]
    rows = _rows(records)
    of_rules = _of_rules(rows)
    lowest = _lowest(rows, lambda row: row["cost"])
    for row in rows:
        row["x"] = factor * row[effort]
        row["y"] = 100 * row["excess_cost"] if of_rules else float(_percent_above(row["cost"], lowest[_case(row)]))

    def draw(ax: "Axes", series: list[_Series]) -> None:
        for rows, style in series:
            ax.plot([row["x"] for row in rows], [row["y"] for row in rows], markersize=4, alpha=0.3, **style)
            x, y = (estimate(by_seed(rows), name, _CONFIDENCE) for name in "xy")
            bars: dict[str, Any] = style | {"clip_on": True, "elinewidth": 1, "capsize": 2}
            ax.errorbar(x.mean, y.mean, xerr=x.margin, yerr=y.margin, markersize=0, **bars)
            ax.plot(x.mean, y.mean, markersize=8, zorder=3, **style)
        ax.set_xlim(left=0)
        ax.ticklabel_format(axis="x", scilimits=(-3, 4))

    key: dict[str, dict[str, Any]] = {
        "one fit": {"marker": "o", "markersize": 4, "alpha": 0.3, "linestyle": "none"},
        f"mean, with its {_CONFIDENCE:.0%} confidence interval": {"marker": "o", "markersize": 8, "linewidth": 1},
    }
    return _figure(rows, _Chart(x_label, draw, key), ax)


def _rows(records: Any) -> list[Row]:
    comparison: Comparison[Any] = Comparison(records)
    if not (rows := [dict(vars(record)) for record in comparison]):
        raise ValueError("records is empty; pass some of those that a study returned.")
    return rows


def _of_rules(rows: list[Row]) -> bool:
    return all("rule" in row for row in rows)


def _case(row: Row) -> tuple[str, int]:
    return row["dataset"], row["k"]


def _grouped(rows: list[Row], key: Callable[[Row], Any]) -> dict[Any, list[Row]]:
    groups: dict[Any, list[Row]] = {}
    for row in rows:
        groups.setdefault(key(row), []).append(row)
    return groups


def _lowest(rows: list[Row], cost: Callable[[Row], float]) -> dict[tuple[str, int], float]:
    return {case: min(map(cost, own)) for case, own in _grouped(rows, _case).items()}


def _percent_above(costs: Any, lowest: float) -> Any:
    return 100 * (costs - lowest) / lowest if lowest else np.where(costs, np.inf, 0.0)


def _styles() -> Iterator[dict[str, Any]]:
    """Ten colours and seven shapes, so that seventy labels all differ."""
    for number, marker in enumerate(itertools.cycle("os^DvPX")):
        yield {"color": f"C{number % 10}", "marker": marker, "linestyle": "none", "clip_on": False, "in_layout": False}


def _figure(rows: list[Row], chart: _Chart, ax: "Axes | None") -> "Figure":
    several_policies = len({row["policy"] for row in rows}) > 1

    def name(row: Row) -> tuple[str, ...]:
        if "rule" not in row:
            return (row["policy"],)
        return (row["policy"], row["rule"]) if several_policies else (row["rule"],)

    named = _grouped(rows, name)
    styles = dict(zip(named, _styles(), strict=False))
    cases = _grouped(rows, _case)
    panels = list(cases.values()) if ax is None else [rows]
    axes = _new_panels(len(panels), len(named) + len(chart.key)) if ax is None else [ax]
    for own_ax, own in zip(axes, panels, strict=True):
        chart.draw(own_ax, [_Series(group, styles[label]) for label, group in _grouped(own, name).items()])
        _finish(own_ax, chart.x_label, _of_rules(rows))
        if len(panels) > 1:
            own_ax.set_title(literal(f"{shortened(str(own[0]['dataset']), 40)}, k = {own[0]['k']}"), fontsize="medium")
    marks = [(_label(label, own), styles[label]) for label, own in named.items()]
    _add_key([*marks, *((words, style | {"color": _GREY}) for words, style in chart.key.items())], axes[0], ax is None)
    return axes[0].figure.figure


def _new_panels(count: int, key_lines: int) -> list["Axes"]:
    if count > MOST_PANELS:
        raise ValueError(f"records has {count} data sets and ks, but {MOST_PANELS} panels fit; pass fewer, or an ax.")
    across = math.ceil(math.sqrt(count))
    down = math.ceil(count / across)
    figure = new_figure(max(8, 4 * across), max(4.5, 3.2 * down) + 0.2 * key_lines)
    return [figure.add_subplot(down, across, number + 1) for number in range(count)]


def _finish(ax: "Axes", x_label: str, of_rules: bool) -> None:
    ax.set(xlabel=x_label, ylabel=f"cost above {'full convergence' if of_rules else 'the best fit'} (%)")
    linear_below = 0.001 if of_rules else 1  # a scale that is logarithmic throughout cannot show zero
    if ax.get_ylim()[1] >= 10 * linear_below:  # under a decade, a logarithmic axis has too few ticks
        ax.set_yscale("symlog", linthresh=linear_below, linscale=0.5)
        ax.yaxis.set_major_formatter("{x:g}")
        ax.set_ylim(top=1.5 * ax.get_ylim()[1])
    ax.set_ylim(bottom=0)
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(alpha=0.25)


def _label(name: tuple[str, ...], rows: list[Row]) -> str:
    fired = any(row.get("fired", True) for row in rows)
    return literal(", ".join(shortened(str(part)) for part in name)) + ("" if fired else " (never fired)")


def _add_key(marks: list[tuple[str, dict[str, Any]]], ax: "Axes", below: bool) -> None:
    """Below the panels of our own figure, or else inside the user's axes."""
    from matplotlib.lines import Line2D

    labels = [label for label, _ in marks]
    handles = [Line2D([], [], **style) for _, style in marks]
    if below:
        columns = 2 if max(map(len, labels)) < 50 else 1
        ax.figure.legend(handles, labels, loc="outside lower center", frameon=False, ncols=columns)
    else:
        ax.legend(handles, labels, fontsize="small")

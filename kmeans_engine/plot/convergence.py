"""Pictures of comparisons between stopping rules, or between policies."""

import itertools
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from kmeans_engine.evaluation.comparisons.criteria import CONVERGED
from kmeans_engine.evaluation.comparisons.records import Comparison, CriterionRecord
from kmeans_engine.plot.canvas import literal, new_figure
from kmeans_engine.plugins.text import shortened
from kmeans_engine.runtime.types import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def convergence_curves(comparison: Comparison[Any]) -> "Figure":
    """Each fit's cost at each iteration, with a mark where each rule stops it, or where each policy's fit ends."""
    figure, ax = _new_chart(comparison, "iteration")
    of_rules = _compares_rules(comparison)
    lowest = min(record.cost for record in comparison)

    def curve(label: str, seed: int) -> Array:
        costs = np.array([iteration.cost for iteration in comparison.histories[label, seed]])
        return _percent_above(costs, costs[-1] if of_rules and label == CONVERGED else lowest)

    def draw(costs: Array, **style: Any) -> None:
        ax.plot(np.arange(1, len(costs) + 1), costs, linewidth=1, **style)

    if of_rules:  # the rules share one curve for each seed
        for label, seed in comparison.histories:
            draw(curve(label, seed), color="0.7", zorder=1)
    handles = []
    for (label, records), style in zip(comparison.groups().items(), _styles(), strict=False):
        marks = []
        for record in records:
            if not of_rules:
                costs = curve(label, record.seed)
                draw(costs, color=style["color"], alpha=0.6)
                marks.append((len(costs), costs[-1]))
            elif record.fired:
                marks.append((record.iterations, curve(CONVERGED, record.seed)[record.iterations - 1]))
        handles += ax.plot(*np.reshape(marks, (-1, 2)).T, fillstyle="none", markersize=8, **style)
    ax.locator_params("x", integer=True)
    return _finished(figure, ax, handles, comparison)


def cost_against_time(comparison: Comparison[Any]) -> "Figure":
    """The cost and time of each fit, faintly, and the mean for each rule or policy."""
    figure, ax = _new_chart(comparison, "time (ms)")
    lowest = min(record.cost for record in comparison)
    handles = []
    for records, style in zip(comparison.groups().values(), _styles(), strict=False):
        times = [1000 * record.seconds for record in records]
        if _compares_rules(comparison):
            costs = [100 * record.excess_cost for record in records]
        else:
            costs = [_percent_above(record.cost, lowest) for record in records]
        ax.plot(times, costs, markersize=4, alpha=0.35, **style)
        handles += ax.plot(np.mean(times), np.mean(costs), markersize=9, **style)
    ax.set_xlim(left=0)
    return _finished(figure, ax, handles, comparison)


def _compares_rules(comparison: Comparison[Any]) -> bool:
    return isinstance(comparison[0], CriterionRecord)


def _percent_above(costs: Any, lowest: float) -> Any:
    return 100 * (costs - lowest) / lowest if lowest else np.where(costs, np.inf, 0.0)


def _styles() -> Iterator[dict[str, Any]]:
    """Ten colours and seven shapes, so that seventy labels all differ."""
    for number, marker in enumerate(itertools.cycle("os^DvPX")):
        yield {"color": f"C{number % 10}", "marker": marker, "linestyle": "none", "clip_on": False, "in_layout": False}


def _new_chart(comparison: Comparison[Any], x_label: str) -> tuple["Figure", "Axes"]:
    if not isinstance(comparison, Comparison) or not comparison:
        raise TypeError("comparison holds no comparison; pass what compare_criteria or compare_policies returned.")
    figure = new_figure(8, 4.5 + 0.2 * len(comparison.groups()))
    ax = figure.subplots()
    baseline = "full convergence" if _compares_rules(comparison) else "the best fit"
    ax.set(xlabel=x_label, ylabel=f"cost above {baseline} (%)")
    linear_below = (
        0.001 if _compares_rules(comparison) else 1
    )  # a scale that is logarithmic throughout cannot show zero
    ax.set_yscale("symlog", linthresh=linear_below, linscale=0.5)
    ax.yaxis.set_major_formatter("{x:g}")
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(alpha=0.25)
    return figure, ax


def _finished(figure: "Figure", ax: "Axes", handles: list[Any], comparison: Comparison[Any]) -> "Figure":
    """The figure, with its legend and its final scale of costs."""
    labels = []
    for label, records in comparison.groups().items():
        fired = not _compares_rules(comparison) or any(record.fired for record in records)
        labels.append(literal(shortened(label)) + ("" if fired else " (never fired)"))
    if ax.get_ylim()[1] < 10 * ax.yaxis.get_transform().linthresh:  # type: ignore[attr-defined]
        ax.set_yscale("linear")  # under a decade, a logarithmic axis has too few ticks
    ax.set_ylim(bottom=0)
    columns = 2 if max(map(len, labels)) < 45 else 1
    figure.legend(handles, labels, loc="outside lower center", frameon=False, ncols=columns)
    return figure

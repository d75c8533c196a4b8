"""Pictures of comparisons between stopping rules, or between policies."""

import itertools
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from kmeans_engine.evaluation.comparisons.criteria import CONVERGED
from kmeans_engine.evaluation.comparisons.records import Comparison, CriterionRecord
from kmeans_engine.plot.canvas import literal, new_figure
from kmeans_engine.plugins.text import shortened

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def convergence_curves(comparison: Comparison[Any]) -> "Figure":
    """Each fit's cost at each iteration, with a mark where each rule stops it, or where each policy's fit ends."""
    figure, axes = _axes(comparison, "iteration")
    lowest, handles = min(record.cost for record in comparison), []

    def curve(label: str, seed: int) -> Any:
        costs = np.array([iteration.cost for iteration in comparison.histories[label, seed]])
        return _percent_above(costs, costs[-1] if label == CONVERGED and _of_rules(comparison) else lowest)

    if _of_rules(comparison):
        for key in comparison.histories:
            axes.plot(np.arange(1, len(costs := curve(*key)) + 1), costs, color="0.7", linewidth=1, zorder=1)
    for (label, records), style in zip(comparison.groups().items(), _styles(), strict=False):
        if _of_rules(comparison):
            marks = [(r.iterations, curve(CONVERGED, r.seed)[r.iterations - 1]) for r in records if r.fired]
        else:
            curves = [curve(label, record.seed) for record in records]
            marks = [(len(costs), costs[-1]) for costs in curves]
            for costs in curves:
                axes.plot(np.arange(1, len(costs) + 1), costs, color=style["color"], linewidth=1, alpha=0.6)
        handles += axes.plot(*np.reshape(marks, (-1, 2)).T, fillstyle="none", markersize=8, **style)
    axes.locator_params("x", integer=True)
    return _finished(figure, axes, handles, comparison)


def cost_against_time(comparison: Comparison[Any]) -> "Figure":
    """The cost and time of each fit, faintly, and the mean for each rule or policy."""
    figure, axes = _axes(comparison, "time (ms)")
    lowest, handles = min(record.cost for record in comparison), []
    for records, style in zip(comparison.groups().values(), _styles(), strict=False):
        times = [1000 * record.seconds for record in records]
        costs = [100 * r.excess_cost if _of_rules(comparison) else _percent_above(r.cost, lowest) for r in records]
        axes.plot(times, costs, markersize=4, alpha=0.35, **style)
        handles += axes.plot(np.mean(times), np.mean(costs), markersize=9, **style)
    axes.set_xlim(left=0)
    return _finished(figure, axes, handles, comparison)


def _of_rules(comparison: Comparison[Any]) -> bool:
    return isinstance(comparison[0], CriterionRecord)


def _percent_above(costs: Any, lowest: float) -> Any:
    return 100 * (costs - lowest) / lowest if lowest else np.where(costs, np.inf, 0.0)


def _styles() -> Iterator[dict[str, Any]]:
    """Ten colours and seven shapes, so that seventy labels all differ."""
    for number, marker in enumerate(itertools.cycle("os^DvPX")):
        yield {"color": f"C{number % 10}", "marker": marker, "linestyle": "none", "clip_on": False, "in_layout": False}


def _axes(comparison: Comparison[Any], across: str) -> tuple["Figure", "Axes"]:
    if not isinstance(comparison, Comparison) or not comparison:
        raise TypeError("comparison holds no comparison; pass what compare_criteria or compare_policies returned.")
    figure = new_figure(8, 4.5 + 0.2 * len(comparison.groups()))
    axes = figure.subplots()
    baseline = "full convergence" if _of_rules(comparison) else "the best fit"
    axes.set(xlabel=across, ylabel=f"cost above {baseline} (%)")
    axes.set_yscale("symlog", linthresh=0.001 if _of_rules(comparison) else 1, linscale=0.5)  # it must show zero
    axes.yaxis.set_major_formatter("{x:g}")
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    return figure, axes


def _finished(figure: "Figure", axes: "Axes", handles: list[Any], comparison: Comparison[Any]) -> "Figure":
    labels = [
        literal(shortened(label)) + ("" if any(getattr(r, "fired", True) for r in records) else " (never fired)")
        for label, records in comparison.groups().items()
    ]
    if axes.get_ylim()[1] < 10 * axes.yaxis.get_transform().linthresh:  # type: ignore[attr-defined]
        axes.set_yscale("linear")  # under a decade, a logarithmic axis has too few ticks
    axes.set_ylim(bottom=0)
    figure.legend(handles, labels, loc="outside lower center", frameon=False, ncols=1 + (max(map(len, labels)) < 45))
    return figure

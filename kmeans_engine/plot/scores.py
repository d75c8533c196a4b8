"""The scores of a sweep over k."""

import math
from typing import TYPE_CHECKING

from kmeans_engine.evaluation.choosing import KChoice
from kmeans_engine.plot.canvas import new_figure

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_TITLES = {
    "cost": "Cost (look for a bend)",
    "silhouette": "Silhouette (higher is better)",
    "calinski_harabasz": "Calinski-Harabasz (higher is better)",
    "davies_bouldin": "Davies-Bouldin (lower is better)",
}


def scores_against_k(choice: KChoice) -> "Figure":
    """The cost and the scores of `choose_k`, with its shortlist marked and its verdict as the title."""
    if not isinstance(choice, KChoice):
        raise TypeError(f"choice is a {type(choice).__name__}; pass what `choose_k` returned.")
    scores = {name: [getattr(record, name) for record in choice.records] for name in _TITLES}
    if math.isnan(choice.records[-1].davies_bouldin):  # the metric has no means
        del scores["calinski_harabasz"], scores["davies_bouldin"]
    figure = new_figure(9, 1.5 * len(scores))
    ks = [record.k for record in choice.records]
    figure.suptitle(choice.verdict)
    for ax, (name, values) in zip(figure.subplots(len(scores) // 2, 2, sharex=True).flat, scores.items(), strict=True):
        ax.plot(ks, values, marker="o", markersize=3 if len(ks) <= 60 else 0)
        ax.axvline(choice.k, color="C3" if choice.beats_noise else "0.5", linestyle="--", linewidth=1)
        for k in choice.shortlist[1:]:
            ax.axvline(k, color="0.5", linestyle=":", linewidth=1)
        ax.set_title(_TITLES[name], fontsize="medium")
        ax.set_xlabel("k" if ax.get_subplotspec().is_last_row() else "")
        ax.locator_params(axis="x", integer=True)
        ax.grid(alpha=0.25)
        if name == "cost" and 0 < 20 * min(values) < max(values):
            ax.set_yscale("log")
    return figure

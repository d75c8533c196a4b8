"""The scores of a sweep over k."""

from typing import TYPE_CHECKING

from kmeans_engine.evaluation.choosing import KChoice
from kmeans_engine.plot.canvas import new_figure

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_TITLES = {
    "cost": "Cost (look for a bend)",
    "silhouette": "Squared silhouette (higher is better)",
    "calinski_harabasz": "Calinski-Harabasz (higher is better)",
    "davies_bouldin": "Davies-Bouldin (lower is better)",
}


def scores_against_k(choice: KChoice) -> "Figure":
    """The cost and the three scores of `choose_k`, with the recommended k marked and the verdict as the title."""
    if not isinstance(choice, KChoice):
        raise TypeError(f"choice is a {type(choice).__name__}; pass what `choose_k` returned.")
    figure = new_figure(9, 6)
    ks = [record.k for record in choice.records]
    figure.suptitle(choice.verdict)
    for ax, (name, title) in zip(figure.subplots(2, 2, sharex=True).flat, _TITLES.items(), strict=True):
        values = [getattr(record, name) for record in choice.records]
        ax.plot(ks, values, marker="o", markersize=3 if len(ks) <= 60 else 0)
        ax.axvline(choice.k, color="C3" if choice.clear else "0.5", linestyle="--", linewidth=1)
        ax.set_title(title, fontsize="medium")
        ax.set_xlabel("k" if ax.get_subplotspec().is_last_row() else "")
        ax.locator_params(axis="x", integer=True)
        ax.grid(alpha=0.25)
        if name == "cost" and 0 < 20 * min(values) < max(values):
            ax.set_yscale("log")
    return figure

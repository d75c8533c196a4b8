"""The study of docs/stopping.md: what each rule gives up, and what judging them all adds to a fit.

Run it as `python -m benchmarks.stopping [FOLDER] [--store PATH] [--plot PATH]`.
"""

from argparse import ArgumentParser
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn import datasets

from benchmarks.cases import PUBLIC_KS, Case, in_folder, shipped
from benchmarks.timing import OURS, race
from kmeans_engine import Comparison, KMeansClustering, compare_criteria, plot, run_study
from kmeans_engine.clustering import DEFAULT_STOP
from kmeans_engine.plot.canvas import new_figure

SEEDS = 10
DEFAULT = "the default"
CONVERGED = "unchanged-centroids"
RULES = {DEFAULT: DEFAULT_STOP} | {
    text: text
    for text in [
        "max-iterations(10)",
        "max-iterations(25)",
        "moving-rate(0.01)",
        "moving-rate(0.001)",
        "moving-rate(0.0001)",
        "cost-improvement(0.001)",
        "cost-improvement(0.0001)",
        "patience(cost-improvement(0.0001), 5)",
        "centroid-shift(0.0001, relative=true)",
        "centroid-shift(0.0001)",
        CONVERGED,
    ]
}
EFFORTS = ["iterations", "evaluations", "seconds"]


def cases(folder: Path | None) -> list[Case]:
    """The shipped sets, and each public one in the folder at its first k."""
    public = in_folder(folder) if folder else []
    firsts = [case for case in public if [case.k] == PUBLIC_KS.get(case.name, [])[:1]]
    return [Case("iris", 3, lambda: datasets.load_iris().data), *shipped(), *firsts]


def true_labels(folder: Path | None, names: list[str]) -> dict[str, Any]:
    files = {name: np.load(path) for name in names if folder and (path := folder / f"{name}.npz").exists()}
    shipped_labels = {"iris": datasets.load_iris().target, "digits": datasets.load_digits().target}
    return shipped_labels | {name: file["y"] for name, file in files.items() if "y" in file}


def as_shares(study: Comparison[Any]) -> Comparison[Any]:
    """With each effort as a share of the converged fit's, so that large sets count no more than small ones."""
    whole = {(record.dataset, record.seed): vars(record) for record in study.where(rule=CONVERGED)}
    return Comparison(
        replace(record, **{name: vars(record)[name] / whole[record.dataset, record.seed][name] for name in EFFORTS})
        for record in study
    )


def percent(row: dict[str, Any], name: str, places: int, sign: str = "") -> str:
    return f"{100 * row[name]:{sign}z.{places}f} ± {100 * (row[f'{name}_high'] - row[name]):.{places}f}"


def show(headings: list[str], rows: list[list[str]]) -> None:
    print("", f"| Rule | {' | '.join(headings)} |", "|---|" + "--:|" * len(headings), sep="\n")
    for rule, *cells in rows:
        print(f"| {rule.capitalize() if rule == DEFAULT else f'`{rule}`'} | {' | '.join(cells)} |")


def show_means(study: Comparison[Any]) -> None:
    rows = []
    for row in study.summary(by="rule"):
        worst = max(own["excess_cost"] for own in study.where(rule=row["rule"]).summary())
        efforts = [percent(row, name, 0) for name in EFFORTS]
        losses = [percent(row, "excess_cost", 3), f"{100 * worst:.2f}", percent(row, "changed_labels", 1)]
        rows.append([row["rule"], *efforts, *losses])
    show(["Iterations", "Distances", "Time", "Excess cost", "Worst set", "Changed labels"], rows)


def show_differences(study: Comparison[Any], labelled: list[str]) -> None:
    agreements = study.where(dataset=labelled).differences(DEFAULT, by="rule")
    rows = [
        [
            row["rule"],
            percent(row, "seconds", 1, "+"),
            percent(row, "excess_cost", 3, "+"),
            percent(agreement, "adjusted_rand", 2, "+"),
        ]
        for row, agreement in zip(study.differences(DEFAULT, by="rule"), agreements, strict=True)
    ]
    show(["Time", "Excess cost", "Adjusted Rand index"], rows)


def show_overhead(data: dict[str, Any], ks: dict[str, int]) -> None:
    print("\n| Data | k | Converged fit, ms | All the rules, ms | Ratio |\n|---|--:|--:|--:|--:|")
    for name, points in data.items():
        fit = partial(KMeansClustering(ks[name], stop=CONVERGED).fit, points)
        timings = race({OURS: partial(compare_criteria, points, ks[name], RULES, seeds=1), "fit": fit}, 3, patience=1)
        ratio = timings[OURS].median / timings["fit"].median
        print(f"| {name} | {ks[name]} | {timings['fit']} | {timings[OURS]} | {ratio:.2f} |", flush=True)


def draw(shares: Comparison[Any], path: Path) -> None:
    ax = new_figure(9, 5.5).add_subplot()
    plot.cost_against_time(shares, effort="iterations", ax=ax)
    ax.set(xlabel="iterations, as a share of full convergence")
    ax.get_legend().set_loc("lower left")
    ax.figure.savefig(path, dpi=90)


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, help="public sets, beside those that scikit-learn ships")
    parser.add_argument("--store", type=Path, help="keep the records, so that a second run resumes")
    parser.add_argument("--plot", type=Path, help="a picture of the first table")
    arguments = parser.parse_args()
    chosen = cases(arguments.folder)
    data = {case.name: case.load() for case in chosen}
    ks = {case.name: case.k for case in chosen}
    truth = true_labels(arguments.folder, list(data))
    shares = as_shares(run_study(data, ks, criteria=RULES, seeds=SEEDS, truth=truth, store=arguments.store))
    show_means(shares)
    show_differences(shares, list(truth))
    if arguments.plot:
        draw(shares, arguments.plot)
    show_overhead(data, ks)


if __name__ == "__main__":
    main()

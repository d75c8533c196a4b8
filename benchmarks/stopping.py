"""What each stopping rule gives up, and what judging them all adds to a fit."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn import datasets

from benchmarks.cases import PUBLIC_KS, Case, in_folder, shipped
from benchmarks.report import Options, Row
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
EFFORTS = {"iterations": "Iterations", "evaluations": "Distances", "seconds": "Time"}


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


def draw(shares: Comparison[Any], path: Path) -> None:
    ax = new_figure(9, 5.5).add_subplot()
    plot.cost_against_time(shares, effort="iterations", ax=ax)
    ax.set(xlabel="iterations, as a share of full convergence")
    ax.get_legend().set_loc("lower left")
    ax.figure.savefig(path, dpi=90)


@cache
def study_of(folder: Path | None) -> tuple[Comparison[Any], list[str]]:
    """The study in shares, and the names of its sets that have true labels. Two tables show it."""
    chosen = cases(folder)
    data = {case.name: case.load() for case in chosen}
    ks = {case.name: case.k for case in chosen}
    truth = true_labels(folder, list(data))
    return as_shares(run_study(data, ks, criteria=RULES, seeds=SEEDS, truth=truth, progress=False)), list(truth)


def label(rule: str) -> str:
    return rule.capitalize() if rule == DEFAULT else f"`{rule}`"


def rules(options: Options) -> Iterator[Row]:
    """What each stopping rule saves and gives up

    One study from k-means++ with ten seeds, on the sets of [the table of overhead](stopping.overhead.md). Every figure
    is in percent, and is a mean over the sets ± its 95% confidence interval over the seeds. Iterations, distances and
    time, seeding included, are shares of a converged fit's. "Worst set" is the largest of the sets' mean excess costs.

    ![Each rule's excess cost against its share of the iterations](stopping.png)
    """
    study, _ = study_of(options.data)
    for row in study.summary(by="rule"):
        worst = max(own["excess_cost"] for own in study.where(rule=row["rule"]).summary())
        yield {
            "Rule": label(row["rule"]),
            **{heading: percent(row, name, 0) for name, heading in EFFORTS.items()},
            "Excess cost": percent(row, "excess_cost", 3),
            "Worst set": 100 * worst,
            "Changed labels": percent(row, "changed_labels", 1),
        }
    draw(study, options.out / "stopping.png")


def differences(options: Options) -> Iterator[Row]:
    """Each stopping rule's paired difference from the default

    The study of [the table of rules](stopping.rules.md), in points of the same percentages. The adjusted Rand index,
    times 100, is over the sets that have true labels. An interval that holds zero shows no difference.
    """
    study, labelled = study_of(options.data)
    agreements = study.where(dataset=labelled).differences(DEFAULT, by="rule")
    for row, agreement in zip(study.differences(DEFAULT, by="rule"), agreements, strict=True):
        yield {
            "Rule": label(row["rule"]),
            "Time": percent(row, "seconds", 1, "+"),
            "Excess cost": percent(row, "excess_cost", 3, "+"),
            "Adjusted Rand index": percent(agreement, "adjusted_rand", 2, "+"),
        }


def overhead(options: Options) -> Iterator[Row]:
    """What judging twelve stopping rules adds to a fit

    `compare_criteria` with one seed, beside one fit to full convergence.
    """
    for case in cases(options.data):
        points = case.load()
        runners = {
            OURS: partial(compare_criteria, points, case.k, RULES, seeds=1),
            "fit": partial(KMeansClustering(case.k, stop=CONVERGED).fit, points),
        }
        runners[OURS]()  # loads the kernels
        all_rules, fit = race(runners, 3, patience=1).values()
        ratio = all_rules.median / fit.median
        yield {"Data": case.name, "k": case.k, "Converged fit": fit, "All the rules": all_rules, "Ratio": ratio}


TABLES = [rules, differences, overhead]

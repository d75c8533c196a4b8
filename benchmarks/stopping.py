"""The figures of docs/stopping.md: what each rule gives up, and what comparing twenty of them costs.

Run it as `python -m benchmarks.stopping [FOLDER]`.
"""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.datasets import load_iris

from benchmarks.cases import PUBLIC_KS, Case, folder_argument, in_folder, shipped
from benchmarks.timing import OURS, race
from kmeans_engine import KMeansClustering, compare_criteria
from kmeans_engine.runtime.types import Array

SEEDS = 5
RULES = [
    "max-iterations(10)",
    "max-iterations(25)",
    "moving-rate(0.01)",
    "moving-rate(0.001)",
    "moving-rate(0.0001)",
    "cost-improvement(0.001)",
    "cost-improvement(0.0001)",
    "patience(cost-improvement(0.0001), 5)",
    "moving-rate(0.001) & cost-improvement(0.0001)",
    "centroid-shift(0.0001, relative=true)",
    "centroid-shift(0.0001)",
    "unchanged-centroids",
]
TWENTY = [
    *RULES,
    *(f"max-iterations({n})" for n in (1, 2, 3, 5)),
    *(f"moving-rate({r})" for r in (0.1, 0.03, 0.003)),
    "time-limit(1)",
]


def cases(folder: Path | None) -> list[Case]:
    """The shipped sets, and each public one in the folder at its first k."""
    public = in_folder(folder) if folder else []
    firsts = [case for case in public if [case.k] == PUBLIC_KS.get(case.name, [])[:1]]
    return [Case("iris", 3, lambda: load_iris().data), *shipped(), *firsts]


def main(folder: Path | None) -> None:
    means = []
    print("| Data | k | Converged fit, ms | Twenty rules, ms | Ratio |\n|---|--:|--:|--:|--:|")
    for case in cases(folder):
        points = case.load()
        groups = compare_criteria(points, case.k, RULES, seeds=SEEDS).groups()
        means.append([summary(group, groups["unchanged-centroids"]) for group in groups.values()])
        fit = partial(KMeansClustering(case.k, stop="unchanged-centroids").fit, points)
        timings = race({OURS: partial(compare_criteria, points, case.k, TWENTY, seeds=1), "fit": fit}, patience=3)
        ratio = timings[OURS].median / timings["fit"].median
        print(f"| {case.name} | {case.k} | {timings['fit']} | {timings[OURS]} | {ratio:.2f} |", flush=True)
    print("\n| Rule | Iterations | Time | Excess cost | Worst set | Changed labels | Worst set |\n|---|" + "--:|" * 6)
    for rule, mean, worst in zip(RULES, np.mean(means, axis=0), np.max(means, axis=0), strict=True):
        iterations, time, cost, labels = mean
        _, _, worst_cost, worst_labels = worst
        losses = f"{cost:.3%} | {worst_cost:.3%} | {labels:.1%} | {worst_labels:.1%}"
        print(f"| `{rule}` | {iterations:.0%} | {time:.0%} | {losses} |")


def summary(records: Sequence[Any], converged: Sequence[Any]) -> Array:
    """Means over the seeds: iterations and time as shares of full convergence, excess cost and changed labels."""
    rows = [
        (own.iterations / whole.iterations, own.seconds / whole.seconds, own.excess_cost, own.changed_labels)
        for own, whole in zip(records, converged, strict=True)
    ]
    return np.mean(rows, axis=0)


if __name__ == "__main__":
    main(folder_argument())

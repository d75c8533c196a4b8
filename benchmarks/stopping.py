"""The figures of docs/stopping.md: what each rule gives up, and what comparing twenty of them costs.

Run it as `python -m benchmarks.stopping [FOLDER]`.
"""

import sys
from functools import partial

import numpy as np
from sklearn.datasets import load_iris

from benchmarks.cases import PUBLIC_KS, Case, in_folder, shipped
from benchmarks.timing import OURS, race
from kmeans_engine import KMeansClustering, compare_criteria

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
    "centroid-shift(0.0001, relative=true)",
    "centroid-shift(0.0001)",
    "unchanged-centroids",
]
TWENTY = [
    *RULES,
    *(f"max-iterations({n})" for n in (1, 2, 3, 5, 50)),
    *(f"moving-rate({r})" for r in (0.1, 0.03, 0.003)),
]
TWENTY.append("time-limit(1)")


def cases(folder):
    """The shipped sets, and each public one in the folder at its first k."""
    public = in_folder(folder) if folder else []
    firsts = [case for case in public if [case.k] == PUBLIC_KS.get(case.name, [])[:1]]
    return [Case("iris", 3, lambda: load_iris().data), *shipped(), *firsts]


def main(folder):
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
        shares = f"{mean[0]:.0%} | {mean[1]:.0%} | {mean[2]:.3%} | {worst[2]:.3%} | {mean[3]:.1%} | {worst[3]:.1%}"
        print(f"| `{rule}` | {shares} |")


def summary(records, full):
    """Means over the seeds: iterations and time as shares of full convergence, excess cost and changed labels."""
    rows = [
        (own.iterations / whole.iterations, own.seconds / whole.seconds, own.excess_cost, own.changed_labels)
        for own, whole in zip(records, full, strict=True)
    ]
    return np.mean(rows, axis=0)


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else None)

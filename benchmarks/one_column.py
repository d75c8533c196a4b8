"""`Optimal()` beside the ckmeans package, and beside our default fit."""

from functools import partial
from pathlib import Path

import numpy as np
from ckmeans import ckmeans

from benchmarks import cases, report
from benchmarks.timing import OURS, race
from kmeans_engine import KMeansClustering, Optimal

WORK = [
    ("clustered", 1000, 5),
    ("uniform", 20_000, 2),
    ("heavy-tailed", 100_000, 8),
    ("clustered", 1_000_000, 16),
    ("uniform", 1_000_000, 3),
    ("heavy-tailed", 200_000, 200),
]


def main(_: Path | None = None) -> None:
    print(report.line(["Values", "k", "ckmeans (ms)", "Ours (ms)", "Speed-up", "Cost ratio", "The default fit's"]))
    for seed, (kind, n, k) in enumerate(WORK):
        column = cases.generate(kind, n, 1, k, np.float64, seed)
        optimal = partial(KMeansClustering(k, policy=Optimal()).fit, column)
        optimal()  # loads the kernels
        timings = race({"ckmeans": partial(ckmeans, column[:, 0], k), OURS: optimal}, rounds=3)
        theirs = timings["ckmeans"]
        ours = timings[OURS]
        cost = sum(len(cluster) * np.var(cluster) for cluster in theirs.outcome)
        ratios = (f"{each.cost / cost:.6f}" for each in (ours.outcome, KMeansClustering(k).fit(column)))
        print(report.line([f"{n:,} {kind}", k, theirs, ours, theirs.median / ours.median, *ratios]), flush=True)


if __name__ == "__main__":
    main()

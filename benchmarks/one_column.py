"""`Optimal()` beside the ckmeans package, and beside our default fit."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from benchmarks import cases
from benchmarks.report import Options, Row
from benchmarks.timing import OURS, race
from kmeans_engine import KMeansClustering, Optimal

WORK = [
    ("clustered", 1000, 5),
    ("uniform", 20_000, 2),
    ("uniform", 20_000, 5),
    ("heavy-tailed", 100_000, 8),
    ("uniform", 1_000_000, 2),
    ("uniform", 1_000_000, 3),
    ("clustered", 1_000_000, 16),
    ("heavy-tailed", 200_000, 200),
]


def optimal(_: Options) -> Iterator[Row]:
    """`Optimal()` on one column

    A whole fit beside the ckmeans package: the median of 3 rounds, in turns. Costs are over that of ckmeans.
    """
    from ckmeans import ckmeans

    for seed, (kind, n, k) in enumerate(WORK):
        column = cases.generate(kind, n, 1, k, np.float64, seed)
        fit = partial(KMeansClustering(k, policy=Optimal()).fit, column)
        fit()  # loads the kernels
        timings = race({"ckmeans": partial(ckmeans, column[:, 0], k), OURS: fit}, rounds=3)
        theirs = timings["ckmeans"]
        ours = timings[OURS]
        cost = sum(len(cluster) * np.var(cluster) for cluster in theirs.outcome)
        yield {
            "Values": f"{n:,} {kind}",
            "k": k,
            "ckmeans": theirs,
            "Ours": ours,
            "Speed-up": theirs.median / ours.median,
            "Cost ratio": f"{ours.outcome.cost / cost:.6f}",
            "The default fit's": f"{KMeansClustering(k, seed=0).fit(column).cost / cost:.6f}",
        }


TABLES = [optimal]

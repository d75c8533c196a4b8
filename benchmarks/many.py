"""`fit_many` beside a loop over OpenCV's `kmeans`, the quickest peer on small datasets."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from benchmarks import cases
from benchmarks.report import Options, Row
from benchmarks.timing import OURS, race
from kmeans_engine import KMeansClustering
from kmeans_engine.runtime.types import Array

WORK = [
    ("clustered", 5000, (20, 20), 2, 3),
    ("uniform", 2000, (200, 200), 4, 5),
    ("clustered", 3000, (20, 2000), 3, 4),
    ("heavy-tailed", 2000, (20, 2000), 8, 8),
    ("correlated", 1000, (20, 2000), 32, 16),
    ("uniform", 16, (20_000, 20_000), 8, 256),
]
"""The kind of rows, how many datasets, the range of their rows, d and k. The last is product quantization."""


def _ours(tables: list[Array], k: int, **settings: int) -> float:
    return sum(result.cost for result in KMeansClustering(k, **settings).fit_many(tables))


def _our_loop(tables: list[Array], k: int) -> float:
    return sum(result.cost for result in map(KMeansClustering(k).fit, tables))


def _opencv(tables: list[Array], k: int) -> float:
    """From its k-means++, until its centres stay, or for the 100 iterations that are its limit."""
    import cv2

    stop = cv2.TERM_CRITERIA_MAX_ITER + cv2.TERM_CRITERIA_EPS, 100, 1e-4
    return sum(cv2.kmeans(rows, k, None, stop, 1, cv2.KMEANS_PP_CENTERS)[0] for rows in tables)


def datasets(_: Options) -> Iterator[Row]:
    """`fit_many` beside a loop over OpenCV's `kmeans`

    Milliseconds for all the datasets, in float32: the median of 3 rounds, in turns. Both start from their k-means++.
    """
    rng = np.random.default_rng(0)
    for kind, count, (least, most), d, k in WORK:
        sizes = np.exp(rng.uniform(np.log(least), np.log(most), count)).round().astype(int)
        tables = [cases.generate(kind, n, d, k, np.float32, seed) for seed, n in enumerate(sizes)]
        _ours(tables, k)  # loads the kernels
        fits = {"OpenCV": _opencv, "loop": _our_loop, "alone": partial(_ours, workers=1), OURS: _ours}
        timings = race({name: partial(fit, tables, k) for name, fit in fits.items()}, rounds=3, drop_beaten=False)
        ours = timings[OURS]
        theirs = timings["OpenCV"]
        rows = f"{least:,}" if least == most else f"{least:,} to {most:,}"
        yield {
            "Datasets": f"{count:,} {kind}, {rows} x {d}",
            "k": k,
            "OpenCV": theirs,
            "Loop of `fit`": timings["loop"],
            "`fit_many`, 1 worker": timings["alone"],
            "`fit_many`": ours,
            "Speed-up": theirs.median / ours.median,
            "Cost ratio": f"{ours.outcome / theirs.outcome:.4f}",
        }


TABLES = [datasets]

"""Every real set at every k, so that no cliff hides between the cases of `speed`."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from benchmarks import cases, peers, speed
from benchmarks.per_case import per_case
from benchmarks.report import Options, Row
from benchmarks.timing import OURS, fastest_peer, race
from kmeans_engine import KMeansClustering, KMeansModel, MaxIterations
from kmeans_engine.runtime.types import Array

KS = 16, 100, 400, 2000, 16_384

_ROWS_A_CLUSTER = 8
_WIDE = 64  # columns
_BATCH = 60_000  # rows


def _cells(options: Options, wanted: Callable[[int], bool] = lambda d: True) -> list[cases.Case]:
    real = cases.in_folder(options.data) if options.data else cases.shipped()
    sets = {case.name: case.load for case in real}
    sets |= {f"patches of {side} x {side}": partial(cases.patches, side, 2) for side in (2, 6)}
    shapes = {name: load().shape for name, load in sets.items()}
    return [
        cases.Case(name, k, sets[name])
        for name, (n, d) in shapes.items()
        for k in KS
        if wanted(d) and n >= _ROWS_A_CLUSTER * k
    ]


def narrow_fits(points: Array, k: int) -> Row | None:
    """20 iterations on real data of under 64 columns

    Each set at each k that leaves it 8 rows a cluster, from one start. The patches are cut from scikit-learn's photos.
    """
    return speed.twenty(points, k)


def wide_fits(points: Array, k: int) -> Row | None:
    """20 iterations on real data of 64 columns or more

    Each set at each k that leaves it 8 rows a cluster, from one start. The patches are cut from scikit-learn's photos.
    """
    return speed.twenty(points, k)


def predict(points: Array, k: int) -> Row | None:
    """`predict` on real data

    The centroids have had two iterations on every other row. A set is repeated until it has 60,000 rows. FAISS gets a
    flat index and float32 rows. A model's first call, which also chooses its screen, is timed apart.
    """
    centroids = speed.from_start(points[::2], k, 2)().centroids
    batch = np.tile(points, (-(-_BATCH // len(points)), 1))
    model = KMeansModel(centroids)
    model.predict(batch)
    first = race({OURS: lambda: KMeansModel(centroids).predict(batch)}, rounds=1)[OURS]
    timings = race({OURS: partial(model.predict, batch)} | peers.predict(batch, centroids), rounds=3, patience=1)
    speed_up = timings[fastest_peer(timings)].median / timings[OURS].median
    return {"First call": first, **timings, "Speed-up": speed_up}


def hard_values(options: Options) -> Iterator[Row]:
    """Fill values and tight spots

    100,000 normal rows in float64; the same with one cell at 9.97e36; and ten spots that are 1e-5 as wide as their
    distance. A fit is 20 iterations from random rows. The ratios are to the time on the normal rows.
    """
    rng = np.random.default_rng(0)
    for d in (2, 16, 128):
        clean = rng.normal(size=(100_000, d))
        filled = clean.copy()
        filled[0, 0] = 9.97e36
        spots = 1e-5 * clean + rng.normal(size=(10, d))[rng.integers(10, size=len(clean))]
        sets = {"normal": clean, "fill value": filled, "spots": spots}
        for k in (20, 100, 1000):
            clustering = KMeansClustering(k, policy="random", stop=MaxIterations(20))
            fits = {name: partial(clustering.fit, points) for name, points in sets.items()}
            predictions = {name: partial(fits[name]().model.predict, points) for name, points in sets.items()}
            row: Row = {"Columns": d, "k": k}
            for work, runners in (("Fit", fits), ("`predict`", predictions)):
                normal, *others = race(runners, rounds=3, patience=0.5, drop_beaten=False).items()
                row[work] = normal[1]
                row |= {f"{work}, {name}": timing.median / normal[1].median for name, timing in others}
            yield row


TABLES = [
    per_case(narrow_fits, partial(_cells, wanted=lambda d: d < _WIDE)),
    per_case(wide_fits, partial(_cells, wanted=lambda d: d >= _WIDE)),
    per_case(predict, _cells),
    hard_values,
]

"""k-medians beside the libraries that have it, and haversine beside our own Euclidean time."""

from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from benchmarks import cases
from benchmarks.report import Options, Row
from benchmarks.timing import OURS, Runner, fastest_peer, race
from kmeans_engine import GivenCentroids, KMeansClustering, KMeansModel, MaxIterations, UnchangedCentroids
from kmeans_engine.runtime.types import Array

MEDIAN_SETS = "s1", "skin", "birch1", "shuttle", "letter", "spam"
MEDIAN_SHAPES = [("uniform", 100_000, 2, 3), ("heavy-tailed", 20_000, 8, 8), ("clustered", 10_000, 128, 10)]
PLACE_SHAPES = [(2_000, 10), (100_000, 10), (100_000, 100), (100_000, 300), (1_000_000, 50), (1_000_000, 1000)]


def _biopython(points: Array, labels: Array, k: int) -> Array:
    from Bio.Cluster import clustercentroids, kcluster

    found, _, _ = kcluster(points, k, method="m", dist="b", initialid=labels)
    return np.asarray(clustercentroids(points, clusterid=found, method="m")[0])


def _pyclustering(points: Array, start: Array, iterations: int) -> Array:
    """Its compiled core alone. The class around it also works out the cost, a row at a time in Python."""
    from pyclustering.core.kmedians_wrapper import kmedians
    from pyclustering.core.metric_wrapper import metric_wrapper
    from pyclustering.utils.metric import distance_metric, type_metric

    metric = metric_wrapper.create_instance(distance_metric(type_metric.MANHATTAN))
    return np.array(kmedians(points, start, 1e-12, iterations, metric.get_pointer())[1])


def _medians_row(case: cases.Case) -> Row:
    points = case.load()
    start = cases.start_for(points, case.k).astype(float)
    doubles = points.astype(float)
    settings = KMeansClustering(case.k, policy=GivenCentroids(start), stop=UnchangedCentroids(), metric="manhattan")
    iterations = len(settings.fit(points).history)
    runners: dict[str, Runner] = {OURS: lambda: settings.fit(points).centroids}
    if find_spec("Bio"):
        labels = KMeansModel(start, metric="manhattan").predict(points)
        runners["Biopython"] = partial(_biopython, doubles, labels, case.k)
    if find_spec("pyclustering"):
        runners["pyclustering"] = partial(_pyclustering, doubles, start, iterations)
    timings = race(runners, rounds=3, patience=2.0)
    peer = fastest_peer(timings)
    ours, theirs = (KMeansModel(timings[name].outcome, metric="manhattan").cost(points) for name in (OURS, peer))
    return {
        "Data": "{} {:,} x {}".format(case.name, *points.shape),
        "k": case.k,
        **timings,
        "Cost ratio": f"{ours / theirs:.4f}",
        "Speed-up": timings[peer].median / timings[OURS].median,
    }


def _median_cases(folder: Path | None) -> Iterator[cases.Case]:
    yield cases.shipped()[0]
    yield from (case for case in (cases.in_folder(folder) if folder else []) if case.name in MEDIAN_SETS)
    for kind, n, d, k in MEDIAN_SHAPES:
        yield cases.Case(kind, k, partial(cases.generate, kind, n, d, k, np.float64, 0))


def _places(n: int) -> Array:
    """Latitudes and longitudes around 500 towns of very different sizes, all over the Earth."""
    rng = np.random.default_rng(0)
    towns = rng.uniform([-55, -180], [70, 180], (500, 2))
    shares = 1 / np.arange(1, 501)
    rows = towns[rng.choice(500, n, p=shares / shares.sum())] + rng.normal(scale=2, size=(n, 2))
    rows[:, 1] = (rows[:, 1] + 180) % 360 - 180
    return rows


def _places_row(n: int, k: int) -> Row:
    points = _places(n)
    twenty = {"policy": GivenCentroids(cases.start_for(points, k)), "stop": MaxIterations(20)}
    metrics = "euclidean", "haversine"
    fits = {metric: partial(KMeansClustering(k, metric=metric, **twenty).fit, points) for metric in metrics}
    races = {
        "20 iterations": fits,
        "Default fit": {metric: partial(KMeansClustering(k, metric=metric).fit, points) for metric in metrics},
        "`predict`": {metric: partial(fit().model.predict, points) for metric, fit in fits.items()},
    }
    row: Row = {"Places": f"{n:,}", "k": k}
    for work, runners in races.items():
        plain, ours = (timing.median for timing in race(runners, rounds=3, drop_beaten=False).values())
        row[work] = ours / plain
    return row


def medians(options: Options) -> Iterator[Row]:
    """k-medians beside Biopython's `kcluster` and pyclustering's compiled core

    From one start until nothing moves, or for pyclustering at most as many iterations as we take. Peers get float64
    beforehand, and Biopython the first labels too. The cost ratio is ours over the faster peer's, and differs from 1
    where that peer takes another path.
    """
    if find_spec("Bio") or find_spec("pyclustering"):
        yield from map(_medians_row, _median_cases(options.data))


def haversine(options: Options) -> Iterator[Row]:
    """Haversine's time over the Euclidean time

    Both metrics get the same two columns: generated places around 500 towns. Lower is better.
    """
    for n, k in PLACE_SHAPES:
        yield _places_row(n, k)


TABLES = [medians, haversine]

"""Fits under size limits: beside the k-means-constrained package, and beside our own fit without limits."""

from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import cases
from benchmarks.report import Options, Row
from benchmarks.timing import OURS, race
from kmeans_engine import KMeansClustering, MaxIterations, SizeLimits
from kmeans_engine.runtime.types import Array
from kmeans_engine.sklearn import KMeansConstrained

PEER = "k-means-constrained"

PUBLIC = [("s1", 15, 0.0), ("pendigits", 10, 0.1), ("letter", 26, 0.0), ("mopsi_finland", 20, 0.0)]
"""The set, k, and the share by which a size may differ from the mean."""

GENERATED = [("clustered", 5000, 8, 10, 0.0), ("heavy-tailed", 10_000, 2, 20, 0.25)]
"""The kind of rows, n, d, k and that share."""


def _file(folder: Path | None, name: str) -> Path | None:
    return next(folder.glob(f"{name}.np[yz]"), None) if folder else None


def _peer_cases(folder: Path | None) -> Iterator[tuple[str, Array, int, float]]:
    for name, k, leeway in PUBLIC:
        if path := _file(folder, name):
            yield name, cases.read(path), k, leeway
    for kind, n, d, k, leeway in GENERATED:
        yield kind, cases.generate(kind, n, d, k, np.float64, 0), k, leeway


def _estimator_fit(estimator: type, points: Array, start: Array, least: int, most: int) -> Any:
    return estimator(len(start), least, most, init=start.copy(), n_init=1).fit(points)


def peer(options: Options) -> Iterator[Row]:
    """Size limits beside the k-means-constrained package

    The same call on each estimator, from the same start, until its default tolerance stops it. The two can end in
    different local minima. Iterations are ours, then theirs, and the cost ratio is ours over theirs.
    """
    if not find_spec("k_means_constrained"):
        return
    from k_means_constrained import KMeansConstrained as Theirs

    for name, points, k, leeway in _peer_cases(options.data):
        n, d = points.shape
        least = int(n / k * (1 - leeway))
        most = int(np.ceil(n / k * (1 + leeway)))
        arguments = points, cases.start_for(points, k), least, most
        fits = {OURS: KMeansConstrained, PEER: Theirs}
        runners = {who: partial(_estimator_fit, estimator, *arguments) for who, estimator in fits.items()}
        runners[OURS]()  # loads the kernels
        ours, theirs = race(runners, rounds=3, patience=1.0).values()
        yield {
            "Case": f"{name} {n:,} x {d}",
            "k": k,
            "Sizes": f"{least} to {most}",
            "Iterations": f"{ours.outcome.n_iter_} / {theirs.outcome.n_iter_}",
            OURS: ours,
            PEER: theirs,
            "Cost ratio": f"{ours.outcome.inertia_ / theirs.outcome.inertia_:.4f}",
            "Speed-up": theirs.median / ours.median,
        }


def _large_cases(folder: Path | None) -> Iterator[tuple[str, Array, int, SizeLimits]]:
    for kind in ("clustered", "uniform", "heavy-tailed"):
        yield kind, cases.generate(kind, 1_000_000, 16, 100, np.float64, 0), 100, SizeLimits.equal()
    path = _file(folder, "glosses")
    vectors = cases.read(path) if path else cases.generate("correlated", 100_000, 384, 1024, np.float32, 0)
    yield "glosses" if path else "correlated", vectors, 1024, SizeLimits(max_rows=2 * len(vectors) // 1024)


def price(options: Options) -> Iterator[Row]:
    """A fit with size limits beside the same without

    The default fit, seeding included. Iterations are with limits, then without.
    """
    for name, points, k, limits in _large_cases(options.data):
        settings = {"limited": limits, "plain": None}
        for chosen in settings.values():  # loads the kernels
            KMeansClustering(k, policy="random", stop=MaxIterations(2), size_limits=chosen).fit(points)
        KMeansClustering(20, stop=MaxIterations(1)).fit(points)
        runners = {
            how: partial(KMeansClustering(k, size_limits=chosen).fit, points) for how, chosen in settings.items()
        }
        limited, plain = race(runners, rounds=3, patience=1.5, drop_beaten=False).values()
        yield {
            "Case": "{} {:,} x {}".format(name, *points.shape),
            "k": k,
            "Limits": "equal" if limits.equal_rows else f"at most {limits.max_rows}",
            "Iterations": f"{len(limited.outcome.history)} / {len(plain.outcome.history)}",
            "With limits": limited,
            "Without": plain,
            "Times as long": limited.median / plain.median,
        }


TABLES = [peer, price]

"""Fits under size limits: beside the k-means-constrained package, and beside our own fit without limits."""

from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import cases, report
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


def beside_the_peer(folder: Path | None) -> None:
    """The same call on each estimator, from the same start, until its default tolerance stops it."""
    from k_means_constrained import KMeansConstrained as Theirs

    print(report.line(("Case", "k", "Sizes", "Iterations", OURS, PEER, "Cost ratio", "Speed-up")))
    for name, points, k, leeway in _peer_cases(folder):
        n, d = points.shape
        least, most = int(n / k * (1 - leeway)), int(np.ceil(n / k * (1 + leeway)))
        arguments = points, cases.start_for(points, k), least, most
        fits = {OURS: KMeansConstrained, PEER: Theirs}
        runners = {who: partial(_estimator_fit, estimator, *arguments) for who, estimator in fits.items()}
        runners[OURS]()  # loads the kernels
        ours, theirs = race(runners, rounds=3, patience=1.0).values()
        iterations = f"{ours.outcome.n_iter_} / {theirs.outcome.n_iter_}"
        ratios = f"{ours.outcome.inertia_ / theirs.outcome.inertia_:.4f}", f"{theirs.median / ours.median:.0f}"
        cells = [f"{name} {n:,} x {d}", k, f"{least} to {most}", iterations, ours, theirs, *ratios]
        print(report.line(cells), flush=True)


def _large_cases(folder: Path | None) -> Iterator[tuple[str, Array, int, SizeLimits]]:
    for kind in ("clustered", "uniform", "heavy-tailed"):
        yield kind, cases.generate(kind, 1_000_000, 16, 100, np.float64, 0), 100, SizeLimits.equal()
    path = _file(folder, "glosses")
    vectors = cases.read(path) if path else cases.generate("correlated", 100_000, 384, 1024, np.float32, 0)
    yield "glosses" if path else "correlated", vectors, 1024, SizeLimits(max_rows=2 * len(vectors) // 1024)


def beside_no_limits(folder: Path | None) -> None:
    """The default fit, seeding included."""
    print(report.line(("Case", "k", "Limits", "Iterations", "With limits", "Without", "Times as long")))
    for name, points, k, limits in _large_cases(folder):
        settings = {"limited": limits, "plain": None}
        for chosen in settings.values():  # loads the kernels
            KMeansClustering(k, policy="random", stop=MaxIterations(2), size_limits=chosen).fit(points)
        KMeansClustering(20, stop=MaxIterations(1)).fit(points)
        runners = {
            how: partial(KMeansClustering(k, size_limits=chosen).fit, points) for how, chosen in settings.items()
        }
        limited, plain = race(runners, rounds=3, patience=1.5, drop_beaten=False).values()
        iterations = f"{len(limited.outcome.history)} / {len(plain.outcome.history)}"
        described = "equal" if limits.equal_rows else f"at most {limits.max_rows}"
        cells = ["{} {:,} x {}".format(name, *points.shape), k, described, iterations, limited, plain]
        print(report.line([*cells, f"{limited.median / plain.median:.1f}"]), flush=True)


def main(folder: Path | None = None) -> None:
    if find_spec("k_means_constrained"):
        beside_the_peer(folder)
    else:
        print(f"{PEER} is not installed, so size limits have no peer.")
    beside_no_limits(folder)


if __name__ == "__main__":
    main(cases.folder_argument())

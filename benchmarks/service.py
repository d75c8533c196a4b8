"""What matters inside a service: python -m benchmarks.service [FOLDER]

Latency of small calls, start-up, streaming against MiniBatchKMeans, and how soon a fit can be cancelled.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.cluster import KMeans, MiniBatchKMeans

from benchmarks import cases, peers
from benchmarks.cases import folder_argument
from benchmarks.inputs import texts
from benchmarks.timing import OURS, Runner, Timing, fastest_peer, race
from kmeans_engine import FitCancelled, KMeansClustering, KMeansModel, StreamingKMeans, warm_up
from kmeans_engine.runtime.types import Array

_FIRST_FIT = """
import numpy, kmeans_engine
kmeans_engine.KMeansClustering({2}).fit(numpy.random.default_rng(0).random(({0}, {1})))
"""
_CALLS = 200
_BATCH = 1024


def _compare(
    title: str,
    runners: dict[str, Runner],
    calls: int = 1,
    unit: str = "us",
    remark: Callable[[dict[str, Timing]], str] = lambda timings: "",
) -> None:
    timings = race(runners)
    peer = fastest_peer(timings)
    factor = {"us": 1e6, "ms": 1e3}[unit] / calls
    ours = timings[OURS].median * factor
    theirs = timings[peer].median * factor
    print(f"{title:40} {ours:7.1f} {unit}  {peer:12} {theirs:7.1f} {unit}  {theirs / ours:5.2f}x  {remark(timings)}")


def _repeat(call: Runner) -> None:
    for _ in range(_CALLS):
        call()


def latency() -> None:
    rng = np.random.default_rng(0)
    row = rng.random((1, 16), np.float32)
    centroids = rng.random((32, 16))
    points = rng.random((100, 4))
    runners = {OURS: partial(KMeansModel(centroids).predict, row)} | peers.predict(row, centroids)
    _compare("predict one row, d=16, k=32", {name: partial(_repeat, call) for name, call in runners.items()}, _CALLS)
    runners = {
        OURS: lambda: KMeansClustering(3).fit(points),
        "scikit-learn": lambda: KMeans(3, random_state=0).fit(points),
    }
    _compare("default fit of 100 x 4, k=3", runners)


def _python(code: str, **environment: str) -> float:
    began = time.perf_counter()
    subprocess.run([sys.executable, "-c", code], check=True, env=os.environ | environment)
    return time.perf_counter() - began


def start_up() -> None:
    scripts = {OURS: _FIRST_FIT.format(100, 4, 3), "scikit-learn": "import sklearn.cluster"}
    runners = {name: partial(_python, code) for name, code in scripts.items()}
    _compare("import, fit and exit; peer only imports", runners, unit="ms")
    for n, d, k in [(100, 4, 3), (50_000, 16, 32), (50_000, 2, 400), (10_000, 160, 64), (10_000, 160, 200)]:
        with tempfile.TemporaryDirectory() as empty:
            seconds = _python(_FIRST_FIT.format(n, d, k), NUMBA_CACHE_DIR=empty)
        print(f"{f'nothing cached, {n:,} x {d}, k={k}':40} {seconds:7.1f} s")


def _stream(case: cases.Case) -> None:
    """One pass over shuffled rows. The cost is that of all rows, averaged over 20 seeds, or 3 if they are wide."""
    points = case.load()
    points = points[np.random.default_rng(0).permutation(points.shape[0])[:200_000]]
    n, d = points.shape
    batches = [points[rows] for rows in np.array_split(np.arange(n), -(-n // _BATCH))]

    def ours(seed: int = 0) -> Array:
        stream = StreamingKMeans(case.k, seed=seed)
        for batch in batches:
            stream.update(batch)
        return stream.model.centroids

    def theirs(seed: int = 0) -> Array:
        estimator = MiniBatchKMeans(case.k, random_state=seed, compute_labels=False)
        for batch in batches:
            estimator.partial_fit(batch)
        return estimator.cluster_centers_

    seeds = range(20 if d < 100 else 3)
    our_cost, their_cost = (sum(KMeansModel(run(seed)).cost(points) for seed in seeds) for run in (ours, theirs))

    def remark(timings: dict[str, Timing]) -> str:
        return f"{n / timings[OURS].median / 1e6:.2f}M rows/s, cost {our_cost / their_cost - 1:+.1%}"

    title = f"stream {case.name}, d={d}, k={case.k}"
    _compare(title, {OURS: ours, "scikit-learn": theirs}, unit="ms", remark=remark)


def streaming(folder: Path | None) -> None:
    clustered = cases.Case("clustered", 32, partial(cases.generate, "clustered", 100_000, 16, 32, np.float32, 0))
    found = [case for case in cases.in_folder(folder) if case.k <= _BATCH / 4] if folder else cases.shipped()
    for case in [clustered, *found, cases.Case("sparse text", 20, lambda: texts()[1])]:
        _stream(case)


class _Watch:
    """An event that is set after two seconds, and notes each time that it is looked at."""

    def __init__(self) -> None:
        self.looks = [time.perf_counter()]

    def is_set(self) -> bool:
        self.looks.append(time.perf_counter())
        return self.looks[-1] > self.looks[0] + 2


def cancelling() -> None:
    """The longest stretch in which a fit does not look at its event bounds the wait for a cancel."""
    for n, d, k in [(40_000, 32, 200), (10_000_000, 2, 8), (100_000, 768, 1024), (30_000, 1536, 4096)]:
        points = np.random.default_rng(0).random((n, d), np.float32)
        gaps = []
        for policy in ("kmeans++", "random"):
            watch = _Watch()
            with suppress(FitCancelled):
                KMeansClustering(k, policy=policy).fit(points, cancel=watch)
            gaps.append(np.diff([*watch.looks, time.perf_counter()]).max())
        print(f"{f'cancel {n:,} x {d}, k={k}':40} {max(gaps) * 1e3:7.1f} ms at worst")


def main(folder: Path | None) -> None:
    warm_up()
    latency()
    start_up()
    streaming(folder)
    cancelling()


if __name__ == "__main__":
    main(folder_argument())

"""What matters inside a service: small calls, start-up, streams, and how soon a fit can be cancelled."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

import numpy as np
from sklearn.cluster import KMeans, MiniBatchKMeans

from benchmarks import cases, peers
from benchmarks.report import Options, Row
from benchmarks.sparse_text import texts
from benchmarks.timing import OURS, Runner, fastest_peer, race
from kmeans_engine import FitCancelled, KMeansClustering, KMeansModel, StreamingKMeans, warm_up
from kmeans_engine.runtime.types import Array

_FIRST_FIT = """
import numpy, kmeans_engine
kmeans_engine.KMeansClustering({2}).fit(numpy.random.default_rng(0).random(({0}, {1})))
"""
_CALLS = 200
_BATCH = 1024


def _compare(work: str, runners: dict[str, Runner], calls: int = 1) -> Row:
    timings = race(runners)
    peer = fastest_peer(timings)
    ours = timings[OURS].median / calls
    theirs = timings[peer].median / calls
    times = {"Ours": f"{ours * 1e3:,.4g}", "Peer": peer, "Its time": f"{theirs * 1e3:,.4g}"}
    return {"Work": work, **times, "Speed-up": theirs / ours}


def _repeat(call: Runner) -> None:
    for _ in range(_CALLS):
        call()


def _python(code: str, **environment: str) -> float:
    began = time.perf_counter()
    subprocess.run([sys.executable, "-c", code], check=True, env=os.environ | environment)
    return time.perf_counter() - began


def latency(options: Options) -> Iterator[Row]:
    """Small calls and start-up, in ms

    Medians of five turns, beside the faster of scikit-learn and, for `predict`, FAISS's flat index. The last row times
    a whole process with its kernels cached, beside one that only imports `sklearn.cluster`.
    """
    warm_up()
    rng = np.random.default_rng(0)
    row = rng.random((1, 16), np.float32)
    centroids = rng.random((32, 16))
    points = rng.random((100, 4))
    calls = {OURS: partial(KMeansModel(centroids).predict, row)} | peers.predict(row, centroids)
    repeated = {name: partial(_repeat, call) for name, call in calls.items()}
    yield _compare("`predict` on one row, d=16, k=32", repeated, _CALLS)
    fits = {
        OURS: lambda: KMeansClustering(3).fit(points),
        "scikit-learn": lambda: KMeans(3, random_state=0).fit(points),
    }
    yield _compare("Default fit of 100 x 4, k=3", fits)
    scripts = {OURS: _FIRST_FIT.format(100, 4, 3), "scikit-learn": "import sklearn.cluster"}
    yield _compare("Import, that fit, and exit", {name: partial(_python, code) for name, code in scripts.items()})


def compiling(options: Options) -> Iterator[Row]:
    """A first fit that has to compile its kernels

    One run of a process that imports, fits and exits, in an editable install with an empty cache.
    """
    for n, d, k in [(100, 4, 3), (50_000, 16, 32), (50_000, 2, 400), (10_000, 160, 64), (10_000, 160, 200)]:
        with tempfile.TemporaryDirectory() as empty:
            seconds = _python(_FIRST_FIT.format(n, d, k), NUMBA_CACHE_DIR=empty)
        yield {"Rows": f"{n:,} x {d}", "k": k, "Seconds": f"{seconds:.1f}"}


def _stream(case: cases.Case) -> Row:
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
    timings = race({OURS: ours, "scikit-learn": theirs})
    return {
        "Data": case.name,
        "d": f"{d:,}",
        "k": case.k,
        "Million rows a second": n / timings[OURS].median / 1e6,
        "Cost against the peer's": f"{our_cost / their_cost - 1:+z.1%}",
        "Speed-up": timings["scikit-learn"].median / timings[OURS].median,
    }


def streaming(options: Options) -> Iterator[Row]:
    """`StreamingKMeans` beside scikit-learn's `MiniBatchKMeans.partial_fit`

    One pass over up to 200,000 shuffled rows in batches of 1,024, the start included. The peer has
    `compute_labels=False`. Costs are those of all rows, in the mean of 20 seeds, or of 3 from 100 columns up.
    """
    folder = options.data
    clustered = cases.Case("clustered", 32, partial(cases.generate, "clustered", 100_000, 16, 32, np.float32, 0))
    found = [case for case in cases.in_folder(folder) if case.k <= _BATCH / 4] if folder else cases.shipped()
    for case in [clustered, *found, cases.Case("sparse text", 20, lambda: texts()[1])]:
        yield _stream(case)


class _Watch:
    """An event that is set after two seconds, and notes each time that it is looked at."""

    def __init__(self) -> None:
        self.looks = [time.perf_counter()]

    def is_set(self) -> bool:
        self.looks.append(time.perf_counter())
        return self.looks[-1] > self.looks[0] + 2


def cancelling(options: Options) -> Iterator[Row]:
    """The longest wait for a cancel

    The longest stretch in which a fit of uniform rows does not look at its event, over the first two seconds from
    k-means++ and from a random start.
    """
    warm_up()
    for n, d, k in [(40_000, 32, 200), (10_000_000, 2, 8), (100_000, 768, 1024), (30_000, 1536, 4096)]:
        points = np.random.default_rng(0).random((n, d), np.float32)
        gaps = []
        for policy in ("kmeans++", "random"):
            watch = _Watch()
            with suppress(FitCancelled):
                KMeansClustering(k, policy=policy).fit(points, cancel=watch)
            gaps.append(np.diff([*watch.looks, time.perf_counter()]).max())
        yield {"Rows": f"{n:,} x {d:,}", "k": f"{k:,}", "Wait (ms)": f"{max(gaps) * 1e3:.0f}"}


TABLES = [latency, compiling, streaming, cancelling]

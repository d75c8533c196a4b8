"""The figures of docs/scikit-learn.md and docs/data.md: the estimators, data frames, sparse text and cosine.

Run it as `python -m benchmarks.inputs [FOLDER]`.
"""

import statistics
from collections.abc import Callable
from functools import partial
from itertools import count
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import cluster
from sklearn.feature_extraction.text import TfidfTransformer, TfidfVectorizer
from sklearn.preprocessing import normalize

from benchmarks import cases, peers, report
from benchmarks.cases import folder_argument
from benchmarks.timing import OURS, Runner, fastest_peer, race
from kmeans_engine import GivenCentroids, KMeansClustering, KMeansModel, MaxIterations
from kmeans_engine import sklearn as our_cluster
from kmeans_engine.runtime.types import Array

WORDNET = Path("/usr/share/wordnet/data.noun")  # Debian's wordnet-base
CHOSEN = {("birch1", 100), ("letter", 26), ("fashion_mnist", 10), ("glosses", 100)}
ITERATIONS = 20
BATCH = 1024
HEADINGS = ("Work", "Data", "k", "Peer", "Its ms", "Our ms", "Speed-up", "Cost ratio")


def show(
    work: str, name: str, points: Any, k: int, runners: dict[str, Runner], cost: Callable[[Any], float] | None = None
) -> None:
    """Race, and print a row. `cost` measures what a runner last returned."""
    runners[OURS]()  # compiles
    timings = race(runners, rounds=3, patience=1.5)
    peer = fastest_peer(timings)
    ours = timings[OURS]
    theirs = timings[peer]
    ratio = f"{cost(ours.outcome) / cost(theirs.outcome):.3f}" if cost else ""
    data = "{} {:,} x {:,}".format(name, *points.shape)
    print(report.line([work, data, k, peer, theirs, ours, theirs.median / ours.median, ratio]), flush=True)


def both(make: Callable[[ModuleType], Any]) -> dict[str, Any]:
    """What `make` makes of our module of estimators, and of scikit-learn's."""
    return {OURS: make(our_cluster), "scikit-learn": make(cluster)}


def same_start(points: Any, start: Array) -> dict[str, Runner]:
    options = {"init": start, "max_iter": ITERATIONS, "tol": 0}
    return both(lambda module: partial(module.KMeans(len(start), **options).fit, points))


def with_defaults(kind: str, points: Any, k: int) -> dict[str, Runner]:
    """Each run takes the next seed, and returns the inertias so far."""

    def make(module: ModuleType) -> Runner:
        seeds = count()
        inertias = []

        def fit_next_seed() -> list[float]:
            inertias.append(getattr(module, kind)(k, random_state=next(seeds)).fit(points).inertia_)
            return inertias

        return fit_next_seed

    return both(make)


def stepwise(points: Any, k: int) -> dict[str, Runner]:
    """`partial_fit` on up to 30 batches of shuffled rows."""
    order = np.random.default_rng(0).permutation(points.shape[0])[: 30 * BATCH]
    batches = [points[rows] for rows in np.array_split(order, -(-len(order) // BATCH))]

    def run(module: ModuleType) -> Any:
        estimator = module.MiniBatchKMeans(k, random_state=0)
        for batch in batches:
            estimator.partial_fit(batch)
        return estimator

    return both(lambda module: partial(run, module))


def inertia(estimator: Any) -> float:
    return estimator.inertia_


def estimators(name: str, points: Array, k: int) -> None:
    start = cases.start_for(points, k)
    runners = same_start(points, start)
    show("`KMeans`, one start", name, points, k, runners, inertia)
    for kind in ("KMeans", "MiniBatchKMeans", "BisectingKMeans"):
        show(f"`{kind}`", name, points, k, with_defaults(kind, points, k), statistics.mean)
    show("`partial_fit`", name, points, k, stepwise(points, k), lambda estimator: -estimator.score(points))
    for method in ("predict", "transform"):
        fits = both(lambda module: module.KMeans(k, init=start, max_iter=1).fit(points))
        show(f"`{method}`", name, points, k, {who: partial(getattr(fit, method), points) for who, fit in fits.items()})


def from_start(points: Any, start: Array, **options: Any) -> Runner:
    clustering = KMeansClustering(len(start), policy=GivenCentroids(start), stop=MaxIterations(ITERATIONS), **options)
    return lambda: clustering.fit(points).centroids


def against_lloyd(work: str, name: str, points: Any, start: Array) -> None:
    peer = same_start(points, start)["scikit-learn"]
    runners = {OURS: from_start(points, start), "scikit-learn": lambda: peer().cluster_centers_}
    show(work, name, points, len(start), runners, lambda centroids: KMeansModel(centroids).cost(points))


def frame(name: str, points: Array, k: int) -> None:
    table = pd.DataFrame({f"x{number}": column for number, column in enumerate(points.T)})
    against_lloyd("pandas frame", name, table, cases.start_for(points, k))


def cosine(name: str, points: Array, k: int) -> None:
    """FAISS wants unit rows in float32, and gets them before the clock starts."""
    points = np.ascontiguousarray(points[points.any(axis=1)], np.float32)
    units = normalize(points)
    start = cases.start_for(units, k)

    def spherical() -> Array:
        model = peers.faiss.Kmeans(
            units.shape[1], k, niter=ITERATIONS, spherical=True, max_points_per_centroid=len(units)
        )
        model.train(units, init_centroids=start)
        model.assign(units)
        return model.centroids

    runners = {OURS: from_start(points, start, metric="cosine"), "FAISS": spherical}
    show("cosine", name, points, k, runners, lambda centroids: KMeansModel(centroids, metric="cosine").cost(points))


def texts() -> tuple[str, Any]:
    """The TF-IDF of WordNet's noun glosses, or else of as many texts of words drawn by Zipf's law."""
    if WORDNET.exists():
        glosses = [line.partition(" | ")[2] for line in WORDNET.read_text("utf-8").splitlines() if " | " in line]
        return "WordNet", TfidfVectorizer().fit_transform(glosses)
    n, d = 80_000, 40_000
    length = 12
    words = (d ** np.random.default_rng(0).random(n * length)).astype(np.int32)
    counts = sparse.csr_matrix((np.ones(n * length), (np.repeat(np.arange(n), length), words)), (n, d))
    return "generated", TfidfTransformer().fit_transform(counts)


def main(folder: Path | None) -> None:
    chosen = cases.shipped()
    if folder:
        chosen += [case for case in cases.in_folder(folder) if (case.name, case.k) in CHOSEN]
    tables = [[estimators], [frame, cosine] if peers.faiss else [frame]]
    for benchmarks in tables:
        print("", report.line(HEADINGS), report.line(["---"] * len(HEADINGS)), sep="\n")
        for benchmark in benchmarks:
            for case in chosen:
                benchmark(case.name, case.load(), case.k)
    name, rows = texts()
    for kind in ("MiniBatchKMeans", "BisectingKMeans"):
        show(f"sparse `{kind}`", name, rows, 20, with_defaults(kind, rows, 20), statistics.mean)
    show("sparse `partial_fit`", name, rows, 20, stepwise(rows, 20), lambda estimator: -estimator.score(rows))
    for k in (20, 200):
        drawn = rows[np.random.default_rng(0).choice(rows.shape[0], k, replace=False)]
        against_lloyd("sparse TF-IDF", name, rows, drawn.toarray())


if __name__ == "__main__":
    main(folder_argument())

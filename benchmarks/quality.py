"""Refinement, bisecting and choosing k, beside bkmeans and scikit-learn.

--data holds NAME.npz files (`X`, and `centers` where the truth is known), reference_costs.csv, and tables/NAME.csv.
Without them, shipped and generated sets are used, and a cost is compared with the lowest that the run found.
"""

import csv
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
from sklearn import cluster, datasets, metrics

from benchmarks.cases import read, shipped
from benchmarks.report import Options, Row
from benchmarks.timing import OURS, Runner, Timing, race
from kmeans_engine import (
    BisectingKMeansClustering,
    Breathing,
    KChoice,
    KMeansClustering,
    KMeansModel,
    NoClearClustersWarning,
    choose_k,
    tables,
)
from kmeans_engine.runtime.types import Array

KS = {"a3": 50, "birch1": 100, "u1060": 50, "pcb3038": 100, "letter": 50}
KS |= {"pendigits": 50, "spam": 50, "cloud": 50, "shuttle": 25, "skin": 20}
LABELLED = ["s1", "s2", "s3", "s4", "a1", "a2", "a3", "unbalance", "birch1", "birch2"]
SWEPT = ["s1", "pendigits", "birch1"]
ANALYSTS_TABLES = ["credit_cards", "mall_customers", "winequality-red"]
SHUFFLES = 8
SEEDS = range(5)
MORE_EFFORT = 4
SILHOUETTE_ROWS = 2000


def files(folder: Path | None, names: Iterable[str]) -> dict[str, Path]:
    return {name: path for name in names if folder and (path := Path(folder, f"{name}.npz")).exists()}


def cases(folder: Path | None, names: Iterable[str]) -> list[tuple[str, Array, Any]]:
    """Name, points and k."""
    found = [(name, read(path), KS.get(name)) for name, path in files(folder, names).items()]
    return found or [(case.name, case.load().astype(float)[:50_000], 50) for case in shipped()]


def labelled_cases(folder: Path | None) -> list[tuple[str, Array, Array]]:
    """Name, points and true centres."""
    found = [(name, read(path), np.load(path)["centers"]) for name, path in files(folder, LABELLED).items()]
    for k, d in (12, 10), (25, 32):
        points, _, centres = datasets.make_blobs(5000, d, centers=k, cluster_std=2, random_state=0, return_centers=True)
        found.append((f"blobs, d={d}", points, centres))
    return found


def reference_costs(folder: Path | None) -> dict[tuple[str, int], float]:
    """The lowest listed cost for each name and k."""
    path = Path(folder, "reference_costs.csv") if folder else None
    rows = csv.DictReader(path.read_text("utf-8").splitlines()) if path and path.exists() else []
    costs = sorted(((float(row["cost"]), row["dataset"], int(row["k"])) for row in rows), reverse=True)
    return {(name, k): cost for cost, name, k in costs}


def chosen(points: Array, ks: range, **settings: Any) -> KChoice:
    with warnings.catch_warnings(action="ignore", category=NoClearClustersWarning):
        return choose_k(points, ks, **settings)


def warm_race(runners: dict[str, Runner], **limits: Any) -> dict[str, Timing]:
    runners[OURS]()  # compiles or loads the kernels
    return race(runners, **limits)


def mean_cost(clustering: type, points: Array, k: int, **settings: Any) -> float:
    return fmean(clustering(k, seed=seed, **settings).fit(points).cost for seed in SEEDS)


def mean_inertia(estimator: type, points: Array, k: int) -> float:
    return fmean(estimator(n_clusters=k, random_state=seed).fit(points).inertia_ for seed in SEEDS)


def refinement(options: Options) -> Iterator[Row]:
    """Refinement beside the bkmeans package

    The cost above a reference, in the mean of five seeds. A reference is a best-known or published cost, or Lloyd's
    from the true centres, so it can be beaten. Speed-ups are over bkmeans, from one run of the five.
    """
    from bkmeans import BKMeans

    references = reference_costs(options.data)
    gaps = []
    for name, points, k in cases(options.data, KS):
        ours = partial(mean_cost, KMeansClustering, points, k)
        runners = {
            "unrefined": ours,
            "bkmeans": partial(mean_inertia, BKMeans, points, k),
            OURS: partial(ours, refine=Breathing()),
            "more": partial(ours, refine=Breathing(MORE_EFFORT)),
        }
        timings = warm_race(runners, rounds=1)
        reference = references.get((name, k)) or min(timing.outcome for timing in timings.values())
        gaps.append([timing.outcome / reference - 1 for timing in timings.values()])
        yield {
            "Set": name,
            "k": k,
            **gap_cells(gaps[-1]),
            "Speed-up, effort 1": timings["bkmeans"].median / timings[OURS].median,
            f"Speed-up, effort {MORE_EFFORT}": timings["bkmeans"].median / timings["more"].median,
        }
    yield {"Set": "Mean", **gap_cells(np.mean(gaps, axis=0))}


def gap_cells(gaps: Iterable[float]) -> Row:
    headings = "Unrefined", "bkmeans", "Effort 1", f"Effort {MORE_EFFORT}"
    return {heading: f"{gap:z.2%}" for heading, gap in zip(headings, gaps, strict=True)}


def centroid_index(centroids: Array, truth: Array) -> int:
    """How many centres of either set are the nearest to none of the other: 0 if every cluster was found."""
    return max(len(a) - len(set(KMeansModel(a).predict(b))) for a, b in ((centroids, truth), (truth, centroids)))


def true_clusters(options: Options) -> Iterator[Row]:
    """Finding the true clusters

    Of 20 seeds, those whose fit finds every true cluster; and what `choose_k` says, from 2 to twice the true k.
    """
    for name, points, truth in labelled_cases(options.data):
        k = len(truth)
        row: Row = {"Set": name, "True k": k}
        for heading, refine in {"Unrefined": None, "`Breathing()`": Breathing()}.items():
            results = (KMeansClustering(k, seed=seed, refine=refine).fit(points) for seed in range(20))
            row[heading] = sum(centroid_index(result.centroids, truth) == 0 for result in results)
        choice = chosen(points, range(2, 2 * k + 1))
        yield row | {"`choose_k`": choice.k, "Clear": "Yes" if choice.clear else "No"}


def bisecting(options: Options) -> Iterator[Row]:
    """Bisecting beside scikit-learn's `BisectingKMeans`

    Both with their defaults, in the mean of five seeds. Part of the lower cost comes from labelling by the nearest
    centroid, where scikit-learn follows the tree.
    """
    for name, points, k in cases(options.data, KS):
        runners = {
            OURS: partial(mean_cost, BisectingKMeansClustering, points, k),
            "scikit-learn": partial(mean_inertia, cluster.BisectingKMeans, points, k),
        }
        ours, theirs = warm_race(runners, rounds=3, patience=2).values()
        cost = f"{ours.outcome / theirs.outcome - 1:+.1%}"
        yield {"Set": name, "k": k, "Cost against the peer's": cost, "Speed-up": theirs.median / ours.median}


def skewed_table(seed: int) -> Array:
    """Skewed amounts and yes-or-no answers, from up to five groups that overlap."""
    rng = np.random.default_rng([seed, 1])
    n = rng.choice([500, 2000, 8000])
    groups = rng.integers(rng.integers(1, 6), size=n)
    amounts, answers = rng.integers(2, 8, size=2)
    logarithms = 0.6 * rng.normal(size=(5, amounts))[groups] + rng.normal(size=(n, amounts))
    return np.c_[np.exp(logarithms), rng.random((n, answers)) < rng.beta(1, 2, (5, answers))[groups]]


def analysts_tables(folder: Path | None) -> dict[str, Array]:
    """Their numeric columns but for ids, and their complete rows."""
    paths = {name: path for name in ANALYSTS_TABLES if folder and (path := folder / "tables" / f"{name}.csv").exists()}
    found = {name: np.asarray(tables.read(path, drop_missing=True)) for name, path in paths.items()}
    found |= {name: read(path) for name, path in files(folder, ["spam", "pendigits", "s1"]).items()}
    return found | {f"generated {seed}": skewed_table(seed) for seed in range(10)}


def steadiness(options: Options) -> Iterator[Row]:
    """How steady `choose_k` is

    k = 2 to 20, standardized. "Cost" is the most by which any k lies above the best of ten starts. The seed cannot
    change the answer, but the order of the rows is luck of the same kind, so each table is also shuffled 8 ways. The
    last column counts the different ks that any of those runs called clear. The generated tables have skewed amounts
    and yes-or-no columns.
    """
    ks = range(2, 21)
    for name, points in analysts_tables(options.data).items():
        ten_starts = [KMeansClustering(k, restarts=10, standardize=True).fit(points).cost for k in ks]
        choice = chosen(points, ks, standardize=True)
        orders = (np.random.default_rng(seed).permutation(points) for seed in range(SHUFFLES))
        shuffled = [chosen(order, ks, standardize=True) for order in orders]
        costs = np.array([[record.cost for record in each.records] for each in (choice, *shuffled)])
        excess = costs / ten_starts - 1
        yield {
            "Set": "{} {:,} x {}".format(name, *points.shape),
            "Shortlist": ", ".join(map(str, choice.shortlist)) + ("" if choice.beats_noise else " (noise)"),
            "Cost": f"{excess[0].max():+z.2%}",
            "Cost, shuffled": f"{excess[1:].max():+z.2%}",
            "Shuffles that agree on k": max(Counter(each.k for each in shuffled).values()),
            "Clear ks": len({each.k for each in (choice, *shuffled) if each.clear}),
        }


def sweep(options: Options) -> Iterator[Row]:
    """`choose_k` beside a loop over scikit-learn's `KMeans`

    k = 2 to 30. The loop makes one start, and takes the silhouette of 2,000 sampled rows.
    """

    def loop(points: Array, ks: range) -> list[float]:
        labels = (cluster.KMeans(k, random_state=0).fit_predict(points) for k in ks)
        return [metrics.silhouette_score(points, own, sample_size=SILHOUETTE_ROWS, random_state=0) for own in labels]

    ks = range(2, 31)
    for name, points, _ in cases(options.data, SWEPT):
        runners = {OURS: partial(chosen, points, ks), "scikit-learn": partial(loop, points, ks)}
        timings = warm_race(runners, rounds=3, patience=3)
        ratio = timings["scikit-learn"].median / timings[OURS].median
        yield {"Set": "{} {:,} x {}".format(name, *points.shape), **timings, "Speed-up": ratio}


TABLES = [refinement, true_clusters, bisecting, steadiness, sweep]

"""Refinement, bisecting and choosing k, beside bkmeans and scikit-learn: `python -m benchmarks.quality [FOLDER]`.

The folder holds NAME.npz files (`X`, and `centers` where the truth is known), reference_costs.csv, and tables/NAME.csv.
Without them, shipped and generated sets are used, and a cost is compared with the lowest that the run found.
"""

import csv
import warnings
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from statistics import fmean, geometric_mean
from typing import Any

import numpy as np
from bkmeans import BKMeans
from rich import box
from rich.console import Console
from rich.table import Table
from sklearn import cluster, datasets, metrics

from benchmarks.cases import folder_argument, read, shipped
from benchmarks.timing import OURS, Runner, Timing, race
from kmeans_engine import (
    BisectingKMeansClustering,
    Breathing,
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
TRIES = 8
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


def show(title: str, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = Table(*columns, title=title, box=box.MARKDOWN)
    for row in rows:
        table.add_row(*map(str, row))
    Console(width=120).print(table)


def warm_race(runners: dict[str, Runner], **limits: Any) -> dict[str, Timing]:
    runners[OURS]()  # compiles or loads the kernels
    return race(runners, **limits)


def mean_cost(clustering: type, points: Array, k: int, **settings: Any) -> float:
    return fmean(clustering(k, seed=seed, **settings).fit(points).cost for seed in SEEDS)


def mean_inertia(estimator: type, points: Array, k: int) -> float:
    return fmean(estimator(n_clusters=k, random_state=seed).fit(points).inertia_ for seed in SEEDS)


def refinement(folder: Path | None) -> None:
    references = reference_costs(folder)
    rows = []
    gaps = []
    speeds = []
    for name, points, k in cases(folder, KS):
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
        speeds.append([timings["bkmeans"].median / timings[runner].median for runner in (OURS, "more")])
        rows.append((name, k))
    rows.append(("mean", ""))
    gaps.append(np.mean(gaps, axis=0))
    speeds.append(list(map(geometric_mean, zip(*speeds, strict=True))))
    show(
        f"Cost above the reference, mean of {len(SEEDS)} seeds, and speed as a multiple of bkmeans's",
        ["set", "k", "unrefined", "bkmeans", "effort 1", f"effort {MORE_EFFORT}", "speed 1", f"speed {MORE_EFFORT}"],
        [
            (*row, *(f"{gap:z.2%}" for gap in own_gaps), *(f"{speed:.1f}x" for speed in own_speeds))
            for row, own_gaps, own_speeds in zip(rows, gaps, speeds, strict=True)
        ],
    )


def centroid_index(centroids: Array, truth: Array) -> int:
    """How many centres of either set are the nearest to none of the other: 0 if every cluster was found."""
    return max(len(a) - len(set(KMeansModel(a).predict(b))) for a, b in ((centroids, truth), (truth, centroids)))


def true_clusters(folder: Path | None) -> None:
    rows = []
    for name, points, truth in labelled_cases(folder):
        k = len(truth)
        found = []
        for refine in None, Breathing():
            results = (KMeansClustering(k, seed=seed, refine=refine).fit(points) for seed in range(20))
            found.append(sum(centroid_index(result.centroids, truth) == 0 for result in results))
        rows.append((name, k, *found, choose_k(points, range(2, 2 * k + 1)).k))
    title = "Seeds of 20 that find every true cluster, and the k chosen from 2 to twice the truth"
    show(title, ["set", "true k", "unrefined", "Breathing()", "choose_k"], rows)


def bisecting(folder: Path | None) -> None:
    rows = []
    for name, points, k in cases(folder, KS):
        runners = {
            OURS: partial(mean_cost, BisectingKMeansClustering, points, k),
            "scikit-learn": partial(mean_inertia, cluster.BisectingKMeans, points, k),
        }
        ours, theirs = warm_race(runners, rounds=3, patience=2).values()
        rows.append((name, k, ours.outcome / theirs.outcome, theirs.median / ours.median))
    rows.append(("mean", "", fmean(row[2] for row in rows), geometric_mean(row[3] for row in rows)))
    show(
        f"Bisecting beside scikit-learn's BisectingKMeans, mean of {len(SEEDS)} seeds",
        ["set", "k", "cost", "speed"],
        [(name, k, f"{cost - 1:+.1%}", f"{speed:.1f}x") for name, k, cost, speed in rows],
    )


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


def steadiness(folder: Path | None) -> None:
    """The seed cannot move the search, so shuffling the rows stands in for its luck."""
    rows = []
    ks = range(2, 21)
    for name, points in analysts_tables(folder).items():
        ten_starts = [KMeansClustering(k, restarts=10, standardize=True).fit(points).cost for k in ks]
        seeded = [choose_k(points, ks, standardize=True, seed=seed) for seed in range(TRIES)]
        orders = (np.random.default_rng(seed).permutation(points) for seed in range(TRIES))
        shuffled = [choose_k(order, ks, standardize=True) for order in orders]
        excess = np.array([[record.cost for record in choice.records] for choice in seeded[:1] + shuffled]) / ten_starts
        choice = seeded[0]
        rows.append(
            (
                name,
                "{:,} x {}".format(*points.shape),
                f"{excess[0].max() - 1:+z.2%}",
                f"{excess[1:].max() - 1:+z.2%} ({np.count_nonzero(excess[1:] > 1.01)})",
                ", ".join(map(str, choice.shortlist)) + ("" if choice.beats_noise else " (noise)"),
                *(max(Counter(each.k for each in choices).values()) for choices in (seeded, shuffled)),
                len({each.k for each in seeded + shuffled if each.clear}),
            )
        )
    show(
        f"k = 2..20, standardized: the worst cost beside ten starts (fits over 1%), and how many of {TRIES} agree",
        ["set", "shape", "cost", "shuffled", "shortlist", "seeds", "shuffles", "clear ks"],
        rows,
    )


def sweep(folder: Path | None) -> None:
    def loop(points: Array, ks: range) -> list[float]:
        labels = (cluster.KMeans(k, random_state=0).fit_predict(points) for k in ks)
        return [metrics.silhouette_score(points, own, sample_size=SILHOUETTE_ROWS, random_state=0) for own in labels]

    rows = []
    ks = range(2, 31)
    for name, points, _ in cases(folder, SWEPT):
        runners = {OURS: partial(choose_k, points, ks), "scikit-learn": partial(loop, points, ks)}
        ours, theirs = warm_race(runners, rounds=3, patience=3).values()
        rows.append((name, "{:,} x {}".format(*points.shape), ours, theirs, f"{theirs.median / ours.median:.1f}x"))
    title = f"k = 2..30, in ms, beside KMeans with a silhouette of {SILHOUETTE_ROWS:,} sampled rows"
    show(title, ["set", "shape", "choose_k", "scikit-learn", "speed"], rows)


def main(folder: Path | None) -> None:
    warnings.simplefilter("ignore", NoClearClustersWarning)
    for table in refinement, true_clusters, bisecting, steadiness, sweep:
        table(folder)


if __name__ == "__main__":
    main(folder_argument())

"""The default seeding at large k, the example plug-ins beside the built-in policies, and those beside the papers."""

import csv
import runpy
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import cases
from benchmarks.report import Options, Row
from benchmarks.timing import OURS, race
from kmeans_engine import KMeansClustering, KMeansPlusPlus, MaxIterations, compare_policies
from kmeans_engine.points.values import usual_trials
from kmeans_engine.runtime.types import Array

EXAMPLE = Path(__file__).parent.parent / "examples" / "plugin" / "kmeans_extras.py"
PAPERS = {"k-means++": "kmeans++(trials=1)", "k-means|| (l=2k r=5)": "kmeans||(steps=5)"}

GENERATED = [
    ("uniform", 200_000, 2, [16, 400, 10_000, 65_536]),
    ("heavy-tailed", 100_000, 8, [100, 2000]),
    ("uniform", 100_000, 16, [400]),
    ("clustered", 100_000, 128, [4096]),
]
FILES = {"europe.npz": [100, 2000], "letter.npz": [26, 2000], "fashion_mnist.npy": [400], "glosses.npy": [400]}
_MOST_COMPARED = 5e8  # n x k, above which one centroid at a time takes too long


def large_k(options: Options) -> Iterator[Row]:
    """The default seeding beside 20 iterations

    Milliseconds for `KMeansPlusPlus()` alone, and for 20 iterations from random rows: the median of 3 rounds, in turns.
    The cost is that of whole fits over that with 2 + ln k `trials` for each centroid, in the mean of 3 seeds.
    """
    for kind, n, d, ks in GENERATED:
        for k in ks:
            yield _beside_iterations(kind, cases.generate(kind, n, d, k, np.float32, 0), k)
    for name, ks in FILES.items():
        if options.data and (path := options.data / name).exists():
            yield from map(partial(_beside_iterations, path.stem, cases.read(path)), ks)


def _beside_iterations(name: str, points: Array, k: int) -> Row:
    def seed() -> None:
        with KMeansClustering(k).open(points) as opened:
            KMeansPlusPlus().select(k, opened, np.random.default_rng(0))

    def mean_cost(policy: KMeansPlusPlus) -> float:
        return sum(KMeansClustering(k, policy=policy, seed=seed).fit(points).cost for seed in range(3)) / 3

    iterate = partial(KMeansClustering(k, policy="random", stop=MaxIterations(20), seed=0).fit, points)
    timings = race({OURS: seed, "iterations": iterate}, rounds=3)
    ratio = ""
    if len(points) * k <= _MOST_COMPARED:
        ratio = f"{mean_cost(KMeansPlusPlus()) / mean_cost(KMeansPlusPlus(usual_trials(k))):.4f}"
    return {
        "Data": f"{name}, {len(points):,} x {points.shape[1]}",
        "k": k,
        "Seeding": timings[OURS],
        "20 iterations": timings["iterations"],
        "Time ratio": timings[OURS].median / timings["iterations"].median,
        "Cost ratio": ratio,
    }


def policies(_: Options) -> Iterator[Row]:
    """The built-in policies and the example plug-ins

    The colours of a photo, with k=64: the median of 10 seeds. Costs are over the least in their column.
    """
    example = runpy.run_path(str(EXAMPLE))
    named = {name: name for name in ["random", "kmeans++(trials=1)", "kmeans++", "kmeans||"]}
    named |= {"farthest-first": example["farthest_first"], "afk-mc2": example["AFKMC2"]()}
    photo = cases.shipped()[1]
    records = compare_policies(photo.load(), photo.k, named, seeds=10)

    def medians(field: str) -> Array:
        return np.array([np.median([getattr(one, field) for one in records if one.policy == name]) for name in named])

    seconds, starts, costs = map(medians, ["seeding_seconds", "seeding_cost", "cost"])
    for at, name in enumerate(named):
        yield {
            "Policy": f"`{name}`",
            "Seeding (ms)": f"{seconds[at] * 1e3:.3g}",
            "Cost of the start": f"{starts[at] / starts.min():.3f}",
            "Final cost": f"{costs[at] / costs.min():.3f}",
        }


def papers(options: Options) -> Iterator[Row]:
    """Final costs beside the published ones

    The data folder's reference_costs.csv names each paper. The fits run until no centroid moves.
    """
    if not options.data or not (listing := options.data / "reference_costs.csv").exists():
        return
    for paper in csv.DictReader(listing.read_text("utf-8").splitlines()):
        if (policy := PAPERS.get(paper["method"])) is None:
            continue
        points = cases.read(options.data / f"{paper['dataset']}.npz")
        k = int(paper["k"])
        published = float(paper["cost"])
        records = compare_policies(points, k, [policy], seeds=21, stop="unchanged-centroids")
        median = np.median([record.cost for record in records])
        yield {
            "Data": paper["dataset"],
            "k": k,
            "Policy": f"`{policy}`",
            "Paper": f"{published:.3g}",
            "Median of 21 seeds": f"{median:.3g}",
            "Ratio": f"{median / published:.3f}",
        }


TABLES = [large_k, policies, papers]

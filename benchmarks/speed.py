"""The speed tables. Each function times one case and returns its row, or None if the table does not apply.

A function's docstring is its table's title and, after a blank line, its method.
"""

import math
import tracemalloc
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.cluster import KMeans

from benchmarks import peers
from benchmarks.cases import start_for
from benchmarks.per_case import per_case
from benchmarks.replay import replay
from benchmarks.report import Row
from benchmarks.timing import OURS, Runner, Timing, fastest_peer, race
from kmeans_engine import GivenCentroids, KMeansClustering, KMeansModel, MaxIterations
from kmeans_engine.runtime.cpus import available_cpus
from kmeans_engine.runtime.types import Array

_SHARED_FIT_SECONDS = 0.005
_REPLAYED_FIT_SECONDS = 0.02
_MOST_PASS_TERMS = 1e10  # n x k x d, from which the peers need minutes to converge
_MOST_FIT_TERMS = 4e11  # iterations x n x k x (d + 16), likewise


def from_start(points: Array, k: int, iterations: int, **settings: Any) -> Runner:
    policy = GivenCentroids(start_for(points, k))
    return partial(KMeansClustering(k, policy=policy, stop=MaxIterations(iterations), **settings).fit, points)


def _cost(points: Array, outcome: Any) -> float:
    """The cost of a runner's outcome: a peer's centroids, or our own cost."""
    return KMeansModel(outcome).cost(points) if isinstance(outcome, np.ndarray) else outcome


def _against_all(points: Array, k: int, most_iterations: int) -> Row | None:
    ours = from_start(points, k, most_iterations)
    iterations = len(ours().history)  # no peer is made to run longer than it takes to converge
    if most_iterations > 20 and iterations * k * (points.size + 16 * len(points)) > _MOST_FIT_TERMS:
        return None
    work = points, start_for(points, k), iterations
    timings = race({OURS: ours} | peers.lloyd(*work), previews=peers.lloyd_previews(*work))
    peer = fastest_peer(timings)
    cost_ratio = timings[OURS].outcome.cost / _cost(points, timings[peer].outcome)
    return {
        "Iterations": iterations,
        **{name: timings.get(name, "") for name in [OURS, *peers.NAMES]},
        "Against": peer,
        "Cost ratio": f"{cost_ratio:.4f}",
        "Speed-up": timings[peer].median / timings[OURS].median,
    }


def twenty(points: Array, k: int) -> Row | None:
    """20 iterations from one start"""
    return _against_all(points, k, 20)


def converged(points: Array, k: int) -> Row | None:
    """From one start to convergence, or 300 iterations"""
    return _against_all(points, k, 300) if points.size * k < _MOST_PASS_TERMS else None


def _race_over_seeds(
    fits: Mapping[str, Callable[..., Any]], **limits: Any
) -> tuple[dict[str, Timing], dict[str, list[Any]]]:
    """Race functions of `seed`, giving each call the next one. Returns the timings and every call's outcome."""
    outcomes: dict[str, list[Any]] = {name: [] for name in fits}

    def with_next_seed(name: str) -> None:
        outcomes[name].append(fits[name](seed=len(outcomes[name])))

    return race({name: partial(with_next_seed, name) for name in fits}, **limits), outcomes


def _our_cost(points: Array, k: int, **settings: Any) -> float:
    return KMeansClustering(k, **settings).fit(points).cost


def default(points: Array, k: int) -> Row | None:
    """The default fit, seeding included, against scikit-learn's"""
    if points.size * k > 4 * _MOST_PASS_TERMS:
        return None
    fits = {
        OURS: partial(_our_cost, points, k),
        "scikit-learn": lambda seed: KMeans(k, random_state=seed).fit(points).inertia_,
    }
    KMeansClustering(k, stop=MaxIterations(1)).fit(points)  # loads the kernels
    timings, costs = _race_over_seeds(fits, rounds=7, patience=4)
    ours = np.array(costs[OURS])
    theirs = np.array(costs["scikit-learn"])
    cost_ratio = f"{ours.mean() / theirs.mean():.4f}"
    if min(len(ours), len(theirs)) > 1:
        relative_errors = [each.std(ddof=1) / each.mean() / len(each) ** 0.5 for each in (ours, theirs)]
        cost_ratio += f" ±{math.hypot(*relative_errors):.4f}"
    return {
        **timings,
        "Seeds": f"{len(ours)} / {len(theirs)}",
        "Mean cost ratio": cost_ratio,
        "Speed-up": timings["scikit-learn"].median / timings[OURS].median,
    }


def _quick_settings(n: int, k: int) -> dict[str, dict[str, Any]]:
    """The settings that docs/large-data.md gives for a quick fit."""
    return {
        "A": {"policy": "random", "sample": max(k, min(512 * k, int(0.4 * n))), "stop": MaxIterations(8)},
        "B": {"policy": "kmeans++", "sample": 128 * k, "stop": MaxIterations(10)},
        "C": {"policy": "random", "sample": 512 * k, "stop": MaxIterations(20)},
        "D": {"policy": "kmeans++(trials=1)", "sample": 1024 * k, "stop": MaxIterations(30)},
    }


def shortcut(points: Array, k: int) -> Row | None:
    """The time to reach the mean cost of FAISS's and SuperKMeans's default runs"""
    if len(points) < 20_000 or points.size * k > 4 * _MOST_PASS_TERMS:
        return None
    theirs = peers.shortcuts(points, k)
    if not theirs:
        return None
    ours = {name: partial(_our_cost, points, k, **each) for name, each in _quick_settings(len(points), k).items()}
    timings, outcomes = _race_over_seeds(ours | theirs, rounds=3, patience=1.5, drop_beaten=False)
    costs = {name: np.mean([_cost(points, outcome) for outcome in each[:10]]) for name, each in outcomes.items()}
    row: Row = {}
    for peer in theirs:
        good_enough = [name for name in ours if costs[name] <= costs[peer]]
        best = min(good_enough, key=lambda name: timings[name].median) if good_enough else min(ours, key=costs.get)
        row[peer] = timings[peer]
        row[f"Ours against {peer}"] = f"{timings[best]} ({best})"
        row[f"Cost ratio, {peer}"] = f"{costs[best] / costs[peer]:.4f}"
        row[f"Speed-up, {peer}"] = timings[peer].median / timings[best].median if good_enough else "not reached"
    return row


def predict(points: Array, k: int) -> Row | None:
    """predict on 100,000 rows or more"""
    batch = np.tile(points, (math.ceil(100_000 / len(points)), 1))
    model = KMeansModel(start_for(points, k))
    model.predict(batch)  # loads the kernels
    timings = race({OURS: partial(model.predict, batch)} | peers.predict(batch, model.centroids), rounds=3)
    return {**timings, "Speed-up": timings[fastest_peer(timings)].median / timings[OURS].median}


def _fits_to_share(points: Array, k: int) -> dict[str, KMeansClustering]:
    fits = {"20 iterations": KMeansClustering(k, policy=GivenCentroids(start_for(points, k)), stop=MaxIterations(20))}
    return fits | ({"default fit": KMeansClustering(k)} if points.size * k <= _MOST_PASS_TERMS else {})


def workers(points: Array, k: int) -> Row | None:
    """All workers against one, for fits of 5 ms or more"""
    row: Row = {}
    for name, clustering in _fits_to_share(points, k).items():
        fits = {str(count): partial(replace(clustering, workers=count).fit, points) for count in (1, available_cpus())}
        clustering.fit(points)  # loads the kernels
        timings = race(fits, rounds=5, patience=3, drop_beaten=False)
        one, every = timings["1"], timings[str(available_cpus())]
        if one.median >= _SHARED_FIT_SECONDS:
            row |= {f"{name}, 1 worker": one, f"{name}, all": every, f"Speed-up, {name}": one.median / every.median}
    return row or None


def simulated(points: Array, k: int) -> Row | None:
    """A simulation of 16 and 64 workers, for fits of 20 ms or more"""
    row: Row = {}
    for name, clustering in _fits_to_share(points, k).items():
        seconds, _, _ = replay(clustering, points, 16)  # also loads the kernels
        repeats = 3 if seconds < 1 else 1
        runs = {count: [replay(clustering, points, count) for _ in range(repeats)] for count in (16, 64)}
        seconds, serial_share, _ = np.median(runs[16], axis=0)
        if seconds >= _REPLAYED_FIT_SECONDS:
            row |= {f"{name}, 1 worker": f"{seconds * 1e3:,.0f}", f"{name}, serial": f"{serial_share:.1%}"}
            for count, each in runs.items():
                row[f"Speed-up, {name}, {count}"] = float(np.median([one / many for one, _, many in each]))
    return row or None


def memory(points: Array, k: int) -> Row | None:
    """Peak memory of a default fit beyond its input, in MB"""
    if points.nbytes < 2e6:
        return None
    fit = partial(KMeansClustering(k, stop=MaxIterations(5)).fit, points)
    fit()  # loads the kernels
    tracemalloc.start()
    fit()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    budget = 24 * len(points) + points.nbytes / 2 + 4 * available_cpus() * 8 * k * points.shape[1]
    sizes = {"Input": points.nbytes, "Peak": peak, "Budget": budget}
    return {name: f"{size / 1e6:,.1f}" for name, size in sizes.items()}


TABLES = [
    per_case(twenty, chart=True),
    *map(per_case, (converged, default, shortcut, predict, workers, simulated, memory)),
]

"""The speed tables. Each function times one case and returns its row, or None if the table does not apply."""

import math
import tracemalloc
from functools import partial

import numpy as np
from sklearn.cluster import KMeans

from benchmarks import peers
from benchmarks.cases import start_for
from benchmarks.timing import OURS, fastest_peer, race
from kmeans_engine import GivenCentroids, KMeansClustering, KMeansModel, MaxIterations
from kmeans_engine.runtime.cpus import available_cpus

_LARGE = 0.1  # seconds of fitting from which a case counts as large
_LONGEST = 1e10  # n x k x d from which the peers need minutes
_LONGEST_RUN = 4e11  # the same for iterations x n x k x (d + 16)


def _from_start(points, k, iterations, **settings):
    policy = GivenCentroids(start_for(points, k))
    return partial(KMeansClustering(k, policy=policy, stop=MaxIterations(iterations), **settings).fit, points)


def _cost(points, outcome):
    """Of our result, of a peer's centroids, or as given."""
    return KMeansModel(outcome).cost(points) if isinstance(outcome, np.ndarray) else getattr(outcome, "cost", outcome)


def _against_all(points, k, limit):
    ours = _from_start(points, k, limit)
    iterations = len(ours().history)  # no peer is made to run longer than it takes to converge
    if limit > 20 and iterations * k * (points.size + 16 * len(points)) > _LONGEST_RUN:
        return None
    timings = race({OURS: ours} | peers.lloyd(points, start_for(points, k), iterations))
    peer = fastest_peer(timings)
    peer = "scikit-learn" if timings[peer].median < 1e-3 else peer
    costs = _cost(points, timings[OURS].outcome) / _cost(points, timings[peer].outcome)
    row = {"Iterations": iterations} | {name: timings.get(name, "") for name in [OURS, *peers.NAMES]}
    return row | {
        "Against": peer,
        "Cost ratio": f"{costs:.4f}",
        "Speed-up": timings[peer].median / timings[OURS].median,
    }


def twenty(points, k):
    """20 iterations from one start"""
    return _against_all(points, k, 20)


def converged(points, k):
    """From one start to convergence, or 300 iterations"""
    return _against_all(points, k, 300) if points.size * k < _LONGEST else None


def default(points, k):
    """The default fit, seeding included, against scikit-learn's"""
    if points.size * k > 4 * _LONGEST:
        return None
    costs = {OURS: {}, "scikit-learn": {}}

    def seeded(name, fit):
        seed = len(costs[name])
        costs[name][seed] = fit(seed)

    fits = {
        OURS: lambda seed: KMeansClustering(k, seed=seed).fit(points).cost,
        "scikit-learn": lambda seed: KMeans(k, random_state=seed).fit(points).inertia_,
    }
    KMeansClustering(k, stop=MaxIterations(1)).fit(points)  # loads the kernels
    timings = race({name: partial(seeded, name, fit) for name, fit in fits.items()}, rounds=7, patience=4)
    ours, theirs = (np.array(list(costs[name].values())) for name in fits)
    ratio = f"{ours.mean() / theirs.mean():.4f}"
    if min(len(ours), len(theirs)) > 1:
        ratio += f" ±{math.hypot(*(each.std(ddof=1) / each.mean() / len(each) ** 0.5 for each in (ours, theirs))):.4f}"
    row = {"Seeds": f"{len(ours)} / {len(theirs)}", "Mean cost ratio": ratio}
    return timings | row | {"Speed-up": timings["scikit-learn"].median / timings[OURS].median}


def _rungs(n, k):
    """The settings that docs/performance.md gives for a quick fit."""
    return {
        "A": {"policy": "random", "sample": max(k, min(512 * k, int(0.4 * n))), "stop": MaxIterations(8)},
        "B": {"policy": "kmeans++", "sample": 128 * k, "stop": MaxIterations(10)},
        "C": {"policy": "random", "sample": 512 * k, "stop": MaxIterations(20)},
        "D": {"policy": "kmeans++(trials=1)", "sample": 1024 * k, "stop": MaxIterations(30)},
    }


def _over_seeds(points, fits):
    """The time and mean cost of each function of a seed."""
    outcomes = {name: [] for name in fits}

    def seeded(name):
        outcome = fits[name](seed=len(outcomes[name]))
        outcomes[name].append(getattr(outcome, "cost", outcome))

    timings = race({name: partial(seeded, name) for name in fits}, rounds=3, patience=1.5, drop_beaten=False)
    return timings, {name: np.mean([_cost(points, each) for each in outcomes[name][:10]]) for name in fits}


def shortcut(points, k):
    """The time to reach the mean cost of FAISS's and SuperKMeans's default runs"""
    if len(points) < 20_000 or points.size * k > 4 * _LONGEST or not (others := peers.shortcuts(points, k)):
        return None
    rungs = {
        name: lambda seed, settings=settings: KMeansClustering(k, seed=seed, **settings).fit(points)
        for name, settings in _rungs(len(points), k).items()
    }
    timings, costs = _over_seeds(points, rungs | others)
    row = {}
    for peer in others:
        enough = [name for name in rungs if costs[name] <= costs[peer]]
        best = min(enough, key=lambda name: timings[name].median) if enough else min(rungs, key=costs.get)
        ratio = timings[peer].median / timings[best].median
        row[peer], row[f"Ours against {peer}"] = timings[peer], f"{timings[best]} ({best})"
        row[f"Cost ratio, {peer}"] = f"{costs[best] / costs[peer]:.4f}"
        row[f"Speed-up, {peer}"] = ratio if enough else "not reached"
    return row


def predict(points, k):
    """predict on 100,000 rows or more"""
    batch = np.tile(points, (math.ceil(100_000 / len(points)), 1))
    model = KMeansModel(start_for(points, k))
    model.predict(batch)
    timings = race({OURS: partial(model.predict, batch)} | peers.predict(batch, model.centroids), rounds=3)
    return timings | {"Speed-up": timings[fastest_peer(timings)].median / timings[OURS].median}


def workers(points, k):
    """20 iterations on more workers, large cases"""
    counts = sorted({1, 2, available_cpus()} | {count for count in (4, 8) if count < available_cpus()})
    fits = {
        f"{count} workers" if count > 1 else "1 worker": _from_start(points, k, 20, workers=count) for count in counts
    }
    if fits["1 worker"]().history[-1].elapsed < _LARGE:
        return None
    timings = race(fits, rounds=3, patience=3, drop_beaten=False)
    return timings | {"Speed-up": timings["1 worker"].median / timings[list(fits)[-1]].median}


def memory(points, k):
    """Peak memory of a default fit beyond its input, in MB"""
    if points.nbytes < 2e6:
        return None
    fit = partial(KMeansClustering(k, stop=MaxIterations(5)).fit, points)
    fit()
    tracemalloc.start()
    fit()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    allowed = 24 * len(points) + points.nbytes / 2 + 4 * available_cpus() * 8 * k * points.shape[1]
    return {
        name: f"{size / 1e6:,.1f}" for name, size in {"Input": points.nbytes, "Peak": peak, "Budget": allowed}.items()
    }


TABLES = {table.__name__: table for table in (twenty, converged, default, shortcut, predict, workers, memory)}

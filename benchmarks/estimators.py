"""The scikit-learn classes, and what they wrap, beside scikit-learn's own."""

import statistics
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import count
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import issparse
from sklearn import cluster, datasets

from benchmarks import cases
from benchmarks.report import Options, Row
from benchmarks.timing import OURS, Runner, race
from kmeans_engine import BisectingKMeansClustering, KMeansClustering, StreamingKMeans
from kmeans_engine import sklearn as adapter

_KS = {"iris": [3], "digits": [10, 200], "photo": [64], "letter": [26, 500], "glosses": [10, 300]}
_BATCH = 1024
_BATCHES = 20
_NATIVE_FITS = {"KMeans": KMeansClustering, "BisectingKMeans": BisectingKMeansClustering}


class Contest(NamedTuple):
    """One piece of work by our estimator, by scikit-learn's, and by the engine's own interface if it has the like.

    `cost` measures what either estimator's runner last returned.
    """

    work: str
    ours: Runner
    theirs: Runner
    native: Runner | None = None
    cost: Callable[[Any], float] | None = None

    def row(self, name: str, points: Any, k: int) -> Row:
        runners = {OURS: self.ours, "peer": self.theirs} | ({"native": self.native} if self.native else {})
        for run in filter(None, (self.ours, self.native)):
            run()  # loads the kernels
        timings = race(runners, rounds=3, patience=0.6, drop_beaten=False)
        ours, theirs = timings[OURS], timings["peer"]
        row = {"Work": self.work, "Data": "{} {:,} x {:,}".format(name, *points.shape), "k": k}
        row |= {"scikit-learn": theirs, "Ours": ours, "Speed-up": theirs.median / ours.median}
        if self.native:
            row["Speed-up, native"] = theirs.median / timings["native"].median
        if self.cost:
            row["Cost ratio"] = f"{self.cost(ours.outcome) / self.cost(theirs.outcome):.3f}"
        return row


def default_fit(kind: str, points: Any, k: int) -> Contest:
    """Each run takes the next seed."""

    def fitting(make: Callable[[int], float]) -> Runner:
        seeds = count()
        costs = []

        def fit_next_seed() -> list[float]:
            costs.append(make(next(seeds)))
            return costs

        return fit_next_seed

    def inertia(estimator: type, seed: int) -> float:
        return estimator(k, random_state=seed).fit(points).inertia_

    ours, theirs = (fitting(partial(inertia, getattr(module, kind))) for module in (adapter, cluster))
    settings = _NATIVE_FITS.get(kind)
    native = settings and fitting(lambda seed: settings(k, seed=seed).fit(points).cost)
    return Contest(f"`{kind}`", ours, theirs, native, statistics.mean)


def steps(points: Any, k: int, most: int = _BATCHES) -> Contest:
    """`partial_fit` on batches of shuffled rows, once the start has been drawn."""
    order = np.random.default_rng(0).permutation(points.shape[0])[: most * _BATCH]
    batches = [points[rows] for rows in np.array_split(order, -(-len(order) // _BATCH))]

    def stepping(step: Callable[[Any], Any]) -> Runner:
        step(batches[0])
        return lambda: [step(batch) for batch in batches]

    ours, theirs = (stepping(module.MiniBatchKMeans(k, random_state=0).partial_fit) for module in (adapter, cluster))
    return Contest("`partial_fit`", ours, theirs, stepping(StreamingKMeans(k).update))


def start_for(points: Any, k: int) -> Any:
    """k rows, as an array."""
    if issparse(points):
        return points[np.random.default_rng(0).choice(points.shape[0], k, replace=False)].toarray()
    return cases.start_for(points, k)


def answers(points: Any, k: int) -> list[Contest]:
    """`predict` and `transform`, by models of one iteration."""
    ours, theirs = (
        module.KMeans(k, init=start_for(points, k), max_iter=1).fit(points) for module in (adapter, cluster)
    )
    distances = partial(ours.model_.distances, dtype=points.dtype)
    methods = {"predict": ours.model_.predict, "transform": distances}
    return [
        Contest(f"`{name}`", *(partial(call, points) for call in (getattr(ours, name), getattr(theirs, name), native)))
        for name, native in methods.items()
    ]


def _rows(options: Options, contests: Callable[[Any, int], Iterable[Contest]]) -> Iterator[Row]:
    found = cases.shipped() + (cases.in_folder(options.data) if options.data else [])
    loaders = {"iris": lambda: datasets.load_iris().data} | {case.name: case.load for case in found}
    for name in _KS:
        if name in loaders and (not options.only or name in options.only):
            points = loaders[name]()
            for k in _KS[name]:
                yield from (contest.row(name, points, k) for contest in contests(points, k))


def fits(options: Options) -> Iterator[Row]:
    """Mini-batch and bisecting fits beside scikit-learn's

    Default settings, and a new seed for each run. "Ours" is the scikit-learn class, and "native" is
    `BisectingKMeansClustering` with its own defaults. The cost ratio is our mean inertia over scikit-learn's.
    """
    kinds = "MiniBatchKMeans", "BisectingKMeans"
    return _rows(options, lambda points, k: (default_fit(kind, points, k) for kind in kinds))


def methods(options: Options) -> Iterator[Row]:
    """`partial_fit`, `predict` and `transform` beside scikit-learn's

    `partial_fit` takes up to 20 batches of 1,024 rows, and the others take all rows. "Ours" is the scikit-learn class,
    and "native" is `StreamingKMeans.update`, which labels no rows afterwards, or a model's `predict` or `distances`.
    """
    return _rows(options, lambda points, k: [steps(points, k), *answers(points, k)])


TABLES = [fits, methods]

"""Spherical k-means beside FAISS's."""

import numpy as np
from sklearn.preprocessing import normalize

from benchmarks import cases, peers
from benchmarks.per_case import per_case
from benchmarks.report import Options, Row
from benchmarks.timing import OURS, race
from kmeans_engine import GivenCentroids, KMeansClustering, KMeansModel, MaxIterations
from kmeans_engine.runtime.types import Array

_CHOSEN = {("letter", 26), ("fashion_mnist", 10), ("glosses", 100)}
_ITERATIONS = 20


def _cases(options: Options) -> list[cases.Case]:
    found = cases.in_folder(options.data) if options.data else []
    return cases.shipped() + [case for case in found if (case.name, case.k) in _CHOSEN]


def spherical(points: Array, k: int) -> Row | None:
    """The cosine metric beside FAISS's spherical mode

    Twenty iterations from one start, and a last assignment. FAISS gets unit rows before the clock starts, while our
    time includes finding the rows' lengths. The cost ratio is ours over FAISS's.
    """
    if peers.faiss is None:
        return None
    points = np.ascontiguousarray(points[points.any(axis=1)], np.float32)
    units = normalize(points)
    start = cases.start_for(units, k)
    settings = KMeansClustering(k, policy=GivenCentroids(start), stop=MaxIterations(_ITERATIONS), metric="cosine")

    def by_faiss() -> Array:
        options = {"niter": _ITERATIONS, "spherical": True, "max_points_per_centroid": len(units)}
        model = peers.faiss.Kmeans(units.shape[1], k, **options)
        model.train(units, init_centroids=start)
        model.assign(units)
        return model.centroids

    settings.fit(points)  # loads the kernels
    ours, theirs = race({OURS: lambda: settings.fit(points).centroids, "FAISS": by_faiss}, 3, 1.5).values()
    own_cost, their_cost = (KMeansModel(each.outcome, metric="cosine").cost(points) for each in (ours, theirs))
    ratios = {"Speed-up": theirs.median / ours.median, "Cost ratio": f"{own_cost / their_cost:.3f}"}
    return {"FAISS": theirs, "Ours": ours} | ratios


TABLES = [per_case(spherical, _cases)]

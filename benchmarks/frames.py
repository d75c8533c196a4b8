"""Frames and saved models beside scikit-learn."""

import pickle
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import polars as pl
import pyarrow as pa
from sklearn import cluster

from benchmarks.cases import generate
from benchmarks.estimators import Contest, default_fit
from benchmarks.report import Options, Row
from benchmarks.timing import OURS, race
from kmeans_engine import KMeansModel
from kmeans_engine import sklearn as adapter

_FITTED = [(150, 4, 3), (100_000, 24, 20), (5000, 768, 20)]
_PREDICTED = [*_FITTED, (1_000_000, 24, 20), (20, 768, 20), (5000, 768, 300), (50_000, 768, 20)]
_LIBRARIES = {"pandas": pd.DataFrame, "polars": pl.DataFrame, "Arrow": pa.table}
_MODELS = [(3, 4), (1024, 128), (10_240, 128)]


def frames(options: Options) -> Iterator[Row]:
    """Default fits of a frame, and `predict` on it

    Generated clusters in float64. "Ours" is our `KMeans`, and "native" is `KMeansClustering` or a model. The cost ratio
    is our mean inertia over scikit-learn's.
    """
    for n, d, k in _PREDICTED:
        points = generate("clustered", n, d, k, float, seed=7)
        columns = {f"x{j}": column.copy() for j, column in enumerate(points.T)}
        for library, make in _LIBRARIES.items():
            frame = make(columns)
            if (n, d, k) in _FITTED:
                yield default_fit("KMeans", frame, k).row(library, frame, k)
            ours, theirs = (each.KMeans(k, init=points[:k], max_iter=1).fit(frame[:k]) for each in (adapter, cluster))
            runners = (partial(model.predict, frame) for model in (ours, theirs, ours.model_))
            yield Contest("`predict`", *runners).row(library, frame, k)


def saved_models(options: Options) -> Iterator[Row]:
    """Saving and loading a model

    The peer is a pickle of scikit-learn's estimator without its labels, which is neither checked nor synced to disk.
    """
    with TemporaryDirectory() as folder:
        own = Path(folder, "model.npz")
        pickled = Path(folder, "model.pickle")
        for k, d in _MODELS:
            model = KMeansModel(generate("clustered", k, d, 2, float, seed=7))
            peer = cluster.KMeans(k)
            peer.cluster_centers_ = model.centroids.copy()
            works = {
                "`save`": (partial(model.save, own), lambda peer=peer: pickled.write_bytes(pickle.dumps(peer))),
                "`load`": (partial(KMeansModel.load, own), lambda: pickle.loads(pickled.read_bytes())),
            }
            for work, runners in works.items():
                ours, theirs = race(dict(zip((OURS, "pickle"), runners, strict=True)), rounds=3, patience=0.3).values()
                timings = {"pickle": theirs, "Ours": ours, "Speed-up": theirs.median / ours.median}
                yield {"Work": work, "Centroids": f"{k:,} x {d}"} | timings


TABLES = [frames, saved_models]

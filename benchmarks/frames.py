"""Frames and saved models against scikit-learn, at three sizes: `python -m benchmarks.frames`."""

import pickle
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import polars as pl
import pyarrow as pa
from sklearn.cluster import KMeans

from benchmarks import report
from benchmarks.cases import generate
from benchmarks.timing import OURS, Runner, race
from kmeans_engine import KMeansClustering, KMeansModel

SHAPES = [(150, 4, 3), (100_000, 24, 20), (1_000_000, 24, 20), (5000, 768, 20)]
LIBRARIES = {"pandas": pd.DataFrame, "polars": pl.DataFrame, "Arrow": pa.table}
MODELS = [(3, 4), (1024, 128), (10_240, 128)]


def speed_up(ours: Runner, theirs: Runner) -> str:
    ours()  # each loads what it needs
    theirs()
    own, peer = race({OURS: ours, "peer": theirs}, rounds=3, patience=0.3).values()
    return f"{peer.median / own.median:.1f}x ({own.median * 1e3:.3g} ms)"


def frames() -> None:
    print(report.line(["Frame", "k", *(f"{name} {work}" for name in LIBRARIES for work in ("fit", "predict"))]))
    for n, d, k in SHAPES:
        points = generate("clustered", n, d, k, float, seed=7)
        cells = []
        for make in LIBRARIES.values():
            frame = make({f"x{j}": column.copy() for j, column in enumerate(points.T)})
            ours = KMeansClustering(k)
            theirs = KMeans(k, random_state=0)
            cells.append(speed_up(partial(ours.fit, frame), partial(theirs.fit, frame)))
            cells.append(speed_up(partial(ours.fit(frame).model.predict, frame), partial(theirs.predict, frame)))
        print(report.line([f"{n:,} x {d}", k, *cells]), flush=True)


def saved_models(folder: str) -> None:
    """The peer is a pickle of the estimator without its labels, which is neither checked nor synced to disk."""
    ours = Path(folder, "model.npz")
    theirs = Path(folder, "model.pickle")
    print(report.line(["Centroids", "save", "load"]))
    for k, d in MODELS:
        model = KMeansModel(generate("clustered", k, d, 2, float, seed=7))
        peer = KMeans(k)
        peer.cluster_centers_ = model.centroids.copy()
        save = speed_up(partial(model.save, ours), lambda peer=peer: theirs.write_bytes(pickle.dumps(peer)))
        load = speed_up(partial(KMeansModel.load, ours), lambda: pickle.loads(theirs.read_bytes()))
        print(report.line([f"{k:,} x {d}", save, load]), flush=True)


def main(folder: Path | None = None) -> None:
    frames()
    with TemporaryDirectory() as scratch:
        saved_models(scratch)


if __name__ == "__main__":
    main()

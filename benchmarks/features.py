"""What is done around a fit, beside the quickest usual way: scores, reading a result, preparing tables, and files."""

import os
import pickle
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from sklearn import metrics
from sklearn.cluster import KMeans
from sklearn.compose import ColumnTransformer
from sklearn.datasets import load_diabetes
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import kmeans_engine as ke
from benchmarks import cases
from benchmarks.report import Options, Row
from benchmarks.timing import OURS, Runner, race
from kmeans_engine.runtime.types import Array

SHAPES = [(200, 2, 4), (20_000, 6, 8), (20_000, 6, 300), (200_000, 2, 8), (200_000, 2, 300)]
"""How many patches of photos, the pixels along each one's side, and k."""

_PAIRED_ROWS = 4000
_RESAMPLES = 3
_MODELS = 100


def _compared(work: str, case: str, ours: Runner, theirs: Runner) -> Row:
    ours()  # loads the kernels
    own, peer = race({OURS: ours, "peer": theirs}, rounds=3, patience=0.5).values()
    return {"Work": work, "Case": case, "Peer": peer, "Ours": own, "Speed-up": peer.median / own.median}


def _fits() -> Iterator[tuple[str, Array, ke.ClusteringResult]]:
    for n, side, k in SHAPES:
        patches = cases.patches(side, step=1 if n > 20_000 else 5)
        points = patches[np.sort(np.random.default_rng(0).choice(len(patches), n, replace=False))]
        result = ke.KMeansClustering(k, stop=ke.MaxIterations(10)).fit(points)
        yield f"{n:,} x {points.shape[1]}, k={k}", points, result


def _bootstrap(points: Array, k: int) -> None:
    labels = KMeans(k, random_state=0).fit(points).labels_
    for seed in range(_RESAMPLES):
        drawn = np.random.default_rng(seed).integers(len(points), size=len(points))
        metrics.cluster.contingency_matrix(labels[drawn], KMeans(k, random_state=seed).fit(points[drawn]).labels_)


def scores(options: Options) -> Iterator[Row]:
    """Scores and stability, beside scikit-learn

    On patches of scikit-learn's two photos. The silhouette takes the first 4,000 rows. `stability` makes three refits,
    beside a loop of `KMeans` and contingency tables.
    """
    for case, points, result in _fits():
        labelled = points, result.labels
        some = points[:_PAIRED_ROWS], result.labels[:_PAIRED_ROWS]
        for name, given in (
            ("calinski_harabasz_score", labelled),
            ("davies_bouldin_score", labelled),
            ("silhouette_score", some),
        ):
            yield _compared(f"`{name}`", case, *(partial(getattr(module, name), *given) for module in (ke, metrics)))
        if (k := len(result.centroids)) < 10:
            ours = partial(ke.stability, ke.KMeansClustering(k), points, _RESAMPLES)
            yield _compared("`stability`", case, ours, partial(_bootstrap, points, k))


def _readings(points: Array, result: ke.ClusteringResult) -> dict[str, tuple[Runner, Runner]]:
    """A result keeps what it has worked out, so each call gets a fresh copy."""
    centroids = result.centroids.astype(points.dtype)
    nearest = partial(metrics.pairwise_distances_argmin_min, points, centroids)
    return {
        "`outlier_scores`": (partial(result.model.outlier_scores, points), nearest),
        "`drift`": (partial(result.model.drift, points), nearest),
        "`representatives`": (
            lambda: replace(result).representatives(),
            partial(metrics.pairwise_distances_argmin, centroids, points),
        ),
        "`summary`, as text": (
            lambda: str(replace(result).summary()),
            lambda: pd.DataFrame(points).groupby(result.labels).mean().to_string(),
        ),
    }


def readings(options: Options) -> Iterator[Row]:
    """Reading a result, beside scikit-learn and pandas

    On patches of scikit-learn's two photos. The peers do less: for `outlier_scores` and `drift` they only find each
    row's distance, by `pairwise_distances_argmin_min`, and for `summary` they only print the clusters' means.
    """
    for case, points, result in _fits():
        for work, runners in _readings(points, result).items():
            yield _compared(work, case, *runners)


def manhattan(options: Options) -> Iterator[Row]:
    """Labelling under the Manhattan metric, beside FAISS

    On patches of scikit-learn's two photos. FAISS's `knn` works in float32, and we in float64.
    """
    import faiss

    for case, points, result in _fits():
        model = ke.KMeansModel(result.centroids, metric="manhattan")
        search = partial(faiss.knn, points, result.centroids.astype(np.float32), metric=faiss.METRIC_L1)
        yield _compared("`predict`", case, partial(model.predict, points), partial(search, 1))
        yield _compared("`nearest`, m=3", case, partial(model.nearest, points, 3), partial(search, 3))


def _patients(n: int) -> Any:
    rng = np.random.default_rng(0)
    table = load_diabetes(as_frame=True, scaled=False).data.sample(n, replace=True, random_state=0)
    table = table.assign(sex=table.sex.astype(str), age=(table.age // 5).astype(str))
    return table.assign(bmi=table.bmi.where(rng.random(n) > 0.1))


def _open(settings: ke.KMeansClustering, table: Any) -> None:
    with settings.open(table):
        pass


def preparation(options: Options) -> Iterator[Row]:
    """Preparing a table for a fit, beside scikit-learn's transformers

    Rows drawn from its diabetes table, with two of the ten columns as text and gaps in another. They are encoded,
    filled with medians and standardized; "Numbers" are the eight other columns without gaps, which are only
    standardized.
    """
    categories = ["sex", "age"]
    mixed = ke.KMeansClustering(2, prepare=ke.Preparation(categories, missing="median"), standardize=True)
    transformer = ColumnTransformer(
        [("categories", OneHotEncoder(sparse_output=False), categories)],
        remainder=make_pipeline(SimpleImputer(strategy="median"), StandardScaler()),
    )
    for n in (200, 20_000, 200_000):
        table = _patients(n)
        yield _compared("Mixed", f"{n:,} rows", partial(_open, mixed, table), partial(transformer.fit_transform, table))
        numbers = np.ascontiguousarray(table.drop(columns=categories).fillna(25))
        ours = partial(_open, replace(mixed, prepare=None), numbers)
        yield _compared("Numbers", f"{n:,} rows", ours, partial(StandardScaler().fit_transform, numbers))


def _pickle_to(path: Path, estimator: KMeans, *, safely: bool) -> None:
    """`safely` is as `save` does it: to a draft, which is on disk before it takes the path."""
    draft = path.with_suffix(".draft") if safely else path
    with draft.open("wb") as file:
        pickle.dump(estimator, file)
        if safely:
            file.flush()
            os.fsync(file.fileno())
    if safely:
        draft.replace(path)


def small_models(options: Options) -> Iterator[Row]:
    """Saving and loading 100 small models, beside pickles of scikit-learn's estimator

    Each has 4 centroids in 12 columns. Ours also hold the quantiles behind `outlier_scores`. A pickle has no checksum,
    and its values are not checked when it is loaded.
    """
    tables = cases.patches(2, step=5)[: 200 * _MODELS].reshape(_MODELS, 200, -1)
    models = [result.model for result in ke.KMeansClustering(4).fit_many(tables)]
    estimators = [KMeans(4, random_state=0).fit(table) for table in tables]
    with TemporaryDirectory() as folder:
        ours = [Path(folder, f"{number}.npz") for number in range(_MODELS)]
        theirs = [path.with_suffix(".pickle") for path in ours]

        def save() -> None:
            for model, path in zip(models, ours, strict=True):
                model.save(path)

        def dump(*, safely: bool) -> None:
            for estimator, path in zip(estimators, theirs, strict=True):
                _pickle_to(path, estimator, safely=safely)

        yield _compared("`save`", "The peer just writes", save, partial(dump, safely=False))
        yield _compared("`save`", "The peer also syncs and renames", save, partial(dump, safely=True))
        yield _compared(
            "`load`",
            "A file each",
            lambda: [ke.KMeansModel.load(path) for path in ours],
            lambda: [pickle.loads(path.read_bytes()) for path in theirs],
        )
    yield _compared(
        "Pickling and unpickling",
        "One list, in memory",
        lambda: pickle.loads(pickle.dumps(models)),
        lambda: pickle.loads(pickle.dumps(estimators)),
    )


TABLES = [scores, readings, manhattan, preparation, small_models]

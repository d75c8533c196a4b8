"""Turning a case of test_crossed.py into rows and settings, and taking those through one of the library's doors."""

import io
import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd
import polars as pl
from scipy import sparse
from warped import Warped

import kmeans_engine as ke
from kmeans_engine import sklearn as layer

ESTIMATORS = ["KMeans", "BisectingKMeans", "MiniBatchKMeans"]
KEPT_BY_A_MODEL = ["metric", "standardize", "prepare"]
SETTINGS = [*KEPT_BY_A_MODEL, "policy", "stop", "calculator", "size_limits", "sample", "restarts", "refine", "workers"]


class Outcome(NamedTuple):
    """What a door reports of the rows, and the result if it gives one."""

    model: ke.KMeansModel
    labels: np.ndarray
    cost: float
    result: ke.ClusteringResult | None = None


class OwnCalculator(ke.CentroidCalculator):
    pass


def table_of(case):
    """Rows and weights. The values are small whole numbers, which every kind of input holds, and no row is zero."""
    n, d, k = case["shape"]
    d = 1 if case["policy"] == "optimal" else {"haversine": 2, "own": 3}.get(case["metric"], d)
    rng = np.random.default_rng([n, d])
    centres = rng.integers(-70, 70, size=(k, d))[rng.integers(k, size=n)]
    points = (centres + rng.integers(-15, 15, size=(n, d))) * (rng.random((n, d)) < 0.9) // (1 + np.arange(d) % 3)
    points[:, 0] |= 1
    if case["prepare"] == "categories":
        points[:, -1] %= 3
    return points.astype(float), rng.integers(4, size=n) / 3 if case["weights"] else None


def as_kind(kind, points, folder):
    if kind.startswith("mapped"):
        np.save(folder / "points.npy", points.astype(kind.removeprefix("mapped ")))
        return np.load(folder / "points.npy", mmap_mode="r")
    names = list(map(str, range(points.shape[1])))
    makers = {
        "fortran": np.asfortranarray,
        "pandas": lambda points: pd.DataFrame(points, columns=names),
        "polars": lambda points: pl.DataFrame(points, names, orient="row"),
        "sparse": sparse.csr_array,
    }
    return makers[kind](points) if kind in makers else points.astype(kind)


def coordinates_of(case, points):
    """What the preparation should make of the rows. A category's values stand in order of weight."""
    if case["prepare"] == "log":
        return np.c_[np.sign(points[:, 0]) * np.log1p(np.abs(points[:, 0])), points[:, 1:]]
    if case["prepare"] == "categories":
        totals = np.bincount(points[:, -1].astype(int), table_of(case)[1], 3)
        return np.c_[points[:, :-1], points[:, -1:] == np.argsort(-totals, kind="stable")]
    return points


def settings_of(case):
    """Those that the case sets. A word that is no text form stands for an object."""
    points, weights = table_of(case)
    n, d = points.shape
    k = case["shape"][2]
    objects = {
        ("metric", "own"): Warped(),
        ("calculator", "own"): OwnCalculator,
        ("policy", "given"): ke.GivenCentroids(coordinates_of(case, points)[:k]),
        ("policy", "own"): ke.as_policy(lambda k, points, rng: points.take(points.draw(1 + k // 2, rng)[0])),
        ("stop", "own"): ke.as_criterion(lambda history: history[-1].moving_rate < 0.02 or len(history) > 20),
        ("refine", True): ke.Breathing(),
        ("prepare", "log"): ke.Preparation(log=0, missing="median"),
        ("prepare", "categories"): ke.Preparation(d - 1),
        ("size_limits", "equal"): ke.SizeLimits.equal(),
        ("size_limits", "weight"): ke.SizeLimits(max_weight=1.2 * (n if weights is None else weights.sum()) / k),
    }
    return {name: objects.get((name, case[name]), case[name]) for name in SETTINGS if case[name] is not None}


def through_door(case, given):
    points, weights = table_of(case)
    k = case["shape"][2]
    settings = settings_of(case)
    if case["from_model"]:
        kept = {name: settings.pop(name) for name in KEPT_BY_A_MODEL if name in settings}
        settings["model"] = ke.KMeansClustering(k - 1, stop="max-iterations(1)", **kept).fit(points, weights).model
    arguments = {"trace": True} if case["trace"] else {}
    if weights is not None:
        arguments["sample_weight" if case["door"] in ESTIMATORS else "weights"] = weights
    if case["door"] in ESTIMATORS:
        return _estimated(getattr(layer, case["door"]), k, settings, given, arguments)
    if case["door"] == "stream":
        return _streamed(_made(ke.StreamingKMeans, k, settings), given, arguments)
    result = _fitted(case["door"], k, settings, given, arguments)
    return Outcome(result.model, result.labels, result.cost, result)


def _made(kind, k, settings):
    return kind.from_model(k=k, **settings) if "model" in settings else kind(k, **settings)


def _fitted(door, k, settings, given, arguments):
    if door == "choose_k":
        with warnings.catch_warnings(action="ignore", category=ke.NoClearClustersWarning):
            return ke.choose_k(given, [k - 2, k], **arguments, **settings).result
    clustering = _made(ke.BisectingKMeansClustering if door == "bisecting" else ke.KMeansClustering, k, settings)
    return (
        clustering.fit_many([given] * 3, **arguments)[1] if door == "fit_many" else clustering.fit(given, **arguments)
    )


def _streamed(stream, given, arguments):
    """Two batches, with a file between them."""
    stream.update(given, **arguments).save(file := io.BytesIO())
    model = ke.StreamingKMeans.load(file).update(given, **arguments).model
    assert model.centroids.tobytes() == stream.update(given, **arguments).model.centroids.tobytes()
    return Outcome(model, model.predict(given), model.cost(given, **arguments))


def _estimated(kind, k, settings, given, arguments):
    renamed = {{"policy": "init", "restarts": "n_init"}.get(name, name): value for name, value in settings.items()}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Explicit initial center")  # as scikit-learn warns
        fitted = kind(k, random_state=0, **renamed).fit(given, **arguments)
    np.testing.assert_array_equal(fitted.predict(given), fitted.labels_)
    return Outcome(fitted.model_, fitted.labels_, fitted.inertia_)

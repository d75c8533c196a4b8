"""The rows that most of these tests fit, and how they compare a fit."""

from pathlib import Path

import numpy as np
import oracle
from spark_sessions import assert_same_fit

from kmeans_engine import KMeansClustering, MaxIterations
from kmeans_engine.spark import KMeans

ROOT = Path(__file__).parents[3]
POINTS = oracle.KINDS["clustered"](np.random.default_rng(0), 3000, 3)
WEIGHTS = np.random.default_rng(1).integers(4, size=len(POINTS)) / 3


def fit_both(dataset, points, k, policy, weights=None, iterations=3, metric="euclidean", stop=None):
    settings = {"k": k, "policy": policy, "stop": stop or MaxIterations(iterations), "seed": 5}
    model = KMeans(**settings, distanceMeasure=metric, weightCol=None if weights is None else "weight").fit(dataset)
    assert_same_fit(model, KMeansClustering(**settings, metric=metric).fit(points, weights))
    return model


def labels(model, dataset):
    return np.ravel(model.transform(dataset).select("prediction").collect())

"""A model's life under random settings: fit, renumber, name, save, load, monitor and refit."""

import io
import json
import random

import numpy as np
import pandas as pd
import pytest

from kmeans_engine import KMeansClustering, KMeansModel, Preparation, SizeLimits
from kmeans_engine.metrics.names import as_metric

N = 400
K = 5
CHOICES = {
    "metric": ["euclidean", "euclidean", "cosine", "manhattan", "haversine"],
    "prepare": [None, Preparation(missing="median", log=["latitude"]), Preparation(["kind"], "mean")],
    "size_limits": [None, None, SizeLimits.equal(), SizeLimits(min_rows=60, max_weight=130)],
    "standardize": [False, True],
    "refine": [None, "breathing", "breathing(sample=150)"],
    "sample": [None, 200],
    "restarts": [1, 2],
    "policy": ["kmeans++", "kmeans||", "random"],
}


def is_refused(case):
    metric = case["metric"]
    prepare = case["prepare"]
    return (
        (case["standardize"] and metric in ("cosine", "haversine"))
        or (prepare and metric == "haversine")
        or (prepare and prepare.categories and metric != "euclidean")
    )


def cases(count):
    rng = random.Random(0)
    return [{name: rng.choice(values) for name, values in CHOICES.items()} for _ in range(count)]


def table(seed, prepare):
    rng = np.random.default_rng(seed)
    centres = np.array([[60, 10], [-30, 150], [5, -70], [40, -120], [-50, 20]])
    groups = rng.choice(K, N, p=[0.4, 0.25, 0.15, 0.1, 0.1])
    frame = pd.DataFrame(centres[groups] + rng.normal(0, 4, (N, 2)), columns=["latitude", "longitude"])
    if prepare:
        frame.loc[:5, "longitude"] = np.nan
    if prepare and prepare.categories:
        frame["kind"] = np.take(["a", "b"], groups % 2)
    return frame, rng.uniform(0.5, 1.5, N)


def check(result, model, frame, weights, limits):
    """Hold a result, and its model as it was loaded, to the metric's plain definition."""
    metric = as_metric(model.metric)
    rows = frame.to_numpy() if model.encoding is None else model.encoding.encode(frame)
    scale = model.scale if metric.scalable else 1
    costs = metric.costs(rows * scale, result.centroids * scale)
    own = costs[np.arange(N), result.labels]
    assert result.cost == pytest.approx(weights @ own, rel=1e-8)
    np.testing.assert_allclose(result.distances, metric.to_distances(own.copy()), rtol=1e-6, atol=1e-14)
    np.testing.assert_array_equal(model.predict(frame[frame.columns[::-1]]), costs.argmin(axis=1))
    np.testing.assert_array_equal(result.sizes, np.bincount(result.labels, minlength=K))
    if limits is None:
        np.testing.assert_array_equal(result.labels, costs.argmin(axis=1))
    elif limits.equal_rows:
        assert result.sizes.tolist() == [N // K] * K
    else:
        assert result.sizes.min() >= limits.min_rows
        assert np.bincount(result.labels, weights).max() <= limits.max_weight


def reloaded(model):
    model.save(file := io.BytesIO())
    return KMeansModel.load(file)


@pytest.mark.parametrize("case", cases(60), ids=range(60))
def test_settings_work_together_or_are_refused(case):
    if is_refused(case):
        with pytest.raises(ValueError, match="do not go together"):
            KMeansClustering(K, **case)
        return
    settings = KMeansClustering.from_dict(json.loads(json.dumps(KMeansClustering(K, **case).to_dict())))
    frame, weights = table(0, case["prepare"])

    result = settings.fit(frame, weights).by_size().with_names(list("ABCDE"))
    model = reloaded(result.model)

    check(result, model, frame, weights, case["size_limits"])
    assert model == result.model
    assert len(pd.DataFrame(result.summary())) == K
    later, weights = table(1, case["prepare"])
    assert (model.outlier_scores(later) > 0.99).mean() < 0.1
    assert not model.drift(later, weights)

    kept = {name: case[name] for name in ("size_limits", "refine", "sample", "restarts")}
    refit = KMeansClustering.from_model(model, **kept).fit(later, weights)

    check(refit, reloaded(refit.model), later, weights, case["size_limits"])
    np.testing.assert_array_equal(refit.model.scale, model.scale)
    assert [name for name in refit.names if len(name) == 1] == np.delete(model.names, refit.reseeded).tolist()
    assert (refit.model.predict(frame) == model.predict(frame)).mean() > 0.6

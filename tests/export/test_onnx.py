"""`model.to_onnx()` under onnxruntime gives what the model does."""

import json

import numpy as np
import onnx
import pandas as pd
import pytest
from processes import run

from kmeans_engine import KMeansClustering, KMeansModel, Metric, Preparation

InferenceSession = pytest.importorskip("onnxruntime", reason="it has no wheel for this Python").InferenceSession

METRICS = ["euclidean", "cosine", "manhattan", "haversine"]


def served(model, rows):
    exported = model.to_onnx(rows.dtype)
    onnx.checker.check_model(exported, full_check=True)
    return InferenceSession(exported.SerializeToString()).run(None, {"points": rows})


def assert_same(model, rows, tolerance=1e-6):
    labels, distances = served(model, rows)
    np.testing.assert_array_equal(labels, model.predict(rows))
    np.testing.assert_allclose(distances, model.distances(rows), rtol=tolerance, atol=tolerance)
    assert (labels.dtype, distances.dtype) == (np.int64, rows.dtype)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("k", [1, 9])
@pytest.mark.parametrize("metric", METRICS)
def test_labels_and_distances_are_the_models(metric, k, dtype):
    rows = np.random.default_rng(0).uniform([-90, -180], [90, 180], (2000, 2))

    model = KMeansClustering(k, metric=metric).fit(rows[:500]).model

    assert_same(model, rows.astype(dtype), 1e-5)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
def test_scaling_is_covered_far_from_the_origin(metric):
    rows = np.random.default_rng(0).normal(size=(2000, 3)) * [1, 1e-3, 1e4] + [1.7e12, 5, -1e9]

    assert_same(KMeansClustering(12, metric=metric, standardize=True).fit(rows).model, rows)


def test_near_centroids_stay_apart_beside_far_ones():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(900, 2)) + rng.choice([-1e10, 0, 1e10], (900, 1))

    assert_same(KMeansModel(rows[:12]), rows)


def test_directions_in_a_narrow_cone_stay_apart():
    rows = np.random.default_rng(0).normal(size=(1000, 5)) + 1e8

    assert_same(KMeansModel(rows[:8], metric="cosine"), rows)


def test_places_metres_apart_across_the_date_line():
    rows = np.random.default_rng(0).normal([-17, 180], 1e-4, (1000, 2))
    rows[:, 1] = (rows[:, 1] + 180) % 360 - 180

    assert_same(KMeansModel(rows[:8], metric="haversine"), rows)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
@pytest.mark.parametrize("centroids", [[[4.0], [0], [2]], [[4.0], [0], [2], [4], [0]]])
def test_ties_go_to_the_lowest_id(metric, centroids):
    labels, _ = served(KMeansModel(centroids, metric=metric), np.arange(5.0)[:, None])

    assert labels.tolist() == [1, 1, 2, 0, 0]


@pytest.mark.parametrize("metric", METRICS)
def test_a_row_that_predict_refuses_gets_minus_one(metric):
    model = KMeansModel([[1, 2], [30, 1]], metric=metric)
    own = {"cosine": [0, 0], "haversine": [91, 0]}.get(metric, [0, -np.inf])

    for copies in (1, 3, 101):
        labels, _ = served(model, np.array([[np.nan, 1], [29, 1], [np.inf, 1], own, [1, 2]] * copies))
        assert labels.tolist() == [-1, 1, -1, -1, 0] * copies


@pytest.mark.parametrize("metric", METRICS)
def test_an_empty_batch_gives_empty_outputs(metric):
    labels, distances = served(KMeansModel([[1, 2], [30, 1], [5, 5]], metric=metric), np.zeros((0, 2)))

    assert (labels.shape, distances.shape) == ((0,), (0, 3))


def test_logarithms_and_gaps_are_covered_and_names_go_along():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"balance": rng.standard_cauchy(500) * 100, "age": rng.uniform(18, 80, 500)})
    table = table.mask(rng.random(table.shape) < 0.1)
    prepare = Preparation(log=["balance"], missing="median")
    model = KMeansClustering(2, prepare=prepare, standardize=True).fit(table).model.with_names(["a", "ö"])

    assert_same(model, table.to_numpy())
    notes = {note.key: json.loads(note.value) for note in model.to_onnx().metadata_props}
    assert notes == {"columns": ["balance", "age"], "names": ["a", "ö"]}


def test_categories_are_refused_with_a_remedy_that_works():
    table = pd.DataFrame({"age": [20, 22, 60, 64], "kind": ["a", "a", "b", "c"]})
    model = KMeansClustering(2, prepare=Preparation(categories=["kind"])).fit(table).model

    with pytest.raises(ValueError, match=r"has categories.*but\(encoding=None, columns=None\)"):
        model.to_onnx()
    labels, _ = served(model.but(encoding=None, columns=None), model.encoding.encode(table))
    np.testing.assert_array_equal(labels, model.predict(table))


def test_a_users_metric_is_refused():
    class Chebyshev(Metric):
        def costs(self, rows, centroids):
            return np.abs(rows[:, None] - centroids).max(axis=2)

        def centre(self, rows, weights):
            return (rows.min(axis=0) + rows.max(axis=0)) / 2

    with pytest.raises(ValueError, match="Python code, which ONNX cannot express"):
        KMeansModel([[0.0], [1.0]], metric=Chebyshev()).to_onnx()


def test_other_types_and_too_large_a_graph_are_refused(monkeypatch):
    model = KMeansModel(np.eye(3))

    with pytest.raises(TypeError, match="pass float32 or float64"):
        model.to_onnx(np.int64)
    monkeypatch.setattr(onnx.checker, "MAXIMUM_PROTOBUF", 100)
    with pytest.raises(ValueError, match="holds 100 at most"):
        model.to_onnx()


def test_onnx_is_needed_only_to_export():
    script = """
        import sys
        sys.modules["onnx"] = sys.modules["skl2onnx"] = None
        import kmeans_engine.sklearn
        try:
            kmeans_engine.KMeansModel([[0.0]]).to_onnx()
        except ImportError as error:
            print(error)
    """
    assert 'pip install ".[onnx]"' in run(script)

"""skl2onnx exports the estimators, with nothing registered."""

import numpy as np
import pytest
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import StandardScaler

from kmeans_engine.sklearn import BisectingKMeans, KMeans, MiniBatchKMeans

skl2onnx = pytest.importorskip("skl2onnx", reason="it lags behind the newest scikit-learn", exc_type=ImportError)
to_onnx = skl2onnx.to_onnx
FloatTensorType = skl2onnx.common.data_types.FloatTensorType
InferenceSession = pytest.importorskip("onnxruntime", reason="it has no wheel for this Python").InferenceSession

X = (np.random.default_rng(0).normal(size=(300, 4)) * [1, 5, 10, 20]).astype(np.float32)


def served(estimator, rows, **options):
    session = InferenceSession(to_onnx(estimator, rows[:1], **options).SerializeToString())
    return dict(zip((output.name for output in session.get_outputs()), session.run(None, {"X": rows}), strict=True))


def assert_same(estimator, rows, **options):
    outputs = served(estimator, rows, **options)
    assert list(outputs) == ["label", "scores"]
    np.testing.assert_array_equal(outputs["label"], estimator.predict(rows))
    np.testing.assert_allclose(outputs["scores"], estimator.transform(rows), rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("kind", [KMeans, MiniBatchKMeans, BisectingKMeans])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_alone_and_at_the_end_of_a_pipeline(kind, metric):
    assert_same(kind(5, metric=metric, random_state=0).fit(X), X)
    assert_same(make_pipeline(StandardScaler(), kind(5, metric=metric, random_state=0)).fit(X), X)


@pytest.mark.parametrize("opset", [13, 18, None])
@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "haversine"])
def test_in_any_opset(metric, opset):
    assert_same(KMeans(5, metric=metric, random_state=0).fit(X[:, :2]), X[:, :2], target_opset=opset)


@pytest.mark.parametrize("dtype", [np.float64, np.int64])
def test_other_types_far_from_the_origin(dtype):
    rows = X.astype(dtype) + 10**12

    assert_same(KMeans(5, random_state=0).fit(rows), rows)


@pytest.mark.parametrize(
    "features",
    [
        KMeans(3),
        make_pipeline(KMeans(6, metric="manhattan"), KMeans(3, metric="manhattan")),
        make_union(KMeans(3), StandardScaler(), MiniBatchKMeans(2)),
        make_column_transformer((KMeans(3), [0, 1]), (StandardScaler(), [2])),
    ],
)
def test_a_later_step_gets_the_distances(features):
    pipeline = make_pipeline(features, Ridge()).fit(X, X[:, 2])

    [predicted] = served(pipeline, X).values()

    np.testing.assert_allclose(predicted[:, 0], pipeline.predict(X), atol=1e-3)


def test_assigned_centres_and_renamed_outputs():
    palette = KMeans()
    palette.cluster_centers_ = X[:3].round()

    outputs = served(palette, X, final_types=[("cluster", None), ("distances", FloatTensorType([None, 3]))])

    np.testing.assert_array_equal(outputs["cluster"], palette.predict(X))
    np.testing.assert_allclose(outputs["distances"], palette.transform(X), rtol=1e-5)


def test_refusals():
    fitted = KMeans(2).fit(X[:, :2])

    with pytest.raises(NotFittedError):
        to_onnx(KMeans(2), X)
    with pytest.raises(ValueError, match="pass 13 or later"):
        to_onnx(fitted, X[:, :2], target_opset=11)
    with pytest.raises(ValueError, match="takes one table"):
        to_onnx(fitted, initial_types=[(name, FloatTensorType([None, 1])) for name in "ab"])

"""The estimators follow a `cluster_centers_` that the user assigned or edited."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import cluster
from sklearn.datasets import make_blobs
from sklearn.exceptions import NotFittedError
from sklearn.preprocessing import normalize

from kmeans_engine.sklearn import BisectingKMeans, KMeans, MiniBatchKMeans

each_estimator = pytest.mark.parametrize("kind", [KMeans, MiniBatchKMeans, BisectingKMeans])
X, _ = make_blobs(300, 3, centers=4, center_box=(10, 30), cluster_std=2.0, random_state=0)


def moved_in_place(centers):
    centers[1] += 3
    return centers


CHANGES = {
    "uint8": lambda centers: centers.astype(np.uint8),
    "int64": lambda centers: centers.astype(np.int64),
    "float16": lambda centers: centers.astype(np.float16),
    "other float": lambda centers: centers.astype(np.float32 if centers.dtype == np.float64 else np.float64),
    "reversed": lambda centers: centers[::-1],
    "fewer": lambda centers: centers[:2],
    "more": lambda centers: np.concatenate([centers, centers + 1]),
    "list": lambda centers: (centers + 1).tolist(),
    "frame": lambda centers: pd.DataFrame(centers + 1),
    "in place": moved_in_place,
}
each_change = pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)


def distances_to(centers, rows):
    return np.linalg.norm(rows[:, None] - np.asarray(centers, float), axis=2)


def assert_answers_from(estimator, centers, rows):
    distances = distances_to(centers, rows)
    both_float32 = rows.dtype == np.asarray(centers).dtype == np.float32
    assert estimator.transform(rows).dtype == (np.float32 if both_float32 else np.float64)
    np.testing.assert_allclose(estimator.transform(rows), distances, rtol=1e-6 if both_float32 else 1e-12)
    np.testing.assert_array_equal(estimator.predict(rows), distances.argmin(axis=1))
    assert estimator.score(rows) == pytest.approx(-(distances.min(axis=1) ** 2).sum(), rel=1e-12)
    np.testing.assert_array_equal(estimator.model_.centroids, np.asarray(centers, float))
    assert len(estimator.get_feature_names_out()) == len(centers)


@each_estimator
def test_truncated_centres_move_the_border(kind):
    fit = kind(2, random_state=0).fit([[0.9], [10.9]])
    upper = fit.cluster_centers_.argmax()
    assert fit.predict([[5.5]]) != upper
    fit.cluster_centers_ = fit.cluster_centers_.astype(np.uint8)
    assert fit.predict([[5.5]]) == upper


@each_estimator
@each_change
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_every_answer_follows_changed_centres(kind, change, dtype):
    rows = X.astype(dtype)
    fit = pickle.loads(pickle.dumps(kind(4, random_state=0).fit(rows)))
    fit.predict(rows)
    centers = fit.cluster_centers_ = change(fit.cluster_centers_)
    unfitted = kind()
    unfitted.cluster_centers_ = centers
    for estimator in fit, unfitted, pickle.loads(pickle.dumps(fit)):
        assert_answers_from(estimator, centers, rows)
    np.testing.assert_array_equal(fit.fit(rows).predict(rows), fit.labels_)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("name", ["uint8", "reversed", "list", "in place"])
def test_partial_fit_goes_on_from_changed_centres_as_scikit_learn_does(form, name):
    ours = MiniBatchKMeans(4, init=X[:4]).partial_fit(form(X[:100]))
    reference = cluster.MiniBatchKMeans(4, init=X[:4], reassignment_ratio=0).partial_fit(form(X[:100]))
    ours.cluster_centers_ = CHANGES[name](ours.cluster_centers_)
    reference.cluster_centers_ = np.array(ours.cluster_centers_, float)
    ours = pickle.loads(pickle.dumps(ours))
    for batch in X[100:200], X[200:]:
        ours.partial_fit(form(batch))
        reference.partial_fit(form(batch))
        np.testing.assert_allclose(ours.cluster_centers_, reference.cluster_centers_)
        np.testing.assert_array_equal(ours.labels_, reference.labels_)


@pytest.mark.parametrize(("fitted", "k"), [(True, 2), (True, 6), (False, 4), (False, 3)])
def test_new_centres_start_partial_fit_with_no_weight(fitted, k):
    estimator = MiniBatchKMeans(4).fit(X) if fitted else MiniBatchKMeans(4)
    given = estimator.cluster_centers_ = X[:k].copy()
    estimator.partial_fit(X)
    labels = distances_to(X[:k], X).argmin(axis=1)
    np.testing.assert_allclose(estimator.cluster_centers_, [X[labels == label].mean(axis=0) for label in range(k)])
    np.testing.assert_array_equal(given, X[:k])
    assert estimator.n_features_in_ == 3
    assert_answers_from(estimator.partial_fit(X), estimator.cluster_centers_, X)


@each_estimator
def test_under_cosine_assigned_centres_count_by_direction(kind):
    fit = kind(4, metric="cosine").fit(X)
    fit.cluster_centers_ = X[:4] * [[1], [10], [100], [1000]]
    np.testing.assert_allclose(fit.transform(X), 1 - normalize(X) @ normalize(X[:4]).T, atol=1e-12)


@pytest.mark.parametrize("method", ["predict", "partial_fit"])
@pytest.mark.parametrize(
    ("centers", "words"),
    [
        (np.full((4, 3), np.nan), "cluster_centers_ has NaN"),
        (X[0], "cluster_centers_ has shape"),
        (X[:4, :2], "columns"),
    ],
)
def test_unusable_centres_are_refused(method, centers, words):
    fit = MiniBatchKMeans(4).fit(X)
    fit.cluster_centers_ = centers
    with pytest.raises(ValueError, match=words):
        getattr(fit, method)(X)


@pytest.mark.parametrize("kind", [KMeans, MiniBatchKMeans])
def test_wide_centres_that_wait_to_be_read_behave_like_any_others(kind):
    rows = sparse.csr_array(np.eye(3, 30_000))
    fit = pickle.loads(pickle.dumps(kind(3, random_state=0).fit(rows)))
    labels = fit.predict(rows)
    np.testing.assert_allclose(fit.cluster_centers_[labels], rows.toarray())
    fit.cluster_centers_[:] = fit.cluster_centers_[::-1].copy()
    np.testing.assert_array_equal(fit.predict(rows), 2 - labels)
    np.testing.assert_array_equal(fit.fit(rows).predict(rows), labels)
    del fit.cluster_centers_
    with pytest.raises(NotFittedError):
        fit.predict(rows)

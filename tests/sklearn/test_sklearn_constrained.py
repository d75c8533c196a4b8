"""KMeansConstrained, called as users of the k-means-constrained package call it."""

import pickle

import numpy as np
import pytest
from programmes import least_cost, squares
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from kmeans_engine.sklearn import KMeansConstrained

X = np.random.default_rng(0).exponential(size=(120, 3))


def test_a_fit_keeps_the_limits_at_the_least_cost():
    fitted = KMeansConstrained(4, 25, 35, random_state=0, n_jobs=-1).fit(X)
    sizes = np.bincount(fitted.labels_)
    assert 25 <= sizes.min() <= sizes.max() <= 35
    assert fitted.inertia_ == pytest.approx(least_cost(squares(X, fitted.cluster_centers_), 25, 35))
    np.testing.assert_array_equal(clone(fitted).fit_predict(X), fitted.labels_)


def test_predict_keeps_the_limits_unless_given_others():
    fitted = pickle.loads(pickle.dumps(KMeansConstrained(4, size_min=len(X) / 4, random_state=0).fit(X)))
    np.testing.assert_array_equal(fitted.predict(X), fitted.labels_)
    np.testing.assert_array_equal(fitted.predict(X, size_min=None), fitted.transform(X).argmin(axis=1))
    assert np.bincount(fitted.predict(X[:8], size_min=None, size_max=2)).tolist() == [2, 2, 2, 2]
    with pytest.raises(ValueError, match="4 x 30 = 120 rows in all, but there are only 8"):
        fitted.predict(X[:8])
    with pytest.raises(NotFittedError):
        clone(fitted).predict(X)


def test_it_ends_a_pipeline():
    pipeline = make_pipeline(StandardScaler(), KMeansConstrained(3, size_max=40, init="random", n_init=2))
    assert np.bincount(pipeline.fit(X).predict(X)).tolist() == [40, 40, 40]

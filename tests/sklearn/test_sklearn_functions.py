"""`k_means` and `kmeans_plusplus`, beside scikit-learn's."""

import inspect

import numpy as np
import pytest
from scipy import sparse
from sklearn import cluster
from sklearn.datasets import make_blobs

from kmeans_engine.sklearn import KMeans, k_means, kmeans_plusplus

X, _ = make_blobs(400, 4, centers=6, random_state=0)
WEIGHTS = np.random.default_rng(0).random(len(X))


@pytest.mark.parametrize("function", [k_means, kmeans_plusplus])
def test_signatures_and_types_are_scikit_learns(function):
    def description(function):
        parameters = inspect.signature(function).parameters.values()
        answers = function(X.astype(np.float32), 3)
        return (
            [(parameter.name, parameter.kind, parameter.default) for parameter in parameters],
            [(type(answer), np.asarray(answer).dtype, np.shape(answer)) for answer in answers],
        )

    assert description(function) == description(getattr(cluster, function.__name__))


@pytest.mark.parametrize("return_n_iter", [False, True])
def test_k_means_gives_scikit_learns_answers_from_the_same_start(return_n_iter):
    options = {"init": X[:5], "sample_weight": WEIGHTS, "max_iter": 3, "return_n_iter": return_n_iter}
    for ours, reference in zip(k_means(X, 5, **options), cluster.k_means(X, 5, **options), strict=True):
        np.testing.assert_allclose(ours, reference)


@pytest.mark.parametrize(
    "form", [np.asarray, np.asfortranarray, np.ndarray.tolist, sparse.csr_array, sparse.coo_matrix]
)
@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["unweighted", "weighted"])
def test_kmeans_plusplus_gives_the_rows_that_kmeans_starts_from(form, weights):
    centers, indices = kmeans_plusplus(form(X), 9, sample_weight=weights, random_state=3)
    np.testing.assert_array_equal(centers, X[indices])
    assert len(set(indices)) == 9
    given = KMeans(9, init=centers, max_iter=1).fit(form(X), sample_weight=weights)
    seeded = KMeans(9, random_state=3, max_iter=1).fit(form(X), sample_weight=weights)
    np.testing.assert_array_equal(given.cluster_centers_, seeded.cluster_centers_)


def test_kmeans_plusplus_picks_no_copy_without_weight_and_repeats_to_make_k():
    rows = np.tile(X[:3], (3, 1))
    centers, indices = kmeans_plusplus(rows, 5, sample_weight=[0, 0, 1, 1, 1, 1, 1, 1, 1], random_state=0)
    assert sorted(indices[:3]) == [2, 3, 4]
    np.testing.assert_array_equal(indices[3:], indices[:2])
    np.testing.assert_array_equal(centers, rows[indices])


def test_more_local_trials_give_a_cheaper_start():
    def mean_cost(trials):
        starts = (kmeans_plusplus(X, 20, n_local_trials=trials, random_state=seed)[0] for seed in range(5))
        return np.mean([((X[:, None] - start) ** 2).sum(axis=2).min(axis=1).sum() for start in starts])

    assert mean_cost(20) < 0.9 * mean_cost(1)


@pytest.mark.parametrize(
    ("function", "options", "words"),
    [
        (kmeans_plusplus, {"n_clusters": 401}, "n_samples=400 should be >= n_clusters=401"),
        (kmeans_plusplus, {"n_local_trials": 0}, "n_local_trials=0"),
        (kmeans_plusplus, {"x_squared_norms": [1, 2]}, "x_squared_norms 2"),
        (kmeans_plusplus, {"X": np.full((5, 2), np.nan)}, "NaN"),
        (k_means, {"return_n_iter": "yes"}, "return_n_iter='yes'"),
    ],
)
def test_a_bad_argument_is_named(function, options, words):
    with pytest.raises(ValueError, match=words):
        function(**{"X": X, "n_clusters": 3} | options)

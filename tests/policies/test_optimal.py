"""`Optimal()` against the plain dynamic programme."""

import numpy as np
import pytest
from scipy.sparse import csr_array

from kmeans_engine import FewerClustersWarning, KMeansClustering, Optimal
from kmeans_engine.policies.one_column import thinning

KINDS = {
    "normal": lambda rng, n: rng.normal(size=n),
    "evenly spaced": lambda rng, n: np.arange(n, dtype=float),
    "repeated": lambda rng, n: rng.permutation(n) % 17.0,
    "heavy-tailed": lambda rng, n: rng.standard_cauchy(n) ** 3,
    "far from zero": lambda rng, n: 1e9 + rng.random(n),
    "tight and far apart": lambda rng, n: rng.integers(3, size=n) * 1e9 + rng.random(n),
    "fill values": lambda rng, n: np.r_[-1e20, rng.normal(size=n - 2), 9.97e36],
    "huge": lambda rng, n: rng.normal(size=n) * 1e140,
    "tiny": lambda rng, n: rng.normal(size=n) * 1e-140,
}


def least_cost(values, weights, k):
    order = np.argsort(values)[weights[np.argsort(values)] > 0]
    values, weights = values[order], weights[order]
    costs = np.full((len(values) + 1,) * 2, np.inf)
    for start in range(len(values)):
        gaps = values[start:] - values[start]
        totals = np.cumsum(weights[start:] * gaps)
        costs[start, start + 1 :] = np.cumsum(weights[start:] * gaps**2) - totals * (
            totals / np.cumsum(weights[start:])
        )
    best = costs[0]
    for _ in range(k - 1):
        best = (best[:, None] + costs).min(axis=0)
    return best[-1]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("thinned", [False, True])
def test_the_cost_is_the_least(kind, weighted, thinned, monkeypatch):
    monkeypatch.setattr(thinning, "_FEWEST_VALUES", 64 if thinned else 10**9)
    rng = np.random.default_rng(0)
    for n, k in [(700, 3), (500, 2), (600, 7), *zip(rng.integers(40, 150, 12), range(1, 13), strict=True)]:
        values = KINDS[kind](rng, n)
        weights = rng.exponential(size=n) ** 2 * (rng.random(n) > 0.1) if weighted else np.ones(n)

        result = KMeansClustering(k, policy=Optimal()).fit(values[:, None], weights if weighted else None)

        assert result.cost == pytest.approx(least_cost(values, weights, k), rel=1e-9, abs=0)
        assert (np.diff(result.centroids[:, 0]) > 0).all()


@pytest.mark.parametrize("kind", KINDS)
def test_thinning_changes_no_cost(kind, monkeypatch):
    rng = np.random.default_rng(0)
    for k in (1, 2, 3, 5, 13, 40):
        column = KINDS[kind](rng, 6000)[:, None]
        weights = rng.exponential(size=6000) ** 4 if k % 5 == 0 else None
        costs = []
        for fewest in (1500, 10**9):
            monkeypatch.setattr(thinning, "_FEWEST_VALUES", fewest)
            costs.append(KMeansClustering(min(k, len(np.unique(column))), policy=Optimal()).fit(column, weights).cost)
        assert costs[0] == pytest.approx(costs[1], rel=1e-10, abs=0)


@pytest.mark.parametrize("kind", ["normal", "tight and far apart", "fill values"])
def test_thinning_leaves_few_values(kind):
    values = np.sort(KINDS[kind](np.random.default_rng(0), 50_000))
    assert len(thinning.thinned(values, np.ones(50_000), 5, lambda: None)[0]) < 10_000


def test_every_k_where_many_tie():
    values = np.arange(60.0)
    for k in range(1, 61):
        cost = KMeansClustering(k, policy="optimal").fit(values[:, None]).cost
        assert cost == pytest.approx(least_cost(values, np.ones(60), k))


def test_sparse_and_standardized_rows_get_the_same_clusters():
    column = np.maximum(0, np.random.default_rng(0).normal(size=(300, 1)))
    plain = KMeansClustering(5, policy=Optimal()).fit(column)
    for standardize, rows in [(True, column), (False, csr_array(column))]:
        result = KMeansClustering(5, policy=Optimal(), standardize=standardize).fit(rows)
        np.testing.assert_array_equal(result.labels, plain.labels)


def test_fewer_distinct_values_than_k():
    with pytest.warns(FewerClustersWarning):
        assert KMeansClustering(3, policy=Optimal()).fit([[2], [1], [2]]).centroids.tolist() == [[1], [2]]


def test_other_points_are_refused():
    with pytest.raises(ValueError, match="one column, but points has 2"):
        KMeansClustering(2, policy=Optimal()).fit(np.eye(2))
    for metric in ("cosine", "manhattan"):
        with pytest.raises(ValueError, match="Euclidean"):
            KMeansClustering(2, policy=Optimal(), metric=metric).fit([[1], [-2]])

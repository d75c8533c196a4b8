"""Each assignment is the cheapest that keeps the limits on rows."""

import numpy as np
import pytest
from programmes import best_saving, cost_of, least_cost, squares

from kmeans_engine import KMeansClustering, KMeansModel, MaxIterations, SizeLimits

KINDS = {
    "normal": lambda rng, n, d: rng.normal(size=(n, d)),
    "ties": lambda rng, n, d: rng.integers(3, size=(n, d)).astype(float),
    "repeats": lambda rng, n, d: rng.normal(size=(30, d))[rng.zipf(1.5, n) % 30],
    "skewed": lambda rng, n, d: rng.normal(size=(n, d)) * np.exp(2 * rng.normal(size=(n, 1))),
}


def some_limits(rng, n, k, number):
    """The limits, and their least and most for each cluster."""
    sizes = rng.multinomial(n, rng.dirichlet(np.ones(k)))
    least, most = [
        (n // k, -(-n // k)),
        (sizes, sizes),
        (0, -(-n // k)),
        (n // k, n),
        (sizes // 2, sizes + 3),
        (0, 2 * n // k),
    ][number % 6]
    return SizeLimits(least, most) if number % 6 else SizeLimits.equal(), least, most


def assert_within(labels, k, least, most):
    sizes = np.bincount(labels, minlength=k)
    assert (least <= sizes).all()
    assert (sizes <= most).all()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("number", range(12))
def test_an_assignment_costs_what_the_linear_programme_does(kind, number):
    rng = np.random.default_rng(number)
    k = int(rng.integers(1, 20))
    n = int(rng.integers(k, 200))
    points = KINDS[kind](rng, n, int(rng.integers(1, 5)))
    centroids = points[rng.integers(n, size=k)]
    weights = rng.integers(4, size=n) + (np.arange(n) == 0) if number >= 6 else np.ones(n)
    limits, least, most = some_limits(rng, n, k, number)

    labels = KMeansModel(centroids).assign(points, limits, weights if number >= 6 else None)

    assert labels.dtype == np.int32
    assert_within(labels, k, least, most)
    costs = squares(points, centroids)
    assert cost_of(costs, labels, weights) == pytest.approx(least_cost(costs, least, most, weights), rel=1e-9)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("number", range(6))
def test_no_chain_of_moves_lowers_the_cost_of_any_iteration(kind, number):
    """Enough rows for samples and refilled heaps, and at 12 columns for the screen."""
    rng = np.random.default_rng(number)
    k = 20
    points = KINDS[kind](rng, 4001, (2, 12)[number % 2]).astype((np.float32, np.float64)[number // 3])
    limits, least, most = some_limits(rng, len(points), k, number)
    seen = []

    def check(history):
        seen.append((np.array(history.previous_centroids), np.array(history.labels)))
        return len(history) == 5

    result = KMeansClustering(k, size_limits=limits, stop=check).fit(points)

    assert len(seen) == len(result.history)
    for centroids, labels in [*seen, (result.centroids, result.labels)]:
        assert_within(labels, k, least, most)
        assert best_saving(squares(points, centroids), labels, least, most) == 0
    assert result.cost == pytest.approx(cost_of(squares(points, result.centroids), result.labels), rel=1e-9)


def test_the_check_for_chains_sees_a_swap():
    costs = squares([[0], [1], [2], [3]], [[0], [3]])
    assert best_saving(costs, np.array([0, 0, 1, 1]), 2, 2) == 0
    assert best_saving(costs, np.array([0, 1, 0, 1]), 2, 2) > 5


def test_a_few_crowded_lists_among_many():
    """Only the crowded clusters are read at first, and their overflow fills others."""
    rng = np.random.default_rng(0)
    points = np.r_[rng.random((6000, 8)), 0.5 + 0.1 * rng.normal(size=(400, 8))]
    centroids = points[:100]
    nearest = KMeansModel(centroids).predict(points)
    most = int(np.sort(np.bincount(nearest))[-4])

    labels = KMeansModel(centroids).assign(points, SizeLimits(max_rows=most))

    assert_within(labels, 100, 0, most)
    assert best_saving(squares(points, centroids), labels, 0, most) == 0


@pytest.mark.parametrize("limits", [SizeLimits(), SizeLimits(1, 3000), SizeLimits(max_weight=1e30)])
def test_limits_that_do_not_bind_change_nothing(limits):
    points = np.random.default_rng(0).normal(size=(3000, 4))
    plain = KMeansClustering(12).fit(points)
    limited = KMeansClustering(12, size_limits=limits).fit(points)
    np.testing.assert_array_equal(limited.labels, plain.labels)
    np.testing.assert_allclose(limited.centroids, plain.centroids, atol=1e-12)


@pytest.mark.parametrize("seed", range(3))
def test_groups_far_apart_keep_the_digits_of_their_own_costs(seed):
    """A sample sends a row across the gap, which leaves a price of 1e18 beside costs of about 1."""
    rng = np.random.default_rng(seed)
    points = rng.normal(size=(8000, 2))
    points[rng.permutation(8000)[:4000]] += 1e9
    centroids = np.r_[points[points[:, 0] < 1e8][:10], points[points[:, 0] > 1e8][:10]]
    labels = KMeansModel(centroids).assign(points, SizeLimits.equal())
    assert best_saving(squares(points, centroids), labels, 400, 400) == 0


@pytest.mark.parametrize("factor", [1e-120, 1e120])
def test_the_unit_of_the_data_changes_no_label(factor):
    points = np.random.default_rng(0).normal(size=(3000, 12))
    usual = KMeansModel(points[:20]).assign(points, SizeLimits.equal())
    scaled = KMeansModel(points[:20] * factor).assign(points * factor, SizeLimits.equal())
    np.testing.assert_array_equal(scaled, usual)


def test_copies_of_one_row_fill_k_clusters_and_converge():
    result = KMeansClustering(4, size_limits=SizeLimits.equal()).fit(np.ones((1002, 3)))
    assert sorted(result.sizes) == [250, 250, 251, 251]
    assert result.converged
    assert result.cost == 0


@pytest.mark.parametrize("kind", ["ties", "repeats"])
def test_tied_rows_do_not_swap_for_ever(kind):
    points = KINDS[kind](np.random.default_rng(1), 5000, 2) + 1e6 / 3
    result = KMeansClustering(8, size_limits=SizeLimits.equal(), stop=MaxIterations(100)).fit(points)
    assert len(result.history) < 100


def test_a_row_of_no_weight_counts_and_goes_near():
    points = np.array([[0.0], [1], [2], [9], [10], [11]])
    labels = KMeansModel([[1], [10]]).assign(points, SizeLimits(max_rows=4), [1, 0, 1, 0, 1, 0])
    assert labels.tolist() == [0, 0, 0, 1, 1, 1]


def test_a_cluster_may_be_closed():
    model = KMeansModel([[0], [5], [10]])
    assert model.assign([[4], [6]], SizeLimits(max_rows=[2, 0, 2])).tolist() == [0, 2]
    assert model.assign([4], SizeLimits(max_rows=[2, 0, 2])) == 0

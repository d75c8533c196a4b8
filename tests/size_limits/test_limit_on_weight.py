"""max_weight is never exceeded, and costs little more than if rows could be split."""

from itertools import pairwise

import numpy as np
import pytest
from programmes import cost_of, least_cost, squares

from kmeans_engine import KMeansClustering, KMeansModel, SizeLimits


def town_and_country(rng, n):
    return rng.normal(size=(n, 2)) * np.where(rng.random((n, 1)) < 0.7, 1, 6)


@pytest.mark.parametrize("spare", [1.001, 1.02, 1.3])
@pytest.mark.parametrize("seed", range(3))
def test_light_rows_cost_within_one_percent_of_the_fractional_optimum(seed, spare):
    rng = np.random.default_rng(seed)
    points = town_and_country(rng, 1000)
    weights = rng.random(1000) * (rng.random(1000) > 0.05)
    caps = weights.sum() * spare * (np.full(5, 0.2) if seed else np.array([0.15, 0.15, 0.2, 0.25, 0.25]))
    limits = SizeLimits(max_weight=caps)

    result = KMeansClustering(5, size_limits=limits).fit(points, weights)
    first = KMeansModel(points[:5]).assign(points, limits, weights)

    for centroids, labels in ((result.centroids, result.labels), (points[:5], first)):
        assert (np.bincount(labels, weights) <= caps).all()
        costs = squares(points, centroids)
        assert cost_of(costs, labels, weights) <= 1.01 * least_cost(costs, weights=weights, max_weight=caps)
    assert result.converged
    assert all(later.cost <= earlier.cost * (1 + 1e-9) for earlier, later in pairwise(result.history))


@pytest.mark.parametrize("rows", [{"equal_rows": True}, {"min_rows": 150, "max_rows": 230}])
def test_limits_on_rows_and_on_weight_hold_together(rows):
    rng = np.random.default_rng(0)
    points = town_and_country(rng, 1000)
    weights = rng.random(1000) + 0.3 * (points[:, 0] > 0)
    cap = 1.01 * weights.sum() / 5

    result = KMeansClustering(5, size_limits=SizeLimits(max_weight=cap, **rows)).fit(points, weights)

    least, most = rows.get("min_rows", 200), rows.get("max_rows", 200)
    assert least <= result.sizes.min() <= result.sizes.max() <= most
    assert np.bincount(result.labels, weights).max() <= cap
    assert result.cost <= 1.01 * least_cost(squares(points, result.centroids), least, most, weights, cap)


@pytest.mark.parametrize("seed", range(20))
def test_vans_that_can_be_filled_to_nine_tenths_are(seed):
    """The loads are cut from full vans, so there is a way. Some take up most of one."""
    rng = np.random.default_rng(seed)
    weights = np.concatenate([rng.dirichlet(np.full(rng.integers(2, 12), 0.5)) for _ in range(8)])
    points = rng.random((len(weights), 2))
    labels = KMeansModel(points[:8]).assign(points, SizeLimits(max_weight=1 / 0.9), weights)
    assert np.bincount(labels, weights).max() <= 1 / 0.9


def test_an_exact_fit_of_whole_weights_is_found():
    points = np.arange(6.0)[:, None]
    weights = [5, 5, 4, 4, 3, 3]
    labels = KMeansModel([[0], [5]]).assign(points, SizeLimits(max_weight=12), weights)
    assert np.bincount(labels, weights).tolist() == [12, 12]


def test_heavy_rows_are_parted_although_light_ones_fill_the_other_cluster():
    points = np.r_[[[0.0], [0.0]], np.full((70, 1), 10.0)]
    weights = np.r_[60, 60, np.ones(70)]
    labels = KMeansModel([[0], [10]]).assign(points, SizeLimits(max_weight=100), weights)
    assert sorted(np.bincount(labels, weights)) == [90, 100]


@pytest.mark.parametrize("weight", [None, 2.5])
def test_equal_weights_make_it_an_exact_limit_on_rows(weight):
    points = town_and_country(np.random.default_rng(0), 300)
    model = KMeansModel(points[:6])
    labels = model.assign(points, SizeLimits(max_weight=55.9 * (weight or 1)), weight and np.full(300, weight))
    np.testing.assert_array_equal(labels, model.assign(points, SizeLimits(max_rows=55)))


def test_it_says_so_when_no_assignment_was_found():
    with pytest.raises(ValueError, match=r"No assignment within max_weight was found.*95\.0% of the room"):
        KMeansModel([[0], [1]]).assign([[0], [0], [1], [1]], SizeLimits(max_weight=10), [6, 6, 6, 1])

"""k-medians against plain numpy."""

import numpy as np
import oracle
import pytest

from kmeans_engine import GivenCentroids, KMeansClustering, KMeansModel, MaxIterations, PointSet, run_fit


def distances(rows, centroids, scale=1.0):
    """Added in column order."""
    gaps = np.abs((np.asarray(rows, float)[:, None] - centroids) * scale)
    return np.cumsum(gaps, axis=2)[:, :, -1]


def median_of(rows, weights=None, start=0.0):
    rows = np.asarray(rows)
    points = PointSet(rows, weights, metric="manhattan")
    return run_fit(points, np.full((1, rows.shape[1]), start), MaxIterations(1)).centroids[0]


@pytest.mark.parametrize("seed", range(2 * len(oracle.KINDS)))
def test_each_iteration_matches_numpy(seed, small_blocks):
    """Whole weights count as repeats, so `numpy.median` is the oracle."""
    rng = np.random.default_rng(seed)
    n = rng.integers(40, 1500)
    d = rng.choice([1, 2, 5, 16, 17, 40])
    k = rng.integers(1, 10)
    rows = list(oracle.KINDS.values())[seed // 2](rng, n, d).astype([np.float32, np.float64][seed // 3 % 2])
    repeats = rng.integers(4, size=n) if seed % 2 else np.ones(n, int)
    scale = 2 * rng.random(d) + 0.1 if seed % 3 else np.ones(d)
    with KMeansClustering(1, metric="manhattan", workers=3).open(rows, repeats if seed % 2 else None) as points:
        run = run_fit(points.scaled(scale), rng.permutation(np.unique(rows, axis=0))[:k], MaxIterations(4), trace=True)
    for before, after, iteration in zip(run.trace, run.trace[1:], run.history, strict=False):
        labels = distances(rows, before, scale).argmin(axis=1)
        for cluster in np.unique(labels[repeats > 0]):
            own = np.repeat(rows[labels == cluster].astype(float), repeats[labels == cluster], axis=0)
            np.testing.assert_array_equal(after[cluster], np.median(own, axis=0))
        assert iteration.cost == pytest.approx(repeats @ (np.abs(rows - after[labels]) @ scale), rel=1e-12)
        assert iteration.max_shift == pytest.approx((np.abs(after - before) @ scale).max())
    table = distances(rows, run.centroids, scale)
    np.testing.assert_array_equal(run.labels, table.argmin(axis=1))
    assert run.cost == pytest.approx(repeats @ table.min(axis=1), rel=1e-12)
    np.testing.assert_array_equal(KMeansModel(run.centroids, scale, metric="manhattan").distances(rows), table)


@pytest.mark.parametrize(("n", "d", "k"), [(1, 1, 1), (15, 3, 5), (16, 4, 9), (333, 7, 70), (2000, 18, 30)])
@pytest.mark.parametrize("kind", ["lattice", "heavy tails"])
def test_the_nearest_few_match_a_stable_sort(kind, n, d, k, small_blocks):
    rows, centroids = np.split(oracle.KINDS[kind](np.random.default_rng(n), n + k, d).astype(np.float32), [n])
    model = KMeansModel(centroids, metric="manhattan")
    table = distances(rows, model.centroids)
    np.testing.assert_array_equal(model.distances(rows, dtype=np.float32), table.astype(np.float32))
    for m in {1, min(k, 2), min(k, 64), k}:
        ids, nearest = model.nearest(rows, m)
        np.testing.assert_array_equal(ids, np.argsort(table, axis=1, kind="stable")[:, :m])
        np.testing.assert_array_equal(nearest, np.sort(table, axis=1)[:, :m])


@pytest.mark.parametrize("start", [-1e9, 0.0, 0.5, 1e9])
@pytest.mark.parametrize("seed", range(8))
def test_no_value_costs_less_than_the_weighted_median(seed, start):
    rng = np.random.default_rng(seed)
    n = 3 + 4**seed // 8
    ramp = np.arange(n) / n
    rows = np.stack([rng.normal(size=n), rng.integers(3, size=n), ramp, -ramp, np.abs(ramp - 0.5), 0 * ramp], axis=1)
    weights = rng.exponential(size=n) ** (1 + 5 * (seed % 2))
    for column, median in zip(rows.T, median_of(rows, weights, start), strict=True):
        assert weights @ np.abs(column - median) <= (np.abs(column[:, None] - column) @ weights).min() * (1 + 1e-12)


@pytest.mark.parametrize("weight", [0.1, 1 / 3, 7e-9])
def test_equal_weights_give_the_middle_as_none_do(weight):
    rows = np.random.default_rng(0).normal(size=(1000, 20))
    np.testing.assert_array_equal(median_of(rows, np.full(1000, weight)), np.median(rows, axis=0))


def test_two_heavy_rows_leave_the_median_to_the_light_ones():
    weights = np.r_[1e5, np.ones(99_999), 1e5]
    assert median_of(np.arange(100_001.0)[:, None], weights) == 50_000


def test_an_outlier_does_not_drag_its_centroid():
    rows = [[0.0], [1.0], [2.0], [10.0], [11.0], [1e6]]
    result = KMeansClustering(2, policy=GivenCentroids([[0], [10]]), metric="manhattan").fit(rows)
    assert result.centroids.tolist() == [[1.0], [11.0]]
    assert result.cost == 2 + 1 + (1e6 - 11)
    assert result.model.radii.tolist() == [2 / 3, (1 + 1e6 - 11) / 3]


def test_standardizing_makes_units_not_matter():
    rows = oracle.KINDS["clustered"](np.random.default_rng(0), 500, 3)
    units = np.array([1, 2.0**-20, 2.0**30])
    one, other = (KMeansClustering(5, metric="manhattan", standardize=True).fit(each) for each in (rows, rows * units))
    np.testing.assert_array_equal(one.labels, other.labels)
    np.testing.assert_array_equal(one.centroids * units, other.centroids)


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_value_that_is_not_finite_is_named(value):
    rows = np.ones((100, 2))
    rows[70, 1] = value
    model = KMeansModel([[0, 0], [1, 1]], metric="manhattan")
    for measure in (model.predict, model.distances, model.cost, lambda rows: model.nearest(rows, 2)):
        with pytest.raises(ValueError, match="row 70, column 1"):
            measure(rows)


@pytest.mark.parametrize("value", [np.nan, np.inf, -1.0])
@pytest.mark.parametrize("target", ["rows", "weights"])
def test_input_that_changes_under_a_fit_gives_an_error_or_a_result(target, value, small_blocks):
    given = {"rows": np.random.default_rng(0).random((2000, 3)), "weights": np.ones(2000)}

    def overwrite(_):
        given[target][::3] = value

    try:
        result = KMeansClustering(5, metric="manhattan").fit(*given.values(), on_iteration=overwrite)
    except ValueError:
        return
    assert result.labels.min() >= 0

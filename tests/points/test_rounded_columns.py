"""Standardizing tells a column that is constant but for rounding from one with a small, real spread."""

import numpy as np
import pandas as pd
import pytest

from kmeans_engine import KMeansClustering

REAL = np.tile([0, 2, 10, 12, 20, 22], 2)
CLUSTERING = KMeansClustering(3, standardize=True, restarts=5)


def assert_ignored(points, weights=None):
    result = CLUSTERING.fit(points, weights)
    np.testing.assert_allclose(np.sort(result.centroids[:, 0]), [1, 11, 21], rtol=1e-9, err_msg=str(result.centroids))
    return result


def wobbling(value, dtype, steps):
    """The value in the first six rows, and one some steps further in the others."""
    value = dtype(value)
    return np.repeat([value, value + dtype(steps) * np.spacing(value)], 6)


def test_a_sum_of_tenths():
    result = assert_ignored(np.c_[REAL, np.repeat([0.3, 0.1 + 0.2], 6)])
    np.testing.assert_array_equal(result.model.predict(np.c_[REAL, np.full(12, 0.301)]), result.labels)


@pytest.mark.parametrize("weights", [None, np.repeat([1e-6, 5.0], 6), np.repeat([1, 3], 6)])
@pytest.mark.parametrize(
    ("dtype", "exponents"), [(np.float32, [-30, -9, -1, 0, 3, 5, 9, 30]), (np.float64, [-290, -20, 0, 9, 14, 20, 140])]
)
def test_rounding_at_any_magnitude(dtype, exponents, weights):
    rng = np.random.default_rng(0)
    for exponent in exponents:
        for value in (1, -1, rng.uniform(1, 8), -rng.uniform(1, 8)):
            column = wobbling(value * 10.0**exponent, dtype, rng.choice([1, -1, 2, 4]))
            result = assert_ignored(np.c_[REAL.astype(dtype), column], weights)
            np.testing.assert_array_equal(result.model.predict(np.c_[REAL, column * 1.003]), result.labels)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_shares_that_add_up_to_one(dtype):
    shares = np.random.default_rng(0).random((12, 9)).astype(dtype)
    total = (shares / shares.sum(axis=1, keepdims=True)).cumsum(axis=1)[:, -1]
    assert np.ptp(total) > 0
    assert_ignored(np.c_[REAL.astype(dtype), total])


@pytest.mark.parametrize("other", [np.int64, np.float64, np.float32])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("value", [0.3, 1.0, -273.15, 1e-12, 101_325.7, 3e9, 6.02e23])
def test_each_column_of_a_frame_is_rounded_in_its_own_type(dtype, other, value):
    for steps in (1, 2, 4):
        assert_ignored(pd.DataFrame({"real": REAL.astype(other), "rounded": wobbling(value, dtype, steps)}))


def test_a_row_without_weight_does_not_make_rounding_real():
    points = np.r_[[[5, 99.0]], np.c_[REAL, wobbling(0.3, np.float64, 1)]]
    assert_ignored(points, np.r_[0, np.ones(12)])


@pytest.mark.parametrize(
    ("first", "step", "dtype"),
    [
        (2**24 - 3, 1, np.float32),  # counts
        (9_000_000, 1, np.float32),
        (2**53 - 3, 1, np.float64),  # ids
        (10**15, 1, np.int64),
        (2**30, 128, np.int64),  # whole numbers that float32 could hold
        (20240101, 1, np.int32),  # dates
        (20240102, 2, np.float64),
        (1.7e9, 1e-3, np.float64),  # times
        (1.7e9, 128, np.float64),
        (1.7e12, 1, np.float64),
        (1.7e15, 1, np.float64),
        (1.7e18, 1e4, np.float64),
        (48.858370, 1e-6, np.float64),  # places
        (48.8583, 1e-4, np.float32),
        (1_000_000.25, 0.25, np.float64),  # prices
        (1e-200, 1e-210, np.float64),
        (0, 1e-30, np.float32),
    ],
)
@pytest.mark.parametrize("form", [np.column_stack, lambda columns: pd.DataFrame(dict(enumerate(columns)))])
def test_a_small_real_spread_counts(first, step, dtype, form):
    groups = np.arange(30) % 3
    column = (first + step * groups).astype(dtype)
    result = CLUSTERING.fit(form([column, np.ones(30, dtype)]))
    assert result.model.scale[0] * step == pytest.approx(1 / groups.std(), rel=0.05)
    np.testing.assert_array_equal(result.labels, result.labels[groups])
    assert len(set(result.labels)) == 3

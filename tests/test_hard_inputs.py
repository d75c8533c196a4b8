"""Inputs on which other k-means libraries go wrong."""

import tracemalloc

import numpy as np
import pytest
from oracle import assert_sound, bits

from kmeans_engine import (
    FewerClustersWarning,
    GivenCentroids,
    KMeansClustering,
    KMeansParallel,
    KMeansPlusPlus,
    MaxIterations,
    RandomPoints,
    UnchangedCentroids,
)

P = [0, 1, 10, 11]
POLICIES = [RandomPoints(), KMeansPlusPlus(), KMeansPlusPlus(trials=1), KMeansParallel()]


def col(values, dtype=np.float64):
    return np.asarray(values, dtype)[:, None]


def fit(points, k=None, start=None, weights=None, **settings):
    """A fit that is checked for soundness, and for leaving its inputs alone."""
    if start is not None:
        k, settings["policy"] = len(start), GivenCentroids(start)
    inputs = [array for array in (points, start, weights) if array is not None]
    before = [array.tobytes() for array in inputs]
    result = KMeansClustering(k, **{"stop": UnchangedCentroids()} | settings).fit(points, weights)
    assert [array.tobytes() for array in inputs] == before
    assert_sound(result, points, weights)
    return result


def centres(result):
    return sorted(result.centroids.ravel())


@pytest.mark.parametrize(("dtype", "offset"), [(np.float32, 1e6), (np.float64, 1.7e9)])
def test_far_from_the_origin(dtype, offset):
    points = col(np.tile(P, 50) + offset, dtype)
    result = fit(points, start=points[[0, 3]])
    assert (centres(result), result.cost) == ([offset + 0.5, offset + 10.5], 50)


def test_centring_cannot_help():
    points = col(np.tile([-1e6, -1e6 + 1, 1e6, 1e6 + 1, 1e6 + 10, 1e6 + 11], 50), np.float32)
    result = fit(points, start=points[[0, 2, 5]])
    assert (result.sizes.tolist(), result.cost) == ([100, 100, 100], 75)


def test_long_sums():
    points = col(np.repeat([0.1, 0.7], 10**6), np.float32)
    result = fit(points, start=points[[0, -1]])
    assert (centres(result), result.cost) == ([float(points[0, 0]), float(points[-1, 0])], 0)


@pytest.mark.parametrize("exponent", [70, -90])
def test_squares_outside_float32(exponent):
    result = fit(col(np.tile(P, 5), np.float32) * np.float32(2.0**exponent), 2)
    assert centres(result) == [0.5 * 2.0**exponent, 10.5 * 2.0**exponent]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_labels_do_not_depend_on_the_exponent(dtype):
    points = np.random.default_rng(0).normal(size=(3000, 4)).astype(dtype)
    expected = KMeansClustering(8).fit(points).labels
    for exponent in [*range(-120, 121), *([-470, 490] if dtype is np.float64 else [])]:
        np.testing.assert_array_equal(KMeansClustering(8).fit(np.ldexp(points, exponent)).labels, expected)


@pytest.mark.parametrize("factor", [1e160, 1e-160])
def test_squares_outside_float64(factor):
    with pytest.raises(ValueError, match="range of float64"):
        KMeansClustering(2).fit(col(P) * factor)


@pytest.mark.parametrize("policy", [*POLICIES, GivenCentroids(col([0, 0.1, 0.15, 0.5, 9]))], ids=repr)
def test_fewer_distinct_rows_than_k(policy):
    with pytest.warns(FewerClustersWarning, match="only 3 distinct") as caught:
        result = fit(col(np.repeat([0.1, 0.2, 0.7], 40)), 5, policy=policy, restarts=2)
    assert (centres(result), result.cost) == ([0.1, 0.2, 0.7], 0)
    assert len(result.history) <= 5
    assert [warning.filename for warning in caught] == [__file__]


def test_empty_clusters():
    result = fit(col([0, 0, 5, 5, 6, 6]), start=col([0, 100, 200]))
    assert (centres(result), result.cost) == ([0, 5, 6], 0)


@pytest.mark.parametrize("policy", [*POLICIES, GivenCentroids(col([5, -2000]))], ids=repr)
def test_a_row_of_zero_weight_is_never_a_seed_or_a_refill(policy):
    for seed in range(20):
        result = fit(col([*P, 1000]), 2, weights=np.array([3, 1, 1, 3, 0]), policy=policy, seed=seed)
        assert (centres(result), result.cost) == ([0.25, 10.75], 1.5)


def test_a_refit_equals_a_fresh_fit():
    points, clustering = np.random.default_rng(0).random((500, 3)), KMeansClustering(2)
    clustering.fit(points)
    points[1::2] += 50
    assert bits(clustering.fit(points, points[:, 0] + 1)) == bits(KMeansClustering(2).fit(points, points[:, 0] + 1))


def test_reported_cost():
    points = col(np.tile([-512.0625, -511.9375, 511.9375, 512.0625], 50), np.float32)
    assert fit(points, start=points[[0, 3]]).cost == 0.78125
    points = np.random.default_rng(0).random((2000, 2))
    assert fit(points, start=points[:8], stop=MaxIterations(2)).cost == pytest.approx(52.96097, abs=5e-6)


@pytest.mark.parametrize("factor", [2.0**20, 2.0**-20])
def test_units(factor):
    points = np.random.default_rng(0).random((2000, 2))
    plain, scaled = fit(points, start=points[:8]), fit(points * factor, start=points[:8] * factor)
    np.testing.assert_array_equal(scaled.labels, plain.labels)
    assert len(scaled.history) == len(plain.history)


def test_a_rare_group_is_found():
    points = np.r_[np.random.default_rng(0).normal(size=(50_000, 2)), np.full((5, 2), 1e4)]
    for seed in range(10):
        assert sorted(fit(points, 2, seed=seed).sizes) == [5, 50_000]


def test_types():
    model = fit(col(P, np.float32), start=col([0, 11])).model
    assert model.predict(col(P)).tolist() == [0, 0, 1, 1]
    assert model.predict([[1.0]]).tolist() == [0]
    assert centres(fit(col(np.tile([0, 1, 200, 255], 5), np.uint8), 2)) == [0.5, 227.5]
    for dtype in (np.float16, np.int8, np.uint32, np.int64, np.longdouble, object):
        assert centres(KMeansClustering(2).fit(col(P, dtype))) == [0.5, 10.5]
    assert centres(KMeansClustering(2).fit([[True], [False], [True]])) == [0, 1]


def test_layouts():
    points = np.random.default_rng(0).random((200, 6))
    frozen = np.frombuffer(points.tobytes()).reshape(200, 6)
    unaligned = np.frombuffer(b"." + points.tobytes(), offset=1).reshape(200, 6)
    strided = np.repeat(points, 2, axis=1)[:, ::2]
    expected = bits(fit(points, 4))
    for layout in (np.asfortranarray(points), strided, frozen, unaligned, points.astype(">f8")):
        assert bits(fit(layout, 4)) == expected


def test_the_callers_arrays_are_left_alone():
    points = np.random.default_rng(0).normal(size=(200, 6)) + 0.3
    result = fit(points, 3)
    assert points.flags.writeable
    assert not result.model.centroids.flags.writeable
    np.testing.assert_array_equal(result.model.predict(points), result.labels)


def test_n_times_k_above_2_to_the_31():
    i = np.arange(66_000)
    points = col(4 * (i // 2) + i % 2)
    clustering = KMeansClustering(33_000, policy=GivenCentroids(points[::2]), stop=MaxIterations(1))
    clustering.fit(points)  # compiles
    tracemalloc.start()
    result = clustering.fit(points)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_array_equal(result.labels, i // 2)
    assert result.cost == 16_500
    assert peak < 50e6


def test_workers():
    points = np.random.default_rng(0).random((20_000, 8)).astype(np.float32)
    assert bits(fit(points, 16, workers=1)) == bits(fit(points, 16, workers=2))

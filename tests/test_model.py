"""A model's answers, standardized fits and warm starts, against the oracle."""

import numpy as np
import pytest
from oracle import KINDS, assert_sound, bits, squares

from kmeans_engine import GivenCentroids, KMeansClustering, KMeansModel, MaxIterations


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("n", "d", "k"), [(40, 3, 5), (3000, 9, 20), (1200, 2, 250), (400, 140, 30)])
def test_every_answer_is_the_oracle_s(kind, n, d, k):
    rng = np.random.default_rng(0)
    points, weights = KINDS[kind](rng, n, d), rng.random(n)
    for rows, scale in (points, None), (points.astype(np.float32), 10 ** rng.uniform(-3, 3, d)):
        model = KMeansModel(points[:k], scale)
        table = squares(rows, points[:k], scale)
        order = np.argsort(table, axis=1, kind="stable")
        np.testing.assert_array_equal(model.predict(rows), order[:, 0])
        np.testing.assert_allclose(model.distances(rows), np.sqrt(table), rtol=1e-12)
        for m in (1, 3, k):
            ids, distances = model.nearest(rows, m)
            np.testing.assert_array_equal(ids, order[:, :m])
            np.testing.assert_allclose(distances, np.sqrt(np.sort(table)[:, :m]), rtol=1e-12)
        assert model.cost(rows) == pytest.approx(table.min(axis=1).sum(), rel=1e-9, abs=0)
        assert model.cost(rows, weights) == pytest.approx(weights @ table.min(axis=1), rel=1e-9, abs=0)


def test_distances_in_float32_are_the_rounded_float64_ones():
    points = np.random.default_rng(0).normal(size=(101, 7))
    model = KMeansModel(points[:13])
    np.testing.assert_array_equal(model.distances(points, dtype="float32"), model.distances(points).astype(np.float32))
    with pytest.raises(TypeError, match=r"dtype=int32.*float32 or float64"):
        model.distances(points, dtype=np.int32)


def test_one_row_drops_the_first_axis():
    model = KMeansModel([[0, 0], [3, 4], [3, 4]])
    assert (model.predict([3, 3]), model.predict([[3, 3]]).tolist(), model.cost([3, 2])) == (1, [1], 4)
    assert model.distances([0, 0]).tolist() == [0, 5, 5]
    assert [part.tolist() for part in model.nearest([3, 4], m=3)] == [[1, 2, 0], [0, 0, 5]]


@pytest.mark.parametrize("n", [3, 50_000])
@pytest.mark.parametrize(("value", "cause"), [(np.nan, "NaN.*"), (-np.inf, "infinity"), (1e200, "values")])
def test_the_first_bad_row_is_named(n, value, cause):
    model, points = KMeansModel(np.eye(40)), np.zeros((n, 40))
    points[n // 2 :, 1] = value
    for method in (model.predict, model.nearest, model.distances, model.cost, lambda rows: model.nearest(rows, 2)):
        with pytest.raises(ValueError, match=f"{cause} in row {n // 2}\\b"):
            method(points)


def test_wrong_shapes_are_refused_and_a_model_cannot_change():
    model = KMeansModel(centroids := np.eye(2))
    for points, cause in ([1, 2, 3], "3 columns"), ([[1]], "1 columns"), (np.empty((0, 2)), "no rows"):
        with pytest.raises(ValueError, match=cause):
            model.predict(points)
    with pytest.raises(ValueError, match="m=3"):
        model.nearest([1, 2], m=3)
    with pytest.raises(AttributeError, match="cannot change"):
        model.centroids = centroids
    centroids[:] = 0
    assert (model.centroids.tolist(), model.centroids.flags.writeable) == ([[1, 0], [0, 1]], False)


def test_sizes_and_radii_describe_the_training_rows():
    model = (
        KMeansClustering(2, policy=GivenCentroids([[0], [10]])).fit([[-1], [1], [8], [14], [11]], [1, 1, 2, 1, 0]).model
    )
    assert (model.sizes.tolist(), model.radii.tolist()) == ([2, 3], pytest.approx([1, 8**0.5]))


@pytest.mark.parametrize("kind", ["clustered", "far away", "mixed units", "heavy tails"])
@pytest.mark.parametrize(("d", "dtype", "weighted"), [(3, np.float64, True), (130, np.float32, False)])
def test_standardizing_equals_a_fit_on_scaled_columns(kind, d, dtype, weighted):
    rng = np.random.default_rng(0)
    points, weights = KINDS[kind](rng, 3000, d).astype(dtype), rng.random(3000) if weighted else None
    centred = points - np.average(points.astype(float), 0, weights)
    deviations = np.sqrt(np.average(centred**2, 0, weights))

    def fit(rows, **options):
        return KMeansClustering(7, policy=GivenCentroids(rows[:7]), stop=MaxIterations(5), **options).fit(rows, weights)

    result, expected = fit(points, standardize=True, workers=3), fit(points / deviations)
    assert_sound(result, points, weights)
    assert bits(result) == bits(fit(points, standardize=True, workers=1))
    np.testing.assert_allclose(result.model.scale, 1 / deviations, rtol=1e-9)
    np.testing.assert_array_equal(result.labels, expected.labels)
    np.testing.assert_allclose(result.centroids / deviations, expected.centroids, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("units", [(1e-3, 1e6), (2.0**-900, 1), (2.0**400, 2.0**-400)])
def test_standardized_labels_ignore_units_constant_columns_and_weightless_rows(units):
    points, clustering = KINDS["clustered"](np.random.default_rng(0), 500, 2), KMeansClustering(5, standardize=True)
    expected = clustering.fit(points)
    changed = np.r_[np.c_[points * units, np.full(500, 0.1)], [[*np.multiply(units, 1e9), 7]]]
    start = np.c_[expected.centroids * units, np.full(5, 0.1)]
    result = KMeansClustering(5, policy=GivenCentroids(start), standardize=True).fit(changed, [1] * 500 + [0])
    np.testing.assert_array_equal(result.labels[:500], expected.labels)
    np.testing.assert_allclose(result.model.scale, [*expected.model.scale / units, 1], rtol=1e-9)
    np.testing.assert_array_equal(clustering.fit(points * units).labels, expected.labels)


@pytest.mark.parametrize("standardize", [False, True])
def test_a_warm_start_keeps_ids_even_when_a_cluster_has_emptied(standardize):
    rng = np.random.default_rng(0)
    centres = 100 * rng.normal(size=(8, 5))
    model = KMeansClustering(8, standardize=standardize).fit(centres.repeat(50, 0) + rng.normal(size=(400, 5))).model
    for kept in (centres, centres[1:]):
        drifted = rng.permutation(kept.repeat(50, 0)) + 3 + rng.normal(size=(50 * len(kept), 5))
        refit = KMeansClustering(8, policy=GivenCentroids(model.centroids), standardize=standardize).fit(drifted)
        assert set(refit.labels[refit.labels != model.predict(drifted)]) <= set(model.predict(centres)[: 8 - len(kept)])


def test_columns_need_names_of_their_own():
    with pytest.raises(ValueError, match="'a' 2 times"):
        KMeansModel([[0, 1]]).with_columns(["a", "a"])


@pytest.mark.parametrize("method", ["nearest", "distances", "cost"])
def test_workers_are_checked_also_for_rows_too_few_to_need_any(method):
    with pytest.raises(ValueError, match="workers=0"):
        getattr(KMeansModel([[0.0]]), method)([[1.0]], workers=0)

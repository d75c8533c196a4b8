"""A refit, or a stream, that goes on from a model keeps what the model's clusters mean."""

import io

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linear_sum_assignment
from scipy.sparse import csr_array

from kmeans_engine import (
    BisectingKMeansClustering,
    Breathing,
    GivenCentroids,
    KMeansClustering,
    KMeansModel,
    PointSet,
    Preparation,
    StreamingKMeans,
)
from kmeans_engine.refinement.matching import best_order
from kmeans_engine.sklearn import KMeans

NAMES = ("young", "middle", "old")


def customers(seed, n=600):
    """Age and visits make the groups, and income, which is noise, has much the larger numbers."""
    rng = np.random.default_rng(seed)
    age = np.tile([20, 45, 70], n // 3) + rng.normal(size=n)
    visits = np.tile([2, 9, 2], n // 3) + rng.normal(0, 0.1, n)
    return pd.DataFrame({"age": age, "income": rng.uniform(4e4, 6e4, n), "visits": visits})


@pytest.fixture(scope="module")
def model():
    result = KMeansClustering(3, standardize=True, restarts=5).fit(customers(0))
    return result.renumbered(np.argsort(result.centroids[:, 0])).model.with_names(NAMES)


def reloaded(saved):
    file = io.BytesIO()
    saved.save(file)
    return type(saved).load(file)


def best_overlap(old, new, weights=None):
    table = np.zeros((max(old.max(), new.max()) + 1,) * 2)
    np.add.at(table, (old, new), 1 if weights is None else weights)
    return table[linear_sum_assignment(table, maximize=True)].sum()


@pytest.mark.parametrize("settings", [{}, {"refine": Breathing()}, {"sample": 100}, {"standardize": True}])
def test_a_refit_keeps_ids_names_scaling_and_columns(model, settings):
    later = customers(1)[["visits", "income", "age"]].assign(note="text")

    result = KMeansClustering.from_model(reloaded(model), **settings).fit(later)

    np.testing.assert_array_equal(result.labels, np.tile([0, 1, 2], 200))
    np.testing.assert_array_equal(result.model.predict(later), result.labels)
    np.testing.assert_array_equal(result.model.scale, model.scale)
    assert (result.model.names, result.model.columns, result.reseeded) == (NAMES, model.columns, ())


@pytest.mark.parametrize("kind", [np.asarray, csr_array])
def test_a_refit_keeps_the_metric(kind):
    rows = np.random.default_rng(0).normal(size=(500, 6))
    old = KMeansClustering(5, metric="cosine", stop="unchanged-centroids").fit(rows)

    result = KMeansClustering.from_model(old.model).fit(kind(rows * np.arange(1, 501)[:, None]))

    assert result.model.metric == "cosine"
    np.testing.assert_array_equal(result.labels, old.labels)


@pytest.mark.parametrize("refine", [None, Breathing()])
def test_a_larger_k_adds_clusters_after_the_old_ones(model, refine):
    later = pd.concat([customers(1), customers(2, 60).assign(age=300.0, visits=30.0)])

    result = KMeansClustering.from_model(model, k=4, refine=refine).fit(later)

    np.testing.assert_array_equal(result.labels, np.r_[np.tile([0, 1, 2], 200), [3] * 60])
    assert result.model.names == (*NAMES, "cluster 3")


@pytest.mark.parametrize("refine", [None, Breathing()])
def test_a_cluster_that_begins_again_is_reported_and_loses_its_name(model, refine):
    later = customers(1).query("age < 60")

    result = KMeansClustering.from_model(model, refine=refine).fit(later)

    assert result.reseeded == (2,)
    assert result.model.names == ("young", "middle", "cluster 2")


@pytest.mark.parametrize("seed", range(4))
def test_refinement_keeps_as_many_labels_as_the_best_matching_of_ids(seed):
    rng = np.random.default_rng(seed)
    rows = rng.random((5000, 2))
    weights = rng.integers(4, size=5000) if seed % 2 else None
    old = KMeansClustering(50).fit(rows, weights)

    new = KMeansClustering(50, policy=GivenCentroids(old.centroids), refine=Breathing()).fit(rows, weights)

    assert new.cost < old.cost
    kept = (new.labels == old.labels) * (1 if weights is None else weights)
    assert kept.sum() == best_overlap(old.labels, new.labels, weights)
    np.testing.assert_array_equal(new.model.predict(rows), new.labels)


def test_the_matching_is_the_best_for_any_overlaps():
    rng = np.random.default_rng(0)
    for _ in range(200):
        k = int(rng.integers(1, 12))
        old_k = int(rng.integers(1, k + 1))
        n = int(rng.integers(1, 80))
        old = rng.integers(old_k, size=n)
        new = rng.integers(k, size=n)

        order, reseeded = best_order(old, new, None, k, old_k)

        kept = order[old] == new
        assert sorted(order) == list(range(k))
        assert kept.sum() == best_overlap(old, new)
        assert set(reseeded) == set(range(old_k)) - set(old[kept])


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"k": 2}, "k=2 is below the model's 3"),
        ({"metric": "cosine", "standardize": False}, "metric=cosine cannot be set"),
        ({"standardize": False}, "standardize=False cannot be set"),
        ({"policy": "random"}, "policy=random cannot be set"),
        ({"prepare": Preparation(missing="mean")}, "prepare=.* cannot be set"),
    ],
)
def test_settings_that_would_change_the_meaning_are_refused(model, settings, cause):
    with pytest.raises(ValueError, match=cause):
        KMeansClustering.from_model(model, **settings)


def test_refits_that_cannot_keep_the_ids_are_refused(model):
    refit = KMeansClustering.from_model(model)
    with pytest.raises(ValueError, match="only 2 distinct"):
        refit.fit(pd.concat([customers(1)[:2]] * 5))
    with pytest.raises(ValueError, match="no column 'income'"):
        refit.fit(customers(1).drop(columns="income"))
    with pytest.raises(ValueError, match="toarray"):
        refit.fit(csr_array(customers(1).to_numpy()))
    with pytest.raises(ValueError, match="from the root"):
        BisectingKMeansClustering.from_model(model)
    with pytest.raises(TypeError, match=r"result\.model"):
        KMeansClustering.from_model("model.npz")


def test_fit_many_refits_each_dataset(model):
    results = KMeansClustering.from_model(model).fit_many([customers(1), customers(2)])
    assert [result.model.names for result in results] == [NAMES, NAMES]


@pytest.mark.parametrize("settings", [{}, {"standardize": True}, {"metric": "cosine"}])
def test_a_stream_goes_on_as_if_it_had_taken_the_training_rows(settings):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(3064, 3)) * [1, 5, 20]
    weights = np.r_[rng.random(3000) * 3, np.ones(64)]
    old = KMeansClustering(8, stop="unchanged-centroids", **settings).fit(rows[:3000], weights[:3000])
    labels = old.model.predict(rows)
    metric = old.points.metric

    stream = StreamingKMeans.from_model(reloaded(old.model)).update(rows[3000:])

    expected = [metric.centre(rows[labels == id_], weights[labels == id_]) for id_ in range(8)]
    np.testing.assert_allclose(stream.model.centroids, expected, rtol=1e-9, atol=1e-12)
    np.testing.assert_allclose(stream.weights, np.bincount(labels, weights))
    own = stream.model.distances(rows)[np.arange(len(rows)), labels]
    costs = np.bincount(labels, weights * own ** (2 if metric.rooted else 1))
    np.testing.assert_allclose(stream.model.radii, metric.radii(costs, stream.weights))


def test_a_stream_keeps_scaling_names_and_columns_through_its_file(model):
    stream = StreamingKMeans.from_model(model, decay=0.9).update(customers(1)[["visits", "age", "income"]])
    copy = reloaded(stream)

    assert stream.update(customers(2)).model == copy.update(customers(2)).model
    assert (copy.model.names, copy.model.columns) == (NAMES, model.columns)
    np.testing.assert_array_equal(copy.model.predict(customers(3)), np.tile([0, 1, 2], 200))


def test_a_stream_renames_clusters_that_are_new_or_begin_again(model):
    stream = StreamingKMeans.from_model(model, k=4, decay=0.0)
    for seed in range(3):
        stream.update(customers(seed).query("age < 60"))
    assert stream.model.names == ("young", "middle", "cluster 2", "cluster 3")


def test_a_stream_needs_a_model_that_has_weight():
    with pytest.raises(ValueError, match="GivenCentroids"):
        StreamingKMeans.from_model(KMeansModel([[0.0], [1.0]]))


def test_a_point_set_must_have_the_models_columns(model):
    rows = customers(1)
    refit = KMeansClustering.from_model(model)

    assert refit.fit(PointSet(rows)).model == refit.fit(rows).model
    with pytest.raises(ValueError, match="other columns"):
        refit.fit(PointSet(rows[["visits", "income", "age"]]))


def test_too_few_rows_get_a_remedy_that_a_refit_allows(model):
    refit = KMeansClustering.from_model(model)

    with pytest.raises(ValueError, match=r"only 2 row\(s\).*pass more rows"):
        refit.fit(customers(1)[:2])
    with pytest.raises(ValueError, match=r"In dataset 1.*pass more rows"):
        refit.fit_many([customers(1), customers(1)[:2]])


def test_a_stream_goes_on_from_a_scikit_learn_estimator():
    rows = customers(1)
    weights = np.arange(len(rows)) % 4
    fitted = KMeans(3, random_state=0).fit(rows, sample_weight=weights)

    np.testing.assert_allclose(StreamingKMeans.from_model(fitted.model_).weights, np.bincount(fitted.labels_, weights))

"""`outlier_scores`: calibrated on unseen rows, held to plain numpy, and kept by the model wherever it goes."""

import gc
import io
import pickle
import weakref
from pathlib import Path

import numpy as np
import pytest
from scipy.sparse import csr_array

from kmeans_engine import BisectingKMeansClustering, KMeansClustering, KMeansModel, Metric, StreamingKMeans
from kmeans_engine.metrics.names import as_metric
from kmeans_engine.monitoring import sample
from kmeans_engine.monitoring.leaving_out import left_out
from kmeans_engine.monitoring.quantiles import LEVELS
from kmeans_engine.sklearn import KMeans

RNG = np.random.default_rng(0)
TOPICS = RNG.normal(size=(30, 128))
EMBEDDINGS = TOPICS[RNG.integers(30, size=6000)] + RNG.normal(size=(6000, 128)) * RNG.uniform(0.9, 1.1, (6000, 1))
KINDS = RNG.integers(4, size=60_000)
TABLE = RNG.standard_t(6, (60_000, 4)) * np.array([0.2, 1, 1, 3])[KINDS, None] + 30 * np.eye(4)[KINDS]


def flagged(model, rows):
    return (model.outlier_scores(rows) > 0.99).mean()


@pytest.mark.parametrize("metric", ["cosine", "euclidean", "manhattan"])
@pytest.mark.parametrize(("n", "k"), [(2000, 60), (600, 60), (600, 200)])
def test_noise_beside_embeddings_is_flagged_and_unseen_rows_are_not(metric, n, k):
    """With fewer clusters, some span several of the 30 topics, and are as wide as the noise is far."""
    model = KMeansClustering(k, metric=metric).fit(EMBEDDINGS[:n]).model
    noise = np.random.default_rng(1).normal(size=(1000, 128)) * EMBEDDINGS.std()

    assert 0.001 < flagged(model, EMBEDDINGS[2000:]) < 0.025
    assert flagged(model, noise) > 0.95


@pytest.mark.parametrize("n", [2000, 40_000])
@pytest.mark.parametrize("clustering", [KMeansClustering(4), BisectingKMeansClustering(4, standardize=True)])
def test_scores_are_uniform_in_tight_and_wide_clusters_alike(clustering, n):
    model = clustering.fit(TABLE[:n]).model

    scores = model.outlier_scores(TABLE[40_000:])

    levels = np.array([0.1, 0.25, 0.5, 0.75, 0.9, 0.99])
    for kind in range(4):
        found = (scores[KINDS[40_000:] == kind, None] <= levels).mean(axis=0)
        assert (
            np.abs(found - levels) < 4 * np.sqrt(levels * (1 - levels) * 4 * (1 / min(n, 20_000) + 1 / 20_000))
        ).all()


@pytest.mark.parametrize("form", ["weights", "copies", "sparse"])
def test_small_clusters_of_other_forms(form):
    rows = EMBEDDINGS[:600]
    weights = np.random.default_rng(1).lognormal(size=600) if form == "weights" else None
    given = {"weights": rows, "copies": rows.repeat(3, axis=0), "sparse": csr_array(rows)}[form]

    model = KMeansClustering(60, metric="cosine").fit(given, weights).model

    assert 0.001 < flagged(model, EMBEDDINGS[2000:]) < 0.025


def test_a_metric_of_the_users_on_rows_mapped_from_disk(tmp_path):
    class Stretched(Metric):
        rooted = True

        def costs(self, rows, centroids):
            return (((rows[:, None] - centroids) * [1, 1, 2, 3]) ** 2).sum(axis=2)

        def centre(self, rows, weights):
            return np.average(rows, axis=0, weights=weights)

    np.save(tmp_path / "rows.npy", TABLE[:1000])

    model = KMeansClustering(100, metric=Stretched()).fit(np.load(tmp_path / "rows.npy", mmap_mode="r")).model

    assert 0.003 < flagged(model, TABLE[1000:6000]) < 0.025


def test_rows_count_by_weight_and_not_at_all_without():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(90_000, 1)) * np.tile([1, 3, 100], 30_000)[:, None]

    model = KMeansClustering(1).fit(rows, np.tile([9, 1, 0], 30_000)).model

    assert flagged(model, rng.normal(size=(90_000, 1)) * np.tile([1] * 9 + [3], 9000)[:, None]) == pytest.approx(
        0.01, abs=0.002
    )


@pytest.mark.parametrize("by_weight", [False, True])
def test_a_mass_of_equal_rows_does_not_spoil_small_clusters(by_weight):
    rows = np.random.default_rng(0).normal(50, 1, (2150, 3))
    zeros = np.zeros((1 if by_weight else 15_000, 3))
    weights = np.r_[np.ones(150), 1e6] if by_weight else None

    model = KMeansClustering(4).fit(np.r_[rows[:150], zeros], weights).model

    assert flagged(model, rows[150:]) < 0.03
    assert model.outlier_scores([0, 0, 0]) == 0
    assert model.outlier_scores([-20, 0, 0]) > 0.99


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "haversine"])
def test_leaving_out_matches_refitting_the_centre(metric):
    rng = np.random.default_rng(0)
    rows = rng.normal(5, 15, (40, 2 if metric == "haversine" else 100))
    weights = rng.uniform(0.5, 2, 40)
    result = KMeansClustering(12, metric=metric, stop="unchanged-centroids").fit(rows, weights)
    clusters = sample.Fitted(result.centroids, result.sizes, result.cluster_costs, result.cluster_weights)
    chosen = as_metric(metric)

    found = left_out(sample.measured(result.points, result.labels, clusters), clusters, chosen)

    expected = {}
    for row, own in enumerate(result.labels):
        others = (result.labels == own) & (np.arange(40) != row)
        costs = chosen.costs(rows[[row]], result.centroids)[0]
        costs[own] = np.inf
        if result.cluster_weights[own] > rows.shape[1] * weights[row]:  # too large to look for a runner-up
            costs[:] = np.inf
        if others.any():
            costs[own] = chosen.costs(rows[[row]], chosen.centre(rows[others], weights[others])[None])[0, 0]
        expected[weights[row]] = costs.argmin(), chosen.to_distances(costs).min()
    np.testing.assert_allclose(np.c_[found.labels, found.distances], [expected[each] for each in found.weights], 1e-7)


def test_scores_pass_through_the_quantiles_and_go_on_rising():
    baseline = KMeansClustering(4).fit(TABLE[:1000]).model.baseline
    distances = np.geomspace(1e-3, 1e4, 40_000)

    for cluster, quantiles in enumerate(baseline.quantiles):
        np.testing.assert_allclose(baseline.scores(np.full(len(LEVELS), cluster), quantiles), LEVELS)
        scores = baseline.scores(np.full(len(distances), cluster), distances)
        assert (np.diff(scores, prepend=0, append=1) > 0).all()


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan"])
@pytest.mark.parametrize("copies", [1, 2, 5, 300, 21_000])
@pytest.mark.parametrize(("distinct", "k"), [(1, 1), (2, 1), (3, 3), (4, 3)])
def test_hardly_any_distinct_rows(distinct, k, copies, metric):
    rows = np.array([[1, 0.1], [1, 0.2], [1, 0.33], [1, 0.5]])[:distinct].repeat(copies, axis=0)

    model = KMeansClustering(k, metric=metric).fit(rows).model

    assert flagged(model, rows) == 0
    assert model.outlier_scores([-1e4, 0]) > 0.99
    assert not model.drift(rows)


def test_a_model_lets_the_rows_go_and_stays_small():
    rows = TABLE.copy()
    alive = weakref.ref(rows)
    model = KMeansClustering(4).fit(rows).model
    expected = KMeansClustering(4, workers=1).fit(TABLE).model

    rows[:] = 0
    del rows
    gc.collect()

    assert alive() is None
    assert len(pickle.dumps(model)) < 2500
    np.testing.assert_array_equal(model.baseline.quantiles, expected.baseline.quantiles)


@pytest.mark.parametrize("n", [500, 60_000])
@pytest.mark.parametrize("change", [np.nan, 3.0])
def test_rows_that_changed_give_no_baseline_but_a_model_that_predicts(change, n):
    rows = TABLE[:n].copy()
    result = KMeansClustering(4).fit(rows)

    rows += change

    assert result.model.baseline is None
    np.testing.assert_array_equal(result.model.predict(TABLE[:n]), result.labels)


def test_every_copy_of_a_model_gives_the_same_scores():
    model = KMeansClustering(4).fit(TABLE[:300]).model
    model.save(file := io.BytesIO())
    [of_many] = KMeansClustering(4).fit_many([TABLE[:300]])

    for other in (
        KMeansModel.load(file),
        pickle.loads(pickle.dumps(model)),
        model.with_names(list("abcd")),
        of_many.model,
    ):
        np.testing.assert_array_equal(other.outlier_scores(TABLE[:999]), model.outlier_scores(TABLE[:999]))
    assert model.outlier_scores(TABLE[7]) == model.outlier_scores(TABLE[:9])[7]


@pytest.mark.parametrize(
    "change", [{"quantiles": np.ones((4, 3))}, {"quantiles": -np.ones((4, 15))}, {"baseline_rows": 0.0}]
)
def test_a_damaged_baseline_is_refused(change):
    KMeansClustering(4).fit(TABLE[:300]).model.save(file := io.BytesIO())
    file.seek(0)
    np.savez(damaged := io.BytesIO(), **dict(np.load(file)) | change)

    with pytest.raises(ValueError, match=f"cannot be loaded.*{next(iter(change))}"):
        KMeansModel.load(damaged)


@pytest.mark.parametrize("source", ["stream", "constructor", "file", "sklearn"])
def test_a_model_without_a_baseline_says_how_to_get_one(source):
    if source == "stream":
        (stream := StreamingKMeans(4)).update(TABLE[:500])
        model = stream.model
    elif source == "file":
        model = KMeansModel.load(Path(__file__).parent.parent / "files/model-1.npz")
    else:
        model = KMeansModel(TABLE[:4]) if source == "constructor" else KMeans(4, random_state=0).fit(TABLE[:500]).model_
    rows = TABLE[:20_000, : model.centroids.shape[1]]

    for method in (model.outlier_scores, model.drift):
        with pytest.raises(ValueError, match=r"no baseline.*with_baseline\(rows\)"):
            method(rows)
    watched = model.with_baseline(rows[:10_000])
    np.testing.assert_array_equal(watched.centroids, model.centroids)
    assert flagged(watched, rows[10_000:]) == pytest.approx(0.01, abs=0.005)
    assert not watched.drift(rows[10_000:])

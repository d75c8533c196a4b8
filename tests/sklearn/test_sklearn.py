"""The scikit-learn estimators, beside scikit-learn's own."""

import inspect
import pickle
import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy import sparse
from sklearn import cluster
from sklearn.base import clone
from sklearn.datasets import make_blobs
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, normalize
from sklearn.utils.estimator_checks import check_estimator

from kmeans_engine import Breathing, KMeansParallel, MovingPointRate, PointSet
from kmeans_engine.sklearn import BisectingKMeans, KMeans, MiniBatchKMeans
from kmeans_engine.variants.streaming.state import StreamState

each_estimator = pytest.mark.parametrize("kind", [KMeans, MiniBatchKMeans, BisectingKMeans])
X, _ = make_blobs(1500, 5, centers=12, cluster_std=3.0, random_state=0)
WEIGHTS = np.random.default_rng(0).random(len(X)) * np.where(X[:, 0] > 4, 30, 1)


def theirs(kind):
    return getattr(cluster, kind.__name__)


def fitted_attributes(estimator):
    return {name: value for name, value in vars(estimator).items() if name.endswith("_") and name[0] != "_"}


def assert_same_fit(ours, reference):
    np.testing.assert_array_equal(ours.labels_, reference.labels_)
    np.testing.assert_allclose(ours.cluster_centers_, reference.cluster_centers_, atol=1e-9)
    assert ours.inertia_ == pytest.approx(reference.inertia_, rel=1e-9)


def first_rows(rows, k, random_state):
    return rows[random_state.permutation(len(rows))[:k]]


@each_estimator
@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_checks_pass(kind):
    outcomes = check_estimator(kind(2, n_init=2, max_iter=5), on_fail=None)
    failed = {outcome["check_name"]: outcome["exception"] for outcome in outcomes if outcome["status"] == "failed"}
    for form in ("dense", "sparse"):  # scikit-learn's own fail these: repeated rows change a random start
        failed.pop(f"check_sample_weight_equivalence_on_{form}_data", None)
    assert len(outcomes) > 40
    assert failed == {}


@each_estimator
@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int32])
def test_parameters_methods_attributes_and_dtypes_are_scikit_learns(kind, dtype):
    assert theirs(kind)().get_params().items() <= kind().get_params().items()
    for name, method in inspect.getmembers(theirs(kind), inspect.isfunction):
        if name[0] != "_":
            assert list(inspect.signature(getattr(kind, name)).parameters) == list(inspect.signature(method).parameters)
    rows = (10 * X).astype(dtype)
    ours, reference = kind(4).fit(rows), theirs(kind)(4).fit(rows)

    def forms(estimator):
        answers = {name: getattr(estimator, name)(rows) for name in ("predict", "transform", "score")}
        values = fitted_attributes(estimator) | answers
        return {name: (type(value), np.asarray(value).dtype, np.shape(value)) for name, value in values.items()}

    assert forms(ours) == forms(reference)
    np.testing.assert_array_equal(ours.predict(rows), ours.labels_)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("weights", [None, WEIGHTS, 2.5], ids=["unweighted", "weighted", "scalar"])
@pytest.mark.parametrize(("tol", "max_iter"), [(0, 300), (0, 3), (1e-4, 300), (3e-3, 300), (1e-2, 300), (0.1, 300)])
def test_the_same_start_gives_the_same_fit(form, weights, tol, max_iter):
    for first in range(0, 50, 10):
        options = {"init": X[first : first + 7], "tol": tol, "max_iter": max_iter}
        ours, reference = (kind(7, **options).fit(form(X), sample_weight=weights) for kind in (KMeans, cluster.KMeans))
        assert_same_fit(ours, reference)
        assert ours.n_iter_ == reference.n_iter_
    np.testing.assert_allclose(ours.transform(form(X)), reference.transform(form(X)), atol=1e-6)
    assert ours.score(form(X), sample_weight=weights) == pytest.approx(reference.score(form(X), sample_weight=weights))


def test_a_callable_init_draws_as_under_scikit_learn():
    ours, reference = (kind(7, init=first_rows, random_state=3).fit(X) for kind in (KMeans, cluster.KMeans))
    assert_same_fit(ours, reference)


@pytest.mark.parametrize("strategy", ["biggest_inertia", "largest_cluster"])
@pytest.mark.parametrize(("k", "tol"), [(6, 0), (2, 0.5), (2, 5)])
def test_bisecting_from_the_same_starts_gives_the_same_centres(strategy, k, tol):
    if k > 2:
        pytest.importorskip("sklearn", "1.9", "before that, scikit-learn's own refuses a callable's two centres")
    options = {"init": first_rows, "random_state": 0, "bisecting_strategy": strategy, "tol": tol}
    ours, reference = (kind(k, **options).fit(X) for kind in (BisectingKMeans, cluster.BisectingKMeans))
    np.testing.assert_allclose(*(sorted(fit.cluster_centers_.tolist()) for fit in (ours, reference)), atol=1e-9)
    assert ours.inertia_ <= reference.inertia_ * (1 + 1e-12)


def test_default_bisecting_converges_and_a_small_budget_is_kept():
    rows = np.random.default_rng(0).normal(size=(3000, 3))
    for options, converged in ({}, True), ({"max_iter": 1}, False), ({"tol": 10}, False):
        fit = BisectingKMeans(2, random_state=0, **options).fit(rows)
        assert np.allclose(fit.cluster_centers_[0], rows[fit.labels_ == 0].mean(axis=0)) == converged


@each_estimator
@pytest.mark.parametrize("init", ["random", "k-means++"])
def test_sparse_rows_get_the_clusters_of_dense_ones(kind, init):
    rows = np.maximum(X, 0)
    estimator = kind(7, init=init, random_state=0)
    assert_same_fit(clone(estimator).fit(sparse.csr_array(rows)), estimator.fit(rows))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_partial_fit_takes_scikit_learns_steps(form):
    ours, reference = (kind(5, init=X[:5], reassignment_ratio=0) for kind in (MiniBatchKMeans, cluster.MiniBatchKMeans))
    for rows in np.split(np.arange(len(X)), 5):
        for estimator in (ours, reference):
            estimator.partial_fit(form(X[rows]), sample_weight=WEIGHTS[rows])
        assert_same_fit(ours, reference)
        ours = pickle.loads(pickle.dumps(ours))
    assert ours.n_steps_ == reference.n_steps_


@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["unweighted", "weighted"])
@pytest.mark.parametrize("options", [{}, {"init": "random"}, {"tol": 1e-3}, {"compute_labels": False}])
def test_mini_batches_reach_scikit_learns_quality(weights, options):
    def typical(kind):
        fits = [kind(12, batch_size=128, random_state=s, **options).fit(X, sample_weight=weights) for s in range(8)]
        return np.mean([(-fit.score(X, sample_weight=weights), fit.inertia_, fit.n_steps_) for fit in fits], axis=0)

    cost, inertia, steps = typical(MiniBatchKMeans) / typical(cluster.MiniBatchKMeans)
    assert cost < 1.04
    assert 0.9 < inertia < 1.1
    assert 0.5 < steps < 2


def test_mini_batches_use_their_whole_budget_and_skip_rows_of_zero_weight():
    fit = MiniBatchKMeans(3, batch_size=100, max_iter=2, max_no_improvement=None).fit(X, sample_weight=X[:, 0] > 5)
    assert (fit.n_steps_, fit.n_iter_) == (30, 2)
    assert fit.cluster_centers_[:, 0].min() > 5


@each_estimator
def test_random_state_fixes_a_fit_on_any_number_of_workers(kind):
    def centres(random_state, **options):
        return kind(9, random_state=random_state, **options).fit(X).cluster_centers_.tobytes()

    shared = np.random.RandomState(1)
    assert centres(1, workers=1) == centres(1, workers=3) == centres(shared) != centres(shared)


@each_estimator
def test_pipelines_frames_routing_and_pickle(kind):
    frame = pd.DataFrame(X, columns=list("abcde"), index=range(7, 7 + len(X)))
    alone = kind(3, random_state=0).fit(StandardScaler().fit_transform(X), sample_weight=WEIGHTS)
    with sklearn.config_context(enable_metadata_routing=True):
        last = clone(alone).set_fit_request(sample_weight=True)
        steps = make_pipeline(StandardScaler().set_fit_request(sample_weight=False), last)
        table = steps.set_output(transform="pandas").fit_transform(frame, sample_weight=WEIGHTS)
    assert list(table.columns) == [f"{kind.__name__.lower()}{label}" for label in range(3)]
    assert table.index.equals(frame.index)
    assert last.model_.columns == tuple("abcde")
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(steps)).predict(frame), alone.labels_)
    with pytest.raises(ValueError, match="feature names should match"):
        last.predict(frame[list("edcba")])


def test_grid_search_in_processes():
    grid = {"n_clusters": [2, 6], "init": ["random", KMeansParallel()], "stop": [MovingPointRate(0.01)]}
    here, there = (GridSearchCV(KMeans(random_state=0), grid, cv=2, n_jobs=jobs).fit(X) for jobs in (1, 2))
    np.testing.assert_array_equal(here.cv_results_["mean_test_score"], there.cv_results_["mean_test_score"])
    assert there.best_params_["n_clusters"] == 6


@each_estimator
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_cosine(kind, form):
    fit = kind(6, metric="cosine", random_state=0, tol=1e-5).fit(form(X), sample_weight=WEIGHTS)
    gaps = 1 - normalize(X) @ fit.cluster_centers_.T
    np.testing.assert_allclose(fit.transform(form(X)), gaps, atol=1e-12)
    np.testing.assert_array_equal(fit.labels_, gaps.argmin(axis=1))
    assert fit.inertia_ == pytest.approx(gaps.min(axis=1) @ WEIGHTS)


def test_stop_refine_and_verbose(capsys):
    assert KMeans(20, tol=1e9, stop="unchanged-centroids", max_iter=4, random_state=0, verbose=1).fit(X).n_iter_ == 4
    assert len(capsys.readouterr().out.splitlines()) == 4
    plain, refined = (KMeans(30, init="kmeans||", refine=how, random_state=0).fit(X) for how in (None, Breathing()))
    assert refined.inertia_ < plain.inertia_


@each_estimator
def test_too_few_distinct_rows_still_give_k_centres(kind, recwarn):
    rows = np.repeat(X[:3], 10, axis=0)
    fit = kind(5, random_state=0).fit(rows)
    assert [warning.category for warning in recwarn] == [ConvergenceWarning] * (kind is KMeans)
    assert fit.transform(rows).shape == (30, 5)
    np.testing.assert_allclose(fit.cluster_centers_[fit.labels_], rows)
    np.testing.assert_array_equal(fit.predict(rows), fit.labels_)


def test_the_rows_are_not_copied():
    rows = np.random.default_rng(0).random((20_000, 100))
    estimator = KMeans(2, init=rows[:2], max_iter=2).fit(rows)
    tracemalloc.start()
    estimator.fit(rows).predict(rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < rows.nbytes / 2


@pytest.mark.parametrize(
    ("estimator", "words"),
    [
        (KMeans(0), "n_clusters=0"),
        (KMeans(2000), "n_samples=1500 should be >= n_clusters=2000"),
        (KMeans(n_init="many"), "n_init='many'"),
        (KMeans(tol=-1), "tol=-1"),
        (KMeans(max_iter=0), "max_iter=0"),
        (KMeans(algorithm="full"), "algorithm='full'"),
        (KMeans(init="best"), "best"),
        (KMeans(3, init=X[:2]), "number of clusters 3"),
        (KMeans(3, init=lambda rows, k, random_state: rows[:k, :2]), "features of the data 5"),
        (MiniBatchKMeans(batch_size=0), "batch_size=0"),
        (BisectingKMeans(2, init=X[:2]), "each split"),
        (BisectingKMeans(bisecting_strategy="widest"), "widest"),
    ],
)
def test_a_bad_parameter_is_named(estimator, words):
    with pytest.raises(ValueError, match=words):
        estimator.fit(X)
    with pytest.raises(NotFittedError):
        estimator.predict(X)


@pytest.mark.parametrize(
    ("kind", "options", "rows"),
    [
        (KMeans, {"init": X[:3], "n_init": 2}, X),
        (MiniBatchKMeans, {"init": X[:3], "n_init": 2}, X),
        (MiniBatchKMeans, {"init_size": 2}, X),
        (KMeans, {}, np.repeat(X[:2], 5, axis=0)),
    ],
)
def test_a_warning_begins_as_scikit_learns_and_points_at_the_caller(kind, options, rows, recwarn):
    kind(3, **options).fit(rows)
    theirs(kind)(3, **options).fit(rows)
    ours, reference = recwarn
    assert ours.category is reference.category
    assert str(ours.message).startswith(str(reference.message))
    assert ours.filename == __file__


@each_estimator
@pytest.mark.parametrize("options", [{"init": "k-means++"}, {"init": "random", "tol": 1e-3}])
@pytest.mark.parametrize("n", [200, 1500])
def test_weights_of_one_change_no_bit(kind, options, n):
    batching = {"batch_size": 100} if kind is MiniBatchKMeans else {}
    estimator = kind(6, random_state=0, **options, **batching)
    for method in {"fit", "partial_fit"} & set(dir(kind)):
        plain = fitted_attributes(getattr(clone(estimator), method)(X[:n]))
        for ones in np.ones(n), [1] * n, np.ones(n, bool), 1:
            weighted = getattr(clone(estimator), method)(X[:n], sample_weight=ones)
            np.testing.assert_equal(fitted_attributes(weighted), plain)


@pytest.mark.parametrize("batch_size", [100, 1024])
def test_equal_weights_draw_the_same_mini_batches(batch_size):
    estimator = MiniBatchKMeans(6, batch_size=batch_size, random_state=0)
    plain = clone(estimator).fit(X)
    weighted = estimator.fit(X, sample_weight=2.5)
    np.testing.assert_allclose(weighted.cluster_centers_, plain.cluster_centers_)
    assert weighted.inertia_ == pytest.approx(2.5 * plain.inertia_)


def test_without_scikit_learn_the_error_gives_the_command():
    code = "import sys; sys.modules['sklearn'] = None; import kmeans_engine.sklearn"
    assert (
        'pip install ".[sklearn]"'
        in subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    )


@pytest.mark.parametrize(("metric", "factor"), [("euclidean", 1), ("cosine", 0.5)])
def test_a_batchs_cost_is_that_about_the_centres_it_met(metric, factor):
    state = StreamState.starting(X[:5].copy(), PointSet(X, metric=metric))
    for batch in np.split(X, 5):
        before = state.model
        state = state.after(PointSet(batch, metric=metric), 1.0)
        assert state.batch_cost == pytest.approx(before.cost(batch))
        assert state.total_shift == pytest.approx(factor * ((state.centroids - before.centroids) ** 2).sum())


def test_partial_fit_finds_the_centres_that_its_first_batch_lacked():
    fit = MiniBatchKMeans(4, random_state=0).partial_fit(np.repeat(X[:2], 5, axis=0))
    assert len(np.unique(fit.cluster_centers_, axis=0)) == 2
    assert len(np.unique(fit.partial_fit(X).cluster_centers_, axis=0)) == 4


def test_partial_fit_refuses_another_metric():
    with pytest.raises(ValueError, match="began with 'euclidean'"):
        MiniBatchKMeans(4).partial_fit(X).set_params(metric="cosine").partial_fit(X)


@pytest.mark.parametrize("k", [1, 2, 7])
def test_a_small_sparse_batch_gets_the_labels_of_predict(k):
    """Unit rows that share no column with a centre are as far from one as from another, but for rounding."""
    rng = np.random.default_rng(k)
    rows = normalize(sparse.csr_array((rng.random(600), rng.integers(5000, size=600), range(0, 601, 3)), (200, 5000)))
    fit = MiniBatchKMeans(k, random_state=0).partial_fit(rows[:20]).partial_fit(rows)
    np.testing.assert_array_equal(fit.labels_, fit.predict(rows))
    assert fit.inertia_ == pytest.approx(-fit.score(rows))

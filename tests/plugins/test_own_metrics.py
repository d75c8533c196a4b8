"""A user's own metric: its name, its file, its errors and its check."""

import io
import sys
import threading
from dataclasses import dataclass

import numpy as np
import pytest

from kmeans_engine import KMeansClustering, KMeansModel, Metric, PointSet
from kmeans_engine.metrics.euclidean import Euclidean
from kmeans_engine.testing import check_metric

RNG = np.random.default_rng(0)
TOPICS = RNG.integers(3, size=600)
COUNTS = RNG.multinomial(60, RNG.dirichlet(np.full(12, 0.3), 3)[TOPICS]).astype(float)


class Squares(Metric):
    def costs(self, rows, centroids):
        return ((rows[:, None] - centroids) ** 2).sum(axis=2)

    def centre(self, rows, weights):
        return np.average(rows, axis=0, weights=weights)


def changed(**methods):
    return type("Changed", (Squares,), methods)()


def test_the_example_finds_topics_and_is_saved_under_its_name(site):
    settings = KMeansClustering(3, metric="kullback-leibler(smoothing=0.5)", restarts=3)
    result = settings.fit(COUNTS)
    assert len(set(zip(TOPICS, result.labels, strict=True))) == 3
    p = COUNTS + 0.5
    q = result.centroids[result.labels] + 0.5
    assert result.cost == pytest.approx((p * np.log(p / q) - p + q).sum())
    assert KMeansClustering.from_dict(settings.to_dict()) == settings

    result.model.save(file := io.BytesIO())
    file.seek(0)
    assert np.load(file)["metric"] == "kullback-leibler(smoothing=0.5)"
    loaded = KMeansModel.load(file)
    assert loaded.metric == settings.metric
    np.testing.assert_array_equal(loaded.predict(COUNTS), result.labels)
    check_metric("kullback-leibler")
    check_metric("kullback-leibler", points=COUNTS)


@pytest.mark.parametrize("text", ["unlisted", "unlisted:Unlisted", "unlisted.Unlisted(1)", "__import__('unlisted')"])
def test_loading_imports_nothing_that_the_registry_does_not_name(text, tmp_path, monkeypatch):
    (tmp_path / "unlisted.py").write_text("")
    monkeypatch.syspath_prepend(tmp_path)
    entries = KMeansModel([[0.0]]).entries() | {"metric": text, "format": "kmeans_engine.model", "version": 2}
    np.savez(tmp_path / "model.npz", **entries)
    with pytest.raises(ValueError, match="cannot be loaded"):
        KMeansModel.load(tmp_path / "model.npz")
    assert "unlisted" not in sys.modules


def test_a_metric_that_would_load_as_another_is_not_saved(site):
    code = """
from kmeans_extras import KullbackLeibler
from kmeans_engine import Metric
class Doubled(Metric):
    def __init__(self, smoothing=1):
        self.smoothing = 2 * smoothing
    costs, centre = KullbackLeibler.costs, KullbackLeibler.centre
"""
    site("doubled", "metrics", "doubled = doubled:Doubled", code)
    with pytest.raises(ValueError, match="does not read back"):
        KMeansModel([[1.0]], metric="doubled").save(io.BytesIO())
    with pytest.raises(AssertionError, match="comes back from its text form"):
        check_metric("doubled")


def test_squares_by_hand_give_the_built_in_fit():
    ours, theirs = (
        KMeansClustering(6, metric=metric).fit(COUNTS + 1e-3 * TOPICS[:, None]) for metric in (Squares(), "euclidean")
    )
    np.testing.assert_array_equal(ours.labels, theirs.labels)
    np.testing.assert_allclose([it.cost for it in ours.history], [it.cost for it in theirs.history])
    assert [it.moved for it in ours.history] == [it.moved for it in theirs.history]


def test_both_methods_run_on_the_workers(small_blocks):
    threads = {"costs": set(), "centre": set()}
    company = {name: threading.Event() for name in threads}

    def noting(name):
        def method(self, *arguments):
            threads[name].add(threading.get_ident())
            if len(threads[name]) > 1:
                company[name].set()
            company[name].wait(0.02)
            return getattr(Squares, name)(self, *arguments)

        return method

    KMeansClustering(8, metric=changed(**{name: noting(name) for name in threads}), workers=2).fit(COUNTS)
    assert [len(seen) for seen in threads.values()] == [2, 2]


def test_metrics_are_equal_by_their_attributes():
    assert KMeansClustering(2, metric=Squares()).fit(PointSet(COUNTS, metric=Squares())).model.metric == Squares()
    other = Squares()
    other.factors = np.ones(3)
    with pytest.raises(ValueError, match="was made for"):
        KMeansClustering(2, metric=other).fit(PointSet(COUNTS, metric=Squares()))


@pytest.mark.parametrize(
    ("methods", "message"),
    [
        ({"costs": lambda _, rows, centroids: np.ones(len(rows))}, "Changed.costs returned shape"),
        ({"costs": lambda _, rows, centroids: -rows @ centroids.T}, "costs of zero or more"),
        ({"costs": lambda _, rows, centroids: np.full((len(rows), len(centroids)), np.nan)}, "returned nan"),
        ({"centre": lambda _, rows, weights: rows.mean()}, "one row of 12"),
        ({"centre": lambda _, rows, weights: rows[0] * np.nan}, "one row of 12 finite"),
        ({"centre": lambda _, rows, weights: rows.fill(0)}, "read-only"),
    ],
)
def test_a_bad_answer_is_named(methods, message):
    with pytest.raises(ValueError, match=message):
        KMeansClustering(3, metric=changed(**methods)).fit(COUNTS)


def test_costs_cannot_hide_a_missing_value():
    metric = changed(costs=lambda _, rows, centroids: np.nansum((rows[:, None] - centroids) ** 2, axis=2))
    with pytest.raises(ValueError, match="row 1, column 0"):
        KMeansModel([[0.0]], metric=metric).predict([[1.0], [np.nan]])


@dataclass
class Scaled(Squares):
    scale: float = 2.0


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (Squares, "is a class"),
        (lambda rows, centroids: rows, "is not a metric"),
        (Scaled(), "`scale` of its own"),
        (type("Mine", (Euclidean,), {"costs": Squares.costs})(), "extend Metric itself"),
    ],
)
def test_what_is_no_metric_is_refused(given, message):
    with pytest.raises(TypeError, match=message):
        KMeansClustering(2, metric=given)


def absolute(_, rows, centroids):
    return np.abs(rows[:, None] - centroids).sum(axis=2)


@pytest.mark.parametrize(
    ("methods", "message"),
    [
        ({"costs": absolute}, "does not minimise"),
        ({"costs": lambda *given: np.sqrt(Squares.costs(*given))}, "does not minimise"),
        ({"centre": lambda _, rows, weights: rows.mean(axis=0)}, "does not minimise.* weighted"),
        ({"centre": lambda *given: Squares.centre(*given) * [1, 1.01]}, "does not minimise"),
        ({"costs": absolute, "centre": lambda _, rows, weights: np.median(rows, axis=0)}, "weighted"),
        ({"costs": lambda *given: 1 + Squares.costs(*given)}, "about itself"),
        ({"costs": lambda self, rows, centroids: Squares.costs(self, rows, centroids) / rows.max()}, "other company"),
        ({"costs": lambda _, rows, centroids: 1 / 0}, "ZeroDivisionError"),
    ],
)
def test_faulty_metrics_fail_the_check(methods, message):
    with pytest.raises(AssertionError, match=message):
        check_metric(changed(**methods))


@pytest.mark.parametrize("metric", ["euclidean", "cosine", Squares()], ids=str)
def test_sound_metrics_pass_the_check(metric):
    check_metric(metric)

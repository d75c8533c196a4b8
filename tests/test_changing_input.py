"""Whatever is written into the points or weights during a call, it ends with a result or an error.

The calls run in a process of their own, where a crash or an endless loop is only a failed test. For a longer search,
run this file with a number of seeds and the names of some features.
"""

import itertools
import sys
import threading
import time
import warnings

import numpy as np
import pytest
from crowding import crowd_workers
from processes import output, started

import kmeans_engine as km
from kmeans_engine.evaluation.axes import PrincipalAxes

BAD = [np.nan, np.inf, -np.inf, 1e308, -1e300, 1e160, 3e38, 1e19, -1.0, 0.0]
SHAPES = [(60, 2, 3), (3000, 3, 12), (3000, 2, 200), (2500, 48, 30), (1000, 100, 130)]  # one for each screen


class Plugin(km.CentroidCalculator):
    pass


class Spoiler:
    """Overwrites one, a few or all of some values, at one of the first moments that it is given."""

    def __init__(self, rng, values):
        self._rng, self._values = rng, values
        self._moments = int(rng.integers(4))

    def __call__(self, *_):
        self._moments -= 1
        if self._moments == -1:
            self.spoil()
        return False

    def spoil(self):
        size = self._values.size
        where = [self._rng.integers(size), self._rng.integers(size, size=20), slice(None)][self._rng.integers(3)]
        self._values.reshape(-1)[where] = self._rng.choice(BAD)

    def is_set(self):
        """As a `cancel` event, it gets a moment between any two steps of a call."""
        return self._rng.random() < 0.15 and self()


def fits(make):
    def call(rng, points, weights, k, spoiler):
        def policy(k, rows, rng):
            spoiler.spoil()
            return km.as_policy(rng.choice(["kmeans++", "kmeans||", "random"]).item()).select(k, rows, rng)

        settings, options = [
            ({}, {"on_iteration": spoiler}),
            ({"stop": km.MaxIterations(8) | (lambda history: spoiler())}, {}),
            ({"policy": policy}, {}),
            ({}, {"cancel": spoiler}),
        ][rng.integers(4)]
        result = make(k, workers=3, **{"stop": km.MaxIterations(8)} | settings).fit(points, weights, **options)
        assert 0 <= result.labels.min() <= result.labels.max() < len(result.centroids) <= k

    return call


def with_settings(**fixed):
    return fits(lambda k, **settings: km.KMeansClustering(k, **fixed | settings))


def in_columns(count, **fixed):
    """On a view of the same values as this many columns."""
    fit = with_settings(**fixed)
    return lambda rng, points, *others: fit(rng, points.reshape(-1, count)[: len(points)], *others)


def readings(rng, points, weights, k, spoiler):
    result = km.KMeansClustering(k, stop=km.MaxIterations(8), workers=3).fit(points, weights)
    spoiler.spoil()
    assert len(result.distances) == len(points)
    result.representatives(2), result.summary(), result.model.outlier_scores(points), result.model.drift(points)


def stream(rng, points, weights, k, spoiler):
    policy = (lambda k, rows, rng: spoiler.spoil() or rows.take(np.arange(k))) if rng.random() < 0.5 else None
    streaming = km.StreamingKMeans(k, 0.5, workers=3, policy=policy, metric=rng.choice(["euclidean", "cosine"]).item())
    assert len(streaming.update(points, weights).update(points, weights).model.centroids) <= k


def model(rng, points, weights, k, spoiler):
    fixed = km.KMeansModel(rng.normal(size=(k, points.shape[1])), metric=rng.choice(["euclidean", "cosine"]).item())
    for _ in range(3):
        for labels in (fixed.predict(points, workers=3), fixed.nearest(points, 2, workers=3)[0]):
            assert 0 <= labels.min() <= labels.max() < k
        fixed.distances(points, workers=3), fixed.cost(points, weights, workers=3)


def scores(rng, points, weights, k, spoiler):
    checked = km.PointSet(points[:400], None if weights is None else weights[:400])
    spoiler.spoil()
    every = km.silhouette_score, km.squared_silhouette_score, km.calinski_harabasz_score, km.davies_bouldin_score
    assert isinstance(every[rng.integers(4)](checked, rng.integers(k, size=len(checked)), workers=3), float)


def choosing(rng, points, weights, k, spoiler):
    options = {"on_record": spoiler} if rng.random() < 0.5 else {"cancel": spoiler}
    km.choose_k(points, range(2, 6), weights, workers=3, **options)


def comparing(rng, points, weights, k, spoiler):
    rules = [km.MaxIterations(3), lambda history: spoiler()]
    km.compare_criteria(points, min(k, 12), rules, seeds=1, weights=weights, workers=3)


FEATURES = {
    "plain": with_settings(),
    "restarts": with_settings(restarts=2, policy="kmeans||"),
    "standardize": with_settings(standardize=True),
    "cosine": with_settings(metric="cosine"),
    "manhattan": with_settings(metric="manhattan"),
    "haversine": in_columns(2, metric="haversine"),
    "optimal": in_columns(1, policy=km.Optimal()),
    "hierarchical": with_settings(policy=km.Hierarchical()),
    "limits": with_settings(size_limits=km.SizeLimits(min_rows=5)),
    "sample": fits(lambda k, **settings: km.KMeansClustering(k, sample=4 * k, **settings)),
    "refine": fits(lambda k, **settings: km.KMeansClustering(min(k, 12), refine=km.Breathing(), **settings)),
    "calculator": with_settings(calculator=Plugin),
    "bisecting": fits(lambda k, **settings: km.BisectingKMeansClustering(min(k, 12), **settings)),
    "readings": readings,
    "stream": stream,
    "model": model,
    "scores": scores,
    "choosing": choosing,
    "comparing": comparing,
}


def attempt(feature, seed):
    """Every third attempt also has a thread that writes."""
    rng = np.random.default_rng(seed)
    n, d, k = SHAPES[seed % len(SHAPES)]
    points = rng.normal(size=(n, d)).astype(rng.choice([np.float32, np.float64]))
    weights = rng.random(n) if rng.random() < 0.6 else None
    target = weights if weights is not None and rng.random() < 0.5 else points
    done = threading.Event()

    def write(good, spoiler, pause):
        with np.errstate(all="ignore"):
            while not done.wait(pause):
                spoiler.spoil()
                time.sleep(pause)
                target[:] = good

    arguments = target.copy(), Spoiler(np.random.default_rng(seed), target), 10 ** rng.uniform(-4.5, -2.5)
    (writer := threading.Thread(target=write if seed % 3 == 0 else None, args=arguments)).start()
    try:
        FEATURES[feature](rng, points, weights, k, Spoiler(rng, target))
    except ValueError:
        return "refused"
    finally:
        done.set()
        writer.join()
    return "answered"


def test_every_call_ends_with_a_result_or_an_error():
    with started(__file__, 15, *FEATURES) as process:
        assert output(process) == "answered refused"


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_the_error_says_that_the_input_changed(value):
    points = np.random.default_rng(0).random((3000, 3))
    with pytest.raises(ValueError, match="changed after they were checked"):
        km.KMeansClustering(12).fit(points, on_iteration=lambda _: points.fill(value))


@pytest.mark.parametrize("value", [np.nan, np.inf, 1e300])
@pytest.mark.parametrize("use", [lambda points: km.Optimal().select(3, points, None), PrincipalAxes.of])
def test_what_works_on_a_copy_of_the_rows_sees_that_they_changed(use, value):
    rows = np.random.default_rng(0).random((3000, 1))
    points = km.PointSet(rows)
    rows[7] = value
    with np.errstate(all="ignore"), pytest.raises(ValueError, match="changed after they were checked"):
        use(points)


def test_kmeans_parallel_ends_when_a_point_becomes_infinite():
    rng = np.random.default_rng(0)
    points = km.PointSet(rows := rng.random((100, 2)))
    rows[7] = np.inf
    with pytest.raises(ValueError, match="changed after they were checked"):
        points.nearest(points.take([0])).sample(5, rng)


@pytest.mark.parametrize("value", [0.0, -1.0, np.nan, np.inf])
def test_weights_that_change_after_their_check_change_no_result(value):
    rng = np.random.default_rng(0)
    points, good = rng.random((3000, 3)) + 5 * rng.integers(3, size=(3000, 1)), rng.random(3000)
    expected = km.choose_k(points, range(2, 5), good)
    weights = good.copy()
    choice = km.choose_k(points, range(2, 5), weights, on_record=lambda _: weights.fill(value))
    assert choice.records == expected.records

    clustering = km.KMeansClustering(12, policy="kmeans||", restarts=2)
    weights = good.copy()
    result = clustering.fit(points, weights, on_iteration=lambda _: weights.fill(value))
    assert result.model == clustering.fit(points, good).model


if __name__ == "__main__":
    crowd_workers(pytest.MonkeyPatch())
    warnings.simplefilter("ignore")
    print(*sorted({attempt(*each) for each in itertools.product(sys.argv[2:], range(int(sys.argv[1])))}))

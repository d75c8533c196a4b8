"""Whatever is written into the points or weights during a call, it ends with a result or an error.

The calls run in a process of their own, where a crash or an endless loop is only a failed test.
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
    "sample": fits(lambda k, **settings: km.KMeansClustering(k, sample=4 * k, **settings)),
    "refine": fits(lambda k, **settings: km.KMeansClustering(min(k, 12), refine=km.Breathing(), **settings)),
    "calculator": with_settings(calculator=Plugin),
    "bisecting": fits(lambda k, **settings: km.BisectingKMeansClustering(min(k, 12), **settings)),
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


@pytest.mark.parametrize("value", [0.0, np.nan, np.inf])
def test_kmeans_parallel_ends_when_the_weights_change_after_a_total(value):
    rng = np.random.default_rng(0)
    points = km.PointSet(rng.random((100, 2)), weights := np.ones(100))
    nearest = points.nearest(points.take([0]))
    assert nearest.total > 0
    weights.fill(value)
    if value == 0:
        assert (len(nearest.sample(5, rng)), nearest.total) == (0, 0)
    else:
        with np.errstate(invalid="ignore"), pytest.raises(ValueError, match="changed after they were checked"):
            nearest.lottery(0, np.inf)


if __name__ == "__main__":
    crowd_workers(pytest.MonkeyPatch())
    warnings.simplefilter("ignore")
    print(*sorted({attempt(*each) for each in itertools.product(sys.argv[2:], range(int(sys.argv[1])))}))

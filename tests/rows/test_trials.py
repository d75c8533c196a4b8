"""Long work gets the screen that suits its data, and the same labels from whichever that is."""

import numpy as np
import pytest
from oracle import assert_sound, nearest

from kmeans_engine import KMeansClustering, KMeansModel, MaxIterations
from kmeans_engine.engine import threads
from kmeans_engine.kernels.assign.shortlist import Shortlist
from kmeans_engine.kernels.compiler.levels import MULTIPLIES_BYTES
from kmeans_engine.kernels.queue.jobs import answer_of
from kmeans_engine.rows import screens as choosing
from kmeans_engine.rows import trials


def noise(n, d):
    return np.random.default_rng(0).normal(size=(n, d))


def few_directions(n, d):
    return noise(n, 3) @ noise(3, d) + 0.01 * noise(n, d)


def many_directions(n, d):
    return noise(n, d // 4) @ noise(d // 4, d) + 0.01 * noise(n, d)


def themes(n, d):
    """Like text embeddings: many groups, and no direction that stands out."""
    return noise(n, d) + noise(100, d)[::-1][np.arange(n) % 100] * np.linspace(0.5, 1.5, n)[:, None]


def spots(n, d):
    return 1e-5 * noise(n, d) + noise(5, d)[np.arange(n) % 5]


def with_a_fill_value(n, d):
    points = noise(n, d)
    points[0, 0] = 9.97e36
    return points


@pytest.fixture
def screens(monkeypatch):
    """A word for each screen that is chosen."""
    words = []
    choose = choosing.screen_for

    def noting(*arguments, **options):
        screen = choose(*arguments, **options)
        if isinstance(screen, Shortlist):
            words.append("shortlist")
        elif hasattr(screen, "_targets"):
            words.append("projected" if len(screen._targets.axes.codes) else "tree")
        elif coded := getattr(screen, "_strips", None) or getattr(screen, "_panels", None):
            words.append("bytes" if coded.coding.bytewise else "int16")
        else:
            words.append("float32")
        return screen

    for module in (choosing, threads):
        monkeypatch.setattr(module, "screen_for", noting)
    return words


@pytest.mark.parametrize(
    ("make", "d", "k", "expected"),
    [
        (few_directions, 12, 1000, "tree"),
        (few_directions, 200, 500, "projected"),
        (noise, 24, 1000, "int16"),
        (noise, 8, 200, "float32"),
        (themes, 256, 300, "bytes" if MULTIPLIES_BYTES else "int16"),
        (many_directions, 192, 3000, "shortlist"),
        (spots, 64, 500, "tree"),
    ],
)
def test_a_model_gets_the_screen_that_suits_its_data(screens, make, d, k, expected):
    centroids, points = np.split(make(k + 300, d), [k])
    model = KMeansModel(centroids)
    np.testing.assert_array_equal(model.predict(points), nearest(points, centroids))
    np.testing.assert_array_equal(model.predict(points[::-1]), nearest(points, centroids)[::-1])
    assert screens == [expected]


def test_a_few_rows_do_not_choose_for_later_batches(screens):
    centroids, points = np.split(few_directions(800, 200), [500])
    model = KMeansModel(centroids)
    for rows in (20, 300, 20, 200):
        model.predict(points[:rows])
    assert screens == ["int16", "projected"]


def test_a_model_gives_up_a_screen_that_meets_many_ties(screens):
    centroids, points = np.split(few_directions(800, 200), [500])
    model = KMeansModel(centroids)
    unlike = 10 * noise(300, 200)[::-1]
    for batch in (points, unlike, unlike, unlike):
        np.testing.assert_array_equal(model.predict(batch), nearest(batch, centroids))
    assert screens[0] == "projected"
    assert len(screens) == 2


@pytest.mark.parametrize(("make", "d", "expected"), [(few_directions, 10, "tree"), (few_directions, 80, "projected")])
def test_a_fit_is_sound_and_the_same_on_any_workers(screens, make, d, expected):
    points = make(8000, d)
    one, three = (KMeansClustering(600, policy="random", stop=MaxIterations(4), workers=w).fit(points) for w in (1, 3))
    assert screens[:2] == [expected] * 2
    assert_sound(one, points)
    np.testing.assert_array_equal(one.centroids, three.centroids)
    assert [each.evaluations for each in one.history] == [each.evaluations for each in three.history]


@pytest.mark.parametrize("make", [with_a_fill_value, spots])
@pytest.mark.parametrize(("d", "k"), [(2, 500), (16, 20), (16, 200), (64, 200)])
def test_fill_values_and_tight_spots_add_little_work(make, d, k):
    """A recheck counts as one more evaluation, so a screen that met only ties would do twice the work, or far more."""

    def evaluations(points):
        result = KMeansClustering(k, stop=MaxIterations(3)).fit(points)
        assert_sound(result, points)
        return sum(each.evaluations for each in result.history)

    assert evaluations(make(4000, d)) < 1.3 * evaluations(noise(4000, d))


def test_a_hopeless_tree_meets_only_a_few_rows(monkeypatch):
    evaluations = []
    monkeypatch.setattr(trials, "answer_of", lambda job: evaluations.append(answer_of(job)) or evaluations[-1])
    centroids, points = np.split(noise(2300, 400), [2000])
    np.testing.assert_array_equal(KMeansModel(centroids).predict(points)[:20], nearest(points[:20], centroids))
    assert 0 < min(evaluations) < 20 * len(centroids)
    assert max(evaluations) < 1.5 * trials.TRIED_ROWS * len(centroids)

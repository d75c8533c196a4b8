"""Speed, without a clock: each screen is chosen for its shapes, counts its distances, and skips most of them."""

import numpy as np
import pytest
from oracle import KINDS
from screens import BOUNDED, Driven

from kmeans_engine import KMeansClustering
from kmeans_engine.kernels.assign import choice
from kmeans_engine.kernels.assign.exhaustive import Exhaustive
from kmeans_engine.kernels.assign.hamerly_coded import CodedHamerly
from kmeans_engine.kernels.assign.hamerly_float32 import Float32Hamerly
from kmeans_engine.kernels.assign.hamerly_tree import TreeHamerly
from kmeans_engine.kernels.assign.yinyang import Yinyang
from kmeans_engine.kernels.rows import Directions
from kmeans_engine.rows.arrays import read_only


def chosen(centroids, rows, dtype=np.float64, directions=False):
    points = centroids.astype(dtype)
    if directions:
        points = Directions(points, np.ones(len(points)), points.shape)
    return choice.choose_screen(points, centroids, read_only(np.ones(centroids.shape[1])), 0.0, rows)


def normal(*shape):
    return np.random.default_rng(0).normal(size=shape)


def blobs(n, d, k):
    """Points that lie tightly around centroids, each of which is far from the others."""
    centroids = 100 * normal(k, d)
    return read_only(centroids[np.arange(n) % k] + 1e-3 * normal(n, d)), centroids


def work(screen, points, *centroids, words=5):
    """The distances worked out in a first pass, and in one more for each later table of centroids."""
    method = Driven(screen, points, centroids[0], words)
    return [method.assign(each).evaluations for each in centroids]


@pytest.mark.parametrize(
    ("rows", "k", "d", "expected"),
    [
        (150, 3, 4, Exhaustive),
        (1000, 8, 2, Exhaustive),
        (20, 5, 100, Exhaustive),
        (0, 3, 4, Float32Hamerly),
        (5000, 8, 2, Float32Hamerly),
        (100_000, 100, 2, Float32Hamerly),
        (100_000, 100, 8, Float32Hamerly),
        (100_000, 8, 16, Float32Hamerly),
        (100_000, 1000, 5, Yinyang),
        (500, 10, 64, Float32Hamerly),
        (100_000, 500, 2, TreeHamerly),
        (100_000, 2000, 4, TreeHamerly),
        (100_000, 8, 64, CodedHamerly),
        (100_000, 64, 16, CodedHamerly),
        (100_000, 64, 512, CodedHamerly),
        (100_000, 600, 8, Yinyang),
        (100_000, 100, 128, Yinyang),
        (0, 300, 2, Float32Hamerly),
        (0, 10, 512, Float32Hamerly),
        (0, 1000, 2, TreeHamerly),
        (0, 1000, 128, CodedHamerly),
    ],
)
def test_each_shape_gets_its_screen(rows, k, d, expected):
    assert type(chosen(normal(k, d), rows)) is expected


def test_directions_get_a_screen_that_reads_them():
    assert type(chosen(normal(30, 2), 100_000, directions=True)) is CodedHamerly
    assert type(chosen(normal(300, 2), 100_000, directions=True)) is TreeHamerly
    assert type(chosen(normal(3, 4), 150, directions=True)) is Exhaustive


@pytest.mark.parametrize(("spare", "groups", "coded"), [(True, 16, True), (False, 6, False)])
def test_bounds_and_codes_take_what_memory_allows(monkeypatch, spare, groups, coded):
    monkeypatch.setattr(choice, "can_spare", lambda *_: spare)
    bounds = chosen(normal(256, 48), 10**6).new_bounds(3, 128)
    assert bounds.lower.shape[:2] == (3, groups)
    assert bool(bounds.kept.codes.size) is coded
    assert bool(chosen(normal(32, 64), 10**6).new_bounds(3, 128).kept.codes.size) is coded


def test_codes_are_not_kept_where_they_would_be_as_large_as_the_rows():
    assert not chosen(normal(32, 64), 10**6, np.float16).new_bounds(3, 128).kept.codes.size


UNSEARCHED = [screen for screen in BOUNDED if screen not in ("tree", "projected")]


@pytest.mark.parametrize("screen", [*UNSEARCHED, "tree", "exhaustive"])
def test_padding_is_not_counted(screen):
    assert work(screen, *blobs(101, 7, 5)) == [101 * 5]


@pytest.mark.parametrize("screen", [*UNSEARCHED, "tree"])
def test_rechecks_are_counted(screen):
    """Each point is equally far from both centroids, so it is scored against both and rechecked against both."""
    points = read_only(np.c_[np.zeros(21), np.arange(21.0)])
    assert work(screen, points, np.array([[-1.0, 0], [1.0, 0]])) == [21 * 4]


@pytest.mark.parametrize("screen", BOUNDED)
def test_bounds_skip_every_point_after_a_small_shift(screen):
    points, centroids = blobs(1000, 7, 40)
    points = read_only(points + 10 * normal(1000, 7))  # a tree's slack is at most a share of the distance
    first, *later = work(screen, points, centroids, centroids + 0.01, centroids + 0.02)
    assert first > 1000
    assert later == [0, 0]


@pytest.mark.parametrize("screen", ["hamerly", "tree", "int16-kept"])
def test_a_far_centroid_spoils_no_bound_however_fast_it_moves(screen):
    points, centroids = blobs(1000, 7, 40)
    points = read_only(points + 10 * normal(1000, 7))
    before, after = (np.r_[centroids, np.full((1, 7), place)] for place in (3000, 4000))
    assert work(screen, points, before, after)[1] == 0


@pytest.mark.parametrize(("d", "share"), [(2, 0.1), (4, 0.2)])
def test_the_tree_skips_most_centroids_from_the_first_pass(d, share):
    points, centroids = np.split(np.random.default_rng(0).random((9024, d)), [8000])
    counts = work("tree", read_only(points), centroids, centroids + 0.01, words=125)  # one block
    assert 8000 < min(counts) <= max(counts) < share * 8000 * 1024


def test_yinyang_scores_only_the_group_that_moved_and_a_points_own():
    points, centroids = blobs(800, 30, 80)
    moved = centroids.copy()
    moved[0] += 1000
    first, second = work("yinyang", points, centroids, moved)
    assert first == 800 * 80
    assert 800 * 16 <= second <= 800 * 2 * 16


def test_yinyang_groups_centroids_that_lie_together():
    """Five families lie far apart, with their ids mixed. A shift that is large within a family stays within it."""
    _, centroids = blobs(80, 30, 80)
    centroids[:, 0] += 5000 * (np.arange(80) % 5)
    points = read_only(np.tile(centroids, (10, 1)))
    assert 800 * 16 <= work("yinyang", points, centroids, centroids + 100)[1] < 800 * 2 * 16


@pytest.mark.parametrize(("n", "d", "k"), [(20_000, 3, 30), (20_000, 2, 400), (10_000, 48, 40), (6000, 100, 150)])
def test_whole_fits_skip_most_distances_once_few_rows_move(n, d, k):
    points = KINDS["clustered"](np.random.default_rng(0), n, 3) @ normal(3, d)
    history = KMeansClustering(k, stop="unchanged-centroids").fit(points).history
    counts = np.array([iteration.evaluations for iteration in history])
    assert len(counts) > 15
    assert counts[0] >= n
    assert all(iteration.evaluations >= iteration.moved for iteration in history)
    assert counts[len(counts) // 2 :].mean() < 0.2 * n * k


def test_a_tiny_fit_counts_every_distance():
    history = KMeansClustering(3).fit(normal(150, 4)).history
    assert {iteration.evaluations for iteration in history} == {150 * 3}

"""Each screen, on shapes that the engine would not give it too, against the oracle."""

import os
import subprocess
import sys

import numpy as np
import pytest
from oracle import KINDS, nearest
from screens import SCREENS, Driven

from kmeans_engine.rows.arrays import read_only


def labelled(screen, points, centroids):
    return Driven(screen, points, centroids).label_once()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("screen", SCREENS)
def test_labels_stay_exact_as_centroids_move(screen, kind, dtype):
    for seed in range(4):
        rng = np.random.default_rng(seed)
        n, d, k = rng.integers(8, 700), rng.integers(1, SCREENS[screen][1]), int(2 ** rng.uniform(0, 7.5))
        points = read_only(KINDS[kind](rng, n, d).astype(dtype))
        centroids = points[rng.integers(n, size=k)].astype(float)
        centroids[0] = points[np.abs(points).max(axis=1).argmax()]
        np.testing.assert_array_equal(labelled(screen, points, centroids), nearest(points, centroids))
        method, before = Driven(screen, points, centroids, words=[1, 2, 3, 11][seed]), np.full(n, -1)
        for step in (1e-9, 0.3, 1e-2, 1e-3, 1.0, 1e-7, 0):
            moves, labels = method.assign(centroids), method.labels.copy()
            np.testing.assert_array_equal(labels, nearest(points, centroids))
            np.testing.assert_array_equal(moves.rows, np.flatnonzero(labels != before))
            np.testing.assert_array_equal(moves.previous, before[moves.rows])
            pull = step * (rng.random((k, 1)) < 0.5)
            centroids = centroids * (1 - pull) + points[rng.integers(n, size=k)] * pull
            before = labels


@pytest.mark.parametrize("kind", ["uniform", "correlated", "lattice", "heavy tails", "fill values"])
@pytest.mark.parametrize(("screen", "d", "k"), [("tree", 3, 1100), ("tree", 2, 17_000), ("projected", 20, 1300)])
def test_trees_of_several_levels(screen, d, k, kind):
    rng = np.random.default_rng(k)
    points, centroids = np.split(KINDS[kind](rng, 150 + k, d), [150])
    method = Driven(screen, read_only(points), centroids)
    for pull in (0, 1e-3, 0.5):
        centroids = centroids * (1 - pull) + rng.permutation(centroids) * pull
        method.assign(centroids)
        np.testing.assert_array_equal(method.labels, nearest(points, centroids))


@pytest.mark.parametrize("size", [2.0**38, 2.0**47, 2.0**58, 2.0**60, 2.0**70, 1e30, 1e140])
@pytest.mark.parametrize("screen", SCREENS)
def test_a_centroid_goes_beyond_float32_and_comes_back(screen, size):
    """Usual centroids are rescaled to about 2^-10, so these sizes lie on both sides of each limit."""
    rng = np.random.default_rng(0)
    points = rng.normal(size=(200, 6))
    points[:60] = size * rng.normal(size=(60, 6)) * 2 ** rng.uniform(-2, 2, (60, 1))
    centroids = np.r_[points[:3], points[100:130]]
    method = Driven(screen, read_only(points), centroids)
    for _ in range(8):
        method.assign(centroids)
        np.testing.assert_array_equal(method.labels, nearest(points, centroids))
        centroids = centroids.copy()
        centroids[rng.choice([0, 1, 2, 32])] = points[rng.integers(120)]


@pytest.mark.parametrize("screen", [name for name in SCREENS if "bytes" in name])
def test_bytes_whose_roundings_all_go_one_way(screen):
    """Each coordinate lies almost half a step from its code, and all of that favours the wrong centroid."""
    rng = np.random.default_rng(0)
    signs = rng.choice([-1.0, 1.0], 128)
    signs[0] = 0
    centroids = np.r_[[100 * signs], np.zeros((4, 128)) + np.arange(4)[:, None] * 1e-3 * signs, [-100 * signs]]
    whole = rng.permuted(np.tile(np.r_[np.full(64, 49), np.full(63, 50)], (300, 1)), axis=1)
    points = np.c_[np.full(300, 127.0), whole + rng.uniform(0.3, 0.7, (300, 1))] * np.r_[1, signs[1:]]
    points[:, 1:] += signs[1:] * (rng.random((300, 127)) < 0.02)
    assert len(set(nearest(points, centroids))) > 1
    np.testing.assert_array_equal(labelled(screen, read_only(points), centroids), nearest(points, centroids))


@pytest.mark.parametrize("screen", SCREENS)
def test_points_a_hair_either_side_of_a_boundary(screen):
    rng = np.random.default_rng(0)
    centroids = rng.normal(size=(40, SCREENS[screen][1] - 1)) + 100
    a, b = centroids[rng.integers(40, size=(2, 6000))]
    points = read_only((a + b) / 2 + (a - b) * rng.normal(size=(6000, 1)) * 10.0 ** rng.integers(-17, -2, (6000, 1)))
    np.testing.assert_array_equal(labelled(screen, points, centroids), nearest(points, centroids))


@pytest.mark.parametrize("screen", SCREENS)
def test_a_settled_tie_still_sees_a_third_centroid_come(screen):
    """Far from the origin, two centroids tie in low precision, and one that was just out of reach creeps past both."""
    for seed in range(12):
        rng = np.random.default_rng(seed)
        place, (points, offsets) = np.full(5, 100.0), rng.normal(size=(2, 400, 5))
        points, centroids = read_only(place + points), np.concatenate([place + 2 * offsets[:4], offsets[4:30]])
        method = Driven(screen, points, centroids)
        for _ in range(30):
            method.assign(centroids)
            np.testing.assert_array_equal(method.labels, nearest(points, centroids))
            centroids = centroids + 0.05 * (place - centroids) * (np.arange(30) == 3)[:, None]


@pytest.mark.parametrize("screen", SCREENS)
def test_rows_far_outside_the_rescaled_range_leave_their_neighbours_alone(screen):
    rng = np.random.default_rng(0)
    centroids, points = rng.normal(size=(50, 3)), rng.normal(size=(600, 3))
    points[::3] *= 10.0 ** rng.integers(-150, 150, size=(200, 1))
    points[[5, 77, 599], 1] = np.inf, -np.inf, 1e200
    points = read_only(points)
    with np.errstate(over="ignore"):
        expected = nearest(points, centroids)
    expected[[5, 77, 599]] = -1
    np.testing.assert_array_equal(labelled(screen, points, centroids), expected)


def test_the_portable_code_passes_too(tmp_path):
    """A generic CPU has no AVX2 and no fused multiply-add, so it runs the code that ARM gets."""
    portable = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": "", "NUMBA_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, "-m", "pytest", "-q", __file__, "-k", "not portable and not float32"]
    done = subprocess.run(command, env=os.environ | portable, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout

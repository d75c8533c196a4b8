"""Compiled k-means++ against the plain loop of the interface."""

import numpy as np
import pytest
from oracle import KINDS, squares
from scipy.sparse import csr_array

from kmeans_engine import KMeansClustering
from kmeans_engine.points.values import NearestDistances

SEEDS = range(22)
FORMS = {
    "float64": (np.asarray, {}),
    "float32": (np.float32, {}),
    "scaled": (np.asarray, {"standardize": True}),
    "cosine": (np.asarray, {"metric": "cosine"}),
    "sparse": (csr_array, {}),
    "sparse cosine": (csr_array, {"metric": "cosine"}),
}


def assert_same_growth(points, start, k, trials, seed):
    quick, plain = points.nearest(start), points.nearest(start)
    rng, same_rng = np.random.default_rng(seed), np.random.default_rng(seed)
    quick.grow(k, trials, rng)
    NearestDistances.grow(plain, k, trials, same_rng)
    np.testing.assert_array_equal(quick.centroids, plain.centroids)
    assert rng.bit_generator.state == same_rng.bit_generator.state
    every = np.arange(len(points))
    table = squares(points.take(every), quick.centroids, points.scale)
    np.testing.assert_allclose(quick.at(every), table.min(axis=1), rtol=1e-9)
    np.testing.assert_allclose(quick.cluster_weights, plain.cluster_weights, rtol=1e-12)
    assert quick.total == pytest.approx(plain.total, rel=1e-12)
    return quick


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("form", FORMS)
def test_growing_picks_the_rows_of_the_plain_loop(form):
    convert, settings = FORMS[form]
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        n, d, k = int(2 ** rng.uniform(6, 12.5)), int(2 ** rng.uniform(1, 6.3)), rng.integers(2, 45)
        rows = list(KINDS.values())[seed % len(KINDS)](rng, n, d)
        rows[~rows.any(axis=1), 0] = 1
        weights = np.r_[1, rng.integers(3, size=n - 1) * rng.random(n - 1)] if rng.random() < 0.5 else None
        with KMeansClustering(1, workers=1 + seed % 3, **settings).open(convert(rows), weights) as points:
            chosen = points.subset(np.r_[0, rng.integers(n, size=n // 2)]) if rng.random() < 0.4 else points
            start = chosen.take(np.arange(rng.choice([1, 1, 3])))
            assert_same_growth(chosen, start, k, rng.choice([1, 2, 5, 17, 70]), seed)


@pytest.mark.parametrize(("k", "trials"), [(2, 1), (3, 600), (4, 3), (5, 3), (60, 1), (61, 6), (120, 4)])
@pytest.mark.parametrize(("metric", "d"), [("euclidean", 9), ("euclidean", 64), ("cosine", 20)])
def test_growing_with_marks_and_any_size_of_stock(k, trials, metric, d):
    with KMeansClustering(1, metric=metric).open(KINDS["clustered"](np.random.default_rng(k), 3001, d)) as points:
        assert assert_same_growth(points, points.take([0]), k, trials, k).count == k


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("distinct", [1, 2, 7])
def test_growing_ends_with_the_distinct_rows(form, distinct):
    convert, settings = FORMS[form]
    with KMeansClustering(1, **settings).open(convert(np.tile(np.eye(distinct, 8), (50, 1)))) as points:
        for trials in (1, 4):
            assert assert_same_growth(points, points.take([0]), 12, trials, 0).count == distinct

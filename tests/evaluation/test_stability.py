"""Which clusters survive resampling."""

import threading
from dataclasses import replace

import numpy as np
import pytest
from other_settings import OTHER_SETTINGS
from scipy.sparse import csr_array

from kmeans_engine import BisectingKMeansClustering, FitCancelled, KMeansClustering, stability
from kmeans_engine.evaluation.agreement import Overlaps
from kmeans_engine.evaluation.stability import firmness

CENTRES = np.array([[40, 0, 0], [0, 40, 0], [0, 0, 40]]).repeat([60, 60, 600], axis=0)
POINTS = CENTRES + np.random.default_rng(0).normal(size=CENTRES.shape) * np.where(CENTRES[:, 2:], 3, 0.5)


@pytest.mark.parametrize("labels", [3, 40])
def test_overlaps_match_plain_sets(labels):
    rng = np.random.default_rng(labels)
    first, second, weights = rng.integers(labels, size=200), rng.integers(labels, size=200), rng.random(200)
    expected = [
        max(weights[(first == a) & (second == b)].sum() / weights[(first == a) | (second == b)].sum() for b in second)
        for a in range(first.max() + 1)
    ]
    np.testing.assert_allclose(Overlaps.of(first, second, weights).best_jaccard(), expected)


def test_true_clusters_survive_and_slices_of_one_do_not():
    clustering = KMeansClustering(5, restarts=3)
    result = clustering.fit(POINTS)
    overlaps = stability(clustering, POINTS, 20)
    true = np.isin(range(5), result.labels[:120])
    assert overlaps[true].tolist() == [1, 1]
    assert 0.3 < overlaps[~true].min() <= overlaps[~true].max() < 0.75
    np.testing.assert_array_equal(stability(clustering, result, 20), overlaps)
    assert list(map(firmness, [0.75, 0.6, 0.5])) == ["firm", "doubtful", "dissolves"]


@pytest.mark.parametrize(
    ("clustering", "form"),
    [
        (KMeansClustering(3, standardize=True, sample=300, restarts=3), np.float32),
        (KMeansClustering(3, metric="cosine", seed=None, restarts=5), csr_array),
        (BisectingKMeansClustering(3), np.asarray),
    ],
)
def test_it_takes_any_settings(clustering, form):
    assert stability(clustering, form(POINTS), 4, weights=np.arange(720) % 3).tolist() == [1, 1, 1]


@pytest.mark.parametrize("case", OTHER_SETTINGS)
def test_refits_keep_the_metric_the_limits_and_the_preparation(case):
    points, settings = OTHER_SETTINGS[case]
    clustering = KMeansClustering(5, **settings)
    result = clustering.fit(points)
    rng = np.random.default_rng([0, 1])
    drawn = np.sort(rng.choice(300, 300))
    refit = replace(clustering, seed=int(rng.integers(2**32))).fit_opened(result.points.subset(drawn))
    if case == "limits":
        assert refit.sizes.tolist() == [60] * 5
    distinct, firsts = np.unique(drawn, return_index=True)
    old = [set(distinct[result.labels[distinct] == cluster]) for cluster in range(5)]
    new = [set(distinct[refit.labels[firsts] == cluster]) for cluster in range(5)]
    expected = [max(len(a & b) / len(a | b) for b in new) for a in old]
    np.testing.assert_allclose(stability(clustering, points, 1), expected)


def test_a_lone_row_is_judged_by_the_resamples_that_hold_it():
    assert stability(KMeansClustering(2), np.r_[POINTS[:60], [[1e4, 0, 0]]], 20)[1] == 1


def test_one_seed_gives_the_same_bits_on_any_workers():
    points = np.random.default_rng(0).random((30_000, 3))
    one, four = (stability(KMeansClustering(6, workers=workers), points, 3) for workers in (1, 4))
    assert one.tobytes() == four.tobytes()


def test_it_reports_and_can_be_cancelled():
    cancel, told = threading.Event(), []
    with pytest.raises(FitCancelled):
        stability(KMeansClustering(3), POINTS, cancel=cancel, on_resample=lambda n: told.append(n) or cancel.set())
    assert told == [1]


def test_bad_arguments_are_named():
    result = KMeansClustering(3).fit(POINTS)
    with pytest.raises(TypeError, match="pass settings"):
        stability(result, POINTS)
    with pytest.raises(ValueError, match="resamples=0"):
        stability(KMeansClustering(3), POINTS, 0)
    with pytest.raises(ValueError, match="3 clusters, but k=2"):
        stability(KMeansClustering(2), result)
    with pytest.raises(ValueError, match="beside a result"):
        stability(KMeansClustering(3), result, weights=np.ones(720))

"""The default stop is not fooled by many rows, or a heavy one, that never move."""

from dataclasses import replace

import numpy as np
import pytest

from kmeans_engine import BisectingKMeansClustering, Breathing, KMeansClustering

MOVING = np.random.default_rng(1).random((2000, 2)) + 5
STILL = {
    "many rows": (np.r_[MOVING, np.zeros((200_000, 2))], None),
    "a heavy row": (np.r_[MOVING, [[0, 0]]], np.r_[np.ones(2000), 1e6]),
    "a heavy row among the others": (MOVING, np.r_[np.ones(1999), 1e9]),
    "a tight heavy cloud": (np.r_[MOVING, 1e-6 * MOVING], np.repeat([1, 1000], 2000)),
}


@pytest.mark.parametrize("still", STILL)
@pytest.mark.parametrize(
    "clustering",
    [KMeansClustering(20), KMeansClustering(20, refine=Breathing()), BisectingKMeansClustering(20)],
    ids=["plain", "refined", "bisecting"],
)
def test_a_fit_ends_near_its_converged_cost(still, clustering):
    # Under another rule, bisecting draws other rows, which alone moves a cost by 1% either way.
    seeds = range(24 if isinstance(clustering, BisectingKMeansClustering) else 3)

    def mean_cost(**changes):
        return np.mean([replace(clustering, seed=seed, **changes).fit(*STILL[still]).cost for seed in seeds])

    assert mean_cost() < 1.005 * mean_cost(stop="unchanged-centroids")


@pytest.mark.parametrize("still", ["many rows", "a heavy row"])
def test_refinement_gains_as_much_as_without_those_rows(still):
    beside = [KMeansClustering(21, refine=Breathing(), seed=seed).fit(*STILL[still]).cost for seed in range(4)]
    alone = [KMeansClustering(20, refine=Breathing(), seed=seed).fit(MOVING).cost for seed in range(4)]
    assert np.mean(beside) < 1.005 * np.mean(alone)

"""Bisecting, a level at a time."""

import numpy as np
import pytest
from spark_sessions import MARKS, assert_released, frame

from kmeans_engine import BisectingKMeansClustering
from kmeans_engine.spark import BisectingKMeans, BisectingKMeansModel, jobs

from .cases import POINTS, WEIGHTS

pytestmark = MARKS


def test_bisecting_splits_the_largest_leaves_level_by_level(spark, folder, tmp_path, monkeypatch):
    groups = np.repeat(np.arange(4), [300, 200, 100, 50])
    points = np.array([0.0, 30, 1000, 1030])[groups, None] + POINTS[:650] / np.abs(POINTS).max()
    dataset, run_job = frame(spark, points, WEIGHTS[:650], cuts=[400]), jobs.PackedFrame.run

    def forgetting(*given):
        for path in folder.rglob("0-dense/members"):
            path.unlink()
        return run_job(*given)

    monkeypatch.setattr(jobs.PackedFrame, "run", forgetting)
    model = BisectingKMeans(k=3, weightCol="weight").fit(dataset)
    parts = [np.minimum(groups, 2) == id_ for id_ in range(3)]
    means = [np.average(points[part], 0, WEIGHTS[:650][part]) for part in parts]
    np.testing.assert_allclose(sorted(map(list, model.clusterCenters())), means, atol=1e-10)
    assert sorted(model.summary.clusterSizes) == [150, 200, 300]
    local = BisectingKMeansClustering(3, split="largest").fit(points, WEIGHTS[:650])
    assert [it.cost for it in model.history] == pytest.approx([it.cost for it in local.history], rel=1e-9)
    model.save(str(tmp_path / "model"))
    cost = sum(((points[part] - mean) ** 2).sum() for part, mean in zip(parts, means, strict=True))
    assert BisectingKMeansModel.load(str(tmp_path / "model")).computeCost(dataset) == pytest.approx(cost)
    assert_released(spark, folder)


@pytest.mark.parametrize(
    ("metric", "least", "sizes"), [("cosine", 1, [1, 1000, 2000]), ("haversine", 0.8, [1001, 2000])]
)
def test_bisecting_ends_when_no_leaf_can_be_split(spark, monkeypatch, metric, least, sizes):
    monkeypatch.setattr("kmeans_engine.spark.splitting._MOST_DRAWN", 16)  # which miss the lone row
    points = np.repeat([[1.0, 50], [50, 1], [50, 2]], [2000, 1000, 1], axis=0)
    model = BisectingKMeans(k=9, distanceMeasure=metric, minDivisibleClusterSize=least).fit(frame(spark, points))
    assert sorted(model.summary.clusterSizes) == sizes


@pytest.mark.parametrize("metric", ["euclidean", "haversine"])
def test_each_split_lowers_the_cost_until_there_are_k_clusters(spark, metric):
    places = np.random.default_rng(0).uniform(-60, 60, (400, 2))
    model = BisectingKMeans(k=6, maxIter=1, distanceMeasure=metric).fit(frame(spark, places))
    costs = [it.cost for it in model.history]
    assert (model.summary.k, len(costs)) == (6, 6)
    assert np.all(np.diff(costs) < 0)
    assert model.summary.trainingCost == pytest.approx(model.localModel.cost(places))
    assert model.summary.trainingCost <= costs[-1] * (1 + 1e-9)  # the nearest leaf is no farther than a row's own

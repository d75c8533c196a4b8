"""What a fit keeps follows its rows, whatever the centroids and the partitions."""

import shutil

import numpy as np
from spark_sessions import MARKS, assert_released, frame, shelves

from kmeans_engine.spark import sizes

from .cases import POINTS, WEIGHTS, fit_both

pytestmark = MARKS


def test_large_centroids_leave_no_file_on_the_driver_and_none_beside_the_rows(spark, folder):
    points = np.random.default_rng(0).normal(size=(400, 1000))
    broadcasts = set(folder.glob("local/*/pyspark-*/*"))
    dataset = spark.createDataFrame(points[:, None].tolist(), ["features"])

    def measuring(history):
        assert all(path.stat().st_size < 2000 for path in folder.rglob("assigner"))
        return len(history) == 2

    fit_both(dataset, points, 150, "random", stop=measuring)
    assert set(folder.glob("local/*/pyspark-*/*")) <= broadcasts


def test_many_small_partitions_become_a_few_in_their_order(spark, folder, monkeypatch):
    monkeypatch.setattr(sizes, "_LEAST_BUNDLE_BYTES", 1)
    seen = []

    def losing(history):
        if on_spark := shelves(folder):
            bundled = min(on_spark, key=lambda shelf: len(list(shelf.iterdir())))
            seen.append(len(list(bundled.iterdir())))
            shutil.rmtree(bundled / "1-dense")
        return len(history) == 2

    dataset = frame(spark, POINTS, WEIGHTS, cuts=[0, *range(0, 3000, 125)])
    fit_both(dataset, POINTS, 6, "random", WEIGHTS, stop=losing)
    assert seen == [8, 8]
    assert_released(spark, folder)

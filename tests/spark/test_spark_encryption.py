"""With Spark's encryption on, no file holds rows, labels or sums in the clear."""

from unittest import mock

import numpy as np
import pytest
from pyspark.errors import AnalysisException
from spark_sessions import MARKS, assert_released, assert_same_fit, session, shelves

from kmeans_engine import GivenCentroids, KMeansClustering
from kmeans_engine.spark import KMeans, sessions, sizes

pytestmark = MARKS


def test_no_file_holds_the_data(tmp_path, monkeypatch):
    monkeypatch.setattr(sizes, "MERGED_BYTES", 1)  # so that sums go through a shuffle's files
    ids = np.arange(1, 301.0)[:, None]
    points = np.sqrt(ids * 1000 + np.arange(1000) ** 2)  # centroids this wide travel as a file
    start = GivenCentroids(points[::3])
    plain = {"spark.io.encryption.enabled": True, "spark.shuffle.compress": False, "spark.broadcast.compress": False}
    secrets = [points[0, :2].tobytes(), points[-1, :2].tobytes(), b"numpy"]  # any pickled array has the last
    searched = set()

    def searching(history):
        for path in (tmp_path / "local").rglob("*"):
            if path.is_file():
                contents = path.read_bytes()
                assert not any(secret in contents for secret in secrets), path
                searched.add(path.name)
        return len(history) == 2

    with session("local[2]", tmp_path, **plain) as spark:
        features = "transform(sequence(0, 999), j -> sqrt(id * 1000 + j * j)) features"
        dataset = spark.range(1, 301, numPartitions=3).selectExpr(features)
        model = KMeans(k=100, policy=start, stop=searching).fit(dataset)
        assert_released(spark, tmp_path)
    assert {"rows", "header", "assigner"} <= searched
    assert not shelves(tmp_path)
    assert_same_fit(model, KMeansClustering(100, policy=start, stop="max-iterations(2)").fit(points))


@pytest.mark.parametrize(
    ("answer", "encrypted"), [("false", False), ("TRUE", True), (None, True), (AnalysisException("hidden"), True)]
)
def test_a_connect_service_must_say_that_it_does_not_encrypt(monkeypatch, answer, encrypted):
    monkeypatch.setattr(sessions, "is_connect", lambda _: True)
    assert sessions.may_encrypt(mock.Mock(**{"conf.get.side_effect": [answer]})) == encrypted

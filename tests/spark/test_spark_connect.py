"""The engine under Spark Connect, from a client process that has no JVM."""

import shutil
from pathlib import Path

import numpy as np
import oracle
import pyspark
import pytest
from processes import started
from spark_sessions import MARKS, assert_released, assert_same_fit, frame, session, shelves

from kmeans_engine import GivenCentroids, KMeansClustering

pytestmark = [*MARKS, pytest.mark.skipif(pyspark.__version__ < "4", reason="PySpark 3 comes with no Connect server")]

POINTS = oracle.KINDS["clustered"](np.random.default_rng(0), 1000, 3)


def test_a_client_fits_transforms_saves_and_loads(tmp_path):
    server = {
        "spark.plugins": "org.apache.spark.sql.connect.SparkConnectPlugin",
        "spark.connect.grpc.binding.address": "127.0.0.1",
        "spark.connect.grpc.binding.port": 0,
    }
    with session("local[2]", tmp_path, **server) as spark:
        port = getattr(
            getattr(spark._jvm.org.apache.spark.sql.connect.service, "SparkConnectService$"), "MODULE$"
        ).localPort()
        with started(__file__, port, tmp_path) as process:
            _, complaints = process.communicate(timeout=180)
        assert process.returncode == 0, complaints
        assert_released(spark, tmp_path)


def client(port, folder):
    from pyspark import SparkContext
    from pyspark.sql import SparkSession

    from kmeans_engine.spark import KMeans, KMeansModel, delivery, sessions

    def logged(batches):
        with open(f"{folder}/reads", "a") as log:
            log.write("partition\n")
        return batches

    spark = SparkSession.builder.remote(f"sc://127.0.0.1:{port}").getOrCreate()
    dataset = frame(spark, POINTS, vectors=True).where("uuid() != ''")  # the server seeds this anew for each query
    model = KMeans(k=5, initMode="random", maxIter=2).fit(dataset.mapInArrow(logged, dataset.schema))
    result = KMeansClustering(5, policy="random", stop="max-iterations(2)").fit(POINTS)
    assert_same_fit(model, result)
    with open(f"{folder}/reads") as log:
        assert log.read() == 2 * "partition\n"

    assert sessions.may_encrypt(spark)  # the server does not say

    def losing(history):
        for shelf in shelves(Path(folder)):
            shutil.rmtree(shelf / "1-dense")
        return True

    delivery.MESSAGE_BYTES = 20_000
    settings = {"k": 500, "policy": GivenCentroids(POINTS[:500]), "stop": losing}
    assert_same_fit(KMeans(**settings).fit(dataset), KMeansClustering(**settings).fit(POINTS))
    assert not spark.catalog.listTables()

    model.save(f"{folder}/model")
    model.write().overwrite().save(f"{folder}/model")
    labelled = KMeansModel.load(f"{folder}/model").transform(dataset)
    np.testing.assert_array_equal(labelled.toArrow()["prediction"], result.labels)
    assert SparkContext._jvm is None


if __name__ == "__main__":
    import sys

    client(*sys.argv[1:])

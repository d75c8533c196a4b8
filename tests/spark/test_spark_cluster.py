"""The engine on two executor processes, one of which is lost."""

import os
import signal

import numpy as np
import oracle
from processes import posix_only
from spark_sessions import MARKS, assert_same_fit, bits, frame, session, shelves

from kmeans_engine import GivenCentroids, KMeansClustering
from kmeans_engine.spark import KMeans

pytestmark = [*MARKS, posix_only]

POINTS = oracle.KINDS["clustered"](np.random.default_rng(0), 4000, 3)


def test_a_killed_executor_changes_no_bit(tmp_path, caplog):
    caplog.set_level("DEBUG", "kmeans_engine")
    waiting = {"spark.scheduler.minRegisteredResourcesRatio": 1.0, "spark.cores.max": 2}
    with session("local-cluster[2,1,1024]", tmp_path, **waiting) as spark:
        asked = spark.range(2, numPartitions=2).selectExpr("reflect('java.lang.ProcessHandle', 'current')")
        executors = {int(pid) for (pid,) in asked.collect()}
        assert len(executors) == 2

        def killing(history):
            if len(history) == 2:
                assert len(shelves(tmp_path)) == 2
                os.kill(executors.pop(), signal.SIGKILL)
            return len(history) == 4

        dataset, settings = frame(spark, POINTS), {"k": 9, "policy": GivenCentroids(POINTS[:9])}
        undisturbed = KMeans(**settings, maxIter=4).fit(dataset)
        assert shelves(tmp_path) == []
        assert "Restoring" not in caplog.text  # each task ran beside its files
        assert bits(KMeans(**settings, stop=killing).fit(dataset)) == bits(undisturbed)
        assert len(executors) == 1
    assert_same_fit(undisturbed, KMeansClustering(**settings, stop="max-iterations(4)").fit(POINTS))

"""What a task, and a Ctrl-C, do to PySpark's Python workers."""

import os
import signal
import sys
import time
from zipimport import zipimporter

import pyarrow as pa
import pyspark
import pytest
from processes import PATIENCE, posix_only
from py4j.protocol import Py4JError
from spark_sessions import MARKS, assert_released, frame

from kmeans_engine.spark import KMeans, worker

from .cases import POINTS

pytestmark = MARKS


def test_a_task_finds_its_connection_and_can_still_import_from_an_archive(spark):
    def task(batches):
        worker.hasten()
        archives = sum(isinstance(importer, zipimporter) for importer in sys.path_importer_cache.values())
        from pyspark.mllib import fpm

        list(batches)
        found = worker._connection() is not None, archives, "pyspark.zip" in fpm.__file__
        yield pa.record_batch([[str(found)]], names=["found"])

    [(found,)] = spark.range(1, numPartitions=1).mapInArrow(task, "found string").collect()
    assert found == str((sys.platform != "win32", 0, True))  # Windows has no daemon


@posix_only
def test_a_ctrl_c_ends_the_packing_and_releases_the_cache(spark, folder, tmp_path):
    """It comes last in the session: after a cancelled job, Spark 3.5 has handed a later task a closed worker."""
    test_process = os.getpid()

    def interrupting(batches):
        yield from batches
        os.kill(test_process, signal.SIGINT)
        time.sleep(PATIENCE)
        (tmp_path / "went on").touch()

    dataset = frame(spark, POINTS, cuts=[])
    with pytest.raises(KeyboardInterrupt if pyspark.__version__ >= "4.3" else (KeyboardInterrupt, Py4JError)):
        KMeans().fit(dataset.mapInArrow(interrupting, dataset.schema))
    assert_released(spark, folder)
    while spark.sparkContext.statusTracker().getActiveJobsIds():
        time.sleep(0.05)
    assert not (tmp_path / "went on").exists()

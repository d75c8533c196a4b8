"""What a task does to PySpark's Python worker."""

import sys
from zipimport import zipimporter

import pyarrow as pa
from spark_sessions import MARKS

from kmeans_engine.spark import worker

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

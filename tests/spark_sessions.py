"""Real Spark for the tests, on loopback, and what they hold its fits to."""

import os
import shutil
import signal
import sys
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import numpy as np
import pyarrow as pa
import pyspark
import pytest
from pyspark.ml.functions import array_to_vector
from pyspark.sql import SparkSession
from pyspark.sql.functions import col

MARKS = [
    pytest.mark.skipif(not shutil.which("java"), reason="Spark needs Java 17 or later, and there is no `java`"),
    pytest.mark.filterwarnings("ignore:PySpark does not yet fully support pandas"),
    pytest.mark.filterwarnings("ignore::ResourceWarning"),  # PySpark leaves its sockets to the collector
    pytest.mark.filterwarnings("ignore:distutils Version classes are deprecated"),  # PySpark 3.5
    pytest.mark.filterwarnings("ignore:Module globals is missing"),  # Python 3.15, as PySpark reads a runpy frame
]

_QUICK_START = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"


@contextmanager
def session(master, folder, **settings):
    """A session whose files lie in `folder`. Its JVM has ended after the `with` block."""
    home = folder / "home"  # executors work in Spark's home
    home.mkdir()
    for part in ("bin", "jars", "python"):
        (home / part).symlink_to(Path(pyspark.__file__).parent / part)
    environment = {
        "PYSPARK_PYTHON": sys.executable,
        "PYTHONPATH": str(Path(__file__).parent.parent),
        "SPARK_HOME": str(home),
        "SPARK_LOCAL_DIRS": str(folder / "local"),
        "SPARK_LOCAL_IP": "127.0.0.1",
        "SPARK_LOCAL_HOSTNAME": "127.0.0.1",
    }
    settings = {
        "spark.ui.enabled": False,
        "spark.ui.showConsoleProgress": False,
        "spark.log.level": "ERROR",
        "spark.sql.shuffle.partitions": 2,
        "spark.sql.warehouse.dir": str(folder / "warehouse"),
        "spark.driver.extraJavaOptions": _QUICK_START,
        "spark.executor.extraJavaOptions": _QUICK_START,
        **settings,
    }
    on_interrupt = signal.getsignal(signal.SIGINT)
    with mock.patch.dict(os.environ, environment), mock.patch.object(sys, "path", list(sys.path)):
        spark = SparkSession.builder.master(master).config(map=settings).getOrCreate()
        try:
            yield spark
        finally:
            gateway = pyspark.SparkContext._gateway
            spark.stop()
            gateway.shutdown()
            gateway.proc.communicate()
            pyspark.SparkContext._gateway = pyspark.SparkContext._jvm = None
            signal.signal(signal.SIGINT, on_interrupt)


def frame(spark, points, weights=None, cuts=None, vectors=False):
    """The rows in order, in partitions that end at `cuts`."""
    ends = [0, *([len(points) // 2] if cuts is None else cuts), len(points)]
    columns = {"features": pa.array(list(points)), "weight": np.ones(len(points)) if weights is None else weights}
    table = pa.table(columns)

    def rows(batches):
        for batch in batches:
            for part in batch["id"].to_pylist():
                yield from table[ends[part] : ends[part + 1]].to_batches()

    kind = "float" if points.dtype == np.float32 else "double"
    parts = spark.range(len(ends) - 1, numPartitions=len(ends) - 1)
    made = parts.mapInArrow(rows, f"features array<{kind}>, weight double")
    return made.withColumn("features", array_to_vector(col("features"))) if vectors else made


def assert_same_fit(model, result):
    """A fit on Spark against one on a single machine."""
    summary, spread = model.summary, np.abs(result.centroids - result.centroids.mean(axis=0)).max()
    np.testing.assert_allclose(model.clusterCenters(), result.centroids, rtol=1e-15, atol=1e-9 * spread)
    assert summary.clusterSizes == result.sizes.tolist()
    assert summary.trainingCost == pytest.approx(result.cost, rel=1e-9)
    assert [it.moved for it in model.history] == [it.moved for it in result.history]
    for field in ("moving_rate", "cost"):
        ours, theirs = ([getattr(it, field) for it in history] for history in (model.history, result.history))
        assert ours == pytest.approx(theirs, rel=1e-9)


def bits(model):
    history = [(it.moved, it.moving_rate, it.cost, it.max_shift) for it in model.history]
    return model.localModel.centroids.tobytes(), model.summary.trainingCost, history


def shelves(folder):
    """The folders that fits have on the executors."""
    return list(folder.rglob("kmeans_engine_*"))


def assert_released(spark, folder):
    assert shelves(folder) == []
    assert spark.sparkContext._jsc.getPersistentRDDs().isEmpty()
    assert spark._jsparkSession.sessionState().catalog().getTempViewNames().isEmpty()

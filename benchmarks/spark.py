"""Fits on Spark, beside MLlib's."""

import os
import sys
import time
from collections.abc import Iterator
from functools import partial
from typing import Any

from py4j.protocol import Py4JError
from pyspark.ml.clustering import BisectingKMeans as MLlibBisectingKMeans
from pyspark.ml.clustering import KMeans as MLlibKMeans
from pyspark.ml.feature import HashingTF
from pyspark.ml.functions import array_to_vector
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.functions import array, col, randn, xxhash64

from benchmarks.report import Options, Row
from benchmarks.timing import OURS, race
from kmeans_engine.runtime.cpus import available_cpus
from kmeans_engine.spark import BisectingKMeans, KMeans

SHAPES = {
    "narrow": (2_000_000, 8, 50),
    "wide": (400_000, 64, 256),
    "large-narrow": (20_000_000, 8, 50),
    "large-wide": (4_000_000, 64, 256),
}
TWENTY_ITERATIONS = {"initMode": "random", "maxIter": 20, "tol": 0.0, "seed": 0}


def session() -> SparkSession:
    """One with a task for each core. A `with` block stops it."""
    # Spark's tasks fill the cores already, and MLlib's guide advises one BLAS thread for each.
    os.environ.update(PYSPARK_PYTHON=sys.executable, SPARK_LOCAL_IP="127.0.0.1", OPENBLAS_NUM_THREADS="1")
    settings = {
        "spark.driver.memory": "12g",
        "spark.log.level": "ERROR",
        "spark.ui.enabled": False,
        "spark.ui.showConsoleProgress": False,
    }
    return SparkSession.builder.master(f"local[{available_cpus()}]").config(map=settings).getOrCreate()


def blobs(spark: SparkSession, n: int, d: int, partitions: int | None = None) -> DataFrame:
    """A hundred overlapping blobs, in a partition for each core, on which no fit settles within the iterations."""
    columns = [xxhash64(col("id") % 100 * d + j) / 2.0**62 + randn(1000 * j) for j in range(d)]
    return spark.range(n, numPartitions=partitions).select(array_to_vector(array(*columns)).alias("features"))


def texts(spark: SparkSession, n: int, partitions: int) -> DataFrame:
    words = "transform(sequence(1, 30), j -> string(id % 100 * 50 + pmod(xxhash64(id, j), 400))) words"
    hashing = HashingTF(inputCol="words", outputCol="features")
    return hashing.transform(spark.range(n, numPartitions=partitions).selectExpr(words))


def _has_native_blas(spark: SparkSession) -> bool:
    try:
        spark._jvm.dev.ludovic.netlib.blas.NativeBLAS.getInstance()
    except Py4JError:
        return False
    return True


def _raced(ours: Any, mllibs: Any, small: DataFrame, dataset: DataFrame, rounds: int, **warming: int) -> Row:
    """A first fit of the small frame, with the `warming` parameters, compiles code and starts the Python workers."""
    estimators = {OURS: ours, "MLlib": mllibs}
    for estimator in estimators.values():
        estimator.copy().setParams(**warming).fit(small)
    dataset.cache().count()
    runners = {name: partial(estimator.fit, dataset) for name, estimator in estimators.items()}
    own, theirs = race(runners, rounds, patience=25.0, drop_beaten=False).values()
    dataset.unpersist()
    return {
        "MLlib": theirs,
        "Ours": own,
        "Speed-up": theirs.median / own.median,
        "Our cost / MLlib's": f"{own.outcome.summary.trainingCost / theirs.outcome.summary.trainingCost:.3f}",
    }


def dense(options: Options) -> Iterator[Row]:
    """Twenty iterations on Spark

    From random rows of the same cached DataFrame, in a local session, packing and the last pass included. MLlib has its
    quicker solver, "block", which needs a native BLAS such as Debian's libopenblas0. Both libraries are warm.
    `--only large-narrow large-wide` gives ten times the rows.
    """
    with session() as spark:
        if not _has_native_blas(spark):
            return
        for name, (n, d, k) in SHAPES.items():
            if name in (options.only or ("narrow", "wide")):
                estimators = KMeans(k=k, **TWENTY_ITERATIONS), MLlibKMeans(k=k, solver="block", **TWENTY_ITERATIONS)
                figures = _raced(*estimators, blobs(spark, 20_000, d), blobs(spark, n, d), rounds=3)
                yield {"Case": name, "Points": f"{n:,} x {d}", "k": k, **figures}


def bisecting(options: Options) -> Iterator[Row]:
    """Bisecting on Spark

    One run of each `BisectingKMeans` with its defaults, in a local session. Both libraries are warm.
    """
    with session() as spark:
        estimators = BisectingKMeans(k=32), MLlibBisectingKMeans(k=32, seed=0)
        figures = _raced(*estimators, blobs(spark, 20_000, 8), blobs(spark, 400_000, 8), rounds=1, k=2, maxIter=2)
        yield {"Points": "400,000 x 8", "k": 32, **figures}


def text(options: Options) -> Iterator[Row]:
    """Hashed text on Spark

    Texts of 30 words on 100 topics, in 200 partitions. One run of three iterations from random rows, in a local session
    with a heap of 12 GB, which MLlib needs.
    """
    with session() as spark:
        settings = TWENTY_ITERATIONS | {"k": 100, "maxIter": 3}
        estimators = KMeans(**settings), MLlibKMeans(**settings)
        figures = _raced(*estimators, texts(spark, 99, 2), texts(spark, 20_000, 200), rounds=1, k=2, maxIter=2)
        yield {"Points": "20,000 x 262,144", "k": 100, **figures}


def partitions(options: Options) -> Iterator[Row]:
    """Many small partitions on Spark

    One run of twenty iterations on 400,000 x 8 with k = 50, in a local session. The whole fit includes the packing.
    """
    with session() as spark:
        estimator = KMeans(k=50, **TWENTY_ITERATIONS)
        estimator.fit(blobs(spark, 400_000, 8, 8))
        for count in (8, 2000):
            began = time.perf_counter()
            model = estimator.fit(blobs(spark, 400_000, 8, count))
            whole = time.perf_counter() - began
            yield {"Partitions": f"{count:,}", "Iterations, s": model.history[-1].elapsed, "Whole fit, s": whole}


TABLES = [dense, bisecting, text, partitions]

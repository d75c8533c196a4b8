"""Twenty iterations on Spark against MLlib's two solvers: `python -m benchmarks.spark [narrow|wide [TIMES [SOLVER]]]`.

In place of a shape, `bisecting` and `text` race those fits, and `partitions` times passes over 8 and over 2,000.

TIMES multiplies the rows, and SOLVER names the only one of MLlib's to run. Each fit starts from the same cached
DataFrame and from random rows, so packing counts and seeding hardly does. The block solver needs a native BLAS,
such as Debian's libopenblas0.
"""

import os
import sys
import time
from collections.abc import Iterable
from functools import partial
from typing import Any

from pyspark import StorageLevel
from pyspark.ml.clustering import BisectingKMeans as MLlibBisectingKMeans
from pyspark.ml.clustering import KMeans as MLlibKMeans
from pyspark.ml.feature import HashingTF
from pyspark.ml.functions import array_to_vector
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.functions import array, col, randn, xxhash64

from benchmarks.timing import OURS, Timing, race
from kmeans_engine.metrics.euclidean import EUCLIDEAN
from kmeans_engine.runtime.cpus import available_cpus
from kmeans_engine.spark import BisectingKMeans, KMeans
from kmeans_engine.spark.columns import features_of
from kmeans_engine.spark.jobs import PackedFrame

SHAPES = {"narrow": (2_000_000, 8, 50), "wide": (400_000, 64, 256)}
ITERATIONS = 20


def session() -> SparkSession:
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


def overheads(dataset: DataFrame) -> Iterable[Timing]:
    """The time of a job that does nothing, and of one that only moves the cached blocks into Python."""
    features = dataset.select(features_of(dataset, "features").alias("features"))
    with PackedFrame(features, EUCLIDEAN, StorageLevel.MEMORY_ONLY) as frame:
        runners = {
            OURS: lambda: frame.run(len, max),
            "moving": lambda: frame.chunks.mapInArrow(lambda rows: (b[:0] for b in rows), frame.chunks.schema).count(),
        }
        return race(runners, rounds=7, drop_beaten=False).values()


def compare(spark: SparkSession, n: int, d: int, k: int, solvers: list[str]) -> None:
    settings = {"k": k, "initMode": "random", "maxIter": ITERATIONS, "tol": 0.0, "seed": 0}
    estimators = {OURS: KMeans(**settings)} | {solver: MLlibKMeans(**settings, solver=solver) for solver in solvers}
    for estimator in estimators.values():  # compiles the JVM's code and ours, and starts the Python workers
        estimator.fit(blobs(spark, 20_000, d))
    dataset = blobs(spark, n, d).cache()
    dataset.count()
    runners = {name: partial(estimator.fit, dataset) for name, estimator in estimators.items()}
    timings = race(runners, rounds=3, patience=25.0, drop_beaten=False)
    print("| Points | k | Fit | ms | Times ours | Cost |\n|---|--:|---|--:|--:|--:|")
    for name, timing in timings.items():
        summary = timing.outcome.summary
        ratio = timing.median / timings[OURS].median
        assert summary.numIter == ITERATIONS
        print(f"| {n:,} x {d} | {k} | {name} | {timing} | {ratio:.1f} | {summary.trainingCost:.4g} |", flush=True)
    print("\nAn idle job: {} ms. Moving the blocks: {} ms.\n".format(*overheads(dataset)))
    dataset.unpersist()


def once_each(estimators: dict[str, Any], small: DataFrame, dataset: DataFrame) -> None:
    dataset.cache().count()
    for name, estimator in estimators.items():
        estimator.copy({estimator.k: 2, estimator.maxIter: 2}).fit(small)
        began = time.perf_counter()
        summary = estimator.fit(dataset).summary
        seconds = time.perf_counter() - began
        print(f"{name}: {seconds:.1f} s, {summary.numIter} iterations, cost {summary.trainingCost:.5g}", flush=True)


def bisecting(spark: SparkSession) -> None:
    estimators = {OURS: BisectingKMeans(k=32), "MLlib": MLlibBisectingKMeans(k=32, seed=0)}
    once_each(estimators, blobs(spark, 20_000, 8), blobs(spark, 400_000, 8))


def text(spark: SparkSession) -> None:
    """Texts of 30 words on 100 topics, hashed to 2^18 features."""
    words = "transform(sequence(1, 30), j -> string(id % 100 * 50 + pmod(xxhash64(id, j), 400))) words"
    hashing = HashingTF(inputCol="words", outputCol="features")
    small, dataset = (
        hashing.transform(spark.range(n, numPartitions=parts).selectExpr(words))
        for n, parts in ((99, 2), (20_000, 200))
    )
    settings = {"k": 100, "initMode": "random", "maxIter": 3, "tol": 0.0, "seed": 0}
    once_each({OURS: KMeans(**settings), "MLlib": MLlibKMeans(**settings)}, small, dataset)


def partitions(spark: SparkSession) -> None:
    for count in (8, 8, 2000):  # the first warms up
        began = time.perf_counter()
        model = KMeans(k=50, initMode="random", maxIter=ITERATIONS, tol=0.0).fit(blobs(spark, 400_000, 8, count))
        whole = time.perf_counter() - began
        print(f"{count} partitions: iterations {model.history[-1].elapsed:.2f} s, whole fit {whole:.1f} s", flush=True)


def main(shape: str | None = None, times: str = "1", solver: str | None = None) -> None:
    spark = session()
    if other := {"bisecting": bisecting, "text": text, "partitions": partitions}.get(shape or ""):
        other(spark)
        return
    blas = spark._jvm.dev.ludovic.netlib.blas.NativeBLAS.getInstance()  # raises if there is none
    print(f"Spark {spark.version}, {spark.sparkContext.master}, {blas.getClass().getSimpleName()}\n")
    for n, d, k in [SHAPES[shape]] if shape else SHAPES.values():
        compare(spark, n * int(times), d, k, [solver] if solver else ["auto", "block"])


if __name__ == "__main__":
    main(*sys.argv[1:])

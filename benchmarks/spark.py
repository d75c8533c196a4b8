"""Twenty iterations on Spark against MLlib's two solvers: `python -m benchmarks.spark [narrow|wide [TIMES [SOLVER]]]`.

TIMES multiplies the rows, and SOLVER names the only one of MLlib's to run. Each fit starts from the same cached
DataFrame and from random rows, so packing counts and seeding hardly does. The block solver needs a native BLAS,
such as Debian's libopenblas0.
"""

import os
import sys
from collections.abc import Iterable
from functools import partial

from pyspark import StorageLevel
from pyspark.ml.clustering import KMeans as MLlibKMeans
from pyspark.ml.functions import array_to_vector
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.functions import array, col, randn, xxhash64

from benchmarks.timing import OURS, Timing, race
from kmeans_engine.metrics.euclidean import EUCLIDEAN
from kmeans_engine.runtime.cpus import available_cpus
from kmeans_engine.spark import KMeans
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


def blobs(spark: SparkSession, n: int, d: int) -> DataFrame:
    """A hundred overlapping blobs, in a partition for each core, on which no fit settles within the iterations."""
    columns = [xxhash64(col("id") % 100 * d + j) / 2.0**62 + randn(1000 * j) for j in range(d)]
    return spark.range(n).select(array_to_vector(array(*columns)).alias("features"))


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


def main(shape: str | None = None, times: str = "1", solver: str | None = None) -> None:
    spark = session()
    blas = spark._jvm.dev.ludovic.netlib.blas.NativeBLAS.getInstance()  # raises if there is none
    print(f"Spark {spark.version}, {spark.sparkContext.master}, {blas.getClass().getSimpleName()}\n")
    for n, d, k in [SHAPES[shape]] if shape else SHAPES.values():
        compare(spark, n * int(times), d, k, [solver] if solver else ["auto", "block"])


if __name__ == "__main__":
    main(*sys.argv[1:])

"""Getting a job to its tasks, however large it is, and leaving nothing of it behind."""

import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial, reduce

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.functions import broadcast, col

from kmeans_engine.spark import tasks, wire
from kmeans_engine.spark.sessions import is_connect

MESSAGE_BYTES = 2**25
"""What one request to Spark Connect carries. Its limit is four times that."""

_CLOSURE_BYTES = 2**19
"""Of a function twice this size, PySpark makes a file that stays on the driver until Spark stops."""


@contextmanager
def delivered(spark: SparkSession, job: tasks.Job) -> Iterator[Callable[[DataFrame], DataFrame]]:
    """A function from rows of partitions and their chunks to the job's answers, good within the `with` block."""
    parcel = wire.dumps(job)
    with ExitStack() as undo:
        if len(parcel) <= (MESSAGE_BYTES if is_connect(spark) else _CLOSURE_BYTES):
            yield partial(_answers, lambda: parcel)
        elif is_connect(spark):
            pieces = broadcast(_uploaded(spark, parcel, undo))
            yield lambda rows: _answers(None, rows.join(pieces, col("chunk").isNull(), "left"))
        else:
            shared = spark.sparkContext.broadcast(parcel)
            undo.callback(shared.destroy)
            yield partial(_answers, lambda: shared.value)


def _answers(parcel: Callable[[], bytes] | None, rows: DataFrame) -> DataFrame:
    return rows.mapInArrow(partial(tasks.answer, parcel), wire.PIECES)


def _uploaded(spark: SparkSession, parcel: bytes, undo: ExitStack) -> DataFrame:
    """The parcel's pieces as rows. A view takes a request of its own, and unlike an artifact it can be dropped."""
    views = []
    for number, part in enumerate(wire.cut(parcel, MESSAGE_BYTES)):
        name = f"kmeans_engine_{uuid.uuid4().hex}"
        source = spark.range(1, numPartitions=1)
        source.mapInArrow(partial(tasks.emit, number, part), wire.PIECES).createTempView(name)
        undo.callback(spark.catalog.dropTempView, name)
        views.append(spark.table(name))
    return reduce(lambda first, second: first.union(second), views).toDF("part", "place", "piece")

"""The driver's side of the Spark jobs: packing the points, passing over them, and releasing them.

The chunks in Spark's cache are the points. Moving them from the JVM into Python takes several times as long
as a pass, so each executor also keeps its partitions on a shelf of files. A job then reads only a cached
row for each partition, which draws the task to that executor. Chunks move only where a shelf lacks them.
"""

import logging
import math
import pickle
import uuid
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial, reduce
from typing import Any, TypeVar

from pyspark import StorageLevel
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.functions import col
from pyspark.sql.types import BinaryType, IntegerType, StructType
from pyspark.sql.utils import is_remote

from kmeans_engine.metrics.metric import Metric
from kmeans_engine.spark import tasks
from kmeans_engine.spark.columns import Tally
from kmeans_engine.spark.partition import CHANGED, Layout, Partition, Place
from kmeans_engine.spark.shelf import Shelf

Result = TypeVar("Result")

logger = logging.getLogger("kmeans_engine")

MOST_ANSWERS = 64
"""With more partitions than this, executors combine the answers in groups: about the square root as many."""

_ANSWERS = StructType().add("partition", IntegerType()).add("answer", BinaryType())
_PACKED = StructType().add("partition", IntegerType()).add("chunk", BinaryType()).add("answer", BinaryType())


class PackedFrame:
    """A DataFrame of features, and perhaps weights, packed on the executors for the length of a `with` block.

    Attributes:
        chunks: The packed rows, in Spark's cache.
        layout: What tasks know of the whole.
        tallies: One for each partition that is not empty, by its number and in order.
    """

    layout: Layout
    tallies: dict[int, Tally]

    def __init__(self, columns: DataFrame, metric: Metric, level: StorageLevel) -> None:
        self._columns = columns
        self._metric = metric
        self._level = level
        self._spark = columns.sparkSession
        self._shelf = Shelf(f"kmeans_engine_{uuid.uuid4().hex}")
        self._numbers: DataFrame | None = None

    def __enter__(self) -> "PackedFrame":
        with ExitStack() as undo:
            # Spark Connect resolves a plan anew for each job, and may then miss its cache. A view is resolved once.
            name = self._shelf.name
            self._columns.mapInArrow(partial(tasks.pack, self._shelf, self._metric), _PACKED).createTempView(name)
            undo.callback(self._spark.catalog.dropTempView, name)
            self.chunks = self._spark.table(name).persist(self._level)
            undo.callback(self.chunks.unpersist)
            index = self.chunks.where(col("answer").isNotNull()).select("partition", "answer").persist()
            undo.callback(index.unpersist)
            undo.callback(self._clear_shelves)
            undo.enter_context(_interruptible(self._spark, name))
            answers = sorted(index.collect())
            self._numbers = index.select("partition")
            self._lay_out({number: _value(pickle.loads(answer)) for number, answer in answers})
            self._release = undo.pop_all()
        return self

    def __exit__(self, *error: Any) -> None:
        self._release.__exit__(*error)

    def run(self, function: Callable[[Partition], Result], combine: Callable[[Result, Result], Result]) -> Result:
        """Combine `function(partition)` over the partitions, in their order. `combine` must be associative."""
        assert self._numbers is not None
        fan_in = 1 if len(self.tallies) <= MOST_ANSWERS else math.isqrt(max(self.tallies) + 1)
        job = tasks.Job(function, combine, self._shelf, self.layout, fan_in)
        groups = Counter(number // fan_in for number in self.tallies)
        answers = _collect(job, self._numbers.mapInArrow(job.answer, _ANSWERS))
        if missed := _incomplete(groups, answers):
            numbers = [number for number in self.tallies if number // fan_in in missed]
            logger.debug("Restoring partitions %s from Spark's cache", numbers)
            chunks = self.chunks.where(col("partition").isin(numbers) & col("chunk").isNotNull())
            answers |= _collect(job, chunks.mapInArrow(job.restore_and_answer, _ANSWERS))
            if _incomplete(groups, answers):
                raise ValueError(CHANGED)
        result: Result = _value(reduce(job.joined, (answers[group] for group in sorted(answers))))
        return result

    def _lay_out(self, tallies: dict[int, Tally]) -> None:
        if not tallies:
            raise ValueError("The DataFrame has no rows; pass at least one.")
        if len(widths := sorted({own.columns for own in tallies.values()})) > 1:
            raise ValueError(f"points has rows of {widths[0]} and of {widths[-1]} values; give all the same length.")
        places = {}
        whole = Tally()
        for number, own in tallies.items():
            places[number] = Place(whole.rows, own.rows, own.checksum)
            whole = whole.plus(own)
        self.tallies = tallies
        self.layout = Layout(whole, self._metric, places)

    def _clear_shelves(self) -> None:
        """Send a task to each core, and one to wherever each partition is cached."""
        everywhere = self._spark.range(2**14).select(col("id").cast("int").alias("partition"))
        if self._numbers is not None:
            everywhere = everywhere.union(self._numbers)
        try:
            everywhere.mapInArrow(partial(tasks.clear, self._shelf), "partition int").collect()
        except Exception:  # must not hide the fit's own outcome
            logger.warning("Files of this fit may stay on some executors until those end.", exc_info=True)


@contextmanager
def _interruptible(spark: SparkSession, tag: str) -> Iterator[None]:
    """End the jobs that a Ctrl-C leaves running. Without Connect, only the context's tags outlive a Ctrl-C."""
    if is_remote():
        add, cancel, remove = spark.addTag, spark.interruptTag, spark.removeTag
    else:
        context: Any = spark.sparkContext
        add, cancel, remove = context.addJobTag, context.cancelJobsWithTag, context.removeJobTag
    add(tag)
    try:
        yield
    except BaseException:  # PySpark 4.1 turns a Ctrl-C into an error of its own
        cancel(tag)
        raise
    finally:
        remove(tag)


def _collect(job: tasks.Job, answers: DataFrame) -> dict[int, tasks.Answer]:
    """The answer of each group of partitions."""
    if job.fan_in > 1:
        groups = answers.groupBy((col("partition") / job.fan_in).cast("int"))
        answers = groups.applyInArrow(lambda group: job.gather(group), _ANSWERS)
    return {number // job.fan_in: pickle.loads(answer) for number, answer in answers.collect()}


def _incomplete(groups: Counter[int], answers: dict[int, tasks.Answer]) -> set[int]:
    return {group for group, size in groups.items() if group not in answers or answers[group].partitions < size}


def _value(answer: tasks.Answer) -> Any:
    if answer.error is not None:
        raise answer.error
    return answer.value

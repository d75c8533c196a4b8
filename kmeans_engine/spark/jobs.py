"""The driver's side of the Spark jobs: packing the points, passing over them, and releasing them.

The chunks in Spark's cache are the points. Moving them from the JVM into Python takes several times as long
as a pass, so each executor also keeps its partitions on a shelf of files. A job then reads only a cached
row for each partition, which draws the task to that executor. Chunks move only where a shelf lacks them.
"""

import copy
import json
import logging
import math
import pickle
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial, reduce
from operator import itemgetter
from typing import Any, TypeVar

from pyspark import StorageLevel
from pyspark.sql import DataFrame
from pyspark.sql.functions import col, from_json, lit

from kmeans_engine.metrics.metric import Metric
from kmeans_engine.spark import sessions, sizes, tasks, wire
from kmeans_engine.spark.columns import Tally
from kmeans_engine.spark.delivery import delivered
from kmeans_engine.spark.partition import CHANGED, Layout, Partition, Place
from kmeans_engine.spark.shelf import Shelf

Result = TypeVar("Result")

logger = logging.getLogger("kmeans_engine")


class PackedFrame:
    """A DataFrame of features, and perhaps weights, packed on the executors for the length of a `with` block.

    Many small partitions are packed a second time, in bundles, and from then on a partition is such a bundle.

    Attributes:
        chunks: The packed rows, in Spark's cache if it allows that.
        layout: What tasks know of the whole.
        tallies: One for each partition that is not empty, by its number and in order.
    """

    chunks: DataFrame
    layout: Layout
    tallies: dict[int, Tally]

    def __init__(self, columns: DataFrame, metric: Metric, level: StorageLevel) -> None:
        self._columns = columns
        self._metric = metric
        self._level = level
        self._spark = columns.sparkSession
        self._shelves: list[Shelf] = []  # one for each packing
        self._numbers: list[DataFrame] = []  # likewise: a row for each partition, where its files should be

    def __enter__(self) -> "PackedFrame":
        with ExitStack() as undo:
            caches = undo.enter_context(ExitStack())
            undo.callback(self._clear_shelves)
            shelf = self._new_shelf()
            undo.enter_context(sessions.interruptible(self._spark, shelf.name))
            self._pack(self._columns, partial(tasks.pack, shelf, self._metric), caches)
            if bundles := sizes.bundles_for(self.tallies):
                self._numbers[0] = self._numbers[0].coalesce(max(bundles) + 1)
                self._pack(self._bundled(bundles), partial(tasks.repack, self._new_shelf()), caches)
            self._release = undo.pop_all()
        return self

    def __exit__(self, *error: Any) -> None:
        self._release.__exit__(*error)

    def seen_as(self, layout: Layout) -> "PackedFrame":
        """The same packed rows, for jobs that see them under another scale or embedding."""
        other = copy.copy(self)
        other.layout = layout
        return other

    def run(
        self,
        function: Callable[[Partition], Result],
        combine: Callable[[Result, Result], Result],
        size: sizes.AnswerSize = sizes.UNKNOWN_SIZE,
    ) -> Result:
        """Combine `function(partition)` over the partitions, in their order. `combine` must be associative."""
        spans = sizes.merging_spans(max(self.tallies) + 1, size)
        span = max(spans, default=1)
        groups = Counter(number // span for number in self.tallies)
        with delivered(self._spark, tasks.Job(function, self._shelves[-1], self.layout)) as answers_for:
            answers = self._collect(answers_for(self._without_chunks), combine, spans)
            if missed := _incomplete(groups, answers):
                lost = [number for number in self.tallies if number // span in missed]
                logger.debug("Restoring partitions %s", lost)
                chunks = self.chunks.where(col("partition").isin(lost) & col("answer").isNull())
                answers |= self._collect(answers_for(chunks.select("partition", "chunk")), combine, spans)
                if _incomplete(groups, answers):
                    raise ValueError(CHANGED)
        in_order = (answers.pop(group) for group in sorted(answers))
        result: Result = reduce(lambda first, second: first.joined(second, combine), in_order).result()
        return result

    def _new_shelf(self) -> Shelf:
        self._shelves.append(Shelf(encrypted=sessions.may_encrypt(self._spark)))
        return self._shelves[-1]

    def _pack(self, source: DataFrame, packing: Callable[[Any], Any], caches: ExitStack) -> None:
        # Spark Connect resolves a plan anew for each job, and may then miss its cache. A view is resolved once.
        name = self._shelves[-1].name
        source.mapInArrow(packing, tasks.PACKED).createTempView(name)
        caches.callback(self._spark.catalog.dropTempView, name)
        self.chunks = self._spark.table(name)
        index = self.chunks.where(col("answer").isNotNull()).select("partition", "answer")
        cached = sessions.persisted(self.chunks, self._level, caches)
        cached = cached and sessions.persisted(index, StorageLevel.MEMORY_AND_DISK, caches)
        answers = sorted(index.collect())
        count = answers[-1]["partition"] + 1 if answers else 1
        anywhere = self._spark.range(count, numPartitions=count).select(col("id").cast("int").alias("partition"))
        self._numbers.append(index.select("partition") if cached else anywhere)
        self._without_chunks = self._numbers[-1].withColumn("chunk", lit(None).cast("binary"))
        self._lay_out({number: pickle.loads(answer).result() for number, answer in answers})

    def _bundled(self, bundles: list[int]) -> DataFrame:
        """The chunks in order, with their bundle for their partition."""
        bundle = from_json(lit(json.dumps(bundles)), "array<int>")[col("partition")]
        chunks = self.chunks.where(col("chunk").isNotNull()).withColumn("bundle", bundle)
        ordered = chunks.repartitionByRange(max(bundles) + 1, "bundle").sortWithinPartitions("partition", "place")
        return ordered.select(col("bundle").alias("partition"), "chunk")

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

    def _collect(self, answers: DataFrame, combine: tasks.Combine, spans: list[int]) -> dict[int, tasks.Answer]:
        """The answer of each group of partitions."""
        for span in spans:
            groups = math.ceil((max(self.tallies) + 1) / span)
            together = answers.repartition(groups, (col("partition") / span).cast("int"))
            ordered = together.sortWithinPartitions("partition", "place")
            answers = ordered.mapInArrow(partial(tasks.gather, combine, span), wire.PIECES)
        rows = sorted(answers.collect(), key=itemgetter("partition", "place"))
        return {number // max(spans, default=1): answer for number, answer in tasks.answers_in(rows)}

    def _clear_shelves(self) -> None:
        """Send a task to each core, and one to wherever each partition is cached."""
        everywhere = self._spark.range(2**14).select(col("id").cast("int").alias("partition"))
        for numbers in self._numbers:
            everywhere = everywhere.union(numbers)
        try:
            everywhere.mapInArrow(partial(tasks.clear, self._shelves), "partition int").collect()
        except Exception:  # must not hide the fit's own outcome
            logger.warning("Files of this fit may stay on some executors until those end.", exc_info=True)


def _incomplete(groups: Counter[int], answers: dict[int, tasks.Answer]) -> set[int]:
    return {group for group, size in groups.items() if group not in answers or answers[group].partitions < size}

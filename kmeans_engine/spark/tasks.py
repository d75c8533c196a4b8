"""What runs in Spark's Python workers. Each function maps Arrow batches to Arrow batches."""

import gc
import pickle
from collections.abc import Callable, Iterator
from functools import cache, reduce
from itertools import chain, groupby
from operator import itemgetter
from typing import Any, NamedTuple

import pyarrow as pa
from pyspark import cloudpickle

from kmeans_engine.metrics.metric import Metric
from kmeans_engine.spark.columns import Chunk, Tally, read_chunks, this_partition
from kmeans_engine.spark.partition import Layout, Partition, shelve
from kmeans_engine.spark.shelf import Shelf

Batches = Iterator[pa.RecordBatch]

_USER_ERRORS = ValueError, TypeError, IndexError
"""No retry would cure these, so they go to the driver as answers, and it raises them as they are."""


class Answer(NamedTuple):
    """The combined result of some consecutive partitions, or the first error among them."""

    partitions: int
    value: Any
    error: Exception | None = None


class Job(NamedTuple):
    """A function of a partition. The answers of each `fan_in` partitions are combined before they are sent."""

    function: Callable[[Partition], Any]
    combine: Callable[[Any, Any], Any]
    shelf: Shelf
    layout: Layout
    fan_in: int

    def answer(self, batches: Batches) -> Batches:
        """Answer for each partition that is on this executor's shelf, and for no other."""
        for batch in batches:
            for number in batch["partition"].to_pylist():
                yield from self._answer(number)

    def restore_and_answer(self, batches: Batches) -> Batches:
        """Put partitions on the shelf from their chunks in Spark's cache, and answer for them."""
        rows = ((row["partition"], row["chunk"]) for batch in batches for row in batch.to_pylist())
        for number, own in groupby(rows, itemgetter(0)):
            with self.shelf.filling(number, self.layout.whole.sparse) as folder:
                for _ in shelve(folder, (pickle.loads(chunk) for _, chunk in own), self.layout.whole.sparse):
                    pass
            yield from self._answer(number)

    def gather(self, group: pa.Table) -> pa.Table:
        """Combine a group's answers, in the order of their partitions."""
        ordered = group.sort_by("partition")
        answer = reduce(self.joined, (pickle.loads(answer.as_py()) for answer in ordered["answer"]))
        return pa.table(self._sent(ordered["partition"][0].as_py(), answer))

    def joined(self, first: Answer, second: Answer) -> Answer:
        error = first.error or second.error
        value = None if error else self.combine(first.value, second.value)
        return Answer(first.partitions + second.partitions, value, error)

    def _answer(self, number: int) -> Batches:
        _spare_the_collector()
        if (folder := self.shelf.folder(number, self.layout.whole.sparse)).exists():
            try:
                answer = Answer(1, self.function(Partition(folder, number, self.layout)))
            except _USER_ERRORS as error:
                answer = Answer(1, None, error)
            yield self._sent(number, answer)

    def _sent(self, number: int, answer: Answer) -> pa.RecordBatch:
        return _row(number, answer=cloudpickle.dumps(answer))


def pack(shelf: Shelf, metric: Metric, batches: Batches) -> Batches:
    """Turn a partition into rows of chunks, and a last row with its tally or its error."""
    number = this_partition()
    tally = Tally()
    try:
        for chunk in _shelved(shelf, number, read_chunks(batches, metric)):
            tally = tally.plus(chunk.tally)
            yield _row(number, chunk=pickle.dumps(chunk, protocol=5), answer=None)
    except _USER_ERRORS as error:
        for _ in batches:  # Spark ends a worker that leaves input unread
            pass
        yield _row(number, chunk=None, answer=pickle.dumps(Answer(1, None, error)))
    else:
        if tally.rows:
            yield _row(number, chunk=None, answer=pickle.dumps(Answer(1, tally)))


def clear(shelf: Shelf, batches: Batches) -> Batches:
    """Empty the shelf. The batches are read first, since that may pack a lost partition again."""
    yield from (batch.slice(0, 0) for batch in batches)
    shelf.clear()


def _shelved(shelf: Shelf, number: int, chunks: Iterator[Chunk]) -> Iterator[Chunk]:
    """Pass the chunks on, and shelve them as dense or sparse, whichever suits the first.

    If all partitions together call for the other form, the first job restores this one in that form.
    """
    if (first := next(chunks, None)) is not None:
        with shelf.filling(number, first.tally.sparse) as folder:
            yield from shelve(folder, chain([first], chunks), first.tally.sparse)


def _row(partition: int, **contents: bytes | None) -> pa.RecordBatch:
    columns = {name: pa.array([content], pa.binary()) for name, content in contents.items()}
    return pa.record_batch({"partition": pa.array([partition], pa.int32()), **columns})


@cache
def _spare_the_collector() -> None:
    """PySpark collects garbage after every task, which with numba loaded takes longer than many a pass."""
    gc.collect()
    gc.freeze()

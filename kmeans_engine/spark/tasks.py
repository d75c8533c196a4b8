"""What runs in Spark's Python workers. Each function maps Arrow batches to Arrow batches."""

import pickle
from collections.abc import Callable, Iterable, Iterator
from functools import reduce
from itertools import chain, groupby
from operator import itemgetter
from typing import Any, NamedTuple

from kmeans_engine.metrics.metric import Metric
from kmeans_engine.spark import wire
from kmeans_engine.spark.columns import Chunk, Tally, read_chunks, this_partition
from kmeans_engine.spark.partition import Layout, Partition, shelve
from kmeans_engine.spark.shelf import Shelf
from kmeans_engine.spark.wire import Batches
from kmeans_engine.spark.worker import hasten

PACKED = "partition int, place int, chunk binary, answer binary"
"""The schema of packed points: for each partition an empty row, its chunks, and a row with its tally or its error."""

_USER_ERRORS = ValueError, TypeError, IndexError
"""No retry would cure these, so they go to the driver as answers, and it raises them as they are."""

Combine = Callable[[Any, Any], Any]


class Answer(NamedTuple):
    """The combined result of some consecutive partitions, or the first error among them."""

    partitions: int
    value: Any
    error: Exception | None = None

    def joined(self, later: "Answer", combine: Combine) -> "Answer":
        error = self.error or later.error
        return Answer(self.partitions + later.partitions, None if error else combine(self.value, later.value), error)

    def result(self) -> Any:
        if self.error is not None:
            raise self.error
        return self.value


class Job(NamedTuple):
    """A function of a partition, and where to find that."""

    function: Callable[[Partition], Any]
    shelf: Shelf
    layout: Layout

    def answer(self, number: int) -> Batches:
        """Nothing, unless the partition is on this executor's shelf."""
        try:
            partition = Partition.open(self.shelf.folder(number, self.layout.whole.sparse), number, self.layout)
            if partition is None:
                return
            answer = Answer(1, self.function(partition))
        except _USER_ERRORS as error:
            answer = Answer(1, None, error)
        yield from wire.in_pieces(number, wire.dumps(answer))


def pack(shelf: Shelf, metric: Metric, batches: Batches) -> Batches:
    """Check a partition of the user's, and turn it into `PACKED` rows."""
    hasten()
    number = this_partition()
    try:
        yield from _packed(shelf, number, read_chunks(batches, metric))
    except _USER_ERRORS as error:
        for _ in batches:  # Spark ends a worker that leaves input unread
            pass
        yield wire.row(number, 0, chunk=None, answer=pickle.dumps(Answer(1, None, error)))


def repack(shelf: Shelf, batches: Batches) -> Batches:
    """Turn rows of chunks, in order of their partitions, into `PACKED` rows."""
    hasten()
    for number, own in groupby(wire.rows_of(batches), itemgetter("partition")):
        yield from _packed(shelf, number, (pickle.loads(row["chunk"]) for row in own))


def answer(parcel: Callable[[], bytes] | None, batches: Batches) -> Batches:
    """Do a job for each partition that the rows name, after putting any chunks among them on the shelf.

    Without a `parcel` that gives the pickled job, its pieces come beside the first row of each partition.
    """
    hasten()
    job: Job | None = None
    for number, own in groupby(wire.rows_of(batches), itemgetter("partition")):
        pieces = {}
        chunks: Iterable[Chunk] = ()
        for row in own:
            if row["chunk"] is not None:
                chunks = (pickle.loads(each["chunk"]) for each in chain([row], own))
                break
            if parcel is None and job is None:
                pieces[row["part"], row["place"]] = row["piece"]
        if job is None:
            job = pickle.loads(parcel() if parcel else b"".join(pieces.pop(place) for place in sorted(pieces)))
        if chunks:
            for _ in _shelved(job.shelf, number, chunks, job.layout.whole.sparse):
                pass
        yield from job.answer(number)


def gather(combine: Combine, span: int, batches: Batches) -> Batches:
    """Combine the answers of each `span` partitions, which come in order."""
    hasten()
    for group, own in groupby(wire.rows_of(batches), lambda row: row["partition"] // span):
        answers = (answer for _, answer in answers_in(own))
        joined = reduce(lambda first, second: first.joined(second, combine), answers)
        yield from wire.in_pieces(group * span, wire.dumps(joined))


def answers_in(rows: Iterable[Any]) -> Iterator[tuple[int, Answer]]:
    """Each answer and its first partition, from rows of pieces in order."""
    for number, own in groupby(rows, itemgetter("partition")):
        yield number, pickle.loads(b"".join(row["piece"] for row in own))


def emit(number: int, data: bytes, batches: Batches) -> Batches:
    """Turn a batch of one row into the pieces of `data`."""
    for _ in batches:
        yield from wire.in_pieces(number, data)


def clear(shelves: list[Shelf], batches: Batches) -> Batches:
    """Empty the shelves. The batches are read first, since that may pack a lost partition again."""
    hasten()
    yield from (batch.slice(0, 0) for batch in batches)
    for shelf in shelves:
        shelf.clear()


def _packed(shelf: Shelf, number: int, chunks: Iterator[Chunk]) -> Batches:
    """The rows are shelved as dense or sparse, whichever suits the first chunk.

    If all partitions together call for the other form, the first job restores this one in that form.
    """
    if (first := next(chunks, None)) is None:
        return
    tally = Tally()
    yield wire.row(number, 0, chunk=None, answer=None)
    for place, chunk in enumerate(_shelved(shelf, number, chain([first], chunks), first.tally.sparse), 1):
        tally = tally.plus(chunk.tally)
        yield wire.row(number, place, chunk=pickle.dumps(chunk, protocol=5), answer=None)
    yield wire.row(number, 0, chunk=None, answer=pickle.dumps(Answer(1, tally)))


def _shelved(shelf: Shelf, number: int, chunks: Iterable[Chunk], sparse: bool) -> Iterator[Chunk]:
    with shelf.filling(number, sparse) as folder:
        yield from shelve(folder, chunks, sparse)

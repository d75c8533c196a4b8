"""One partition's rows, as its tasks see them."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from scipy.sparse import csr_array, vstack

from kmeans_engine.metrics.metric import Metric
from kmeans_engine.points.local import LocalPoints
from kmeans_engine.rows.arrays import read_only
from kmeans_engine.rows.blocks import RowBlocks
from kmeans_engine.rows.kinds import Rows, SparseRows
from kmeans_engine.runtime.types import Array
from kmeans_engine.spark.columns import Chunk, Tally, as_dense
from kmeans_engine.spark.shelf import Folder
from kmeans_engine.workers.pool import WorkerPool

CHANGED = (
    "The DataFrame gave other rows when Spark computed a lost partition again; "
    "make it deterministic, or write it out or checkpoint it before the fit."
)


class Place(NamedTuple):
    """Where a partition lies among all rows, and what it must hold."""

    start: int
    rows: int
    checksum: int


class Layout(NamedTuple):
    """What a task knows of the whole.

    Attributes:
        scale: The factors on the columns, unless they are the metric's own.
        embedded: Whether the rows are to be seen in the metric's embedding.
    """

    whole: Tally
    metric: Metric
    places: dict[int, Place]  # of each partition that is not empty
    scale: Array | None = None
    embedded: bool = False


def shelve(folder: Folder, chunks: Iterable[Chunk], sparse: bool) -> Iterator[Chunk]:
    """Write a partition into a folder, and pass its chunks on. Dense rows stream through."""
    tally = Tally()
    tables = []
    with folder.writing("rows") as rows, folder.writing("weights") as weights, folder.writing("factors") as factors:
        for chunk in chunks:
            tally = tally.plus(chunk.tally)
            if sparse:
                tables.append(csr_array(chunk.rows))
            else:
                rows(as_dense(chunk.rows).data)
            weights(chunk.weights.data)
            factors(chunk.factors.data)
            yield chunk
    stored: Rows | None = None
    if sparse:
        stored = _with_factors(SparseRows.of(vstack(tables)), folder)
    folder.keep("header", None, (tally, stored))


class Partition(LocalPoints):
    """Rows that were checked when they were packed. Dense ones are mapped from their file, unless it is encrypted.

    Attributes:
        number: Which partition this is.
        start: The index of its first row among those of all partitions.
    """

    def __init__(self, folder: Folder, number: int, layout: Layout) -> None:
        if (header := folder.recall("header", None)) is None:
            raise FileNotFoundError(folder.path)
        tally, stored = header
        self._folder = folder
        self.number = number
        place = layout.places.get(number)
        if place is None or (place.rows, place.checksum) != (tally.rows, tally.checksum):
            raise ValueError(CHANGED)
        if tally.columns != layout.whole.columns:
            raise ValueError(CHANGED)
        self.start = place.start
        if stored is None:
            table = folder.array("rows", f"f{tally.itemsize}").reshape(tally.rows, tally.columns)
            stored = _with_factors(Rows(table), folder)
        metric = layout.metric
        scale = metric.scale(tally.columns) if layout.scale is None else read_only(layout.scale)
        blocks = RowBlocks(stored, WorkerPool(), scale, folder.array("weights"), layout.whole.peak)
        if metric.embedding is not None:
            blocks = metric.prepared(blocks)
            if layout.embedded:
                blocks = metric.embedded_rows(blocks)
                metric = metric.embedding
        super().__init__(blocks, metric)
        self._most_entries = layout.whole.most_entries

    @classmethod
    def open(cls, folder: Folder, number: int, layout: Layout) -> "Partition | None":
        """None if any of its files is missing."""
        try:
            return cls(folder, number, layout)
        except FileNotFoundError:
            return None

    @property
    def most_entries(self) -> int:
        """That of all partitions, since sums here are taken about the origins that suit all."""
        return self._most_entries

    def recall(self, slot: str, key: object) -> Any:
        """What an earlier task kept in this slot, if it is still there under this key."""
        return self._folder.recall(slot, key, self.blocks)

    def keep(self, slot: str, key: object, state: object) -> None:
        self._folder.keep(slot, key, state)


def _with_factors(rows: Rows, folder: Folder) -> Rows:
    """The rows at unit length, if the metric left factors for that."""
    factors = folder.array("factors")
    return rows.times(factors) if len(factors) else rows

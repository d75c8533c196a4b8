"""One partition's rows, as its tasks see them."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array, vstack

from kmeans_engine.metrics.names import as_metric
from kmeans_engine.points.local import LocalPoints
from kmeans_engine.rows.arrays import NO_WEIGHTS, read_only
from kmeans_engine.rows.blocks import RowBlocks
from kmeans_engine.rows.kinds import Rows, SparseRows
from kmeans_engine.runtime.types import Array
from kmeans_engine.spark import shelf
from kmeans_engine.spark.columns import Chunk, Facts, as_dense
from kmeans_engine.workers.pool import WorkerPool

CHANGED = (
    "The DataFrame gave other rows when Spark computed a lost partition again; "
    "make it deterministic, or write it out or checkpoint it before the fit."
)


class Layout(NamedTuple):
    """What a task knows of the whole."""

    whole: Facts
    metric: str
    partitions: dict[int, tuple[int, int, int]]  # the first row, rows and checksum of each that is not empty


def shelve(folder: Path, chunks: Iterable[Chunk], sparse: bool) -> Iterator[Chunk]:
    """Write a partition into a folder, and pass its chunks on. Dense rows stream through."""
    facts, tables = Facts(), []
    with (
        (folder / "rows").open("wb") as rows,
        (folder / "weights").open("wb") as weights,
        (folder / "factors").open("wb") as factors,
    ):
        for chunk in chunks:
            facts = facts.plus(chunk.facts)
            if sparse:
                tables.append(csr_array(chunk.rows))
            else:
                rows.write(as_dense(chunk.rows).data)
            weights.write(chunk.weights.data)
            factors.write(chunk.factors.data)
            yield chunk
    stored: Rows | None = None
    if sparse:
        stored = SparseRows.of(vstack(tables))
        stored = stored.times(units) if len(units := _mapped(folder / "factors")) else stored
    shelf.write(folder / "header", None, (facts, stored))


class Partition(LocalPoints):
    """Rows that were checked when they were packed. Dense ones are mapped from their file, not read.

    Attributes:
        number: Which partition this is.
        start: The index of its first row among those of all partitions.
    """

    def __init__(self, folder: Path, number: int, layout: Layout) -> None:
        facts, stored = shelf.read(folder / "header", None)
        self._folder, self.number = folder, number
        self.start, *expected = layout.partitions.get(number, (0,))
        if [facts.rows, facts.checksum] != expected or facts.columns != layout.whole.columns:
            raise ValueError(CHANGED)
        if stored is None:
            stored = Rows(_mapped(folder / "rows", f"f{facts.itemsize}").reshape(facts.rows, facts.columns))
            stored = stored.times(factors) if len(factors := _mapped(folder / "factors")) else stored
        metric = as_metric(layout.metric)
        weights = _mapped(folder / "weights")
        super().__init__(
            RowBlocks(stored, WorkerPool(), metric.scale(facts.columns), weights, layout.whole.peak), metric
        )
        self._most_entries = layout.whole.most_entries

    @property
    def most_entries(self) -> int:
        """That of all partitions, since sums here are taken about the origins that suit all."""
        return self._most_entries

    def recall(self, slot: str, key: object) -> Any:
        """What an earlier task kept in this slot, if it is still there under this key."""
        return shelf.read(self._folder / slot, key, self.blocks)

    def keep(self, slot: str, key: object, state: object) -> None:
        shelf.write(self._folder / slot, key, state)


def _mapped(path: Path, dtype: str = "f8") -> Array:
    return read_only(np.asarray(np.memmap(path, dtype, "r"))) if path.stat().st_size else NO_WEIGHTS

"""Tables whose cells need parsing: text, spreadsheets, JSON and Parquet."""

from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import closing
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from kmeans_engine.rows.sources import Contents, Scratch, Slot, spooled
from kmeans_engine.runtime.types import Array
from kmeans_engine.tables.ahead import ahead
from kmeans_engine.tables.batch import Batch, Grid
from kmeans_engine.tables.column import settle_doubts
from kmeans_engine.tables.table import Table, kept_rows
from kmeans_engine.tables.vectors import Vectors, lists_in
from kmeans_engine.tables.wide import read_grid
from kmeans_engine.tables.width import check_width


class _StoredColumns(NamedTuple):
    """The numbers of a batch, with a slot for each column that has any, and for each that has vectors."""

    height: int
    slots: dict[int, Slot]
    vector_slots: dict[int, Slot]

    def block(self, contents: Contents, columns: Array) -> Array:
        absent = np.full(self.height, np.nan, np.float32)
        return np.stack([self.slots[i].of(contents) if i in self.slots else absent for i in columns.tolist()], axis=1)

    def items(self, contents: Contents, column: int, items: Array) -> Array:
        """These items of the vectors in a column."""
        if column not in self.vector_slots:
            return np.full((self.height, len(items)), np.nan, np.float32)
        return self.vector_slots[column].of(contents).reshape(self.height, -1).take(items, axis=1)


class _StoredGrid(NamedTuple):
    """The numbers of a wide batch, row after row."""

    height: int
    slot: Slot

    def block(self, contents: Contents, columns: Array) -> Array:
        return self.slot.of(contents).reshape(self.height, -1).take(columns, axis=1)


class CellTable(Table):
    """The survey keeps the cells' numbers, so that they are parsed once.

    Attributes:
        first_batch: The rows at the top of the file, after `survey`.
        last_batches: The rows at the end of the file, after `survey`.
    """

    first_batch: Batch
    last_batches: deque[Batch]

    def survey(self) -> None:
        self._stored: list[_StoredColumns | _StoredGrid] = []
        self.last_batches = deque(maxlen=2)
        with Scratch() as scratch, closing(ahead(self.batches())) as batches:
            for batch in batches:
                if not self._stored:
                    self.first_batch = batch
                self._stored.append(self._read(batch, scratch))
                self.last_batches.append(batch)
            self._contents = scratch.contents()
        rows = sum(stored.height for stored in self._stored)
        for column in self.columns:  # one that turns up late, as in JSON, is missing until then
            column.rows = rows
        self._settle_vectors()
        self._settle_doubts()

    def numbers(self, columns: Sequence[int], kept: Array | None = None) -> Array:
        return spooled(kept_rows(self._blocks(np.array(columns)), kept))

    def _blocks(self, columns: Array) -> Iterator[Array]:
        """The plain columns and the parts of each vector are stored apart, so they are joined and put in order."""
        of_vectors = {index: np.isin(columns, vectors.parts) for index, vectors in self.vectors.items()}
        of_vectors = {index: mask for index, mask in of_vectors.items() if mask.any()}
        is_plain = ~np.any([np.zeros(len(columns), bool), *of_vectors.values()], axis=0)
        order = np.argsort(np.concatenate([np.flatnonzero(mask) for mask in (is_plain, *of_vectors.values())]))
        for stored in self._stored:
            pieces = [stored.block(self._contents, columns[is_plain])] if is_plain.any() else []
            for index, mask in of_vectors.items():
                assert isinstance(stored, _StoredColumns)
                pieces.append(stored.items(self._contents, index, columns[mask] - self.vectors[index].parts.start))
            yield pieces[0] if len(pieces) == 1 else np.hstack(pieces).take(order, axis=1)

    def _read(self, batch: Batch, scratch: Scratch) -> _StoredColumns | _StoredGrid:
        height = len(batch.row_numbers)
        if isinstance(batch.columns, Grid):
            return _StoredGrid(height, scratch.add(read_grid(self.columns, batch.columns, batch.row_numbers)))
        stored = _StoredColumns(height, {}, {})
        for index, (column, cells) in enumerate(zip(self.columns, batch.columns, strict=False)):
            if lists := lists_in(cells):
                table = self.vectors.setdefault(index, Vectors()).read(lists, batch.row_numbers)
                if table is not None:
                    stored.vector_slots[index] = scratch.add(table)
                cells = pa.nulls(height, pa.float32()) if lists.others is None else lists.others
            numbers_before = column.numbers
            values = column.read(cells, batch.row_numbers)
            if column.numbers > numbers_before:
                stored.slots[index] = scratch.add(values)
        return stored

    def _settle_vectors(self) -> None:
        """Where most filled cells are vectors, each item becomes a column. Elsewhere a vector counts as a word."""
        for index, vectors in sorted(self.vectors.items()):
            column = self.columns[index]
            if vectors.count >= max(1, column.words + column.numbers):
                check_width(vectors.length, self.source.unused_columns)
                self.columns += vectors.part_columns(column, len(self.columns))
            else:
                column.words += vectors.count
                column.bad = column.bad or vectors.first
                del self.vectors[index]

    def _settle_doubts(self) -> None:
        settle_doubts(self.columns, None if self.separator == ";" else ".", self.separator)

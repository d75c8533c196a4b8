"""Tables whose cells need parsing: text, spreadsheets and Parquet."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from typing import NamedTuple

import numpy as np

from kmeans_engine.rows.sources import Contents, Scratch, Slot, spooled
from kmeans_engine.runtime.types import Array
from kmeans_engine.tables.ahead import ahead
from kmeans_engine.tables.batch import Batch, Grid
from kmeans_engine.tables.table import Table, kept_rows
from kmeans_engine.tables.wide import read_grid


class _StoredColumns(NamedTuple):
    """The numbers of a batch, with a slot for each column that has any."""

    height: int
    slots: dict[int, Slot]

    def block(self, contents: Contents, columns: Array) -> Array:
        absent = np.full(self.height, np.nan, np.float32)
        return np.stack([self.slots[i].of(contents) if i in self.slots else absent for i in columns.tolist()], axis=1)


class _StoredGrid(NamedTuple):
    """The numbers of a wide batch, row after row."""

    height: int
    slot: Slot

    def block(self, contents: Contents, columns: Array) -> Array:
        return self.slot.of(contents).reshape(self.height, -1).take(columns, axis=1)


class CellTable(Table):
    """The survey keeps the cells' numbers, so that they are parsed once.

    Attributes:
        last_batch: The rows at the end of the file, after `survey`.
    """

    last_batch: Batch

    def survey(self) -> None:
        self._stored: list[_StoredColumns | _StoredGrid] = []
        with Scratch() as scratch, closing(ahead(self.batches())) as batches:
            for batch in batches:
                self._stored.append(self._read(batch, scratch))
                self.last_batch = batch
            self._contents = scratch.contents()
        self._settle_doubts()

    def numbers(self, columns: Sequence[int], kept: Array | None = None) -> Array:
        wanted = np.array(columns)
        return spooled(kept_rows(self._blocks(wanted), kept))

    def _blocks(self, columns: Array) -> Iterator[Array]:
        return (stored.block(self._contents, columns) for stored in self._stored)

    def _read(self, batch: Batch, scratch: Scratch) -> _StoredColumns | _StoredGrid:
        height = len(batch.row_numbers)
        if isinstance(batch.columns, Grid):
            return _StoredGrid(height, scratch.add(read_grid(self.columns, batch.columns, batch.row_numbers)))
        slots = {}
        for index, (column, cells) in enumerate(zip(self.columns, batch.columns, strict=True)):
            numbers_before = column.numbers
            values = column.read(cells, batch.row_numbers)
            if column.numbers > numbers_before:
                slots[index] = scratch.add(values)
        return _StoredColumns(height, slots)

    def _settle_doubts(self) -> None:
        """Trust a cell such as 1.234 if its mark is the file's only decimal mark.

        Where no column shows one, that is the point, except beside semicolons.
        """
        marks = {column.decimal for column in self.columns if column.is_numeric and not column.doubt} - {None}
        if not marks and self.separator != ";":
            marks = {"."}
        for column in self.columns:
            column.trusted = marks == {column.decimal}

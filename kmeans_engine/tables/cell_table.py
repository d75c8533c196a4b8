"""Tables whose cells need parsing: text, spreadsheets, JSON and Parquet."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing

import numpy as np
import pyarrow as pa

from kmeans_engine.rows.sources import Scratch
from kmeans_engine.runtime.types import Array
from kmeans_engine.tables.ahead import ahead
from kmeans_engine.tables.arrow import is_number, to_floats
from kmeans_engine.tables.batch import Batch, Grid
from kmeans_engine.tables.column import count_columns, read_plain, settle_doubts
from kmeans_engine.tables.store import Piece, Store, StoredBatch
from kmeans_engine.tables.table import Table
from kmeans_engine.tables.totals import marks_in
from kmeans_engine.tables.vectors import Vectors, lists_in
from kmeans_engine.tables.wide import read_grid


class CellTable(Table):
    """The survey keeps the cells' numbers, so that they are parsed once."""

    def survey(self) -> None:
        stored = []
        rows = 0
        with Scratch() as scratch, closing(ahead(self.batches())) as batches:
            for batch in batches:
                stored.append(StoredBatch(len(batch.row_numbers), list(self._read(batch, scratch))))
                self.marks |= marks_in(self, batch, rows)
                rows += len(batch.row_numbers)
            self._store = Store(scratch.contents(), stored, self.vectors)
        for column in self.columns:  # one that turns up late, as in JSON, is missing until then
            column.rows = rows
        self._settle_vectors()
        self._settle_doubts()

    def numbers(self, columns: Sequence[int], kept: Array | None = None) -> Array:
        return self._store.numbers(np.array(columns), kept)

    def _read(self, batch: Batch, scratch: Scratch) -> Iterator[Piece]:
        """Tally a batch, and store its numbers."""
        row_numbers = batch.row_numbers
        if isinstance(batch.columns, Grid):
            values = read_grid(self.columns, batch.columns, row_numbers)
            yield Piece(scratch.add(values), np.arange(values.shape[1]))
            return
        typed: dict[np.dtype, dict[int, Array]] = defaultdict(dict)  # by their float type, and then their place
        parsed = self._read_plain(batch)
        for index, (column, cells) in enumerate(zip(self.columns, batch.columns, strict=False)):
            if index in parsed:
                continue
            if is_number(cells.type):
                values = to_floats(cells)
                typed[values.dtype][index] = values
                continue
            if lists := lists_in(cells):
                table = self.vectors.setdefault(index, Vectors()).read(lists, row_numbers)
                if table is not None:
                    yield Piece(scratch.add(table), np.arange(table.shape[1]), vector=index)
                cells = pa.nulls(len(cells), pa.float32()) if lists.others is None else lists.others
            numbers_before = column.numbers
            values = column.read(cells, row_numbers)
            if column.numbers > numbers_before:
                parsed[index] = values
        for group in filter(None, [*typed.values(), parsed]):
            places = sorted(group)
            table = np.array([group[index] for index in places]).T
            if group is not parsed:
                count_columns([self.columns[index] for index in places], table, row_numbers)
            yield Piece(scratch.add(np.ascontiguousarray(table)), np.array(places))

    def _read_plain(self, batch: Batch) -> dict[int, Array]:
        """The text columns that can be read together, by their place. Each call to Arrow has a fixed cost."""
        by_mark = defaultdict(list)
        for index, (column, cells) in enumerate(zip(self.columns, batch.columns, strict=False)):
            if column.is_likely_plain(cells):
                by_mark[column.decimal or "."].append(index)
        found: dict[int, Array] = {}
        for places in by_mark.values():
            columns = [self.columns[index] for index in places]
            values = read_plain(columns, [batch.columns[index] for index in places], batch.row_numbers)
            if values is not None:
                found.update(zip(places, values, strict=True))
        return found

    def _settle_vectors(self) -> None:
        """Where most filled cells are vectors, each item becomes a column. Elsewhere a vector counts as a word."""
        for index, vectors in sorted(self.vectors.items()):
            column = self.columns[index]
            if vectors.count >= max(1, column.words + column.numbers):
                self.columns += vectors.part_columns(column, len(self.columns))
            else:
                column.words += vectors.count
                column.bad = column.bad or vectors.first
                del self.vectors[index]

    def _settle_doubts(self) -> None:
        settle_doubts(self.columns, None if self.separator == ";" else ".", self.separator)

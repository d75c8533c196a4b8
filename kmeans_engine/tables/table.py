"""What every format offers: its cells as they are, and its columns as numbers."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from kmeans_engine.rows.sources import Scratch, Slot, spooled
from kmeans_engine.runtime.types import Array
from kmeans_engine.tables.ahead import ahead
from kmeans_engine.tables.column import Column


class Batch(NamedTuple):
    """At least one row: an Arrow array for each column, and the number by which a user finds each row."""

    cells: Sequence[pa.Array]
    rows: Array


class Table(ABC):
    """A file's rows.

    Attributes:
        columns: Their tallies are complete after `survey`.
        notes: What the user should know about how the file was read.
        separator: What parts the cells of a CSV copy.
        is_typed: Whether its cells come with types, and not as text.
    """

    separator = ","
    is_typed = False

    def __init__(self, header: Sequence[str | None], notes: Sequence[str] = ()) -> None:
        self.columns = [Column(name, given) for name, given in zip(distinct_names(header), header, strict=True)]
        self.notes = list(notes)

    def __len__(self) -> int:
        return self.columns[0].rows

    def header(self) -> list[str]:
        """The names for a copy: as the file has them, unless one is repeated or absent."""
        names = [column.header or column.name for column in self.columns]
        return names if len(set(names)) == len(names) else [column.name for column in self.columns]

    def tallies(self) -> list[Column]:
        """A column for each name in `header`."""
        return self.columns

    def expect(self, names: Sequence[str]) -> None:  # noqa: B027
        """Take note of a model's columns. A sparse file need not mention one that is all zeros."""

    @abstractmethod
    def batches(self) -> Iterator[Batch]:
        """All the rows from the top, with their values as the file has them."""

    @abstractmethod
    def survey(self) -> None:
        """Read the file, once, and tally every column."""

    @abstractmethod
    def numbers(self, columns: Sequence[int], kept: Array | None = None) -> Any:
        """These columns as points for the engine, NaN where missing. `kept` is a mask of the rows wanted."""


class CellTable(Table):
    """A table whose cells need parsing. The survey keeps their numbers, so that happens once."""

    def survey(self) -> None:
        self._parts: list[tuple[int, dict[int, Slot]]] = []
        with Scratch() as scratch, closing(ahead(self.batches())) as batches:
            for batch in batches:
                slots = {}
                for index, (column, cells) in enumerate(zip(self.columns, batch.cells, strict=True)):
                    before, values = column.numbers, column.read(cells, batch.rows)
                    if column.numbers > before:
                        slots[index] = scratch.add(values)
                self._parts.append((len(batch.rows), slots))
                self.last_batch = batch
            self._stored = scratch.contents()
        proven = {column.decimal for column in self.columns if column.is_numeric and not column.doubt} - {None}
        for column in self.columns:
            column.trusted = {column.decimal} == (proven or (set() if self.separator == ";" else {"."}))

    def numbers(self, columns: Sequence[int], kept: Array | None = None) -> Array:
        return spooled(kept_rows(self._blocks(columns), kept))

    def _blocks(self, columns: Sequence[int]) -> Iterator[Array]:
        for size, slots in self._parts:
            absent = np.full(size, np.nan, np.float32)
            yield np.stack([slots[index].of(self._stored) if index in slots else absent for index in columns], axis=1)


def kept_rows(blocks: Iterator[Array], kept: Array | None) -> Iterator[Array]:
    start = 0
    for block in blocks:
        yield block if kept is None else block[kept[start : start + len(block)]]
        start += len(block)


def distinct_names(header: Sequence[str | None]) -> list[str]:
    """Names that a user can type: `column3` where there is none, and `x (2)` for a second x."""
    names, seen = [], Counter[str]()
    for number, given in enumerate(header, 1):
        name = " ".join((given or "").split()) or f"column{number}"
        while seen[name]:
            seen[name] += 1
            name = f"{name} ({seen[name]})"
        seen[name] += 1
        names.append(name)
    return names

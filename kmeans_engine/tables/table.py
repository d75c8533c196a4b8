"""What every format offers: its cells as they are, and its columns as numbers."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any, Self

import numpy as np
import pyarrow as pa

from kmeans_engine.runtime.types import Array
from kmeans_engine.runtime.wording import numbered_apart
from kmeans_engine.tables.batch import Batch
from kmeans_engine.tables.column import Cell, Column
from kmeans_engine.tables.source import Source
from kmeans_engine.tables.vectors import Vectors

CATEGORY = "a category"
"""The role of a column that the file declares to be one."""
TIME = "a date or time"


class Table(ABC):
    """The rows of a file, or of several shards.

    Attributes:
        columns: The file's own, then the parts of any vectors. Their tallies are complete after `survey`.
        vectors: What is known of each column that holds vectors, by its place.
        marks: The cells with a word such as Total, by the place of their row.
        notes: What the user should know about how the file was read.
        heights: How many rows each source has, where there can be several.
        first_row: The number of the first row of data, where a header could lie there.
        layout_advice: What to try if the table was not found where it is.
        separator: What parts the cells of a CSV copy.
        needs_byte_order_mark: Whether a CSV copy starts with one, by which Excel knows UTF-8.
        is_sparse: Whether the file leaves its zeros out.
        is_parsed: Whether its numbers are read from text, which takes far longer than from a binary format.
    """

    first_row: int | None = None
    layout_advice = ""
    separator = ","
    needs_byte_order_mark = False
    is_sparse = False
    is_parsed = True

    def __init__(self, sources: Sequence[Source], header: Sequence[str | None], notes: Sequence[str] = ()) -> None:
        self.sources = sources
        self.source = sources[0]
        self.columns = [self.new_column(*names) for names in zip(distinct_names(header), header, strict=True)]
        self.vectors: dict[int, Vectors] = {}
        self.marks: dict[int, Cell] = {}
        self.notes = list(notes)
        self.heights: list[int] = []

    def __len__(self) -> int:
        return self.columns[0].rows

    def new_column(self, name: str, header: str | None) -> Column:
        decimal = self.source.options.decimal
        return Column(name, header, decimal=decimal, grouped=decimal is not None)

    def copied_columns(self) -> list[Column]:
        """The columns that `batches` gives."""
        return [column for column in self.columns if column.vector is None]

    def schema(self) -> pa.Schema | None:
        """The names, types and metadata of the columns that `batches` gives, or None if it gives text."""
        return None

    def declared_type(self, index: int) -> pa.DataType | None:
        """The type that the file gives a column which `batches` gives as text, if any."""
        return None

    def expect_names(self, names: Iterable[str]) -> None:  # noqa: B027
        """Add those of these columns that a sparse file does not mention because they are all zeros."""

    def expect_width(self, width: int) -> None:  # noqa: B027
        """Add every column that a sparse file does not mention, if that makes this many."""

    def describe_row(self, number: int) -> str:
        """Words that start a message, by which a user finds the row."""
        if len(self.sources) > 1:
            for source, height in zip(self.sources, self.heights, strict=True):
                if number <= height:
                    return f"Row {number:,} of {source.name}"
                number -= height
        return f"Row {number:,}"

    def describe_place(self, place: int, kept: Array | None = None) -> str:
        """The same for the row that has this place among the kept ones. It reads the file again, as far as that."""
        place = place if kept is None else int(np.flatnonzero(kept)[place])
        with self.read_again() as batches:
            while place >= len(numbers := next(batches).row_numbers):
                place -= len(numbers)
        return self.describe_row(int(numbers[place]))

    def surveyed(self) -> Self:
        self.survey()
        return self

    @contextmanager
    def read_again(self) -> Iterator[Iterator[Batch]]:
        """The batches, if the files are still as they were surveyed.

        They are checked before, since a stream cannot take back what it was sent, and again after.
        """
        self._check_unchanged()
        try:
            with closing(self.batches()) as batches:
                yield batches
        except Exception:
            self._check_unchanged()  # a change can look like any other damage
            raise
        finally:
            for source in self.sources:
                source.release()
        self._check_unchanged()

    def _check_unchanged(self) -> None:
        for source in self.sources:
            source.check_unchanged()

    @abstractmethod
    def batches(self) -> Generator[Batch, None, None]:
        """All the rows from the top, with their values as the file has them."""

    @abstractmethod
    def survey(self) -> None:
        """Read the file, once, and tally every column."""

    @abstractmethod
    def numbers(self, columns: Sequence[int], kept: Array | None = None) -> Any:
        """These columns as points for the engine, NaN where missing. `kept` is a mask of the rows wanted."""


def kept_rows(blocks: Iterator[Array], kept: Array | None) -> Iterator[Array]:
    start = 0
    for block in blocks:
        yield block if kept is None else block[kept[start : start + len(block)]]
        start += len(block)


def distinct_names(header: Sequence[str | None]) -> list[str]:
    """Names that a user can type: `column3` where there is none, and `x (2)` for a second x."""
    tidied = (" ".join((given or "").split()) for given in header)
    return numbered_apart(name or f"column{number}" for number, name in enumerate(tidied, 1))

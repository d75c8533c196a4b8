"""What every format offers: its cells as they are, and its columns as numbers."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import pyarrow as pa

from kmeans_engine.runtime.types import Array
from kmeans_engine.tables.batch import Batch
from kmeans_engine.tables.column import Column
from kmeans_engine.tables.source import Source


class Table(ABC):
    """A file's rows.

    Attributes:
        columns: Their tallies are complete after `survey`.
        notes: What the user should know about how the file was read.
        separator: What parts the cells of a CSV copy.
        needs_byte_order_mark: Whether a CSV copy starts with one, by which Excel knows UTF-8.
        is_sparse: Whether the file leaves its zeros out.
    """

    separator = ","
    needs_byte_order_mark = False
    is_sparse = False

    def __init__(self, source: Source, header: Sequence[str | None], notes: Sequence[str] = ()) -> None:
        self.source = source
        self.columns = [Column(name, given) for name, given in zip(distinct_names(header), header, strict=True)]
        self.notes = list(notes)

    def __len__(self) -> int:
        return self.columns[0].rows

    def copied_columns(self) -> list[Column]:
        """The columns that `batches` gives."""
        return self.columns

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

    @abstractmethod
    def batches(self) -> Iterator[Batch]:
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
    names = []
    seen = Counter[str]()
    for number, given in enumerate(header, 1):
        name = " ".join((given or "").split()) or f"column{number}"
        while seen[name]:
            seen[name] += 1
            name = f"{name} ({seen[name]})"
        seen[name] += 1
        names.append(name)
    return names

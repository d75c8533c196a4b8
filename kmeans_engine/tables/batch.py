"""Some rows of a table, held as Arrow arrays."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from kmeans_engine.runtime.forks import cached_property
from kmeans_engine.runtime.types import Array
from kmeans_engine.tables.arrow import from_numpy

_FEWEST_WIDE_COLUMNS = 4096


class Batch(NamedTuple):
    """At least one row: an Arrow array for each column, and the number by which a user finds each row."""

    columns: Sequence[pa.Array]
    row_numbers: Array


class Grid(Sequence[pa.Array]):
    """The columns of a wide batch, in one array.

    Every call to Arrow or numpy has a fixed cost, which a few rows do not repay. So a wide batch is worked on whole.

    Attributes:
        cells: All the cells, row after row.
        shape: How many rows and columns they make.
    """

    def __init__(self, cells: pa.Array, width: int) -> None:
        self.cells = cells
        self.shape = (len(cells) // width, width)
        self._column_after_column: pa.Array | None = None

    def __len__(self) -> int:
        return self.shape[1]

    def __getitem__(self, index: Any) -> pa.Array:
        height, width = self.shape
        if not 0 <= index < width:
            raise IndexError(index)
        if self._column_after_column is None:
            order = np.arange(height * width).reshape(self.shape).T.ravel()
            self._column_after_column = self.cells.take(from_numpy(order))
        return self._column_after_column.slice(index * height, height)


class Lines(Sequence[pa.Array]):
    """The columns of text that is known to have a row on each line, and no quote. They are cut apart when first read.

    A copy with the same separator can keep such lines as they are.
    """

    def __init__(self, text: str, separator: str, parse: Callable[[], Batch | None]) -> None:
        self.text = text
        self.separator = separator
        self._parse = parse

    def __len__(self) -> int:
        return len(self.columns)

    def __getitem__(self, index: Any) -> pa.Array:
        return self.columns[index]

    @cached_property
    def columns(self) -> Sequence[pa.Array]:
        batch = self._parse()
        if batch is None:
            raise ValueError("The file changed while it was being read; run the command again.")
        return batch.columns


def is_wide(width: int) -> bool:
    """Whether a table of this many columns should come in grids."""
    return width >= _FEWEST_WIDE_COLUMNS

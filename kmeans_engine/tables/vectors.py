"""Columns whose cells are lists of numbers, such as embeddings."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kmeans_engine.runtime.limits import MOST_DENSE_COLUMNS
from kmeans_engine.runtime.types import Array
from kmeans_engine.tables import spelling
from kmeans_engine.tables.arrow import from_numpy, is_number, matching, may_contain, to_floats, to_numpy, without_nulls
from kmeans_engine.tables.column import Cell, Column, starts_with_numbers

_SPARK_VECTOR = ["type", "size", "indices", "values"]


class Lists(NamedTuple):
    """The vectors among some cells: their items end to end, as numbers or as text, and the length of each cell's.

    `others` is the text of the cells, with the vectors left empty, or None if the cells' type is that of vectors.
    """

    items: pa.Array
    lengths: Array
    others: pa.Array | None = None


class Vectors:
    """The tally of a column's vectors over the rows read so far.

    Attributes:
        count: How many cells hold one.
        length: That of the first.
        first: Its row and the start of its text.
        parts: The places of the columns that stand for their items, if they are all of one length, within the limit.
    """

    def __init__(self) -> None:
        self.count = 0
        self.length = 0
        self.first: Cell | None = None
        self.parts = range(0)
        self._other_length: int | None = None
        self._bad: Cell | None = None
        self._numbers: Array | int = 0  # for each item, or for all alike

    def __str__(self) -> str:
        if self._other_length is None:
            return f"vectors of length {self.length:,}"
        return f"vectors of unequal lengths, such as {self.length:,} and {self._other_length:,}"

    @property
    def remedy(self) -> str:
        """What would make columns of their items, if they are none."""
        is_too_long = self.length > MOST_DENSE_COLUMNS
        return (
            f"Shorten them to {MOST_DENSE_COLUMNS:,}, or save them as LIBSVM"
            if is_too_long
            else "Make them all one length"
        )

    @property
    def _are_usable(self) -> bool:
        return self._other_length is None and self.length <= MOST_DENSE_COLUMNS

    def read(self, lists: Lists, row_numbers: Array) -> Array | None:
        """The next vectors as a table, with NaN where one is missing. None if there is nothing worth keeping."""
        present = lists.lengths > 0
        if not present.any():
            return None
        self.count += int(present.sum())
        if self.first is None:
            self.length = int(lists.lengths[present.argmax()])
            self.first = Cell(int(row_numbers[present.argmax()]), f"[{lists.items[0]}, ...]")
        if (differs := present & (lists.lengths != self.length)).any() and self._other_length is None:
            self._other_length = int(lists.lengths[differs.argmax()])
        if not self._are_usable:
            return None
        values = self._as_floats(lists.items, row_numbers[present]).reshape(-1, self.length)
        self._numbers = self._numbers + (len(values) if np.isfinite(values).all() else (values == values).sum(axis=0))
        if present.all():
            return values
        table = np.full((len(present), self.length), np.nan, values.dtype)
        table[present] = values
        return table

    def part_columns(self, whole: Column, place: int) -> list[Column]:
        """A column for each item, of which the first will have this place in the table."""
        if not self._are_usable:
            return []
        self.parts = range(place, place + self.length)
        parts = [
            Column(f"{whole.name}[{item}]", None, vector=whole.name, rows=whole.rows, numbers=numbers, whole=False)
            for item, numbers in enumerate(np.broadcast_to(self._numbers, self.length).tolist())
        ]
        parts[0].bad = whole.bad or self._bad
        return parts

    def _as_floats(self, items: pa.Array, row_numbers: Array) -> Array:
        tally = Column("", None, decimal=".", whole=False)
        values = tally.read(items, np.repeat(row_numbers, self.length))
        self._bad = self._bad or tally.bad
        return values


def is_vector_type(kind: pa.DataType) -> bool:
    """Lists of numbers, however deep, tensors, and the vectors of Spark's MLlib."""
    kind = getattr(kind, "storage_type", kind)
    if pa.types.is_struct(kind):
        return [field.name for field in kind] == _SPARK_VECTOR
    return _is_list(kind) and (
        is_number(kind.value_type) or (_is_list(kind.value_type) and is_vector_type(kind.value_type))
    )


def longest_sparse_vector(cells: pa.Array) -> int:
    """How many values the longest of Spark's sparse vectors stands for. Other cells give 0."""
    is_spark = pa.types.is_struct(cells.type) and is_vector_type(cells.type)
    return int(np.nan_to_num(to_floats(cells.field("size"))).max()) if is_spark else 0


def lists_in(cells: pa.Array) -> Lists | None:
    """None if no cell is a vector."""
    if is_vector_type(cells.type):
        cells = getattr(cells, "storage", cells)
        return _spark_vectors(cells) if pa.types.is_struct(cells.type) else _flattened(cells)
    if str(cells.type) not in ("string", "large_string", "string_view"):
        return None
    text = cells.cast(pa.string())
    return None if text.null_count == 0 and starts_with_numbers(text) else _parsed(without_nulls(text))


def _is_list(kind: pa.DataType) -> bool:
    return bool(pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind))


def _flattened(cells: pa.Array) -> Lists:
    lengths = np.nan_to_num(to_floats(pc.list_value_length(cells))).astype(np.int64)
    items = cells.flatten()
    if not _is_list(items.type):
        return Lists(items, lengths)
    inner = _flattened(items)
    owners = np.repeat(np.arange(len(cells)), lengths)
    return Lists(inner.items, np.bincount(owners, inner.lengths, len(cells)).astype(np.int64))


def _spark_vectors(cells: pa.Array) -> Lists:
    """A sparse one has a size and indices, and a dense one only values."""
    _, sizes, indices, values = cells.flatten()
    stored = _flattened(values)
    is_sparse = to_numpy(sizes.is_valid())
    lengths = np.where(is_sparse, np.nan_to_num(to_floats(sizes)), stored.lengths).astype(np.int64)
    if lengths.max() > MOST_DENSE_COLUMNS:  # they will be refused or left out, so none is filled in
        return Lists(from_numpy(np.zeros(1)), lengths)
    owners = np.repeat(np.arange(len(cells)), stored.lengths)
    places = np.arange(len(owners)) - (stored.lengths.cumsum() - stored.lengths)[owners]
    places[is_sparse[owners]] = to_floats(indices.flatten())
    if (places >= lengths[owners]).any() or (places < 0).any():
        raise ValueError("A sparse vector has an index beyond its size; save the file again.")
    items = np.zeros(lengths.sum())
    items[(lengths.cumsum() - lengths)[owners] + places] = to_floats(stored.items)
    return Lists(from_numpy(items), lengths)


def _parsed(text: pa.Array) -> Lists | None:
    """Text such as [1, 2] or [1. 2.], as Python, JSON, NumPy and PostgreSQL write it."""
    if not any(may_contain(text, sign) for sign in "[{(."):
        return None
    given = text
    if may_contain(text, "(") or may_contain(text, "[["):
        for printed, plain in spelling.PRINTED_VECTORS:
            text = pc.replace_substring_regex(text, printed, plain)
    is_vector = matching(text, spelling.VECTOR)
    if not is_vector.any():
        return None
    is_vector = is_vector & ~matching(text, spelling.BRACKETED_LOSS)
    inner = pc.ascii_trim(text.filter(from_numpy(is_vector)), "[](){} \t\r\n")
    split = pc.split_pattern(inner, ",") if may_contain(inner, ",") else pc.ascii_split_whitespace(inner)
    is_filled = to_numpy(pc.binary_length(inner)) > 0
    lengths = np.zeros(len(text), np.int64)
    lengths[is_vector] = to_numpy(pc.list_value_length(split)) * is_filled
    if lengths.max() < 2:  # such as the footnote [1]
        return None
    items = pc.ascii_trim_whitespace(split.filter(from_numpy(is_filled)).flatten())
    return Lists(items, lengths, pc.if_else(from_numpy(is_vector), pc.utf8_slice_codeunits(text, 0, 0), given))

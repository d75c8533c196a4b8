"""A table's chosen columns as points, refusing what would be clustered wrongly."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from kmeans_engine.rows.names import latitude_and_longitude
from kmeans_engine.rows.sources import slices
from kmeans_engine.runtime.limits import check_memory
from kmeans_engine.runtime.types import Array
from kmeans_engine.tables.arrow import from_floats, from_numpy, to_numpy
from kmeans_engine.tables.categories import read_texts
from kmeans_engine.tables.choice import ColumnChoice, choose_columns, find_all
from kmeans_engine.tables.family import family_of, only_number
from kmeans_engine.tables.problems import Problems
from kmeans_engine.tables.selection import Selection
from kmeans_engine.tables.table import CATEGORY, Table
from kmeans_engine.tables.totals import refuse_totals
from kmeans_engine.tables.wording import errors_in_keywords, listing


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """What is clustered. The library takes it wherever it takes a frame, and a fit uses its weights.

    Attributes:
        kept: A mask of the table's rows that are in `points`, or None if all are.
        points: An array, which is mapped from disk if it is large, or a SciPy matrix if the file is large and sparse.
            With categories or missing values to keep, an Arrow table.
    """

    table: Table
    choice: ColumnChoice
    selection: Selection
    kept: Array | None
    points: Any
    weights: Array | None

    def __repr__(self) -> str:
        return "<Dataset of {:,} rows and {:,} columns, from {}>".format(*self.shape, self.table.source.name)

    def __len__(self) -> int:
        return self.rows

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(_dense(self.points), dtype, copy=copy)

    @property
    def names(self) -> list[str]:
        return [self.table.columns[index].name for index in self.choice.used]

    @property
    def columns(self) -> list[str]:
        """`names`, as a frame calls them."""
        return self.names

    @property
    def categories(self) -> list[str]:
        return [self.table.columns[index].name for index in self.choice.categories]

    @property
    def rows(self) -> int:
        return int(self.points.shape[0])

    @property
    def shape(self) -> tuple[int, int]:
        return self.rows, len(self.choice.used)

    @property
    def left_out(self) -> dict[str, str]:
        """Why each other column is not used."""
        return self.choice.left_out

    @property
    def notes(self) -> list[str]:
        """What was made of the file, such as the rows that were skipped."""
        return self.table.notes

    @property
    def family(self) -> str | None:
        """Why the numeric columns are of one family, in words that complete "the columns are ...", or None."""
        return family_of([self.table.columns[index] for index in self.choice.numeric])

    def summary(self) -> dict[str, Any]:
        dropped = len(self.table) - self.rows
        return {"columns": self.names, "left_out": self.left_out, "rows": self.rows, "dropped_rows": dropped}

    def find(self, entries: Sequence[str]) -> list[str]:
        """The used columns that these entries name. An entry may hold several names, with commas between."""
        known = [column.name for column in self.table.columns]
        found = [known[index] for index in find_all({name: index for index, name in enumerate(known)}, entries)]
        names = self.names
        for name in found:
            if name not in names:
                reason = self.left_out.get(name, "a vector, or a part of one")
                raise ValueError(f"Column {name!r} is not clustered ({reason}); name one of {listing(names)}.")
        return found

    def with_columns(self, names: Sequence[str], categories: Sequence[str] | None = None) -> "Dataset":
        """The same rows and weights in these columns of the file, whether or not they were chosen at first."""
        if categories is None:
            categories = [name for name in self.categories if name in names]
        if list(names) == self.names and set(categories) == set(self.categories):
            return self
        selection = Selection(names, categories=categories, keep_missing=self.selection.keep_missing, for_model=True)
        choice = choose_columns(self.table, selection)
        left_out = {name: self.left_out.get(name, reason) for name, reason in choice.left_out.items()}
        data = dataset_of(self.table, choice._replace(left_out=left_out), selection, self)
        return replace(data, weights=self.weights)

    def as_places(self) -> "Dataset | None":
        """With the latitude first and the longitude second, if the used columns are just those."""
        names = None if self.categories else latitude_and_longitude(self.names)
        return None if names is None else self.with_columns(names)

    def named_points(self, wanted: Sequence[str] | None = None) -> tuple[Any, tuple[str, ...]]:
        """The points in the `wanted` columns, and their names. The engine reads a dataset by this method."""
        if wanted is None:
            return self.points, tuple(self.names)
        if len(wanted) == len(self.names) and only_number(wanted) and only_number(self.names):
            return self.points, tuple(wanted)
        with errors_in_keywords():
            return self.with_columns(wanted).points, tuple(wanted)

    def float32_columns(self) -> list[bool]:
        """Which of the used columns the file holds as float32, so that their rounding can be told from a spread."""
        kinds = getattr(self.table.schema(), "types", [])
        return [index < len(kinds) and kinds[index] == pa.float32() for index in self.choice.used]

    def frame(self, columns: Sequence[str] | None = None, categories: Sequence[str] | None = None) -> pa.Table:
        """The used columns, or these, as an Arrow table: floats, strings for categories, and null where missing."""
        with_gaps = replace(self, selection=replace(self.selection, keep_missing=True))
        with errors_in_keywords():
            data = with_gaps.with_columns(self.names if columns is None else columns, categories)
        table = data.points if isinstance(data.points, pa.Table) else _frame(data.table, data.choice, data.kept, {})
        return table.rename_columns(list(columns)) if columns is not None and len(columns) == data.shape[1] else table

    def text_columns(self) -> dict[str, pa.Array]:
        """The columns of text and declared categories that are not used, with a null where a cell is missing."""
        used = set(self.choice.used)
        places = [
            index
            for index, column in enumerate(self.table.copied_columns())
            if index not in used and index not in self.table.vectors
            if column.role in (CATEGORY, "text", "the class")
            or (column.role is None and column.words and not column.is_numeric)
        ]
        texts = (_kept(text, self.kept).combine_chunks() for text in read_texts(self.table, places, required=False))
        return {self.table.columns[index].name: text for index, text in zip(places, texts, strict=True)}

    def row_numbers(self) -> Array:
        """The number of each row in an editor or a spreadsheet. It reads the file again."""
        with self.table.read_again() as batches:
            numbers = np.concatenate([batch.row_numbers for batch in batches])
        return numbers if self.kept is None else numbers[self.kept]


def dataset_of(table: Table, choice: ColumnChoice, selection: Selection, earlier: Dataset | None = None) -> Dataset:
    """If other columns of the table were chosen `earlier`, the rows stay the same."""
    among = None if earlier is None else earlier.kept
    problems = Problems(table, choice, selection)
    numeric = choice.numeric
    weighted = [] if choice.weights is None else [choice.weights]
    problems.check_cells([*numeric, *weighted])
    texts = dict(zip(choice.categories, read_texts(table, choice.categories), strict=True))

    fills = selection.keep_missing and not selection.drop_missing
    counts, complete = _gaps(table, weighted if fills else [*numeric, *weighted], {} if fills else texts, among)
    kept = among
    if complete is not None and selection.drop_missing and complete.any():
        kept = complete
    elif complete is not None:
        first = table.describe_place(int(np.argmax(~complete if among is None else among & ~complete)))
        problems.add_missing(counts, first if complete.any() else None, is_late=earlier is not None)
    refuse_totals(table, [index for index in numeric if table.columns[index].bad is None])
    problems.refuse()

    needs_preparing = bool(choice.categories) or selection.keep_missing
    points = _frame(table, choice, kept, texts) if needs_preparing else table.numbers(numeric, kept)
    weights = table.numbers(weighted, kept)[:, 0] if weighted else None
    if weights is not None and weights.min() < 0:
        row = table.describe_place(int(weights.argmin()), kept)
        raise ValueError(f"{row}, column {table.columns[weighted[0]].name!r}: a weight cannot be negative.")
    return Dataset(table, choice, selection, kept, points, weights)


def refuse_zero_rows(data: Dataset) -> None:
    """For the cosine metric. The engine would refuse them too, but knows no row by its number in the file."""
    if isinstance(data.points, pa.Table):  # its rows are yet to be prepared
        return
    if isinstance(data.points, np.ndarray):
        filled = np.concatenate([block.any(axis=1) for block in slices(data.points)])
    else:
        filled = abs(data.points).sum(axis=1) > 0
    if not filled.all():
        row = data.table.describe_place(int(filled.argmin()), data.kept)
        raise ValueError(f"{row} is all zeros, so it has no direction for the cosine metric; remove it.")


def _gaps(
    table: Table, numeric: Sequence[int], texts: dict[int, pa.ChunkedArray], among: Array | None
) -> tuple[dict[int, int], Array | None]:
    """How many values each column lacks, and a mask of the rows that lack none, or None if all are complete."""
    gapped = [index for index in numeric if table.columns[index].missing and table.columns[index].bad is None]
    counts = {index: table.columns[index].missing for index in gapped}
    counts |= {index: text.null_count for index, text in texts.items() if text.null_count}
    if not counts:
        return counts, None
    complete = np.ones(len(table), bool)
    if gapped:
        complete &= np.concatenate([~np.isnan(block).any(axis=1) for block in slices(table.numbers(gapped))])
    for text in texts.values():
        complete &= to_numpy(text.is_valid().combine_chunks())
    if among is None:
        return counts, complete
    return counts, None if complete[among].all() else complete & among


def _frame(table: Table, choice: ColumnChoice, kept: Array | None, texts: dict[int, pa.ChunkedArray]) -> pa.Table:
    arrays = {index: _kept(text, kept) for index, text in texts.items()}
    if numeric := choice.numeric:
        check_memory(8 * len(table) * len(numeric), "A frame of the file", "use fewer rows or columns")
        numbers = _dense(table.numbers(numeric, kept))
        by_column = np.empty(numbers.shape[::-1], np.promote_types(numbers.dtype, np.float32))
        start = 0
        for block in slices(numbers):
            by_column[:, start : start + len(block)] = block.T
            start += len(block)
        arrays |= zip(numeric, map(from_floats, by_column), strict=True)
    names = [table.columns[index].name for index in choice.used]
    return pa.Table.from_arrays([arrays[index] for index in choice.used], names)


def _kept(text: pa.ChunkedArray, kept: Array | None) -> pa.ChunkedArray:
    return text if kept is None else text.filter(from_numpy(kept))


def _dense(points: Any) -> Any:
    return points.toarray() if hasattr(points, "toarray") else points

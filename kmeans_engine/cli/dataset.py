"""A table's chosen columns as points, refusing what would be clustered wrongly."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from kmeans_engine.cli.columns import ColumnChoice
from kmeans_engine.cli.terminal import listing
from kmeans_engine.rows.sources import slices
from kmeans_engine.runtime.types import Array
from kmeans_engine.tables.cell_table import CellTable
from kmeans_engine.tables.column import Column, as_text
from kmeans_engine.tables.spelling import is_number_like
from kmeans_engine.tables.table import Table

_TOTAL = re.compile(r"(grand |sub)?(totals?|sum|summe|gesamt|mean|average):?", re.IGNORECASE)


@dataclass(frozen=True)
class Dataset:
    """What is clustered. `kept` is a mask of the table's rows that are in `points`, or None if all are."""

    table: Table
    choice: ColumnChoice
    kept: Array | None
    points: Any
    weights: Array | None

    @property
    def names(self) -> list[str]:
        return [self.table.columns[index].name for index in self.choice.used]

    @property
    def rows(self) -> int:
        return int(self.points.shape[0])

    def summary(self) -> dict[str, Any]:
        dropped = len(self.table) - self.rows
        return {"columns": self.names, "left_out": self.choice.left_out, "rows": self.rows, "dropped_rows": dropped}


def dataset_of(table: Table, choice: ColumnChoice, drop_missing: bool) -> Dataset:
    needed = [*choice.used, *([] if choice.weights is None else [choice.weights])]
    for index in needed:
        _check_cells(table.columns[index])
    _refuse_totals(table)
    kept = _complete_rows(table, needed, drop_missing)
    weights = None if choice.weights is None else _weights(table, choice.weights, kept)
    return Dataset(table, choice, kept, table.numbers(choice.used, kept), weights)


def _check_cells(column: Column) -> None:
    if column.bad is not None:
        row, text = column.bad
        remedy = "Correct the cell, or leave the column out with --exclude."
        if is_number_like(text) and re.fullmatch(r"[-+0-9 ]*[.,][0-9., ]*", text):
            remedy = "Correct the cell, or name the file's decimal mark with --decimal '.' or --decimal ','."
        elif not is_number_like(text):
            remedy += " If the row is not data, remove it, or pass --header or --skip-rows."
        raise ValueError(f"Row {row:,}, column {column.name!r}: {text[:60]!r} is not a finite number. {remedy}")
    if column.doubt is not None and column.is_ambiguous:
        row, text = column.doubt
        raise ValueError(
            f"Row {row:,}, column {column.name!r}: {text!r} may be {text.replace(',', '.')} or "
            f"{re.sub('[.,]', '', text)}. Name the file's decimal mark with --decimal '.' or --decimal ','."
        )


def _refuse_totals(table: Table) -> None:
    """Refuse a last row with a word such as Total, unless rows just above it have the same word."""
    if not isinstance(table, CellTable):
        return
    last = table.last_batch
    for index, column in enumerate(table.columns):
        if not column.words:
            continue
        texts = as_text(last.columns[index]).to_pylist()
        word = texts[-1].strip()
        if _TOTAL.fullmatch(word) and texts.count(texts[-1]) == 1:
            raise ValueError(
                f"Row {last.row_numbers[-1]:,} is marked {word!r}, so it seems to sum up the others. "
                "Remove it, or if it is data, rename it."
            )


def _complete_rows(table: Table, needed: Sequence[int], drop_missing: bool) -> Array | None:
    gapped = [index for index in needed if table.columns[index].missing]
    if not gapped:
        return None
    counts = listing([f"{table.columns[index].missing:,} in {table.columns[index].name!r}" for index in gapped])
    if not drop_missing:
        raise ValueError(
            f"Values are missing: {counts}. Pass --drop-missing to leave those rows without a cluster, "
            "or --exclude to leave out a column."
        )
    kept: Array = np.concatenate([~np.isnan(block).any(axis=1) for block in slices(table.numbers(gapped))])
    if not kept.any():
        raise ValueError(f"Every row has a missing value: {counts}. Leave out a column with --exclude.")
    return kept


def _weights(table: Table, index: int, kept: Array | None) -> Array:
    weights: Array = table.numbers([index], kept)[:, 0]
    if weights.min() < 0:
        row = _row_number(table, kept, int(weights.argmin()))
        raise ValueError(f"Row {row:,}, column {table.columns[index].name!r}: a weight cannot be negative.")
    return weights


def refuse_zero_rows(data: Dataset) -> None:
    """For the cosine metric. The engine would refuse them too, but knows no row by its number in the file."""
    if isinstance(data.points, np.ndarray):
        filled = np.concatenate([block.any(axis=1) for block in slices(data.points)])
    else:
        filled = abs(data.points).sum(axis=1) > 0
    if not filled.all():
        row = _row_number(data.table, data.kept, int(filled.argmin()))
        raise ValueError(f"Row {row:,} is all zeros, so it has no direction for the cosine metric; remove it.")


def _row_number(table: Table, kept: Array | None, place: int) -> int:
    numbers = np.concatenate([batch.row_numbers for batch in table.batches()])
    return int((numbers if kept is None else numbers[kept])[place])

"""Choosing a table's columns and rows, and refusing what would be clustered wrongly."""

import difflib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from kmeans_engine.rows.sources import slices
from kmeans_engine.runtime.types import Array
from kmeans_engine.tables.column import Column, as_text
from kmeans_engine.tables.request import Selection
from kmeans_engine.tables.spelling import is_number_like
from kmeans_engine.tables.table import CellTable, Table

_MOST_LISTED = 40
_TOTAL = re.compile(r"(grand |sub)?(totals?|sum|summe|gesamt|mean|average):?", re.IGNORECASE)


class ColumnChoice(NamedTuple):
    """The places of the points' columns and of the weights, and why each other column is left out."""

    used: Sequence[int]
    weights: int | None
    left_out: dict[str, str]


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


def choose_columns(table: Table, selection: Selection) -> ColumnChoice:
    weights = None if selection.weights is None else _find(table, selection.weights)
    reasons = dict.fromkeys(_find_all(table, selection.exclude), "excluded")
    if weights is not None:
        reasons[weights] = "the weights"
    if selection.columns:
        used = [index for index in _find_all(table, selection.columns) if index not in reasons]
        reasons = dict.fromkeys(set(range(len(table.columns))) - set(used), "not asked for") | reasons
    else:
        reasons = _unsuitable(table, reasons)
        used = [index for index in range(len(table.columns)) if index not in reasons]
    left_out = {table.columns[index].name: reasons[index] for index in sorted(reasons)}
    if not used:
        listed = listing([f"{name} ({reason})" for name, reason in left_out.items()])
        raise ValueError(f"No column is left to cluster: {listed}. Name some with --columns.")
    return ColumnChoice(used, weights, left_out)


def dataset_of(table: Table, choice: ColumnChoice, drop_missing: bool) -> Dataset:
    needed = [*choice.used, *([] if choice.weights is None else [choice.weights])]
    for index in needed:
        _check_cells(table.columns[index])
    _refuse_totals(table)
    kept = _complete_rows(table, needed, drop_missing)
    weights = None if choice.weights is None else _weights(table, choice.weights, kept)
    return Dataset(table, choice, kept, table.numbers(choice.used, kept), weights)


def _find_all(table: Table, entries: Sequence[str]) -> list[int]:
    places = {column.name: index for index, column in enumerate(table.columns)}
    names = [name for entry in entries for name in ([entry] if entry in places else entry.split(","))]
    return list(dict.fromkeys(places[name] if name in places else _find(table, name) for name in names))


def _find(table: Table, name: str) -> int:
    names = [column.name for column in table.columns]
    if name.strip() in names:
        return names.index(name.strip())
    close = difflib.get_close_matches(name, names, 1)
    hint = f"Did you mean {close[0]!r}?" if close else f"It has {listing(names)}."
    raise ValueError(f"The file has no column {name!r}. {hint}")


def listing(names: Sequence[str]) -> str:
    return ", ".join(names if len(names) <= _MOST_LISTED else [*names[:3], f"{len(names) - 4:,} more", names[-1]])


def _unsuitable(table: Table, given: dict[int, str]) -> dict[int, str]:
    """`given`, and why each further column is left out. A counter stays if nothing else would."""
    reasons, counters = dict(given), {}
    for index, column in enumerate(table.columns):
        if index in given:
            continue
        if column.role:
            reasons[index] = column.role
        elif not column.is_numeric:
            reasons[index] = "text" if column.words else "empty"
        elif column.is_id:
            reasons[index] = "an id"
        elif column.whole and re.fullmatch(r"cluster( \([0-9]+\))?", column.name):
            reasons[index] = "an earlier clustering"
        elif column.is_counter:
            counters[index] = "a row counter"
    return reasons | counters if len(reasons) + len(counters) < len(table.columns) else reasons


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
    if isinstance(table, CellTable):
        for column, cells in zip(table.columns, table.last_batch.cells, strict=True):
            text = as_text(cells).to_pylist() if column.words else [""]
            if _TOTAL.fullmatch(label := text[-1].strip()) and text.count(text[-1]) == 1:
                raise ValueError(
                    f"Row {table.last_batch.rows[-1]:,} is marked {label!r}, so it seems to sum up the others. "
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
    numbers = np.concatenate([batch.rows for batch in table.batches()])
    return int((numbers if kept is None else numbers[kept])[place])

"""Noticing a row at the end, or the first one, that sums up the others."""

import re
from collections.abc import Sequence

import numpy as np

from kmeans_engine.rows.sources import slices
from kmeans_engine.runtime.types import Array
from kmeans_engine.tables.arrow import as_text
from kmeans_engine.tables.cell_table import CellTable
from kmeans_engine.tables.table import Table

_TOTAL = (
    "totals?|total[et]|totaal|total (général|general|geral)|sum|summ[ae]|somm[ae]|s[ou]ma|(ins)?gesamt(summe|ergebnis)?"
    "|razem|celkem|toplam|yhteensä|összesen|jumlah|итого?|всего|合计|总计|合計|総計|합계"
)
_SUMMARY = re.compile(
    rf"(grand |sub-?|overall )?(?:(?P<total>{_TOTAL}|all|overall)"
    r"|mean|averages?|avg\.?|mittelwert|durchschnitt|moyenne|promedio):?",
    re.IGNORECASE,
)
_MENTIONS_TOTAL = re.compile(rf"\b(sub)?({_TOTAL}|ergebnis)\b", re.IGNORECASE)
_FEWEST_ADDED_ROWS = 3
_LAST_ROWS = 5
_ROWS_ABOVE = 1000
_SUM_TOLERANCE = 0.01
_MEAN_TOLERANCE = 0.05
"""As a share of the column's range. It allows for a weighted mean."""
_FAR_BEYOND = 1.5
"""A total this many times the largest value need not add up: rows may be hidden, or subtotals counted."""


def refuse_totals(table: Table, places: Sequence[int]) -> None:
    """A word such as Total is not enough, since it may be a name. The numbers in these columns must bear it out."""
    if not isinstance(table, CellTable) or not places:
        return
    endings = _endings(table)
    _refuse_marked_rows(table, places, _marked_rows(endings))
    _refuse_exact_sum(table, places, endings)
    _refuse_leading_sum(table, places)


def _refuse_marked_rows(table: CellTable, places: Sequence[int], marked: dict[int, re.Match[str]]) -> None:
    if not marked or len(marked) == len(table):
        return
    values = table.numbers(places)
    ending = np.array(values[-_LAST_ROWS:], np.float64)
    unmarked = [row for row in range(-len(ending), 0) if row not in marked]
    others = _Others([*slices(values[: -len(ending)]), ending[unmarked]])
    row_numbers = np.concatenate([batch.row_numbers for batch in table.last_batches])
    for row, match in sorted(marked.items()):
        if others.have_mean(ending[row]) or (match["total"] and others.have_sum(ending[row])):
            raise ValueError(
                f"{table.describe_row(int(row_numbers[row]))} is marked {match[0]!r}, and its "
                "numbers sum up the others. Remove it, or if it is data, rename it."
            )


def _refuse_exact_sum(table: CellTable, places: Sequence[int], endings: Sequence[list[str]]) -> None:
    """A last row such as `North Total`, or the only one without a name, must be the very sum of rows above it."""
    is_named = any(_MENTIONS_TOTAL.search(texts[-1]) for texts in endings)
    is_nameless = any(not texts[-1].strip() and all(texts[:-1]) for texts in endings)
    if not (is_named or is_nameless) or len(table) <= _FEWEST_ADDED_ROWS:
        return
    values = table.numbers(places)
    sums = _Others(list(slices(values[:-1]))).sums
    if is_named:  # it may be that of the last group alone
        sums = np.vstack([sums, np.nancumsum(values[-_ROWS_ABOVE:-1][::-1], axis=0, dtype=np.float64)[1:]])
    if _is_among(values[-1], sums):
        raise ValueError(
            f"{table.describe_row(int(table.last_batches[-1].row_numbers[-1]))} is the sum of rows above it. "
            "Remove it and any other totals, or if it is data, rename it."
        )


def _refuse_leading_sum(table: CellTable, places: Sequence[int]) -> None:
    """Official statistics and web reports put the total first."""
    first = table.first_batch
    labels = [as_text(first.columns[index][:1])[0].as_py() for index in _worded(table) if index < len(first.columns)]
    if len(table) > _FEWEST_ADDED_ROWS and any(map(_MENTIONS_TOTAL.search, labels)):
        values = table.numbers(places)
        if _is_among(values[0], _Others(list(slices(values[1:]))).sums):
            raise ValueError(
                f"{table.describe_row(int(first.row_numbers[0]))} is the sum of the rows below it. "
                "Remove it, or if it is data, rename it."
            )


def _is_among(row: Array, sums: Array) -> bool:
    """Whether the row equals one of these rows of sums, in most of its columns that are not zero."""
    row = np.nan_to_num(row)
    equal = np.isclose(sums, row, rtol=1e-6, atol=0) & (row != 0)
    return bool(np.any(2 * equal.sum(axis=-1) > np.count_nonzero(row)))


def _worded(table: Table) -> list[int]:
    return [index for index, column in enumerate(table.copied_columns()) if column.words and index not in table.vectors]


def _endings(table: CellTable) -> list[list[str]]:
    """The last cells of each column that has words."""
    return [
        [
            text
            for batch in table.last_batches
            if index < len(batch.columns)
            for text in as_text(batch.columns[index][-_ROWS_ABOVE:]).to_pylist()
        ]
        for index in _worded(table)
    ]


def _marked_rows(endings: Sequence[list[str]]) -> dict[int, re.Match[str]]:
    """Those of the last rows, counted back from -1, with a summary's word that the rows above do not repeat."""
    marked = {}
    for texts in endings:
        for row in range(-min(_LAST_ROWS, len(texts)), 0):
            if (match := _SUMMARY.fullmatch(texts[row].strip())) and texts.count(texts[row]) == 1:
                marked[row] = match
    return marked


class _Others:
    """Each column's sum, mean and range over some blocks of rows. NaN is missing."""

    def __init__(self, blocks: Sequence[Array]) -> None:
        blocks = [block for block in blocks if len(block)]
        counts = sum(np.isfinite(block).sum(axis=0) for block in blocks)
        self.sums: Array = np.sum([np.nansum(block, axis=0, dtype=np.float64) for block in blocks], axis=0)
        self._means = self.sums / np.maximum(counts, 1)
        self._lowest = np.fmin.reduce([np.fmin.reduce(block) for block in blocks])
        self._highest = np.fmax.reduce([np.fmax.reduce(block) for block in blocks])

    def have_mean(self, row: Array) -> bool:
        near = np.abs(row - self._means) <= _MEAN_TOLERANCE * (self._highest - self._lowest) + _rounding(row)
        return bool(near.any() and 2 * near.sum() > np.isfinite(row).sum())

    def have_sum(self, row: Array) -> bool:
        """A row of totals has averages for the columns that cannot be added, such as rates."""
        adds_up = np.abs(row - self.sums) <= _SUM_TOLERANCE * np.abs(self.sums) + _rounding(row)
        is_outside = (row < self._lowest) | (row > self._highest)
        is_far = np.abs(row) > _FAR_BEYOND * np.fmax(-self._lowest, self._highest)
        return bool(is_far.any() or (adds_up.any() and not (is_outside & ~adds_up).any()))


def _rounding(row: Array) -> Array:
    return np.where(row == np.floor(row), 0.5, 0.0)

"""Noticing rows that sum up others. A word such as Total is not enough, since it may be a name."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

import numpy as np

from kmeans_engine.rows.sources import slices
from kmeans_engine.runtime.types import Array
from kmeans_engine.tables.arrow import as_text, matching
from kmeans_engine.tables.batch import Batch
from kmeans_engine.tables.column import Cell
from kmeans_engine.tables.table import Table, kept_rows
from kmeans_engine.tables.wording import listing

_TOTAL = (
    "totals?|total[et]|totaal|total (général|general|geral)|sum|summ[ae]|somm[ae]|s[ou]ma|(ins)?gesamt(summe|ergebnis)?"
    "|razem|celkem|toplam|yhteensä|összesen|jumlah|итого?|всего|合计|总计|合計|総計|합계"
)
_SUMMARY = (
    rf"(grand |sub-?|overall )?(?:(?P<total>{_TOTAL}|all|overall)"
    r"|mean|averages?|avg\.?|mittelwert|durchschnitt|moyenne|promedio):?"
)
_MENTION = rf"(.{{0,40}}[ (_-])?(sub|zwischen)?({_TOTAL}|ergebnis|小计|小計)([ :)_-].{{0,40}})?"
"""Such as `North Total` and `Total (4 shops)`."""
_MARK = rf"(?i)^\s*({_SUMMARY}|{_MENTION})\s*$"

_MOST_MARKED_COLUMNS = 10
_MOST_MARKS = 100  # from each end of a batch's column
_FEWEST_ROWS = 4
_LAST_ROWS = 5
_LONGEST_RUN = 1000
_SUM_TOLERANCE = 0.01
_MEAN_TOLERANCE = 0.05
"""As a share of the column's range. It allows for a weighted mean."""
_FAR_BEYOND = 1.5
"""A total this many times the largest value need not add up: rows may be hidden, or subtotals counted."""


def marks_in(table: Table, batch: Batch, start: int) -> dict[int, Cell]:
    """The cells with a word such as Total, and a last one that is the only empty one, by the place of their row.

    The batch has been tallied, and its first row has the place `start`.
    """
    worded = (index for index, column in enumerate(table.columns) if column.words and index not in table.vectors)
    marks: dict[int, Cell] = {}
    for index in islice(worded, _MOST_MARKED_COLUMNS):
        cells = as_text(batch.columns[index])
        found = np.flatnonzero(matching(cells, _MARK)).tolist()
        if table.columns[index].missing == 1 and not cells[-1].as_py().strip():
            marks.setdefault(start + len(cells) - 1, Cell(int(batch.row_numbers[-1]), ""))
        for place in {*found[:_MOST_MARKS], *found[-_MOST_MARKS:]}:
            marks[start + place] = Cell(int(batch.row_numbers[place]), cells[place].as_py().strip())
    return marks


def refuse_totals(table: Table, places: Sequence[int]) -> None:
    """Stop at rows whose numbers, in these columns, bear out that they are totals."""
    if not places or not table.marks or len(table.marks) == len(table):
        return
    values = table.numbers(places)
    with np.errstate(over="ignore", invalid="ignore"):
        _refuse_last_summaries(table, values)
        if len(table) >= _FEWEST_ROWS:
            _refuse_exact_sums(table, values)


def _refuse_exact_sums(table: Table, values: Array) -> None:
    if rows := list(_exact_sums(table, values)):
        others = f", and so are these: {listing([str(cell.row) for cell in rows[1:]])}" if rows[1:] else ""
        raise ValueError(
            f"{table.describe_row(rows[0].row)} is marked {rows[0].text!r}, and is the sum of other rows{others}. "
            "Remove it and any other totals, or if it is data, rename it."
        )
    last = table.marks.get(len(table) - 1)
    if last and not last.text and _is_among(values[-1], _sums(values[:-1])):
        raise ValueError(
            f"{table.describe_row(last.row)} is the sum of the rows above it. "
            "Remove it, or if it is data, fill in its name."
        )


def _refuse_last_summaries(table: Table, values: Array) -> None:
    """One of the last rows, with a summary's word that no other row has, need only come near the sum or the mean."""
    counts = Counter(cell.text for cell in table.marks.values())
    summaries = {
        place: match
        for place, cell in sorted(table.marks.items())
        if place >= len(table) - _LAST_ROWS and counts[cell.text] == 1
        if (match := re.fullmatch(_SUMMARY, cell.text, re.IGNORECASE))
    }
    if not summaries:
        return
    is_other = np.ones(len(values), bool)
    is_other[list(summaries)] = False
    others = _Others(kept_rows(slices(values), is_other), values.shape[1])
    for place, match in summaries.items():
        if others.have_mean(values[place]) or (match["total"] and others.have_sum(values[place])):
            raise ValueError(
                f"{table.describe_row(table.marks[place].row)} is marked {match[0]!r}, and its "
                "numbers sum up the others. Remove it and any other totals, or if it is data, rename it."
            )


def _exact_sums(table: Table, values: Array) -> Iterator[Cell]:
    """The marks of rows that are the very sum of the group above them, of the group below, or of all unmarked rows.

    A group reaches to the next mark. Where several columns agree, which is seldom chance, it may also be shorter.
    """
    places = sorted(place for place, cell in table.marks.items() if re.fullmatch(_MENTION, cell.text, re.IGNORECASE))
    groups = [values[start + 1 : end] for start, end in zip([-1, *places], [*places, len(values)], strict=True)]
    sums = [_sums(group) for group in groups]
    whole = np.sum(sums, axis=0)
    for number, place in enumerate(places):
        row = values[place]
        beside = [sums[side] for side in (number, number + 1) if len(groups[side]) > 1]
        runs = np.nancumsum(groups[number][-_LONGEST_RUN:][::-1], axis=0, dtype=np.float64)[1:]
        if any(_is_among(row, own) for own in (whole, *beside)) or _is_among(row, runs, fewest=2):
            yield table.marks[place]


def _sums(rows: Array) -> Array:
    sums = np.zeros(rows.shape[1])
    for block in slices(rows):
        sums += np.nansum(block, axis=0, dtype=np.float64)
    return sums


def _is_among(row: Array, sums: Array, fewest: int = 1) -> bool:
    """Whether the row equals one of these rows of sums, in most of its columns that are not zero, and `fewest`."""
    row = np.nan_to_num(row)
    equal = (np.isclose(sums, row, rtol=1e-6, atol=0) & (row != 0)).sum(axis=-1)
    return bool(np.any((2 * equal > np.count_nonzero(row)) & (equal >= fewest)))


class _Others:
    """Each column's sum, mean and range over some blocks of rows. NaN is missing."""

    def __init__(self, blocks: Iterable[Array], width: int) -> None:
        counts = np.zeros(width)
        self._sums = np.zeros(width)
        self._lowest = self._highest = np.full(width, np.nan)
        for block in filter(len, blocks):
            counts += np.isfinite(block).sum(axis=0)
            self._sums += _sums(block)
            self._lowest = np.fmin(self._lowest, np.fmin.reduce(block))
            self._highest = np.fmax(self._highest, np.fmax.reduce(block))
        self._means = self._sums / np.maximum(counts, 1)

    def have_mean(self, row: Array) -> bool:
        near = np.abs(row - self._means) <= _MEAN_TOLERANCE * (self._highest - self._lowest) + _rounding(row)
        return bool(near.any() and 2 * near.sum() > np.isfinite(row).sum())

    def have_sum(self, row: Array) -> bool:
        """A row of totals has averages for the columns that cannot be added, such as rates."""
        adds_up = np.abs(row - self._sums) <= _SUM_TOLERANCE * np.abs(self._sums) + _rounding(row)
        is_outside = (row < self._lowest) | (row > self._highest)
        is_far = np.abs(row) > _FAR_BEYOND * np.fmax(-self._lowest, self._highest)
        return bool(is_far.any() or (adds_up.any() and not (is_outside & ~adds_up).any()))


def _rounding(row: Array) -> Array:
    return np.where(row == np.floor(row), 0.5, 0.0)

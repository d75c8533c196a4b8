"""Reading one column's cells as numbers, and what that shows about the column."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kmeans_engine.runtime.types import Array
from kmeans_engine.tables import spelling
from kmeans_engine.tables.amounts import PERCENT, Amounts, customary_decimal, split_amounts
from kmeans_engine.tables.arrow import as_text, from_numpy, is_number, matching, may_contain, to_floats, to_numpy

_FEWEST_COUNTER_ROWS = 5
_LEAST_SHARE_OF_STEPS = 0.8
_CELLS_IN_A_GLANCE = 16

FIRST_INEXACT_INTEGER = 2**53
"""From here on, float64 does not hold every whole number."""


class Cell(NamedTuple):
    row: int
    text: str

    @classmethod
    def first(cls, found: Array, cells: pa.Array, row_numbers: Array) -> "Cell":
        """The first of the cells in the mask `found`."""
        place = int(found.argmax())
        return cls(int(row_numbers[place]), cells[place].as_py())


@dataclass(slots=True)
class Column:
    """A column's tally over the rows read so far.

    Attributes:
        header: Its name as the file has it, or None if the file has no header.
        role: What the format says that it is, if not a coordinate.
        vector: The name of the column of vectors that it is a part of, if any.
        decimal: Its decimal mark, as given or as its cells suggest.
        grouped: Whether the other mark is known to stand between thousands.
        doubt: A cell such as 1,234, if no cell of the column shows how to read it.
        trusted: Whether the rest of the file settles that doubt in favour of `decimal`.
        unit: Its currency, or the percent sign.
        other_unit: The first cell that is in another unit.
        rows: How many cells have been read.
        numbers: How many are, or are meant as, numbers.
        words: How many others are not missing.
        bad: The first cell that is neither missing nor a finite number.
        whole: Whether all its numbers are whole.
        is_code: Whether some would lose digits as numbers: a leading zero, or more than float64 holds.
        steps: How many rows hold one more than the row before.
        last: The value in the last row read, while all are whole.
    """

    name: str
    header: str | None
    role: str | None = None
    vector: str | None = None
    decimal: str | None = None
    grouped: bool = False
    doubt: Cell | None = None
    trusted: bool = False
    unit: str | None = None
    other_unit: Cell | None = None
    rows: int = 0
    numbers: int = 0
    words: int = 0
    bad: Cell | None = None
    whole: bool = True
    is_code: bool = False
    steps: int = 0
    last: float = np.nan

    @property
    def missing(self) -> int:
        return self.rows - self.numbers - self.words

    @property
    def is_numeric(self) -> bool:
        return self.numbers >= max(1, self.words)

    @property
    def is_ambiguous(self) -> bool:
        return self.doubt is not None and not self.trusted

    @property
    def is_money(self) -> bool:
        return self.unit not in (None, PERCENT)

    @property
    def is_counter(self) -> bool:
        """Whether it counts up by one. Under a header, it may now and then skip or start again."""
        wanted = (self.rows - 1) * (1 if self.header is None else _LEAST_SHARE_OF_STEPS)
        return self.whole and self.rows >= _FEWEST_COUNTER_ROWS and self.steps >= wanted

    def read(self, cells: pa.Array, row_numbers: Array) -> Array:
        """The next cells as floats, with NaN where there is no number. `row_numbers` is for messages."""
        if not is_number(cells.type):
            return self._read_text(as_text(cells), row_numbers)
        values = to_floats(cells)
        count_columns([self], values[:, None], row_numbers)
        return values

    def is_likely_plain(self, cells: pa.Array) -> bool:
        """Whether these are text cells in which to expect only plain numbers, by all earlier ones or by a glance."""
        if cells.type != pa.string() or cells.null_count or self.unit:
            return False
        return self.numbers == self.rows if self.rows else starts_with_numbers(cells)

    def _read_text(self, cells: pa.Array, row_numbers: Array) -> Array:
        plain = None if self.unit else read_plain([self], [cells], row_numbers)
        return self._read_untidy(cells, row_numbers) if plain is None else plain[0]

    def _note_decimal(self, cells: pa.Array, row_numbers: Array) -> None:
        """For plain numbers, with no other mark than the one that this column expects."""
        decimal = self.decimal or "."
        if (self.decimal is None or self.doubt) and may_contain(cells, decimal):
            glance = cells[:_CELLS_IN_A_GLANCE].to_pylist()
            if any(decimal in cell and not re.match(spelling.EITHER_WAY, cell) for cell in glance):
                self.decimal = decimal  # the usual case, and far quicker than a vote
                self.doubt = None
            else:
                self._choose_decimal(cells, cells, row_numbers)

    def _read_untidy(self, given: pa.Array, row_numbers: Array) -> Array:
        """Judge each distinct cell by its spelling."""
        encoded = given.dictionary_encode()
        cells = _tidied(encoded.dictionary)
        places = to_numpy(encoded.indices)
        number_like = matching(cells, "[0-9-]|\u2013|\u2014|(?i:inf)")  # the full pattern is slow to compile
        if number_like.any():
            number_like = matching(cells, spelling.NUMBER_LIKE) & ~matching(cells, spelling.SERIAL_CODE)
        values = np.full(len(cells), np.nan)
        if number_like.any():
            amounts = split_amounts(cells, number_like)
            self.unit = self.unit or next(filter(None, amounts.units), None)
            self.grouped |= self.is_money
            if self.decimal is None or self.doubt:
                self._choose_decimal(amounts.bare.take(encoded.indices), cells.take(encoded.indices), row_numbers)
            self._convert(amounts, values)
            if self.unit and self.other_unit is None and (others := self._in_other_units(amounts, values)).any():
                self.other_unit = Cell.first(others[places], given, row_numbers)
        bad = (np.isnan(values) & ~matching(cells, spelling.MISSING))[places]
        values = values[places]
        if self.bad is None and bad.any():
            self.bad = Cell.first(bad, given, row_numbers)
        unreadable = int(np.count_nonzero(bad & number_like[places]))
        self.numbers += unreadable
        self.words += int(np.count_nonzero(bad)) - unreadable
        count_columns([self], values[:, None], row_numbers)
        self._note_leading_zeros(values, given)
        return values

    def _in_other_units(self, amounts: Amounts, values: Array) -> Array:
        """A bare number may stand among amounts of money. Among percentages, 0.35 may, but 35 has lost its sign."""
        is_bare = amounts.units == ""
        return np.where(is_bare, (self.unit == PERCENT) & (np.abs(values) > 1), amounts.units != self.unit)

    def _note_leading_zeros(self, values: Array, cells: pa.Array) -> None:
        if self.whole and not self.is_code:
            self.is_code = bool((to_numpy(pc.starts_with(cells, "0")) & (values > 0)).any())

    def _convert(self, amounts: Amounts, out: Array) -> None:
        """Write the value of each cell that is a number under this column's marks. Leave the rest of `out` alone."""
        decimal = self.decimal or "."
        is_grouped = matching(amounts.bare, spelling.grouped(decimal))
        if is_grouped.any() and not self.grouped:
            is_grouped = is_grouped & ~matching(amounts.bare, spelling.EITHER_WAY)
        readable = matching(amounts.bare, spelling.plain(decimal)) | is_grouped
        digits = pc.replace_substring_regex(
            amounts.bare.filter(from_numpy(readable)), f"[{spelling.other_mark(decimal)}]|{spelling.SPACERS}", ""
        )
        digits = pc.replace_substring(digits, ",", ".")
        if self.unit == PERCENT:  # an exponent gives the nearest float to 0.123, which 12.3 / 100 does not
            hundredths = pc.replace_substring_regex(digits, "^.+$", r"\0e-2")
            digits = pc.if_else(from_numpy(amounts.units[readable] == PERCENT), hundredths, digits)
        out[readable] = to_numpy(digits.cast(pa.float64()))

    def _choose_decimal(self, cells: pa.Array, as_written: pa.Array, row_numbers: Array) -> None:
        """Take the mark of numbers such as 1,234.5 if there are any, and otherwise the commoner one.

        In money, a cell such as 1,234 has no vote. If there is no other, the currency's custom decides.
        The choice stands, since earlier rows were read by it. Cells that contradict it are bad cells.
        """
        unsure = matching(cells, spelling.EITHER_WAY)
        marked = {mark: to_numpy(pc.match_substring(cells, mark)) for mark in ".,"}
        plain = {mark: matching(cells, spelling.plain(mark)) & marked[mark] for mark in ".,"}
        grouped = {mark: matching(cells, spelling.grouped(mark)) & ~unsure for mark in ".,"}
        if self.decimal is None:
            voters = ~unsure if self.is_money else True
            votes = {mark: (grouped[mark].sum(), (plain[mark] & voters).sum()) for mark in ".,"}
            if unsure.any():
                self.doubt = Cell.first(unsure, as_written, row_numbers)
            if any(vote != (0, 0) for vote in votes.values()):
                self.decimal = max(votes, key=votes.__getitem__)
            elif self.doubt:
                self.decimal = customary_decimal(self.doubt.text)
            else:
                return
            self.grouped |= bool(grouped[self.decimal].any())
        if grouped[self.decimal].any() or (plain[self.decimal] & ~unsure).any():
            self.doubt = None


def read_plain(columns: Sequence[Column], texts: Sequence[pa.Array], row_numbers: Array) -> Array | None:
    """The next cells of columns with one decimal mark and no unit, as a row of floats for each.

    If any cell is not a plain number, the result is None and nothing is tallied.
    """
    plain = plain_floats(pa.concat_arrays(texts), columns[0].decimal or ".")
    if plain is None:
        return None
    by_column = plain.reshape(len(columns), -1)
    count_columns(columns, by_column.T, row_numbers)
    for column, cells, values in zip(columns, texts, by_column, strict=True):
        column._note_decimal(cells, row_numbers)
        column._note_leading_zeros(values, cells)
    return by_column


def count_columns(columns: Sequence[Column], values: Array, row_numbers: Array) -> None:
    """Tally the next rows of these columns, as a table of floats of which NaN is missing."""
    numbers = [len(values)] * len(columns)
    if not np.isfinite(values).all():
        numbers = np.count_nonzero(values == values, axis=0).tolist()
        infinite = np.isinf(values)
        for index in np.flatnonzero(infinite.any(axis=0)).tolist():
            row = infinite[:, index].argmax()
            columns[index].bad = columns[index].bad or Cell(int(row_numbers[row]), str(values[row, index]))
    for column, count in zip(columns, numbers, strict=True):
        column.rows += len(values)
        column.numbers += count

    places = [index for index, column in enumerate(columns) if column.whole]
    if places:
        _count_whole([columns[index] for index in places], values if len(places) == len(columns) else values[:, places])


def _count_whole(columns: Sequence[Column], values: Array) -> None:
    """For columns whose numbers have all been whole so far."""
    is_whole: Any = ~(np.floor(values) < values).any(axis=0)
    for column, whole in zip(columns, is_whole.tolist(), strict=True):
        column.whole = whole
    if not is_whole.any():
        return
    columns = [column for column in columns if column.whole]
    values = values[:, is_whole]
    with np.errstate(invalid="ignore", over="ignore"):
        steps = (np.diff(values, axis=0, prepend=[[column.last for column in columns]]) == 1).sum(axis=0)
    is_inexact: Any = (np.abs(values) >= FIRST_INEXACT_INTEGER).any(axis=0)
    tallies = zip(columns, is_inexact.tolist(), steps.tolist(), values[-1].tolist(), strict=True)
    for column, inexact, new_steps, last in tallies:
        column.is_code |= inexact
        column.steps += new_steps
        column.last = last


def settle_doubts(columns: Sequence[Column], usual_mark: str | None, separator: str) -> None:
    """Trust a cell such as 1.234 if its column was read by the file's only decimal mark.

    Where no column shows one, that is `usual_mark`, if the format has one. Money seldom has three decimals, so there
    only thousands are trusted: $1,234 always, and 1.234 € beside semicolons.
    """
    marks = {column.decimal for column in columns if column.is_numeric and not column.doubt} - {None}
    for column in columns:
        if column.doubt is None or column.decimal is None:
            continue
        if marks:
            column.trusted = marks == {column.decimal}
        elif column.is_money:
            has_thousands = spelling.other_mark(column.decimal) in column.doubt.text
            column.trusted = has_thousands and (column.decimal == "." or separator == ";")
        else:
            column.trusted = column.decimal == usual_mark


def starts_with_numbers(cells: pa.Array) -> bool:
    """Whether the first few text cells are plain numbers."""
    try:
        cells[:_CELLS_IN_A_GLANCE].cast(pa.float64())
    except pa.ArrowInvalid:
        return False
    return True


def _tidied(cells: pa.Array) -> pa.Array:
    for sign, plain in spelling.VARIANTS.items():
        if may_contain(cells, sign):
            cells = pc.replace_substring(cells, sign, plain)
    return pc.utf8_trim_whitespace(cells)


def plain_floats(cells: pa.Array, decimal: str) -> Array | None:
    """The cells as floats, if all are plain numbers with this decimal mark."""
    if decimal == ",":
        if may_contain(cells, "."):
            return None
        cells = pc.replace_substring(cells, ",", ".")
    if not starts_with_numbers(cells):  # fail early: a cast goes on, slowly, past its first failure
        return None
    try:
        return to_numpy(cells.cast(pa.float64()))
    except pa.ArrowInvalid:
        return None

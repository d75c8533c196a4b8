"""Reading one column's cells as numbers, and what that shows about the column."""

import re
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kmeans_engine.runtime.types import Array
from kmeans_engine.tables import spelling
from kmeans_engine.tables.arrow import matching, may_contain, to_numpy

_ID_NAME = re.compile(r"(?i:(.*[\W_])?id|id[\W_].*|#|index|unnamed: 0|__index_level_0__)|.*[a-z]I[dD]")
_FEWEST_COUNTER_ROWS = 5
_LEAST_SHARE_OF_STEPS = 0.8
_CELLS_IN_A_GLANCE = 16

FIRST_INEXACT_INTEGER = 2**53
"""From here on, float64 does not hold every whole number."""


class Cell(NamedTuple):
    row: int
    text: str


@dataclass(slots=True)
class Column:
    """A column's tally over the rows read so far.

    Attributes:
        header: Its name as the file has it, or None if the file has no header.
        role: What the format says that it is, if not a coordinate.
        decimal: Its decimal mark, as given or as its cells suggest.
        grouped: Whether the other mark is known to stand between thousands.
        doubt: A cell such as 1,234, if no cell of the column shows how to read it.
        trusted: Whether the rest of the file settles that doubt in favour of `decimal`.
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
    decimal: str | None = None
    grouped: bool = False
    doubt: Cell | None = None
    trusted: bool = False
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
    def is_id(self) -> bool:
        """Whether it holds whole numbers under a name such as `id`, or under none, as pandas and R write an index."""
        return self.whole and self.header is not None and bool(_ID_NAME.fullmatch(self.header.strip() or "index"))

    @property
    def is_counter(self) -> bool:
        """Whether it counts up by one. Under a header, it may now and then skip or start again."""
        wanted = (self.rows - 1) * (1 if self.header is None else _LEAST_SHARE_OF_STEPS)
        return self.whole and self.rows >= _FEWEST_COUNTER_ROWS and self.steps >= wanted

    def read(self, cells: pa.Array, row_numbers: Array) -> Array:
        """The next cells as floats, with NaN where there is no number. `row_numbers` is for messages."""
        kind = cells.type
        if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind):
            numbers = cells if kind == pa.float32() else cells.cast(pa.float64(), safe=False)
            values = numbers.to_numpy(zero_copy_only=False) if numbers.null_count else to_numpy(numbers)
            self.count(values, row_numbers)
        else:
            values = self._read_text(as_text(cells), row_numbers)
        return values

    def count(self, values: Array, row_numbers: Array) -> None:
        """Tally the next floats, of which NaN is missing."""
        self.rows += len(values)
        self.numbers += int(np.count_nonzero(values == values))
        if self.bad is None and (infinite := np.isinf(values)).any():
            self.bad = Cell(int(row_numbers[infinite.argmax()]), str(values[infinite.argmax()]))
        if self.whole:
            self.whole = not (np.floor(values) < values).any()
            self.is_code |= bool((np.abs(values) >= FIRST_INEXACT_INTEGER).any())
            with np.errstate(invalid="ignore", over="ignore"):
                self.steps += int(np.count_nonzero(np.diff(values, prepend=self.last) == 1))
            self.last = values[-1]

    def _read_text(self, cells: pa.Array, row_numbers: Array) -> Array:
        decimal = self.decimal or "."
        values = _as_floats(cells, decimal)
        if values is None:
            return self._read_untidy(cells, row_numbers)
        if (self.decimal is None or self.doubt) and may_contain(cells, decimal):
            glance = cells[:_CELLS_IN_A_GLANCE].to_pylist()
            if any(decimal in cell and not re.match(spelling.EITHER_WAY, cell) for cell in glance):
                self.decimal = decimal  # the usual case, and far quicker than a vote
                self.doubt = None
            else:
                self._choose_decimal(cells, row_numbers)
        self._count_text(values, cells, row_numbers)
        return values

    def _read_untidy(self, given: pa.Array, row_numbers: Array) -> Array:
        """Judge each distinct cell by its spelling."""
        encoded = given.dictionary_encode()
        cells = pc.replace_substring(pc.utf8_trim_whitespace(encoded.dictionary), "\u2212", "-")
        places = to_numpy(encoded.indices)
        number_like = matching(cells, spelling.NUMBER_LIKE)
        values = np.full(len(cells), np.nan)
        if number_like.any():
            if self.decimal is None or self.doubt:
                self._choose_decimal(cells.take(encoded.indices), row_numbers)
            self._convert(cells, values)
        bad = (np.isnan(values) & ~matching(cells, spelling.MISSING))[places]
        values = values[places]
        if self.bad is None and bad.any():
            self.bad = Cell(int(row_numbers[bad.argmax()]), given[int(bad.argmax())].as_py())
        unreadable = int(np.count_nonzero(bad & number_like[places]))
        self.numbers += unreadable
        self.words += int(np.count_nonzero(bad)) - unreadable
        self._count_text(values, given, row_numbers)
        return values

    def _count_text(self, values: Array, cells: pa.Array, row_numbers: Array) -> None:
        self.count(values, row_numbers)
        if self.whole and not self.is_code:
            self.is_code = bool((to_numpy(pc.starts_with(cells, "0")) & (values > 0)).any())

    def _convert(self, cells: pa.Array, out: Array) -> None:
        """Write the value of each cell that is a number under this column's marks. Leave the rest of `out` alone."""
        decimal = self.decimal or "."
        pattern = spelling.plain(decimal) + (f"|{spelling.grouped(decimal)}" if self.grouped else "")
        readable = pc.match_substring_regex(cells, pattern)
        digits = pc.replace_substring_regex(
            cells.filter(readable), f"[{spelling.other_mark(decimal)}]|{spelling.SPACERS}", ""
        )
        out[to_numpy(readable)] = to_numpy(pc.replace_substring(digits, ",", ".").cast(pa.float64()))

    def _choose_decimal(self, cells: pa.Array, row_numbers: Array) -> None:
        """Take the mark of numbers such as 1,234.5 if there are any, and otherwise the commoner one.

        The choice stands, since earlier rows were read by it. Cells that contradict it are bad cells.
        """
        unsure = matching(cells, spelling.EITHER_WAY)
        marked = {mark: to_numpy(pc.match_substring(cells, mark)) for mark in ".,"}
        plain = {mark: matching(cells, spelling.plain(mark)) & marked[mark] for mark in ".,"}
        grouped = {mark: matching(cells, spelling.grouped(mark)) & ~unsure for mark in ".,"}
        if self.decimal is None:
            votes = {mark: (grouped[mark].sum(), plain[mark].sum()) for mark in ".,"}
            if all(vote == (0, 0) for vote in votes.values()):
                return
            self.decimal = max(votes, key=votes.__getitem__)
            self.grouped = bool(grouped[self.decimal].any())
            if unsure.any():
                self.doubt = Cell(int(row_numbers[unsure.argmax()]), cells[int(unsure.argmax())].as_py())
        if self.grouped or (plain[self.decimal] & ~unsure).any():
            self.doubt = None


def as_text(cells: pa.Array) -> pa.Array:
    try:
        text = cells.cast(pa.string())
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):  # bytes, lists and records
        text = pa.repeat(f"<{cells.type}>", len(cells))
    return text.fill_null("") if text.null_count else text


def _as_floats(cells: pa.Array, decimal: str) -> Array | None:
    """The cells as floats, if all are plain numbers with this decimal mark."""
    if decimal == ",":
        if may_contain(cells, "."):
            return None
        cells = pc.replace_substring(cells, ",", ".")
    try:
        cells[:_CELLS_IN_A_GLANCE].cast(pa.float64())  # fail early: a cast goes on, slowly, past its first failure
        return to_numpy(cells.cast(pa.float64()))
    except pa.ArrowInvalid:
        return None

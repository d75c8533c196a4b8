"""Lines of text as rows of cells, and which separator cuts them best."""

import csv
import math
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from kmeans_engine.tables.layout import Row, usual_rows
from kmeans_engine.tables.spelling import is_missing, is_number_like

SEPARATORS = {"tab": "\t", "semicolon": ";", "comma": ",", "bar": "|", "space": " "}
_SPACE_AFTER_QUOTE = re.compile(r'(?<=") +(?=[\r\n]|$)')
_SAMPLE_CHARACTERS = 30_000


class Rows:
    """The rows in some lines, of which the first has this number. A quoted cell may span lines."""

    def __init__(self, lines: Iterable[str], separator: str, number: int) -> None:
        if separator == " ":
            lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
        tidy = (_SPACE_AFTER_QUOTE.sub("", line) if '" ' in line else line for line in lines)
        self._reader = csv.reader(tidy, delimiter=separator, skipinitialspace=True, strict=True)
        self._first = number

    @property
    def next_number(self) -> int:
        return self._first + self._reader.line_num

    def up_to(self, end: float) -> Iterator[Row]:
        """Those that are not empty and start before line `end`."""
        while (number := self.next_number) < end:
            try:
                cells = next(self._reader, None)
            except csv.Error:
                raise ValueError(
                    f"Row {number:,} has a quote that is not closed where its cell ends. Correct that row, "
                    "or if the file is cut up wrongly, pass --separator."
                ) from None
            if cells is None:
                return
            if any(map(str.strip, cells)):
                yield Row(number, cells)


def top_rows(lines: Iterable[str], separator: str, number: int = 1) -> Iterator[Row]:
    """The rows at the top of a file, without the line by which Excel names the separator."""
    rows = Rows(lines, separator, number).up_to(math.inf)
    return (row for row in rows if not re.fullmatch("sep=.?", "".join(row.cells)))


class _Merit(NamedTuple):
    """How well a separator cuts some lines into a table, the weightiest sign first."""

    has_numbers: bool = False
    only_numbers: bool = False
    has_header: bool = False
    digits: int = 0


def likeliest_separator(lines: list[str]) -> str:
    """The one of most merit, and in a tie the rarer in ordinary text. A single column gets a comma."""
    sample = lines[: max(12, len(lines) * _SAMPLE_CHARACTERS // max(1, sum(map(len, lines))))]
    merits = {mark: _merit(sample, mark) for mark in SEPARATORS.values() if any(mark in line for line in sample)}
    if merits.get("\t", _Merit()).has_numbers and not merits.get(" ", _Merit()).only_numbers:
        merits.pop(" ", None)
    return max((mark for mark in merits if merits[mark].has_numbers), key=merits.__getitem__, default=",")


def _merit(lines: list[str], separator: str) -> _Merit:
    head: list[Row] = []
    with suppress(ValueError):  # the last line may end inside a quote
        head.extend(top_rows(lines, separator))
    usual = usual_rows(head) if head else []
    if not usual or (width := len(usual[0].cells)) == 1:
        return _Merit()
    words = [[cell for cell in row.cells if not is_number_like(cell) and not is_missing(cell)] for row in usual]
    if separator == " " and all(re.search("[,;|]", "".join(some)) for some in words):
        return _Merit()
    digits = sum(sum(map(str.isdigit, cell)) for row in usual for cell in row.cells if is_number_like(cell))
    has_header = any(len(row.cells) == width for row in head if row.number < usual[0].number)
    return _Merit(digits > 0, not any(words), has_header, digits)

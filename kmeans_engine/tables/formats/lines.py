"""Lines of text as rows of cells, and which separator cuts them best."""

import importlib.util
import math
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

from kmeans_engine.tables.formats.comments import MARKER
from kmeans_engine.tables.formats.layout import HEAD_ROWS, MOST_HEAD_COMMENTS, usual_rows
from kmeans_engine.tables.formats.row import Row
from kmeans_engine.tables.read_options import SEPARATORS
from kmeans_engine.tables.spelling import holds_numbers, is_missing

_QUOTED_CELL = r'"(?:[^"]++|"")*+"?'
"""As far as its closing quote, or the end of the line."""
_QUOTED_CELL_OR_GAP = re.compile(rf"(?<![^ \t])({_QUOTED_CELL})|[ \t\r\n]+")
_ITEMS = r"[-+.0-9eE, \tnaifNAIF]++"
_LIST = rf"\[{_ITEMS}\]|\{{{_ITEMS}\}}|\((?=[^)]*?(?:, |\.)){_ITEMS}\)"
"""Numbers in brackets. A loss such as (12,50) is not among them."""
_COMMENT = re.compile(rf"\s*{MARKER}( [^0-9]*?[^\W\d]|\s*$)")
_SAMPLE_CHARACTERS = 30_000
_FEWEST_SAMPLE_LINES = 12
_SAMPLE_COLUMNS = 100
_LONG_LINE_CHARACTERS = 200_000
_MOST_LONG_LINES = 4


def _own_csv() -> Any:
    """A copy of the module behind `csv` that takes cells of any length. That limit is a setting of the whole module."""
    spec: Any = importlib.util.find_spec("_csv")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    module.field_size_limit(2**30)
    return module


_CSV = _own_csv()


class RowReader:
    """The rows in some lines, of which the first has this number. A quoted cell may span lines.

    Every cell keeps its text. Only spaces outside quotes are dropped: around a quoted cell, or where they part cells.
    A list of numbers in brackets is one cell, quoted or not. With `merges_runs`, there are no empty cells.
    """

    def __init__(self, lines: Iterable[str], separator: str, number: int, *, merges_runs: bool = False) -> None:
        self._separator = separator
        self._first = number
        self._merges_runs = merges_runs
        self._is_within_cell = False
        edge = re.escape(separator)
        self._padded_cell = re.compile(rf"(?<![^{edge}]) *+({_QUOTED_CELL})(?: ++(?![^{edge}\r\n]))?")
        self._quoted_cell_or_list = re.compile(rf"(?<![^{edge}]) *+(?:{_QUOTED_CELL}|({_LIST})(?= *(?![^{edge}\r\n])))")
        self._reader = _CSV.reader(map(self._tidied, lines), delimiter=separator, strict=True)

    @property
    def next_number(self) -> int:
        return self._first + int(self._reader.line_num)

    def up_to(self, end: float) -> Iterator[Row]:
        """Those that are not empty and start before line `end`."""
        while (number := self.next_number) < end:
            self._is_within_cell = False
            try:
                cells = next(self._reader, None)
            except _CSV.Error:
                raise ValueError(
                    f"Row {number:,} has a quote that is not closed where its cell ends. Correct that row, "
                    "or if the file is cut up wrongly, pass --separator."
                ) from None
            if cells is None:
                return
            if any(map(str.strip, cells)):
                yield Row(number, [cell for cell in cells if cell.strip()] if self._merges_runs else cells)

    def _tidied(self, line: str) -> str:
        """The line as `csv` takes it. That asks for a second line of one row only when a quote is open."""
        opening = '"' if self._is_within_cell else ""
        self._is_within_cell = True
        if not opening and '"' in line and line.count('"') % 2 and _COMMENT.match(line):
            line = line.replace('"', "'")
        line = opening + line
        if "[" in line or "(" in line or "{" in line:
            line = self._quoted_cell_or_list.sub(lambda match: f'"{match[1]}"' if match[1] else match[0], line)
        if self._separator == " ":
            line = _with_single_spaces(line)
        elif ' "' in line or '" ' in line:
            line = self._padded_cell.sub(r"\1", line)
        return line[len(opening) :]


def _with_single_spaces(line: str) -> str:
    if '"' not in line:
        return " ".join(filter(None, line.strip().replace("\t", " ").split(" ")))
    line = _QUOTED_CELL_OR_GAP.sub(lambda match: match[1] or " ", line)
    return line.strip(" ")


def top_lines(file: Iterable[str]) -> Iterator[str]:
    """The first lines: fewer where they are long. Comments do not count."""
    count = long_lines = 0
    for line in islice(file, HEAD_ROWS + MOST_HEAD_COMMENTS):
        yield line
        count += not _COMMENT.match(line)
        long_lines += len(line) > _LONG_LINE_CHARACTERS
        if count == HEAD_ROWS or long_lines == _MOST_LONG_LINES:
            return


def top_rows(lines: Iterable[str], separator: str, number: int = 1, *, merges_runs: bool = False) -> Iterator[Row]:
    """The rows at the top of a file, without the line by which Excel names the separator."""
    rows = RowReader(lines, separator, number, merges_runs=merges_runs).up_to(math.inf)
    return (row for row in rows if not re.fullmatch("sep=.?", "".join(row.cells).lstrip()))


class _Merit(NamedTuple):
    """How well a separator cuts some lines into a table. Merits compare field by field, so the first counts most."""

    has_numbers: bool = False
    only_numbers: bool = False
    has_header: bool = False
    digits: int = 0
    is_even: bool = False


def likeliest_separator(lines: list[str]) -> str:
    """The one of most merit, and in a tie the rarer in ordinary text. A single column gets a comma."""
    lines = [line for line in lines if not _COMMENT.match(line)] or lines
    characters = max(1, sum(map(len, lines)))
    sample = lines[: max(_FEWEST_SAMPLE_LINES, len(lines) * _SAMPLE_CHARACTERS // characters)]
    merits = {mark: _merit(sample, mark) for mark in SEPARATORS.values() if any(mark in line for line in sample)}
    if merits.get("\t", _Merit()).has_numbers and not merits.get(" ", _Merit()).only_numbers:
        merits.pop(" ", None)  # a space also cuts at tabs, and could win by the numbers within text cells
    of_text = next((mark for mark in merits if merits[mark].is_even and mark != " "), ",")
    return max((mark for mark in merits if merits[mark].has_numbers), key=merits.__getitem__, default=of_text)


def _merit(lines: list[str], separator: str) -> _Merit:
    head: list[Row] = []
    with suppress(ValueError):  # the last line may end inside a quote
        head.extend(top_rows(lines, separator))
    usual = usual_rows(head) if head else []
    width = len(usual[0].cells) if usual else 0
    if width <= 1:
        return _Merit()
    sample = [row.cells[:_SAMPLE_COLUMNS] + row.cells[_SAMPLE_COLUMNS:][-_SAMPLE_COLUMNS:] for row in usual]
    words = [[cell for cell in cells if not holds_numbers(cell) and not is_missing(cell)] for cells in sample]
    if separator == " " and all(re.search("[,;|]", "".join(some)) for some in words):
        return _Merit()  # every row still holds a likelier separator
    digits = sum(sum(map(str.isdigit, cell)) for cells in sample for cell in cells if holds_numbers(cell))
    has_header = any(len(row.cells) == width for row in head if row.number < usual[0].number)
    return _Merit(digits > 0, not any(words), has_header, digits, 2 * len(usual) > len(head))

"""Text whose cells are parted by commas, semicolons, tabs, bars or runs of spaces.

Python's strict `csv` reader defines what a file says. Arrow, many times faster, stands in for it on
each stretch of the file that has exactly one whole row on every line.
"""

from collections.abc import Generator, Iterator
from functools import partial
from itertools import chain

import numpy as np

from kmeans_engine.tables.arrow import matching, may_contain
from kmeans_engine.tables.batch import Batch, Lines
from kmeans_engine.tables.cell_table import CellTable
from kmeans_engine.tables.formats.layout import batched, find_layout, head_of, note_on_comments
from kmeans_engine.tables.formats.lines import RowReader, likeliest_separator, top_lines, top_rows
from kmeans_engine.tables.formats.row import RaggedError, Row
from kmeans_engine.tables.formats.stretches import lines_in, parse_quickly, stretches
from kmeans_engine.tables.read_options import SEPARATORS
from kmeans_engine.tables.source import Source
from kmeans_engine.tables.width import check_line_width


def read_delimited(source: Source) -> "DelimitedTable":
    """The surveyed table. A run of tabs counts as one only if the rows are ragged otherwise, and even that way."""
    separator = _separator_of(source)
    try:
        return DelimitedTable(source, separator).surveyed()
    except RaggedError as strict:
        if separator != "\t":
            raise
        try:
            table = DelimitedTable(source, separator, merges_runs=True).surveyed()
        except ValueError:
            raise strict from None
    table.notes.append("Read each run of tabs as one, since the rows differ in length otherwise.")
    return table


class DelimitedTable(CellTable):
    layout_advice = "If the table starts lower down, pass --skip-rows; if the file is cut up wrongly, pass --separator."

    def __init__(self, source: Source, separator: str, *, merges_runs: bool = False) -> None:
        self._separator = separator
        self._merges_runs = merges_runs
        self._plain_rows: dict[int, int] = {}  # by the number of a stretch's first line
        with source.text() as file:
            head = head_of(top_rows(file, separator, source.first_line, merges_runs=merges_runs))
        self._layout = find_layout(head, source.options.header, self.layout_advice, spaced=separator == " ")
        super().__init__([source], self._layout.header, self._layout.notes)
        for index, role in self._layout.roles.items():
            self.columns[index].role = role
        self.first_row = self._layout.first_row
        self.separator = "," if separator == " " else separator
        self.needs_byte_order_mark = source.has_byte_order_mark()
        self._notice_accents("".join(name or "" for name in self._layout.header))

    def survey(self) -> None:
        super().survey()
        if self._first_comment is not None:
            self.notes.append(note_on_comments(self._comments, self._first_comment))

    def batches(self) -> Generator[Batch, None, None]:
        width = len(self._layout.header)
        self._comments = len(self._layout.comments_above)
        self._first_comment = next(iter(self._layout.comments_above), None)
        number = self._layout.first_row
        with self.source.text(number) as file:
            for stretch in stretches(file, width):
                self._notice_accents(stretch)
                if batch := self._quick_batch(stretch, number):
                    number += len(batch.row_numbers)
                    yield batch
                    continue
                lines = lines_in(stretch)
                reader = RowReader(chain(lines, file), self._separator, number, merges_runs=self._merges_runs)
                yield from batched(self._without_comments(reader.up_to(number + len(lines))), width, self.layout_advice)
                number = reader.next_number

    def _quick_batch(self, stretch: str, number: int) -> Batch | None:
        """None if Arrow cannot stand in for `csv`. A stretch that an earlier reading found plain is not parsed yet."""
        parse = partial(parse_quickly, stretch, self._separator, len(self._layout.header), number)
        if rows := self._plain_rows.get(number):
            return Batch(Lines(stretch, self._separator, parse), np.arange(number, number + rows))
        batch = None if self._merges_runs else parse()
        if batch is None or self._may_hold_comments(batch):
            return None
        if '"' not in stretch:
            self._plain_rows[number] = len(batch.row_numbers)
        return batch

    def _may_hold_comments(self, batch: Batch) -> bool:
        first_cells = batch.columns[0]
        has_markers = any(may_contain(first_cells, marker) for marker in "#%/")
        return has_markers and bool(matching(first_cells, self._layout.comments.first_cell).any())

    def _without_comments(self, rows: Iterator[Row]) -> Iterator[Row]:
        for row in rows:
            if self._layout.comments.include(row):
                self._comments += 1
                self._first_comment = self._first_comment or row
            else:
                yield row

    def _notice_accents(self, text: str) -> None:
        """A copy is UTF-8. A program that wrote another encoding will read it as that, unless it is marked."""
        if not self.source.is_utf8 and not text.isascii():
            self.needs_byte_order_mark = True


def _separator_of(source: Source) -> str:
    name = source.options.separator
    separator = SEPARATORS.get(name, name) if name else None
    if separator and (len(separator) != 1 or not separator.isascii() or separator in '"\r\n'):
        raise ValueError(f"--separator {name!r} is not one character, or one of {', '.join(SEPARATORS)}.")
    lines = []
    with source.text() as file:
        for line in top_lines(file):
            check_line_width(line, separator, source.unused_columns)
            lines.append(line)
    return separator or likeliest_separator(lines)

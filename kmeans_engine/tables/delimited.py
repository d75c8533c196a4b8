"""Text whose cells are parted by commas, semicolons, tabs, bars or runs of spaces.

Python's strict `csv` reader defines what a file says. Arrow, many times faster, stands in for it on
each stretch of the file that has exactly one whole row on every line.
"""

import csv
import re
from collections.abc import Iterator
from itertools import chain, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from kmeans_engine.tables.arrow import to_numpy
from kmeans_engine.tables.batch import Batch, is_wide
from kmeans_engine.tables.cell_table import CellTable
from kmeans_engine.tables.layout import batched, find_layout, head_of
from kmeans_engine.tables.lines import SEPARATORS, RowReader, likeliest_separator, top_lines, top_rows
from kmeans_engine.tables.source import Source
from kmeans_engine.tables.width import check_line_width

_LINE = re.compile(r"[^\r\n]*+(?:\r\n?|\n)|[^\r\n]++")
_STRETCH = 2**22
"""How many characters are parsed at a time, in a narrow table."""


class DelimitedTable(CellTable):
    def __init__(self, source: Source) -> None:
        csv.field_size_limit(2**30)
        options = source.options
        separator = _named_separator(options.separator)
        with source.text() as file:
            lines = []
            for line in top_lines(file, options.skip_rows):
                check_line_width(line, separator, source.unused_columns)
                lines.append(line)
            self._separator = separator or likeliest_separator(lines)
            head = head_of(top_rows(chain(lines, file), self._separator, options.skip_rows + 1))
        layout = find_layout(head, options.header, spaced=self._separator == " ")
        super().__init__(source, layout.header, layout.notes)
        self._first_row = layout.first_row
        self.separator = "," if self._separator == " " else self._separator
        self.needs_byte_order_mark = source.has_byte_order_mark()
        self._notice_accents("".join(lines))

    def batches(self) -> Iterator[Batch]:
        width = len(self.columns)
        size = _STRETCH * min(8, 1 + width // 256)  # each column of a stretch has a fixed cost
        with self.source.text() as file:
            number = 1 + sum(1 for _ in islice(file, self._first_row - 1))
            while stretch := file.read(size) + file.readline():
                self._notice_accents(stretch)
                if not is_wide(width) and (batch := self._parse_quickly(stretch, number)):
                    number += len(batch.row_numbers)
                    yield batch
                    continue
                lines = _LINE.findall(stretch)
                reader = RowReader(chain(lines, file), self._separator, number)
                yield from batched(reader.up_to(number + len(lines)), width)
                number = reader.next_number

    def _notice_accents(self, text: str) -> None:
        """A copy is UTF-8. A program that wrote another encoding will read it as that, unless it is marked."""
        if not self.source.is_utf8 and not text.isascii():
            self.needs_byte_order_mark = True

    def _parse_quickly(self, stretch: str, number: int) -> Batch | None:
        """None unless every line is one row of the table's width, and not an empty one."""
        quoted = '"' in stretch
        if quoted and (stretch.count('"') % 2 or f'{self._separator} "' in stretch):
            return None
        if self._separator == " " and ("  " in stretch or "\t" in stretch):
            return None
        if stretch.startswith("\ufeff"):  # Arrow would drop it
            return None
        names = [str(index) for index in range(len(self.columns))]
        content = stretch.encode()
        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(content),
                pyarrow.csv.ReadOptions(column_names=names, block_size=len(content) + 1, use_threads=False),
                pyarrow.csv.ParseOptions(delimiter=self._separator, newlines_in_values=True, ignore_empty_lines=False),
                pyarrow.csv.ConvertOptions(check_utf8=False, column_types=dict.fromkeys(names, pa.string())),
            )
        except pa.ArrowInvalid:
            return None
        cells = [pa.concat_arrays(part.chunks) if part.num_chunks > 1 else part.chunk(0) for part in table.columns]
        if quoted and len(table) != len(content.splitlines()):
            return None
        blank = np.ones(len(table), bool)
        for column in cells:
            blank &= to_numpy(pc.binary_length(pc.ascii_trim_whitespace(column))) == 0
            if not blank.any():
                return Batch(cells, np.arange(number, number + len(table)))
        return None


def _named_separator(name: str | None) -> str | None:
    if not name:
        return None
    separator = SEPARATORS.get(name, name)
    if len(separator) != 1 or not separator.isascii() or separator in '"\r\n':
        raise ValueError(f"--separator {name!r} is not one character, or one of {', '.join(SEPARATORS)}.")
    return separator

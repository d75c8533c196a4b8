"""Text whose cells are parted by commas, semicolons, tabs, bars or runs of spaces.

Python's strict `csv` reader defines what a file says. Arrow, many times faster, stands in for it on
each stretch of the file that has exactly one whole row on every line.
"""

import csv
from collections.abc import Iterator
from io import StringIO
from itertools import chain, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from kmeans_engine.tables.arrow import to_numpy
from kmeans_engine.tables.layout import HEAD_ROWS, batched, find_layout, head_of
from kmeans_engine.tables.rows import SEPARATORS, Rows, likeliest_separator, top_rows
from kmeans_engine.tables.source import Source
from kmeans_engine.tables.table import Batch, CellTable

_STRETCH = 2**22


class DelimitedTable(CellTable):
    def __init__(self, source: Source) -> None:
        csv.field_size_limit(2**30)
        self._source, options = source, source.options
        with source.text() as file:
            lines = list(islice(file, options.skip_rows, options.skip_rows + HEAD_ROWS))
            named = options.separator
            self._separator = SEPARATORS.get(named, named) if named else likeliest_separator(lines)
            if len(self._separator) != 1 or not self._separator.isascii() or self._separator in '"\r\n':
                raise ValueError(f"--separator {named!r} is not one character, or one of {', '.join(SEPARATORS)}.")
            head = head_of(top_rows(chain(lines, file), self._separator, options.skip_rows + 1))
        layout = find_layout(head, options.header, spaced=self._separator == " ")
        super().__init__(layout.header, layout.notes)
        self._first_row = layout.first_row
        self.separator = "," if self._separator == " " else self._separator

    def batches(self) -> Iterator[Batch]:
        size = _STRETCH * min(8, 1 + len(self.columns) // 256)  # each column of a stretch has a fixed cost
        with self._source.text() as file:
            number = 1 + sum(1 for _ in islice(file, self._first_row - 1))
            while stretch := file.read(size) + file.readline():
                if batch := self._parse_quickly(stretch, number):
                    number += len(batch.rows)
                    yield batch
                    continue
                lines = StringIO(stretch, newline="").readlines()
                rows = Rows(chain(lines, file), self._separator, number)
                yield from batched(rows.up_to(number + len(lines)), len(self.columns))
                number = rows.next_number

    def _parse_quickly(self, stretch: str, number: int) -> Batch | None:
        """None unless every line is one row of the table's width, and not an empty one."""
        quoted, names = '"' in stretch, [str(index) for index in range(len(self.columns))]
        if quoted and (stretch.count('"') % 2 or f'{self._separator} "' in stretch):
            return None
        if self._separator == " " and ("  " in stretch or "\t" in stretch):
            return None
        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(content := stretch.encode()),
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

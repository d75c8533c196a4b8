"""Text a few megabytes at a time, and Arrow's reading of it where that is sure to be right."""

import io
from collections.abc import Iterator
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from kmeans_engine.tables.arrow import columns_of, to_numpy
from kmeans_engine.tables.batch import Batch, is_wide

_STRETCH = 2**22
"""How many characters are parsed at a time, in a narrow table."""


def stretches(file: IO[str], width: int) -> Iterator[str]:
    """Whole lines of a table with this many columns. Each column of a stretch has a fixed cost."""
    size = _STRETCH * min(8, 1 + width // 256)
    while stretch := file.read(size) + file.readline():
        yield stretch


def lines_in(stretch: str) -> list[str]:
    return list(io.StringIO(stretch, newline=""))


def parse_quickly(stretch: str, separator: str, width: int, number: int) -> Batch | None:
    """None unless every line is one row of this width, and not an empty one. The first line has this number."""
    if is_wide(width):
        return None
    quoted = '"' in stretch
    if quoted and (stretch.count('"') % 2 or f'{separator} "' in stretch):
        return None
    if separator == " " and ("  " in stretch or "\t" in stretch):
        return None
    if stretch.startswith("\ufeff"):  # Arrow would drop it
        return None
    names = [str(index) for index in range(width)]
    content = stretch.encode()
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(content),
            pyarrow.csv.ReadOptions(column_names=names, block_size=len(content) + 1, use_threads=False),
            pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=quoted, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(check_utf8=False, column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid:
        return None
    cells = columns_of(table)
    if quoted and len(table) != len(content.splitlines()):
        return None
    blank = np.ones(len(table), bool)
    for column in cells:
        blank &= to_numpy(pc.binary_length(pc.ascii_trim_whitespace(column))) == 0
        if not blank.any():
            return Batch(cells, np.arange(number, number + len(table)))
    return None

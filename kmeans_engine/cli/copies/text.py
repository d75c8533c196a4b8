"""A copy as CSV in UTF-8, quoted only where needed. Text that a spreadsheet would run gets an apostrophe."""

import codecs
import re
from collections.abc import Iterable, Sequence
from contextlib import closing
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from kmeans_engine.cli.copies.typed import Labelled, cell_text
from kmeans_engine.cli.terminal import say
from kmeans_engine.runtime.types import Array
from kmeans_engine.tables.ahead import mapped
from kmeans_engine.tables.arrow import from_numpy, from_texts, matching, to_numpy, without_nulls
from kmeans_engine.tables.batch import Grid, Lines
from kmeans_engine.tables.spelling import NUMBER_LIKE
from kmeans_engine.tables.table import Table

_MOST_THREADS = 8  # each holds a batch, and one reader feeds no more
_FORMULA = r"^\s*[=@+-]\s*\S"
_SIGNED_NAME = r"^\s*[+-]\s*[A-Za-z]+\$?[0-9]"
"""Such as -A$1, which may be Australian dollars, but to a spreadsheet is a cell."""


def write_text(
    file: Any, table: Table, rows: Iterable[Labelled], names: Sequence[str], separator: str, workers: int
) -> None:
    """`names` heads the added columns."""
    columns = table.copied_columns()
    header = [column.name if column.header is None else column.header for column in columns]
    has_text = np.array([column.bad is not None or not column.is_numeric for column in columns])

    def spelt(labelled: Labelled) -> tuple[Any, int]:
        speller = _Speller(separator)
        batch, added = labelled
        if isinstance(batch.columns, Grid):
            return speller.grid(batch.columns, has_text, added), speller.defused
        if isinstance(batch.columns, Lines):
            return speller.lines(batch.columns, has_text, added), speller.defused
        return speller.columns(batch.columns, has_text, added), speller.defused

    if table.needs_byte_order_mark:
        file.write(codecs.BOM_UTF8)
    heading = _Speller(separator)
    file.write(heading.header([*header, *names]))
    defused = heading.defused
    with closing(mapped(spelt, rows, min(workers, _MOST_THREADS))) as parts:
        for content, count in parts:
            file.write(content)
            defused += count
    if defused:
        say(f"Cells that a spreadsheet would run as formulas now start with ': {defused:,}")


class _Speller:
    """Turns cells into lines of bytes.

    `has_text` is a mask of the columns that may hold a formula. `defused` counts the cells that did.
    """

    def __init__(self, separator: str) -> None:
        self.defused = 0
        self._separator = separator
        self._needs_quotes = f'["\r\n{re.escape(separator)}]'

    def header(self, names: Sequence[str]) -> bytes:
        return self._lines([self._quoted(self._defuse(from_texts(names))).to_pylist()])

    def columns(self, columns: Sequence[pa.Array], has_text: Array, added: Sequence[pa.Array]) -> bytes | pa.Buffer:
        texts = [*map(_as_text, columns), *map(self._added_text, added)]
        for index in np.flatnonzero(has_text):
            texts[index] = self._defuse(texts[index])
        options = pyarrow.csv.WriteOptions(include_header=False, delimiter=self._separator, quoting_style="none")
        sink = pa.BufferOutputStream()
        try:
            pyarrow.csv.write_csv(pa.record_batch(texts, names=[""] * len(texts)), sink, options)
        except pa.ArrowInvalid:  # a cell needs quotes, and Arrow would put them around every one
            return self._lines(zip(*(self._quoted(text).to_pylist() for text in texts), strict=True))
        return sink.getvalue()

    def lines(self, lines: Lines, has_text: Array, added: Sequence[pa.Array]) -> bytes | pa.Buffer:
        """The input's own lines with the added cells, unless a separator or a cell must change."""
        changes = (_formulas(lines[index]).any() for index in np.flatnonzero(has_text))
        if lines.separator != self._separator or any(changes):
            return self.columns(lines, has_text, added)
        endings = [self._quoted(self._added_text(cells)) for cells in added]
        joined = pc.binary_join_element_wise(_cut_before_breaks(lines.text), *endings, from_texts([self._separator])[0])
        size = int(to_numpy(pc.binary_length(joined)).sum())
        return b"".join([joined.buffers()[2][:size], b"\n"])

    def grid(self, grid: Grid, has_text: Array, added: Sequence[pa.Array]) -> bytes:
        height, width = grid.shape
        text = _as_text(grid.cells)
        if has_text.any():
            text = self._defuse(text, among=np.tile(has_text, height))
        text = self._quoted(text)
        endings = zip(*(self._quoted(self._added_text(cells)).to_pylist() for cells in added), strict=True)
        return self._lines([*text.slice(row * width, width).to_pylist(), *ending] for row, ending in enumerate(endings))

    def _added_text(self, cells: pa.Array) -> pa.Array:
        return self._defuse(_as_text(cells)) if cells.type == pa.string() else _as_text(cells)

    def _lines(self, rows: Iterable[Sequence[str]]) -> bytes:
        return "".join(self._separator.join(cells) + "\n" for cells in rows).encode()

    def _defuse(self, text: pa.Array, among: Array | None = None) -> pa.Array:
        is_formula = _formulas(text) if among is None else _formulas(text) & among
        if not is_formula.any():
            return text
        self.defused += int(is_formula.sum())
        return pc.if_else(from_numpy(is_formula), pc.utf8_replace_slice(text, 0, 0, "'"), text)

    def _quoted(self, text: pa.Array) -> pa.Array:
        needs_quotes = pc.match_substring_regex(text, self._needs_quotes)
        if not to_numpy(needs_quotes).any():
            return text
        quote, nothing = from_texts(['"', ""])
        enclosed = pc.binary_join_element_wise(quote, pc.replace_substring(text, '"', '""'), quote, nothing)
        return pc.if_else(needs_quotes, enclosed, text)


def _formulas(text: pa.Array) -> Array:
    """A mask of the cells that a spreadsheet would run."""
    is_formula = matching(text, _FORMULA)
    if not is_formula.any():
        return is_formula
    is_number = matching(pc.utf8_trim_whitespace(text), NUMBER_LIKE) & ~matching(text, _SIGNED_NAME)
    return np.asarray(is_formula & ~is_number)


def _cut_before_breaks(text: str) -> pa.Array:
    """Its lines, each but the first with a line feed in front."""
    content = text.encode()
    if b"\r" in content:
        content = content.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    characters = np.frombuffer(content, np.uint8, len(content) - content.endswith(b"\n"))
    starts = np.r_[0, np.flatnonzero(characters == ord("\n")), len(characters)].astype(np.int32)
    return pa.Array.from_buffers(pa.string(), len(starts) - 1, [None, pa.py_buffer(starts), pa.py_buffer(content)])


def _as_text(cells: pa.Array) -> pa.Array:
    return without_nulls(cell_text(cells))

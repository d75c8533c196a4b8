"""Reading all the columns of a wide batch at once, to the same numbers and tallies as `Column.read` gives."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kmeans_engine.runtime.types import Array
from kmeans_engine.tables import spelling
from kmeans_engine.tables.arrow import from_numpy, matching, may_contain, to_floats, to_numpy
from kmeans_engine.tables.batch import Grid
from kmeans_engine.tables.column import Cell, Column, count_columns, plain_floats

_BARE_NUMBER = r"^[+-]?([0-9]+([.,][0-9]*)?|[.,][0-9]+)([eE][+-]?[0-9]+)?$"


def read_grid(columns: Sequence[Column], grid: Grid, row_numbers: Array) -> Array:
    """The next text cells as a table of floats, with NaN where there is no number.

    A column with anything but bare numbers, words and missing values, or with both decimal marks, is read alone.
    """
    text = pc.utf8_trim_whitespace(grid.cells)
    values = _bare_numbers(text).reshape(grid.shape)
    is_number = ~np.isnan(values)
    is_word = ~is_number & ~_matching_among(text, spelling.MISSING, ~is_number)
    needs_care = np.isinf(values) | _matching_among(text, "|".join([spelling.NUMBER_LIKE, *spelling.VARIANTS]), is_word)
    mark_at = {mark: to_numpy(pc.find_substring(text, mark)).reshape(grid.shape) for mark in ".,"}
    has_mark = {mark: is_number & (mark_at[mark] >= 0) for mark in ".,"}
    is_marked = has_mark["."] | has_mark[","]
    decimals = to_numpy(pc.binary_length(text)).reshape(grid.shape) - np.maximum(*mark_at.values()) - 1
    is_sure = is_marked & ~_matching_among(text, spelling.EITHER_WAY, is_marked & (decimals == 3))

    marks_before = np.array([column.decimal or "" for column in columns])
    uses_point = has_mark["."].any(axis=0) | (marks_before == ".")
    uses_comma = has_mark[","].any(axis=0) | (marks_before == ",")
    has_unit = np.array([column.unit is not None for column in columns])
    alone = needs_care.any(axis=0) | (uses_point & uses_comma) | has_unit

    def first_cell(index: int, found: Array, cells: pa.Array) -> Cell:
        row = int(found[:, index].argmax())
        return Cell(int(row_numbers[row]), cells[row * len(columns) + index].as_py())

    shows_first_mark = ~alone & is_marked.any(axis=0) & (marks_before == "")
    for index in _places(shows_first_mark):
        columns[index].decimal = "." if uses_point[index] else ","
    is_settled = is_sure.any(axis=0)
    for index in _places(shows_first_mark & ~is_settled):
        columns[index].doubt = first_cell(index, is_marked, text)
    for index in _places(~alone & is_settled):
        columns[index].doubt = None
    words = is_word.sum(axis=0)
    for index in _places(~alone & (words > 0)):
        columns[index].words += int(words[index])
        columns[index].bad = columns[index].bad or first_cell(index, is_word, grid.cells)
    has_leading_zero = to_numpy(pc.starts_with(grid.cells, "0")).reshape(grid.shape) & (values > 0)
    for index in _places(~alone & has_leading_zero.any(axis=0)):
        columns[index].is_code |= columns[index].whole

    together = values[:, ~alone] if alone.any() else values
    count_columns([columns[index] for index in _places(~alone)], together, row_numbers)
    for index in _places(alone):
        values[:, index] = columns[index].read(grid[index], row_numbers)
    return values


def _bare_numbers(text: pa.Array) -> Array:
    """The value of each cell that has only digits, a sign, one decimal mark and an exponent; NaN for the others.

    Where all the others spell infinity or NaN, they get those values.
    """
    if (plain := plain_floats(text, ".")) is not None:
        return plain.copy()
    is_bare = pc.match_substring_regex(text, _BARE_NUMBER)
    bare = text.filter(is_bare)
    values = np.full(len(text), np.nan)
    values[to_numpy(is_bare)] = to_floats(pc.replace_substring(bare, ",", ".") if may_contain(bare, ",") else bare)
    return values


def _matching_among(text: pa.Array, pattern: str, among: Array) -> Array:
    """A mask of the cells that match, of those in the mask `among`."""
    found = np.zeros(among.shape, bool)
    if among.any():  # some patterns are slow to compile
        found[among] = matching(text.take(from_numpy(np.flatnonzero(among))), pattern)
    return found


def _places(mask: Any) -> list[int]:
    return list(np.flatnonzero(mask).tolist())

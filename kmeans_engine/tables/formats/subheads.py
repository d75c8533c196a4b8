"""Rows between the header and the data: units, or the types and flags that Orange writes."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from kmeans_engine.tables.formats.row import Row
from kmeans_engine.tables.spelling import holds_numbers, is_missing
from kmeans_engine.tables.table import CATEGORY
from kmeans_engine.tables.units import is_unit

_MOST_ROWS = 3
_NO_VALUE = re.compile(r"(?i)n\.? ?[ad]\.?|k\.? ?a\.?|nil|unknown|missing|tb[acd]|pending|error|not .*|[-_*?x]+")
_TYPE = re.compile(r"[cdst]|continuous|discrete|string|text|time|(\S+ )+\S+|")
_FLAGS = re.compile(r"((class|meta|ignore|weight|[cmiw]|\S+=\S*)( |$))*")
_ROLES = {"d": CATEGORY, "discrete": CATEGORY, "class": "the class", "meta": "metadata", "ignore": "marked as ignored"}
_SHORT_FLAGS = {"c": "class", "m": "meta", "i": "ignore"}


class Subheads(NamedTuple):
    """The rows to skip, and the roles that they give to columns."""

    rows: Sequence[Row]
    roles: dict[int, str]


def find_subheads(below: Sequence[Row], numeric: Sequence[int]) -> Subheads:
    """`below` is the first rows under the header, and `numeric` lists the columns of numbers."""
    rows: list[Row] = []
    roles: dict[int, str] = {}
    for place, row in enumerate(below[:_MOST_ROWS]):
        cells = [cell.strip() for cell in row.cells]
        if any(cell and (holds_numbers(cell) or is_missing(cell)) for cell in cells):
            break
        if place == 1 and _are_types(rows[0].cells) and all(map(_FLAGS.fullmatch, cells)):
            flags = [(index, _SHORT_FLAGS.get(flag, flag)) for index, cell in enumerate(cells) for flag in cell.split()]
            roles |= {index: _ROLES[flag] for index, flag in flags if flag in _ROLES}
        elif place == 0 and _are_types(cells):
            roles |= {index: CATEGORY for index, cell in enumerate(cells) if cell in _ROLES or " " in cell}
        elif not _describes_columns(cells, numeric, below[place + 1 :]):
            break
        rows.append(row)
    return Subheads(rows, roles)


def are_units(row: Row, numeric: Sequence[int]) -> bool:
    """Whether its filled cells above these columns are all known units."""
    filled = [row.cells[index] for index in numeric if index < len(row.cells) and row.cells[index].strip()]
    return bool(filled) and all(map(is_unit, filled))


def _are_types(cells: Sequence[str]) -> bool:
    return any(cell in ("c", "continuous") for cell in cells) and all(map(_TYPE.fullmatch, cells))


def _describes_columns(cells: list[str], numeric: Sequence[int], later: Sequence[Row]) -> bool:
    """Words above the numbers that do not stand for a missing one, as they would if they came again lower down."""
    words = {index: cells[index] for index in numeric if index < len(cells) and cells[index]}
    if not words or any(map(_NO_VALUE.fullmatch, words.values())):
        return False
    if any(row.cells[index : index + 1] == [word] for index, word in words.items() for row in later):
        return False
    has_other_words = sum(map(bool, cells)) > len(words)
    return len(words) == len(numeric) or not has_other_words or all(map(is_unit, words.values()))

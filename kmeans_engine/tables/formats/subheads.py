"""Rows between the header and the data: units, or the types and flags that Orange writes."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from kmeans_engine.tables.formats.row import Row
from kmeans_engine.tables.spelling import holds_numbers, is_missing
from kmeans_engine.tables.table import CATEGORY, TIME
from kmeans_engine.tables.units import is_unit

_MOST_ROWS = 3
_NO_VALUE = re.compile(r"(?i)n\.? ?[ad]\.?|k\.? ?a\.?|nil|unknown|missing|tb[acd]|pending|error|not .*|[-_*?x]+")
_TYPE = re.compile(r"[cdst]|continuous|discrete|string|text|time|(\S+ )+\S+|")
_FLAGS = re.compile(r"((class|meta|ignore|weight|[cmiw]|\S+=\S*)( |$))*")
_TYPE_ROLES = {
    "d": CATEGORY,
    "discrete": CATEGORY,
    "s": "text",
    "string": "text",
    "text": "text",
    "t": TIME,
    "time": TIME,
}
_FLAG_ROLES = {"class": "the class", "meta": "metadata", "ignore": "marked as ignored", "weight": "marked as weights"}
_SHORT_FLAGS = {flag[0]: flag for flag in _FLAG_ROLES}
_PREFIX = re.compile("(?=[^#])([cmi]?)([CDTS]?)#.")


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
            roles |= {index: _FLAG_ROLES[flag] for index, flag in flags if flag in _FLAG_ROLES}
        elif place == 0 and _are_types(cells):
            roles |= {index: CATEGORY for index, cell in enumerate(cells) if " " in cell}
            roles |= {index: _TYPE_ROLES[cell] for index, cell in enumerate(cells) if cell in _TYPE_ROLES}
        elif not _describes_columns(cells, numeric, below[place + 1 :]):
            break
        rows.append(row)
    return Subheads(rows, roles)


def roles_in_names(names: Sequence[str]) -> dict[int, str]:
    """Orange may put a flag and a type before a name instead, as in `cD#kind`. A lone `S#1` is not taken for that."""
    prefixes = {index: match for index, name in enumerate(names) if "#" in name and (match := _PREFIX.match(name))}
    if not any(match[1] or match[2] == "C" for match in prefixes.values()):
        return {}
    roles = {
        index: _FLAG_ROLES[_SHORT_FLAGS[match[1]]] if match[1] else _TYPE_ROLES.get(match[2].lower())
        for index, match in prefixes.items()
    }
    return {index: role for index, role in roles.items() if role}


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

"""Refusing a table that is too wide to cluster, before any time or memory goes into it."""

import re
from itertools import islice

from kmeans_engine.runtime.limits import MOST_DENSE_COLUMNS
from kmeans_engine.tables.read_options import SEPARATORS

_NUMBER = r"[-+]?+[0-9]*+(?:[{marks}][0-9]++|(?<=[0-9])\.?+)(?:[eE][-+]?+[0-9]++)?+"


def check_width(numeric_columns: int, unused: int | None) -> None:
    """`unused` is how many of the columns the user leaves out, or None if they pick the columns by name."""
    if unused is not None and numeric_columns - unused > MOST_DENSE_COLUMNS:
        raise ValueError(
            f"The file has more than {MOST_DENSE_COLUMNS:,} columns of numbers, which is the limit. Check that rows "
            "and columns are not swapped, pick some with --columns, or save a table of mostly zeros as LIBSVM."
        )


def check_line_width(line: str, separator: str | None, unused: int | None) -> None:
    """Count a line's numbers, as far as the limit, without cutting it into cells. The separator may be unknown."""
    if unused is None or len(line) <= 2 * MOST_DENSE_COLUMNS:
        return
    for mark in [separator] if separator else SEPARATORS.values():
        if line.count(mark) >= MOST_DENSE_COLUMNS:
            number = _NUMBER.format(marks="." if mark == "," else ".,")
            quoted = f'"{_NUMBER.format(marks=".,")}"'
            edge = re.escape(mark)
            if mark == " ":
                pattern = rf"(?<!\S)(?:{number}|{quoted})(?!\S)"
            else:
                pattern = rf"(?<![^{edge}]) *+(?:{number}|{quoted}) *+(?![^{edge}\r\n])"
            numbers = islice(re.finditer(pattern, line), MOST_DENSE_COLUMNS + unused + 1)
            check_width(sum(1 for _ in numbers), unused)

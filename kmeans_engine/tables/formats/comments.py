"""Telling a comment from a row that happens to start with #, such as `#1`, `#ff0000` or `#DIV/0!`."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from kmeans_engine.tables.formats.row import Row
from kmeans_engine.tables.spelling import holds_numbers, is_missing

MARKER = "(#+|%+|//+)"
_ONLY_MARKER = re.compile(rf"\s*{MARKER}\s*")
_MARKER_AND_GAP = re.compile(rf"\s*{MARKER}(\s|$)")
_MARKER_AND_WORD = re.compile(rf"\s*{MARKER}[^\d.+]")


def looks_like_comment(row: Row) -> bool:
    """A marker, a gap and words. This needs no knowledge of the table."""
    if not _MARKER_AND_GAP.match(row.cells[0]):
        return False
    are_numbers = list(map(holds_numbers, row.cells[1:]))
    return not any(are_numbers) or (bool(_ONLY_MARKER.fullmatch(row.cells[0])) and not all(are_numbers))


class Comments(NamedTuple):
    """The rule for a table of this width, with numbers in these columns. It is `spaced` if spaces part its cells."""

    width: int
    numeric: Sequence[int]
    spaced: bool

    @property
    def first_cell(self) -> str:
        """A pattern for the first cell of any comment that has as many cells as a row."""
        return rf"^\s*{MARKER}" + ("" if 0 in self.numeric else r"(\s|$)")

    def include(self, row: Row) -> bool:
        first = row.cells[0]
        if first.lstrip()[:1] not in ("#", "%", "/") or is_missing(first):
            return False
        has_width = len(row.cells) == self.width
        others = [row.cells[index] for index in self.numeric if 0 < index < len(row.cells)]
        has_numbers = any(map(holds_numbers, others))
        if _ONLY_MARKER.fullmatch(first):  # Excel writes #### for a number that is too wide
            return not (has_width and has_numbers) or (self.spaced and looks_like_comment(row))
        if _MARKER_AND_GAP.match(first):
            return 0 in self.numeric or not (has_width and has_numbers)
        if not _MARKER_AND_WORD.match(first):
            return False
        return not (has_width and has_numbers) if 0 in self.numeric else not (has_width or has_numbers)

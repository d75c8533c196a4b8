"""Which of the first rows names the columns."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import filterfalse, pairwise

from kmeans_engine.runtime.wording import counted
from kmeans_engine.tables.formats.comments import Comments
from kmeans_engine.tables.formats.row import RaggedError, Row
from kmeans_engine.tables.formats.subheads import are_units
from kmeans_engine.tables.spelling import any_holds_numbers, is_missing, is_number_like, shapes_of

_HASH_BEFORE_A_NAME = re.compile(r"^ *# (?=\S)(?!of )")
"""As `numpy.savetxt` writes it, and not as in `# of visits`."""
_NUMBER_OR_NAME = re.compile(r"\s*((?i:inf)|[0-9]+[kKM])\s*")
"""Beside words, `inf` names inflation, and `10K` a race."""
_WHOLE = re.compile(r"\s*[+-]?[0-9]+\s*")
_FEWEST_TELLING_CELLS = 6


class HeaderSearch:
    """`comments` also gives the table's shape. `advice` ends a message that the table was not found."""

    def __init__(self, head: Sequence[Row], comments: Comments, advice: str) -> None:
        self._head = head
        self._comments = comments
        self._width, self._numeric, self._spaced = comments
        self._advice = advice
        self._start = next((place for place, row in enumerate(head) if self._is_data(row)), None)

    def find(self, has_header: bool | None) -> Row | None:
        if has_header is False:
            return None
        if has_header:
            return next((row for row in self._head if not self._comments.include(row) or self._fits(row)), None)
        if self._start is None:  # in a table of text, nothing sets a header apart
            return next((row for row in self._head if not self._is_title(row)), self._head[0])
        header = self._best(self._candidates(self._head[: self._start]))
        if header is None:
            self._refuse_misfit_above(self._start)
            self._refuse_header_of_numbers(self._start)
        else:
            self._refuse_numbers([row for row in self._head if row.number < header.number])
        return header

    def titles_without_header(self, rows: Sequence[Row]) -> Sequence[Row]:
        """The rows above the data. A row of missing values, say, is data too."""
        if not rows:
            return []
        count = next((place for place, row in enumerate(rows) if self._is_data(row)), 0)
        while count and (self._has_number(rows[count - 1]) or not self._is_title(rows[count - 1])):
            count -= 1
        self._refuse_numbers(rows[:count])
        if self._has_number(first := rows[count]) and len(first.cells) < self._width:  # such as the table's size
            raise RaggedError(
                f"Row {first.number} has {counted(len(first.cells), 'cell')}, but the table has {self._width}: "
                f"{first.shown()} Correct it, or if it is not data, pass --skip-rows {first.number}."
            )
        return rows[:count]

    def names(self, row: Row) -> list[str]:
        names = self._without_hash(row)
        names = [_HASH_BEFORE_A_NAME.sub("", names[0]), *names[1:]] if names else names
        if any(map(str.strip, names[self._width :])):
            raise RaggedError(
                f"The header has {len(names)} names, but the rows have {self._width} cells. {self._advice}"
            )
        if self._spaced and len(names) == self._width - 1:  # R leaves the column of row names without a name
            return ["", *names]
        return (names + [""] * self._width)[: self._width]

    def _without_hash(self, row: Row) -> list[str]:
        return row.cells[1:] if self._spaced and row.cells[0] in ("#", "%") else row.cells

    def _fits(self, row: Row) -> bool:
        return len(self._without_hash(row)) == self._width

    def _has_number(self, row: Row) -> bool:
        return not self._comments.include(row) and any_holds_numbers(row.cells)

    def _is_data(self, row: Row) -> bool:
        if len(row.cells) != self._width or self._comments.include(row):
            return False
        cells = [row.cells[index] for index in self._numeric]
        sure = list(filterfalse(_NUMBER_OR_NAME.fullmatch, cells))
        return any_holds_numbers(sure) or (len(sure) < len(cells) and all(map(is_missing, sure)))

    def _is_title(self, row: Row) -> bool:
        filled = [cell for cell in row.cells if cell.strip()]
        is_lone_word = len(filled) == 1 and not is_missing(filled[0]) and (self._width > 1 or bool(self._numeric))
        return self._comments.include(row) or len(row.cells) != self._width or is_lone_word

    def _candidates(self, above: Sequence[Row]) -> list[Row]:
        """Of the comments, only the last one with words can be the header, and not if it reads like `## Size: 2`."""
        comments = [row for row in above if self._comments.include(row)]
        worded = [row for row in comments if any(re.search(r"[^\W\d]", cell) for cell in row.cells)]
        headers = [
            row
            for row in worded[-1:]
            if self._fits(row) and not re.match(r"\s*(##|%%|//)", row.cells[0])
            if not any(is_number_like(cell) or re.search(":( |$)", cell) for cell in row.cells)
        ]
        return [row for row in above if row in headers or not self._comments.include(row)]

    def _best(self, candidates: Sequence[Row]) -> Row | None:
        """Of the rows that name most numeric columns, the one with the most names. Group names have fewer."""

        def merit(row: Row) -> tuple[bool, int, bool, int]:
            """In a tie, the first row after the last empty one."""
            names = self._names_in(row)
            names_all = bool(names) and len({names[index] for index in self._numeric} - {""}) == len(self._numeric)
            is_plain = not self._comments.include(row)
            empty_rows_above = row.number - self._head.index(row)
            names_numbers = names_all and not are_units(row, self._numeric)
            return names_numbers and is_plain, len(set(names) - {""}), is_plain, empty_rows_above

        best = max(candidates, key=merit, default=None)
        return best if best is not None and self._names_in(best) else None

    def _names_in(self, row: Row) -> list[str]:
        """Its names, or none if it cannot be the header."""
        cells = self._without_hash(row)
        fewest = max(1, self._width - 1) if self._spaced else max(self._numeric) + 1
        if len(cells) < fewest or any(map(str.strip, cells[self._width :])):
            return []
        names = [name.strip() for name in self.names(row)]
        shapes = Counter(shapes_of(names[index] for index in self._numeric))
        named = sum(count for shape, count in shapes.items() if not is_missing(shape))
        return names if 2 * named >= len(self._numeric) else []

    def _refuse_numbers(self, above: Sequence[Row]) -> None:
        if with_numbers := [row for row in above if self._has_number(row)]:
            last = with_numbers[-1]
            raise RaggedError(
                f"Row {last.number} has numbers, but lies above the table: {last.shown()} "
                f"If it is not data, pass --skip-rows {last.number}."
            )

    def _refuse_misfit_above(self, start: int) -> None:
        """Stop if the row above the data is like a header of another length."""
        above = self._head[start - 1]
        if not start or self._spaced or self._comments.include(above) or self._has_number(above):
            return
        # One column of numbers such as 1,5 or $1,200, cut at the commas, looks like this.
        may_be_cut = all(is_number_like(",".join(row.cells)) for row in self._head[start:])
        if len(above.cells) != self._width and (len(above.cells) > 1 or may_be_cut):
            lacks_one = len(above.cells) == self._width - 1 and not may_be_cut
            raise RaggedError(
                f"Row {above.number} has {counted(len(above.cells), 'cell')}, but the rows below have {self._width}. "
                + ("If they start with row names, as R writes them, start it with a separator. " if lacks_one else "")
                + self._advice
            )

    def _refuse_header_of_numbers(self, start: int) -> None:
        """Stop if the first row of numbers is years, counts up as numbered columns do, or heads a pivot table."""
        first = self._head[start]
        numbers = [cell.strip() for cell in first.cells if is_number_like(cell)]
        if len(numbers) < 2 or not all(re.fullmatch(r"[0-9]{1,9}", cell) for cell in numbers):
            return
        values = [int(cell) for cell in numbers]
        below = [
            cell for row in self._head[start + 1 :] if self._is_data(row) for cell in row.cells if is_number_like(cell)
        ]
        has_only_fractions = len(below) >= _FEWEST_TELLING_CELLS and not any(map(_WHOLE.fullmatch, below))
        are_years = all(1800 <= a < b <= 2200 for a, b in pairwise(values))
        counts_up = values[0] <= 1 and all(b == a + 1 for a, b in pairwise(values))
        is_pivot = len(numbers) < len(first.cells) and all(a < b for a, b in pairwise(values)) and has_only_fractions
        if (
            are_years
            or is_pivot
            or (counts_up and (len(values) > 3 or not all(cell.strip().isdigit() for cell in below)))
        ):
            skipping = f"--skip-rows {first.number - 1}, and " if start else ""
            raise ValueError(
                f"Row {first.number} may be data, or a header of numbers: {first.shown()} "
                f"Pass {skipping}--header or --no-header."
            )

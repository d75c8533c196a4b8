"""Finding the table in the first rows of a text file or a sheet: its width, its header, and what lies above."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice, pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from kmeans_engine.tables.batch import Batch, Grid, is_wide
from kmeans_engine.tables.spelling import is_missing, is_number_like

HEAD_ROWS = 200
_HEAD_CELLS = 20_000
_FEWEST_HEAD_ROWS = 9
_FEWEST_WIDE_HEAD_ROWS = 4
_BATCH_CELLS = 500_000
_FEWEST_BATCH_ROWS = 4
_HOW_TO_SAY = "If the table starts lower down, pass --skip-rows; if the file is cut up wrongly, pass --separator."


class Row(NamedTuple):
    """A row that is not empty, and its number in an editor or spreadsheet."""

    number: int
    cells: list[str]


@dataclass(frozen=True)
class Layout:
    """`header` has a None for each column if the file has none. `first_row` is the number of the first row of data."""

    header: Sequence[str | None]
    first_row: int
    notes: Sequence[str]


def head_of(rows: Iterable[Row]) -> list[Row]:
    """The first rows, by which the layout is judged: fewer where they are long."""
    head = []
    cells = wide_rows = 0
    for row in islice(rows, HEAD_ROWS):
        head.append(row)
        cells += len(row.cells)
        wide_rows += len(row.cells) > _HEAD_CELLS
        if (cells > _HEAD_CELLS and len(head) >= _FEWEST_HEAD_ROWS) or wide_rows >= _FEWEST_WIDE_HEAD_ROWS:
            break
    return head


def usual_rows(head: Sequence[Row]) -> list[Row]:
    """The rows with numbers that have the commonest length. In a tie, the lowest row decides."""
    with_numbers = [row for row in head if _has_number(row)] or head
    width = Counter(len(row.cells) for row in reversed(with_numbers)).most_common(1)[0][0]
    return [row for row in with_numbers if len(row.cells) == width]


def find_layout(head: Sequence[Row], has_header: bool | None, *, spaced: bool = False) -> Layout:
    """No row with a number is skipped, or taken for the header, unless the user says so or it is a # comment.

    A file is `spaced` if runs of spaces part its cells.
    """
    if not head:
        raise ValueError("The file has no rows.")
    usual = usual_rows(head)
    width = len(usual[0].cells)
    numeric = [index for index in range(width) if _is_mostly_numbers([row.cells[index] for row in usual])]
    if not numeric:
        raise ValueError("The file has no column of numbers. " + _HOW_TO_SAY)
    start = next(place for place, row in enumerate(head) if _is_data(row, width, numeric))
    header = _find_header(head, start, numeric, has_header, spaced)
    if header is None:
        while start and (_has_number(head[start - 1]) or not _is_title(head[start - 1], width)):
            start -= 1  # a row of missing values, say, is data too
        titles = head[:start]
        below = head[start:]
        _refuse_numbers_above(titles)
    else:
        titles = head[: head.index(header)]
        below = head[len(titles) + 1 :]
    if not below:
        raise ValueError("The file has a header, but no rows below it.")
    notes = [f"Skipped row {row.number}, above the table: {_shown(row)}" for row in titles]
    if header is None:
        notes.append("The file has no header, so its columns are named by number.")
        return Layout([None] * width, below[0].number, notes)
    return Layout(_names(header, width, spaced), below[0].number, notes)


def batched(rows: Iterable[Row], width: int) -> Iterator[Batch]:
    """Rows as columns of text. A row of another length is refused: nobody can tell which cell is which."""
    remaining = iter(rows)
    while some := list(islice(remaining, max(_FEWEST_BATCH_ROWS, _BATCH_CELLS // width))):
        for row in some:
            if len(row.cells) < width or any(map(str.strip, row.cells[width:])):
                raise ValueError(
                    f"Row {row.number:,} has {len(row.cells)} cells, but the table has {width} columns: {_shown(row)} "
                    f"Correct that row. {_HOW_TO_SAY}"
                )
        row_numbers = np.array([row.number for row in some])
        cells = [row.cells[:width] for row in some]
        if is_wide(width):
            yield Batch(Grid(pa.array(list(chain.from_iterable(cells)), pa.string()), width), row_numbers)
        else:
            yield Batch([pa.array(column, pa.string()) for column in zip(*cells, strict=True)], row_numbers)


def _find_header(
    head: Sequence[Row], start: int, numeric: Sequence[int], has_header: bool | None, spaced: bool
) -> Row | None:
    """`start` is the place in `head` of the first row of numbers, and `numeric` lists the columns that hold them."""
    if has_header is not None:
        return head[0] if has_header else None
    header = _best_header(head[:start], len(head[start].cells), numeric, spaced)
    if header is None:
        _refuse_unclear_header(head, start, spaced)
    else:
        _refuse_numbers_above([row for row in head if row.number < header.number])
    return header


def _is_comment(row: Row) -> bool:
    """A # and words. #DIV/0! or #1 at the start of a row of numbers is a cell like any other."""
    first = row.cells[0].lstrip()
    if not first.startswith("#"):
        return False
    are_numbers = list(map(is_number_like, row.cells[1:]))
    if any(are_numbers):
        return first == "#" and not all(are_numbers)
    return first.startswith("# ")


def _has_number(row: Row) -> bool:
    return not _is_comment(row) and any(map(is_number_like, row.cells))


def _is_mostly_numbers(cells: Sequence[str]) -> bool:
    others = [cell for cell in cells if not is_number_like(cell)]
    return len(cells) - len(others) >= max(1, sum(not is_missing(cell) for cell in others))


def _is_data(row: Row, width: int, numeric: Sequence[int]) -> bool:
    return len(row.cells) == width and not _is_comment(row) and any(is_number_like(row.cells[i]) for i in numeric)


def _is_title(row: Row, width: int) -> bool:
    filled = [cell for cell in row.cells if cell.strip()]
    return _is_comment(row) or len(row.cells) != width or (len(filled) == 1 and not is_missing(filled[0]))


def _names(row: Row, width: int, spaced: bool) -> list[str]:
    names = row.cells[1:] if spaced and row.cells[0] == "#" else row.cells
    names = [re.sub(r"^ *# (?=\S)", "", names[0]), *names[1:]] if names else names  # as numpy.savetxt writes it
    if any(map(str.strip, names[width:])):
        raise ValueError(f"The header has {len(names)} names, but the rows have {width} cells. {_HOW_TO_SAY}")
    if spaced and len(names) == width - 1:  # R leaves the column of row names without a name
        return ["", *names]
    return (names + [""] * width)[:width]


def _best_header(above: Sequence[Row], width: int, numeric: Sequence[int], spaced: bool) -> Row | None:
    """Of the rows that name most numeric columns, the one with the most names. Group names and units have fewer."""

    def names_in(row: Row) -> int:
        hash_cells = int(spaced and row.cells[0] == "#")
        length = len(row.cells) - hash_cells
        is_too_long = any(map(str.strip, row.cells[width + hash_cells :]))
        fewest = max(1, width - 1) if spaced else max(numeric) + 1
        if is_too_long or length < fewest:
            return 0
        names = _names(row, width, spaced)
        named = sum(not is_missing(names[index]) for index in numeric)
        return len({name for name in names if name.strip()}) if 2 * named >= len(numeric) else 0

    def merit(row: Row) -> tuple[int, bool, int]:
        """In a tie, the first row after the last empty one."""
        empty_rows_above = row.number - above.index(row)
        return names_in(row), not _is_comment(row), empty_rows_above

    best = max(above, key=merit, default=None)
    return best if best is not None and names_in(best) else None


def _refuse_numbers_above(rows: Sequence[Row]) -> None:
    if with_numbers := [row for row in rows if _has_number(row)]:
        last = with_numbers[-1]
        raise ValueError(
            f"Row {last.number} has numbers, but lies above the table: {_shown(last)} "
            f"If it is not data, pass --skip-rows {last.number}."
        )


def _refuse_unclear_header(head: Sequence[Row], start: int, spaced: bool) -> None:
    """Stop where what looks like a table without a header may well have one."""
    first = head[start]
    if start and not spaced and not _is_comment(above := head[start - 1]) and not _has_number(above):
        # One column of numbers with decimal commas, cut at the commas, looks like this.
        may_be_halves = len(first.cells) == 2 and all(re.fullmatch(r" *[0-9]+", row.cells[-1]) for row in head[start:])
        if len(above.cells) != len(first.cells) and (len(above.cells) > 1 or may_be_halves):
            raise ValueError(
                f"Row {above.number} has {len(above.cells)} cells, but the rows below it have {len(first.cells)}. "
                + _HOW_TO_SAY
            )
    numbers = [cell.strip() for cell in first.cells if is_number_like(cell)]
    if len(numbers) < 2 or not all(re.fullmatch(r"[0-9]{1,9}", cell) for cell in numbers):
        return
    values = [int(cell) for cell in numbers]
    below = [cell for row in head[start + 1 :] for cell in row.cells if is_number_like(cell)]
    are_years = all(1800 <= a < b <= 2200 for a, b in pairwise(values))
    counts_up = values[0] <= 1 and all(b == a + 1 for a, b in pairwise(values))
    if are_years or (counts_up and (len(values) > 3 or not all(cell.strip().isdigit() for cell in below))):
        raise ValueError(
            f"Row {first.number} may be data, or a header of numbers: {_shown(first)} Pass --header or --no-header."
        )


def _shown(row: Row) -> str:
    text = " | ".join(cell for cell in row.cells if cell.strip())
    return repr(text if len(text) <= 60 else text[:57] + "...") + "."

"""Finding the table in the first rows of a text file or a sheet: its width, its header, and what lies around that."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from kmeans_engine.runtime.wording import counted
from kmeans_engine.tables.arrow import from_texts
from kmeans_engine.tables.batch import Batch, Grid, is_wide
from kmeans_engine.tables.formats.comments import Comments, looks_like_comment
from kmeans_engine.tables.formats.header import HeaderSearch
from kmeans_engine.tables.formats.row import RaggedError, Row
from kmeans_engine.tables.formats.subheads import Subheads, find_subheads, roles_in_names
from kmeans_engine.tables.spelling import any_holds_numbers, holds_numbers, is_missing, shapes_of
from kmeans_engine.tables.wording import NO_ROWS

HEAD_ROWS = 200
MOST_HEAD_COMMENTS = 5000
_HEAD_CELLS = 20_000
_FEWEST_HEAD_ROWS = 9
_FEWEST_WIDE_HEAD_ROWS = 4
_BATCH_CELLS = 500_000
_FEWEST_BATCH_ROWS = 4


class Layout(NamedTuple):
    """Where the table lies.

    Attributes:
        header: The names, or a None for each column if the file has none.
        first_row: The number of the first row of data.
        comments: Which rows among the data are comments.
        comments_above: The comments before `first_row`.
        roles: What the rows under the header say that some columns are.
    """

    header: Sequence[str | None]
    first_row: int
    notes: Sequence[str]
    comments: Comments
    comments_above: Sequence[Row]
    roles: dict[int, str]


def head_of(rows: Iterable[Row]) -> list[Row]:
    """The first rows, by which the layout is judged: fewer where they are long. Comments do not count."""
    head = []
    counted = cells = wide_rows = 0
    for row in islice(rows, HEAD_ROWS + MOST_HEAD_COMMENTS):
        head.append(row)
        if len(row.cells) <= _HEAD_CELLS and looks_like_comment(row):
            continue
        counted += 1
        cells += len(row.cells)
        wide_rows += len(row.cells) > _HEAD_CELLS
        is_long = cells > _HEAD_CELLS and counted >= _FEWEST_HEAD_ROWS
        if is_long or counted == HEAD_ROWS or wide_rows >= _FEWEST_WIDE_HEAD_ROWS:
            break
    return head


def usual_rows(head: Sequence[Row]) -> list[Row]:
    """The rows with numbers that have the commonest length. In a tie, the lowest row decides."""
    plain = [row for row in head if not looks_like_comment(row)] or head
    with_numbers = [row for row in plain if any_holds_numbers(row.cells)]
    rows = with_numbers or plain
    width = Counter(len(row.cells) for row in reversed(rows)).most_common(1)[0][0]
    return [row for row in rows if len(row.cells) == width]


def find_layout(head: Sequence[Row], has_header: bool | None, advice: str, *, spaced: bool = False) -> Layout:
    """No row with a number is skipped, or taken for the header, unless the user says so or it is a comment.

    A file is `spaced` if runs of spaces part its cells. `advice` ends a message that the table was not found.
    """
    if not head:
        raise ValueError(NO_ROWS)
    usual = usual_rows(head)
    width = len(usual[0].cells)
    numeric = _mostly_numbers(usual)
    comments = Comments(width, numeric, spaced)
    search = HeaderSearch(head, comments, advice)
    header = search.find(has_header)
    rows = [row for row in head if row is not header and not comments.include(row)]
    if header is None:
        titles = search.titles_without_header(rows)
        subheads = Subheads([], {})
    else:
        titles = [row for row in rows if row.number < header.number]
        subheads = find_subheads(rows[len(titles) :], numeric)
    below = rows[len(titles) + len(subheads.rows) :]
    if not below:
        raise ValueError(f"The file has no column of numbers, and no rows below its first. {advice}")

    notes = [f"Skipped row {row.number}, above the table: {row.shown()}" for row in titles]
    notes += [f"Skipped row {row.number}, below the header: {row.shown()}" for row in subheads.rows]
    if header is None:
        notes.append("The file has no header, so its columns are named by number.")
    names: Sequence[str | None] = [None] * width if header is None else search.names(header)
    above = [row for row in head if row.number < below[0].number and row is not header and comments.include(row)]
    roles = {index: role for index, role in subheads.roles.items() if index < width}
    roles |= {} if header is None else roles_in_names(header.cells[:width])
    return Layout(names, below[0].number, notes, comments, above, roles)


def note_on_comments(count: int, first: Row) -> str:
    if count == 1:
        return f"Skipped row {first.number}, a comment: {first.shown()}"
    return f"Skipped {count:,} rows of comments, from row {first.number}: {first.shown()}"


def batched(rows: Iterable[Row], width: int, advice: str = "") -> Iterator[Batch]:
    """Rows as columns of text. A row of another length is refused: nobody can tell which cell is which."""
    remaining = iter(rows)
    while some := list(islice(remaining, max(_FEWEST_BATCH_ROWS, _BATCH_CELLS // width))):
        for row in some:
            if len(row.cells) < width or any(map(str.strip, row.cells[width:])):
                raise RaggedError(
                    f"Row {row.number:,} has {counted(len(row.cells), 'cell')}, but the table has {width} columns: "
                    f"{row.shown()} Correct or remove that row. {advice}"
                )
        row_numbers = np.array([row.number for row in some])
        cells = [row.cells[:width] for row in some]
        if is_wide(width):
            yield Batch(Grid(from_texts(list(chain.from_iterable(cells))), width), row_numbers)
        else:
            yield Batch(list(map(from_texts, zip(*cells, strict=True))), row_numbers)


def _mostly_numbers(rows: Sequence[Row]) -> list[int]:
    """The places of the columns with a number, and with no more words than numbers."""
    shapes = shapes_of(chain.from_iterable(row.cells for row in rows))
    vote_of = {shape: 1 if holds_numbers(shape) else 0 if is_missing(shape) else -1 for shape in set(shapes)}
    votes = np.fromiter(map(vote_of.__getitem__, shapes), np.int8).reshape(len(rows), -1)
    return list(np.flatnonzero((votes.max(axis=0) > 0) & (votes.sum(axis=0) >= 0)).tolist())

"""Spreadsheets. A sheet's cells become text, so that the rules for text files serve it too."""

from collections import defaultdict
from collections.abc import Generator, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from kmeans_engine.tables.arrow import from_texts
from kmeans_engine.tables.batch import Batch
from kmeans_engine.tables.cell_table import CellTable
from kmeans_engine.tables.column import Column, settle_doubts
from kmeans_engine.tables.formats.declared import type_that_holds
from kmeans_engine.tables.formats.foreign import zipped_names
from kmeans_engine.tables.formats.layout import batched, find_layout, head_of, note_on_comments
from kmeans_engine.tables.formats.row import Row
from kmeans_engine.tables.source import Source
from kmeans_engine.tables.spelling import holds_numbers
from kmeans_engine.tables.wording import install_advice

Sheet = list[tuple[int, list[Any]]]
"""Rows, as their numbers and their values."""


def is_workbook(source: Source) -> bool:
    """xls, xlsx, xlsb or OpenDocument."""
    is_zipped_book = any(name.lower().startswith("xl/") or name == "content.xml" for name in zipped_names(source))
    return is_zipped_book or source.head().startswith(b"\xd0\xcf\x11\xe0")


class WorkbookTable(CellTable):
    """The sheet that `--sheet` names, or else the visible one with the most numbers.

    A number's cell has no decimal mark. So a column's mark, and any doubt of it, come from its text cells alone.
    """

    layout_advice = "If the table starts lower down, pass --skip-rows; if it is on another sheet, pass --sheet."

    def __init__(self, source: Source) -> None:
        options = source.options
        sheets = {name: sheet[_first_after(sheet, options.skip_rows) :] for name, sheet in _read_sheets(source).items()}
        chosen = max(sheets, key=lambda name: _count_numbers(sheets[name]))
        layout = find_layout(head_of(_rows_of(sheets[chosen])), options.header, self.layout_advice)
        notes = [f"Read the sheet {chosen!r}, of {', '.join(map(repr, sheets))}; --sheet picks another."]
        super().__init__([source], layout.header, [*(notes if len(sheets) > 1 else []), *layout.notes])
        self.first_row = layout.first_row
        below = sheets[chosen][_first_after(sheets[chosen], layout.first_row - 1) :]
        starts_with_text = [row for row in below if isinstance(row[1][0], str) and row[1][0][:1] in ("#", "%", "/")]
        comments = [*layout.comments_above, *filter(layout.comments.include, _rows_of(starts_with_text))]
        if comments:
            self.notes.append(note_on_comments(len(comments), comments[0]))
        skipped = {row.number for row in comments}
        self._sheet = [row for row in below if row[0] not in skipped]

        self._text_tallies = self._tally_text_cells()
        for index, column in enumerate(self.columns):
            tally = self._text_tallies.get(index, column)
            column.role = layout.roles.get(index)
            column.decimal = tally.decimal or "."
            column.grouped = tally.grouped
        with_commas = [index for index, column in enumerate(self.columns) if column.decimal == ","]
        self._rows = list(_rows_of(self._sheet, with_commas))
        texts = [*(name or "" for name in layout.header), *("".join(row.cells) for row in self._rows)]
        self.needs_byte_order_mark = not all(map(str.isascii, texts))

    def declared_type(self, index: int) -> pa.DataType:
        return type_that_holds({type(values[index]) for _, values in self._sheet if values[index] != ""})

    def batches(self) -> Generator[Batch, None, None]:
        yield from batched(self._rows, len(self.copied_columns()), self.layout_advice)

    def _tally_text_cells(self) -> dict[int, Column]:
        found: dict[int, dict[int, str]] = defaultdict(dict)
        for number, values in self._sheet:
            for index, value in enumerate(values if str in map(type, values) else ()):
                if value and isinstance(value, str):
                    found[index][number] = value
        tallies = {index: self.new_column("", None) for index in found}
        for index, cells in found.items():
            tallies[index].read(from_texts(list(cells.values())), np.array(list(cells)))
        return tallies

    def _settle_doubts(self) -> None:
        settle_doubts(list(self._text_tallies.values()), None, self.separator)
        for index, tally in self._text_tallies.items():
            self.columns[index].doubt = tally.doubt
            self.columns[index].trusted = tally.trusted


def _read_sheets(source: Source) -> dict[str, Sheet]:
    try:
        from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum
    except ImportError:
        raise install_advice("A spreadsheet", "python-calamine") from None
    try:
        with CalamineWorkbook.from_filelike(source.binary()) as book:
            wanted = source.options.sheet
            if wanted is not None and wanted not in book.sheet_names:
                raise ValueError(f"There is no sheet {wanted!r}; pass one of {book.sheet_names} to --sheet.")
            shown = [
                sheet.name
                for sheet in book.sheets_metadata
                if sheet.visible == SheetVisibleEnum.Visible and sheet.typ == SheetTypeEnum.WorkSheet
            ]
            if wanted is None and not shown:
                raise ValueError(f"{source.name} shows no worksheet; pass one of {book.sheet_names} to --sheet.")
            names = shown if wanted is None else [wanted]
            sheets = (book.get_sheet_by_name(name, load_merged_cells=False) for name in names)
            return {sheet.name: list(enumerate(sheet.to_python(), _top_row(sheet))) for sheet in sheets}
    except CalamineError as error:
        raise ValueError(
            f"{source.name} is not a readable spreadsheet ({error}). If a spreadsheet program opens it, "
            "save it there as xlsx, without a password."
        ) from None


def _top_row(sheet: Any) -> int:
    """The number of the first row that holds anything."""
    return 1 + int(sheet.start[0]) if sheet.start else 1


def _first_after(sheet: Sheet, number: int) -> int:
    return max(0, number + 1 - sheet[0][0]) if sheet else 0


def _rows_of(sheet: Sheet, with_commas: Sequence[int] = ()) -> Iterator[Row]:
    """`with_commas` lists the columns whose numbers are written with a decimal comma."""
    for number, values in sheet:
        cells = [repr(value).removesuffix(".0") if type(value) is float else str(value) for value in values]
        for index in with_commas:
            if type(values[index]) is float:
                cells[index] = cells[index].replace(".", ",")
        if any(map(str.strip, cells)):
            yield Row(number, cells)


def _count_numbers(sheet: Sheet) -> float:
    """An estimate from the first rows."""
    head = head_of(_rows_of(sheet))
    filled_rows = sum(values.count("") < len(values) for _, values in sheet)
    return sum(holds_numbers(cell) for row in head for cell in row.cells) * filled_rows / max(1, len(head))

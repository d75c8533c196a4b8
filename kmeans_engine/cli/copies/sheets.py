"""A copy as an xlsx workbook, with a sheet of the rows and one of the clusters. Text never becomes a formula."""

import math
import re
from collections.abc import Iterable, Sequence
from datetime import date, datetime
from decimal import Decimal
from tempfile import TemporaryDirectory
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from kmeans_engine.cli.copies.typed import Labelled, Typed, cell_text
from kmeans_engine.runtime.forks import import_module
from kmeans_engine.tables.arrow import to_floats
from kmeans_engine.tables.column import Column
from kmeans_engine.tables.dataset import Dataset
from kmeans_engine.tables.table import Table
from kmeans_engine.tables.wording import install_advice

MOST_ROWS = 1_048_576
MOST_COLUMNS = 16_384
MOST_CHARACTERS = 32_767
_MOST_DIGITS = 15
_FIRST_SOUND_DAY = date(1900, 3, 1)
"""Spreadsheets have no earlier years, and disagree on the two months before it."""
_SHORTEST_NUMBER = re.compile(r"0|-?[1-9][0-9]*|-?(0|[1-9][0-9]*)\.[0-9]*[1-9]")
_REMEDY = "Give --output a name that ends in .csv or .parquet."


def check_sheet(table: Table, added: int) -> None:
    """Refuse a table that no sheet can hold beside this many added columns."""
    _xlsxwriter()
    columns = table.copied_columns()
    if len(table) >= MOST_ROWS:
        raise ValueError(f"A sheet holds {MOST_ROWS - 1:,} rows under its header, not {len(table):,}. {_REMEDY}")
    if len(columns) + added > MOST_COLUMNS:
        raise ValueError(f"A sheet holds {MOST_COLUMNS:,} columns, not {len(columns) + added:,}. {_REMEDY}")
    places = [index for index, column in enumerate(columns) if column.words or not column.is_numeric]
    with table.read_again() as batches:
        for batch in batches if places else ():
            for index in places:
                too_long = to_floats(pc.utf8_length(cell_text(batch.columns[index]))) > MOST_CHARACTERS
                if too_long.any():
                    row = table.describe_row(int(batch.row_numbers[too_long.argmax()]))
                    _refuse_long_text(f"{row}, column {columns[index].name!r}")


def write_sheets(
    file: Any, data: Dataset, rows: Iterable[Labelled], added: Sequence[str], clusters: Sequence[Sequence[Any]]
) -> None:
    """`added` names the added columns. `clusters` has the rows of the second sheet, of which the first is a header."""
    typed = Typed(data)
    columns = data.table.copied_columns()
    declared = data.table.schema() is not None
    may_be_numbers = [
        not declared and _spells_numbers(column) and data.table.declared_type(index) is None
        for index, column in enumerate(columns)
    ]
    with TemporaryDirectory() as scratch:
        book = _xlsxwriter().Workbook(file, {"constant_memory": True, "tmpdir": scratch, "use_zip64": True})
        try:
            sheet = _Sheet(book, "Rows", [*(column.header or column.name for column in columns), *added])
            for batch, added_cells in rows:
                own = map(_values, typed.convert(batch), may_be_numbers)
                sheet.add_rows(zip(*own, *(cells.to_pylist() for cells in added_cells), strict=True))
            if clusters:
                _Sheet(book, "Clusters", clusters[0]).add_rows(clusters[1:])
            book.close()
        except import_module("xlsxwriter.exceptions").FileCreateError as error:
            raise error.args[0] from None  # the system's own error, such as a full disk
        finally:
            for worksheet in book.worksheets():
                worksheet.row_data_fh.close()


class _Sheet:
    """A worksheet that is filled from the top, under a header that stays in view."""

    def __init__(self, book: Any, name: str, header: Sequence[Any]) -> None:
        if len(header) > MOST_COLUMNS:
            raise ValueError(f"A sheet holds {MOST_COLUMNS:,} columns, not {len(header):,}. {_REMEDY}")
        self._sheet = book.add_worksheet(name)
        self._day = book.add_format({"num_format": "yyyy-mm-dd"})
        self._moment = book.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"})
        self._row = 0
        self._sheet.freeze_panes(1, 0)
        self._sheet.set_row(0, None, book.add_format({"bold": True}))
        for column, title in enumerate(header):
            self._sheet.set_column(column, column, min(40, max(12, len(str(title)) + 2)))
        self.add_rows([header])

    def add_rows(self, rows: Iterable[Sequence[Any]]) -> None:
        for values in rows:
            for column, value in enumerate(values):
                if value is not None:
                    self._write(column, value.item() if hasattr(value, "item") else value)
            self._row += 1

    def _write(self, column: int, value: Any) -> None:
        """What a cell of its own type would change, such as a long id or a time zone, is written as text."""
        if isinstance(value, bool):
            self._sheet.write_boolean(self._row, column, value)
        elif isinstance(value, float) and not math.isinf(value):
            if not math.isnan(value):
                self._sheet.write_number(self._row, column, value)
        elif isinstance(value, int | Decimal) and len(Decimal(value).as_tuple().digits) <= _MOST_DIGITS:
            self._sheet.write_number(self._row, column, float(value))
        elif isinstance(value, datetime) and value.tzinfo is None and value.date() >= _FIRST_SOUND_DAY:
            self._sheet.set_column(column, column, 20)
            self._sheet.write_datetime(self._row, column, value, self._moment)
        elif type(value) is date and value >= _FIRST_SOUND_DAY:
            self._sheet.write_datetime(self._row, column, value, self._day)
        else:
            self._write_text(column, str(value))

    def _write_text(self, column: int, text: str) -> None:
        if len(text) > MOST_CHARACTERS:
            _refuse_long_text(f"Row {self._row + 1:,} of the sheet {self._sheet.name}")
        if text.startswith("<r>") and text.endswith("</r>"):  # XlsxWriter would take it for its own markup
            self._sheet.write_rich_string(self._row, column, text[0], text[1], text[2:])
        elif text:
            self._sheet.write_string(self._row, column, text)


def _xlsxwriter() -> Any:
    try:
        return import_module("xlsxwriter")
    except ImportError:
        raise install_advice("Writing .xlsx", "XlsxWriter") from None


def _refuse_long_text(place: str) -> None:
    raise ValueError(f"{place} has more than the {MOST_CHARACTERS:,} characters that a sheet's cell holds. {_REMEDY}")


def _spells_numbers(column: Column) -> bool:
    return column.is_numeric and column.decimal != "," and not column.is_ambiguous and not column.is_code


def _values(cells: pa.Array, may_be_numbers: bool) -> list[Any]:
    """Text that was not clustered becomes a number only where the sheet shows that number as the very same text."""
    if cells.type in (pa.float16(), pa.float32()):
        cells = cell_text(cells).cast(pa.float64())  # 0.1, and not 0.10000000149
    values: list[Any] = cells.to_pylist()
    if may_be_numbers and cells.type == pa.string():
        return [Decimal(text) if text and _SHORTEST_NUMBER.fullmatch(text) else text for text in values]
    return values

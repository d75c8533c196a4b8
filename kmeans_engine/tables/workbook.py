"""Spreadsheets. A sheet's cells become text, so that the rules for text files serve it too."""

from collections.abc import Iterator
from datetime import date, datetime
from typing import Any

import pyarrow as pa

from kmeans_engine.tables.batch import Batch
from kmeans_engine.tables.cell_table import CellTable
from kmeans_engine.tables.layout import Row, batched, find_layout, head_of
from kmeans_engine.tables.source import Source
from kmeans_engine.tables.spelling import is_number_like

_TYPES_THAT_HOLD: list[tuple[set[type], pa.DataType]] = [
    ({float, int}, pa.float64()),
    ({bool}, pa.bool_()),
    ({date}, pa.date32()),
    ({date, datetime}, pa.timestamp("us")),
]


class WorkbookTable(CellTable):
    """The sheet that `--sheet` names, or else the one with the most numbers."""

    def __init__(self, source: Source) -> None:
        self._options = source.options
        sheets = self._read_sheets(source)
        texts = {name: list(self._rows_of(sheet)) for name, sheet in sheets.items()}
        chosen = max(texts, key=lambda name: _count_numbers(texts[name]))
        layout = find_layout(head_of(texts[chosen]), self._options.header)
        notes = [f"Read the sheet {chosen!r}, of {', '.join(map(repr, sheets))}; --sheet picks another."]
        super().__init__(source, layout.header, [*(notes if len(sheets) > 1 else []), *layout.notes])
        self._rows = [row for row in texts[chosen] if row.number >= layout.first_row]
        self._values = [values for number, values in sheets[chosen] if number >= layout.first_row]
        self.needs_byte_order_mark = not all("".join(row.cells).isascii() for row in texts[chosen])

    def declared_type(self, index: int) -> pa.DataType:
        found = {type(values[index]) for values in self._values if values[index] != ""}
        return next((kind for held, kind in _TYPES_THAT_HOLD if found and found <= held), pa.string())

    def batches(self) -> Iterator[Batch]:
        return batched(self._rows, len(self.columns))

    def _read_sheets(self, source: Source) -> dict[str, list[tuple[int, list[Any]]]]:
        """The rows of each sheet, as their numbers and their values."""
        try:
            from python_calamine import CalamineError, CalamineWorkbook
        except ImportError:
            raise ImportError('Spreadsheets need python-calamine: run pip install ".[formats]" in a clone.') from None
        try:
            with CalamineWorkbook.from_filelike(source.rewound()) as book:
                wanted = self._options.sheet
                if wanted is not None and wanted not in book.sheet_names:
                    raise ValueError(f"There is no sheet {wanted!r}; pass one of {book.sheet_names}.")
                names = book.sheet_names if wanted is None else [wanted]
                sheets = (book.get_sheet_by_name(name, load_merged_cells=False) for name in names)
                return {sheet.name: list(enumerate(sheet.to_python(), _top_row(sheet))) for sheet in sheets}
        except CalamineError as error:
            raise ValueError(
                f"{source.name} is not a readable spreadsheet ({error}). If it is a zip archive, unpack it."
            ) from None

    def _rows_of(self, sheet: list[tuple[int, list[Any]]]) -> Iterator[Row]:
        for number, values in sheet:
            cells = [self._as_text(value) for value in values]
            if number > self._options.skip_rows and any(map(str.strip, cells)):
                yield Row(number, cells)

    def _as_text(self, value: object) -> str:
        if not isinstance(value, float):
            return str(value)
        return repr(value).removesuffix(".0").replace(".", self._options.decimal or ".")


def _top_row(sheet: Any) -> int:
    """The number of the first row that holds anything."""
    return 1 + int(sheet.start[0]) if sheet.start else 1


def _count_numbers(rows: list[Row]) -> float:
    """An estimate from the first rows."""
    head = head_of(rows)
    return sum(is_number_like(cell) for row in head for cell in row.cells) * len(rows) / max(1, len(head))

"""What keeps the chosen columns from being clustered, each with a remedy that works on that file."""

import re
from collections.abc import Iterator, Mapping, Sequence

from kmeans_engine.tables import spelling
from kmeans_engine.tables.choice import ColumnChoice
from kmeans_engine.tables.column import Cell, Column
from kmeans_engine.tables.selection import Selection
from kmeans_engine.tables.table import Table
from kmeans_engine.tables.wording import listing

_MOST_EXPLAINED = 20
_NAME_THE_MARK = "Name the file's decimal mark with --decimal '.' or --decimal ','."


class Problems:
    """Gathers them all, so that one run lists every column that needs attention."""

    def __init__(self, table: Table, choice: ColumnChoice, selection: Selection) -> None:
        self._table = table
        self._choice = choice
        self._selection = selection
        self._found: dict[str, str] = {}  # by the column's name
        self._missing: list[str] = []

    def check_cells(self, places: Sequence[int]) -> None:
        """Look for cells that cannot be read as numbers, or not with certainty."""
        for index in places:
            column = self._table.columns[index]
            if column.bad or column.doubt or column.other_unit or index in self._table.vectors:
                for problem in self._problems_of(index):
                    self._found.setdefault(column.vector or column.name, problem)

    def add_missing(self, counts: Mapping[int, int], first_row: str | None, *, is_late: bool) -> None:
        """`counts` has the number of missing values in each column with any. `first_row` is None if all rows do.

        It `is_late` if the rows were settled when other columns were chosen.
        """
        columns = self._table.columns
        by_name = {columns[index].vector or columns[index].name: count for index, count in counts.items()}
        naming = "name the model's columns with --columns, and " if is_late else ""
        remedies = [] if first_row is None else [f"{naming}pass --drop-missing to leave those rows without a cluster"]
        can_fill = self._choice.weights not in counts and max(counts.values()) < len(self._table)
        if can_fill and not self._selection.for_model:
            remedies.append("pass --missing mean or median to fill them in")
        if self._can_exclude(list(counts)):
            remedies.append("leave those columns out with --exclude")
        opening = "Every row has a missing value" if first_row is None else "Values are missing"
        where = "" if first_row is None else f" {first_row} is the first to lack one."
        listed = listing([f"{count:,} in {name!r}" for name, count in by_name.items()])
        advice = ", or ".join(remedies or ["fill them in"])
        self._missing.append(f"{opening}: {listed}.{where} {advice[0].upper()}{advice[1:]}.")

    def refuse(self) -> None:
        lines = list(self._found.values())[:_MOST_EXPLAINED]
        if unexplained := list(self._found)[_MOST_EXPLAINED:]:
            lines.append(f"These also have cells that cannot be read: {listing(unexplained)}.")
        lines += self._missing
        if len(lines) > 1:
            raise ValueError("\n  ".join(["Several columns need attention.", *lines]))
        if lines:
            raise ValueError(lines[0])

    def _problems_of(self, index: int) -> Iterator[str]:
        column = self._table.columns[index]
        or_exclude = ", or leave the column out with --exclude." if self._can_exclude([index]) else "."
        if index in self._table.vectors:
            vectors = self._table.vectors[index]
            yield f"Column {column.name!r} holds {vectors}. {vectors.remedy}{or_exclude}"
        if column.bad is not None:
            yield f"{self._about(column, column.bad)} is not a finite number. {self._remedy(index)}{or_exclude}"
        if column.other_unit is not None:
            unit = "percentages" if column.unit == "%" else f"amounts in {column.unit}"
            yield f"{self._about(column, column.other_unit)} stands among {unit}. Convert them to one unit{or_exclude}"
        if column.doubt is not None and column.is_ambiguous:
            digits = re.sub("[^0-9.,]", "", column.doubt.text).strip(".,")
            readings = f"{digits.replace(',', '.')} or {re.sub('[.,]', '', digits)}"
            yield f"{self._about(column, column.doubt)} may be {readings}. {_NAME_THE_MARK}"

    def _remedy(self, index: int) -> str:
        """For a column with a bad cell."""
        column = self._table.columns[index]
        assert column.bad is not None
        text = column.bad.text.strip()
        if not column.is_numeric and index != self._choice.weights and not self._selection.for_model:
            return "To cluster by this column's text, name it in --categories"
        if column.vector and text == "...":
            return "The vectors were cut short when they were printed. Save the table again, as Parquet"
        if spelling.is_number_like(text):
            if mark := self._mark_that_reads(column, text):
                return f"Correct the cell, or if the file's decimal mark is {mark!r}, pass --decimal {mark!r}"
            return "Correct the cell"
        if column.header is None and not column.vector and column.bad.row == self._table.first_row:
            return "If that row names the columns, pass --header. If not, correct the cell"
        return "Correct the cell, or remove the row if it is not data"

    def _mark_that_reads(self, column: Column, text: str) -> str | None:
        """The decimal mark under which this cell is a number, unless the column's other cells rule it out."""
        is_settled = column.doubt is None and self._table.source.options.decimal is None
        digits = re.sub(f"%|{spelling.CURRENCY}", "", text).strip("+-() ")
        if len(re.findall(f"%|{spelling.CURRENCY}", text)) > 1:
            return None
        marks = [column.decimal or "."] if is_settled else [".", ","]
        readings = (mark for mark in marks if re.match(f"{spelling.plain(mark)}|{spelling.grouped(mark)}", digits))
        return next((mark for mark in readings if spelling.other_mark(mark) in digits or mark != column.decimal), None)

    def _can_exclude(self, places: Sequence[int]) -> bool:
        """Whether `--exclude` takes these columns, and would leave any."""
        columns = self._table.columns
        names = {columns[index].vector or columns[index].name for index in places}
        leaves_some = any((columns[index].vector or columns[index].name) not in names for index in self._choice.used)
        return leaves_some and not self._selection.for_model and self._choice.weights not in places

    def _about(self, column: Column, cell: Cell) -> str:
        return f"{self._table.describe_row(cell.row)}, column {column.vector or column.name!r}: {cell.text[:60]!r}"

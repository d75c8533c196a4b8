"""Weka's ARFF. SciPy's reader of it takes neither string attributes nor sparse rows, and keeps no cell's text."""

import re
from collections.abc import Generator, Iterator, Sequence
from typing import NamedTuple

from kmeans_engine.tables.batch import Batch
from kmeans_engine.tables.cell_table import CellTable
from kmeans_engine.tables.formats.layout import batched
from kmeans_engine.tables.formats.row import Row
from kmeans_engine.tables.formats.stretches import lines_in, parse_quickly, stretches
from kmeans_engine.tables.source import Source
from kmeans_engine.tables.table import CATEGORY, TIME
from kmeans_engine.tables.width import check_width

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_ATTRIBUTE = re.compile(rf"\s*@attribute\s+(?P<name>{_QUOTED}|[^{{]+?(?=\s*\{{)|\S+)\s*(?P<type>.*)", re.IGNORECASE)
_NUMERIC = re.compile(r"(numeric|real|integer|float|double)\b", re.IGNORECASE)
_BEFORE_A_COMMENT = re.compile(rf"(?:{_QUOTED}|[^%]|(?<=[^\s,])%)*+")
_CELL = re.compile(rf"(?:^|,)\s*((?:{_QUOTED})(?=\s*(?:,|$))|[^,]*)\s*")
_INDEX = re.compile(r"\d{1,18}")
_WORD = re.compile(rf"{_QUOTED}|[^\s,]+")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_LONGEST_FIRST_LINE = 10_000


class _Attribute(NamedTuple):
    """`omitted` is its value where a sparse row does not mention it."""

    name: str
    role: str | None
    omitted: str


def is_arff(source: Source) -> bool:
    with source.text() as file:
        lines = iter(lambda: file.readline(_LONGEST_FIRST_LINE), "")
        first = next((line for line in lines if line.strip() and line.lstrip()[0] not in "%#"), "")
    return re.match(r"\s*@(relation|attribute)(\s|$)", first, re.IGNORECASE) is not None


class ArffTable(CellTable):
    """Sparse rows are filled in, so they take the room of dense ones."""

    def __init__(self, source: Source) -> None:
        self._attributes: list[_Attribute] = []
        with source.text() as file:
            for number, line in enumerate(file, source.first_line):
                if line.strip().lower().startswith("@data"):
                    self._first_line = number + 1
                    break
                if line.strip().lower().startswith("@attribute"):
                    self._attributes.append(_attribute(line.strip(), number))
            else:
                raise ValueError(f"{source.name} is ARFF without an @data line; put one above its rows.")
        if not self._attributes:
            raise ValueError(f"{source.name} is ARFF without an @attribute line; declare each column in one.")
        check_width(sum(attribute.role is None for attribute in self._attributes), source.unused_columns)
        super().__init__([source], [attribute.name for attribute in self._attributes], ["Read as ARFF."])
        for column, attribute in zip(self.columns, self._attributes, strict=True):
            column.role = attribute.role
            column.decimal = column.decimal or "."

    def batches(self) -> Generator[Batch, None, None]:
        width = len(self._attributes)
        number = self._first_line
        with self.source.text(number) as file:
            for stretch in stretches(file, width):
                is_plain = not any(sign in stretch for sign in "'\"%{ \t")
                if is_plain and (batch := parse_quickly(stretch, ",", width, number)):
                    number += len(batch.row_numbers)
                    yield batch
                    continue
                lines = lines_in(stretch)
                yield from batched(self._rows(lines, number), width)
                number += len(lines)

    def _rows(self, lines: Sequence[str], first_number: int) -> Iterator[Row]:
        for number, line in enumerate(lines, first_number):
            text = _without_comment(line).strip()
            if text.startswith("{") and text.endswith("}"):
                yield Row(number, self._sparse_cells(text[1:-1], number))
            elif text.strip(","):
                yield Row(number, self._dense_cells(text))

    def _dense_cells(self, text: str) -> list[str]:
        """Commas part the cells, or spaces and tabs as well if that gives the declared number."""
        cells = _CELL.findall(text) if "'" in text or '"' in text else text.split(",")
        if len(cells) != len(self._attributes) and len(words := _WORD.findall(text)) == len(self._attributes):
            cells = words
        return [_unquoted(cell.strip()) for cell in cells]

    def _sparse_cells(self, text: str, number: int) -> list[str]:
        cells = [attribute.omitted for attribute in self._attributes]
        words = _WORD.findall(text)
        if len(words) % 2 or not all(_INDEX.fullmatch(index) and int(index) < len(cells) for index in words[::2]):
            raise ValueError(f"Row {number:,} is not pairs of an index below {len(cells):,} and a value; correct it.")
        for index, value in zip(words[::2], words[1::2], strict=True):
            cells[int(index)] = _unquoted(value)
        return cells


def _attribute(line: str, number: int) -> _Attribute:
    match = _ATTRIBUTE.match(_without_comment(line))
    if match is not None:
        name = _unquoted(match["name"])
        kind = match["type"].lower()
        if _NUMERIC.match(kind):
            return _Attribute(name, None, "0")
        if kind.startswith("{"):
            return _Attribute(name, CATEGORY, _unquoted(_CELL.findall(match["type"].strip("{} \t"))[0].strip()))
        if kind.startswith(("string", "date")):
            return _Attribute(name, "text" if kind.startswith("string") else TIME, "")
    raise ValueError(
        f"Row {number:,} declares no attribute that is numeric, nominal, a string or a date: {line[:60]!r}. "
        "Put a name that has spaces in quotes, or save the file without this attribute."
    )


def _without_comment(line: str) -> str:
    """A % right after other text, as in 20%, starts none."""
    match = _BEFORE_A_COMMENT.match(line) if "%" in line else None
    return match[0] if match else line


def _unquoted(text: str) -> str:
    if len(text) < 2 or text[0] not in "'\"" or text[-1] != text[0]:
        return text
    return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), text[1:-1])

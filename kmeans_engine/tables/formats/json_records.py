"""JSON lines, each a record or a list; and a JSON document that is a list of those."""

import json
import re
from collections.abc import Generator, Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from types import NoneType
from typing import Any

import numpy as np
import pyarrow as pa

from kmeans_engine.tables.batch import Batch
from kmeans_engine.tables.cell_table import CellTable
from kmeans_engine.tables.formats.declared import type_that_holds
from kmeans_engine.tables.formats.json_stretches import parse_records
from kmeans_engine.tables.formats.stretches import lines_in, stretches
from kmeans_engine.tables.source import Source
from kmeans_engine.tables.table import distinct_names
from kmeans_engine.tables.width import check_width

_RECORD = re.compile(r'\s*\{\s*"')
_DOCUMENT = re.compile(r'\s*\[\s*(\{\s*"|\[)')
_PREAMBLE = re.compile(r'((#|//|```)[^\r\n]*+\s*[\r\n])+(?= *\[?\s*\{\s*")')
_GLANCE_CHARACTERS = 1000
_LINES_IN_A_GLANCE = 5
_BATCH_ROWS = 10_000
_MOST_SCATTERED_CELLS = 2**24
_MOST_CELLS_A_VALUE = 200
_ONE_A_LINE = "Save a record on each line, as pandas does with to_json(orient='records', lines=True)."

Numbered = tuple[int, Any]
"""A row's number and its value."""


def is_json(source: Source) -> bool:
    if source.options.separator is not None:
        return False
    with source.text() as file:
        start = file.read(_GLANCE_CHARACTERS)
        if _RECORD.match(start) or _DOCUMENT.match(start):
            return True
        if preamble := _PREAMBLE.match(start):
            rows = source.options.skip_rows + len(preamble[0].splitlines())
            raise ValueError(f"Row {rows} lies above JSON, but is not JSON itself; pass --skip-rows {rows}.")
        if start.lstrip().startswith("["):
            with suppress(ValueError):
                return bool(_parsed(lines_in((start + file.readline()).lstrip())[0], source.first_line))
    return False


class JsonTable(CellTable):
    """A key becomes a column when it first turns up, and one inside a record is named as in `address.city`."""

    def __init__(self, source: Source) -> None:
        super().__init__([source], [], ["Read as JSON."])
        self._kinds: dict[str | int, set[type]] = {}  # of the values under each key, in the order of the columns
        self._has_lists: bool | None = None

    def declared_type(self, index: int) -> pa.DataType:
        return type_that_holds(self._kinds_in_order[index])

    def survey(self) -> None:
        super().survey()
        self._kinds_in_order = list(self._kinds.values())
        for column, kinds in zip(self.columns, self._kinds_in_order, strict=False):
            if list in kinds and column.words:
                column.role = "lists or records"

    def batches(self) -> Generator[Batch, None, None]:
        with self.source.text() as file:
            is_document = _DOCUMENT.match(file.read(_GLANCE_CHARACTERS))
        yield from self._batches_of_document() if is_document else self._batches_of_lines()

    def _batches_of_document(self) -> Iterator[Batch]:
        """Its rows are numbered by their place."""
        with self.source.text() as file:
            values = _parsed(file.read(), self.source.first_line)
        return self._batched(enumerate(values, 1))

    def _batches_of_lines(self) -> Iterator[Batch]:
        """The first lines show Arrow what to expect."""
        number = self.source.first_line
        with self.source.text() as file:
            self._records(_values_in(islice(file, _LINES_IN_A_GLANCE), number))
        with self.source.text() as file:
            for stretch in stretches(file, len(self._kinds)):
                if self._has_lists is False and (batch := parse_records(stretch, self._kinds, number)):
                    number += len(batch.row_numbers)
                    yield batch
                    continue
                lines = lines_in(stretch)
                yield from self._batched(_values_in(lines, number))
                number += len(lines)

    def _batched(self, values: Iterator[Numbered]) -> Iterator[Batch]:
        while some := list(islice(values, _BATCH_ROWS)):
            records = self._records(some)
            columns = [self._cells(key, [record.get(key) for record in records]) for key in self._kinds]
            yield Batch(columns, np.array([number for number, _ in some]))

    def _records(self, values: Iterable[Numbered]) -> list[dict[Any, Any]]:
        """The values as flat records. Their keys and kinds of value are noted."""
        records = [self._record(value, number) for number, value in values]
        found = dict.fromkeys(
            chain.from_iterable(zip(record, map(type, record.values()), strict=True) for record in records)
        )
        self._add_columns(list(dict.fromkeys(key for key, _ in found if key not in self._kinds)))
        for key, kind in found:
            if kind is not NoneType:
                self._kinds[key].add(kind)
        cells = len(records) * len(self._kinds)
        if cells > max(_MOST_SCATTERED_CELLS, _MOST_CELLS_A_VALUE * sum(map(len, records))):
            raise ValueError(
                f"The records of {self.source.name} have few of their {len(self._kinds):,} keys in common, so a table "
                "of them would be nearly empty. Give them the same keys, or save counts as LIBSVM."
            )
        return records

    def _record(self, value: Any, number: int) -> dict[Any, Any]:
        if self._has_lists is None:
            self._has_lists = isinstance(value, list)
            if self._has_lists:
                self._add_columns(list(range(len(value))))
            elif isinstance(value, dict) and _is_whole_table(value):
                raise ValueError(f"{self.source.name} holds a whole table in one record. {_ONE_A_LINE}")
        if self._has_lists and isinstance(value, list) and len(value) == len(self._kinds):
            return dict(enumerate(value))
        if not self._has_lists and isinstance(value, dict):
            return dict(_flattened(value)) if dict in map(type, value.values()) else value
        wanted = f"a list of {len(self._kinds):,} values" if self._has_lists else "a record"
        raise ValueError(f"Row {number:,} is not {wanted}, as the first is; correct or remove it.")

    def _add_columns(self, keys: list[Any]) -> None:
        if not keys:
            return
        check_width(len(self._kinds) + len(keys), self.source.unused_columns)
        headers = [_as_text(key).decode() if isinstance(key, str) else None for key in keys]
        names = distinct_names([*(column.header for column in self.columns), *headers])
        for key, name, header in zip(keys, names[len(self._kinds) :], headers, strict=True):
            self._kinds[key] = set()
            self.columns.append(self.new_column(name, header))

    def _cells(self, key: str | int, values: list[Any]) -> pa.Array:
        """Numbers and vectors keep their types, and all else becomes text."""
        kinds = set(map(type, values)) - {NoneType}
        if kinds in ({int}, {float}, {int, float}, {list}):
            with suppress(pa.ArrowInvalid, pa.ArrowTypeError, OverflowError):
                return pa.array(values, pa.list_(pa.float64()) if list in kinds else type_that_holds(kinds))
        self._kinds[key] |= {str} if kinds - {bool} else set()
        return pa.array([None if value is None else _as_text(value) for value in values], pa.string())


def _values_in(lines: Iterable[str], first_number: int) -> Iterator[Numbered]:
    return ((number, _parsed(line.rstrip(), number)) for number, line in enumerate(lines, first_number) if line.strip())


def _parsed(text: str, number: int) -> Any:
    """`number` is that of the text's first line."""
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise ValueError(
            f"Row {number + error.lineno - 1:,} is not whole JSON ({error.msg}, at character {error.colno:,}). "
            + _ONE_A_LINE
        ) from None
    except (RecursionError, ValueError):
        raise ValueError(f"Row {number:,} is nested too deeply, or has too long a number; correct it.") from None


def _is_whole_table(record: dict[str, Any]) -> bool:
    """Whether it is a frame as pandas saves one: by columns, by its index, or with its rows under `data`."""
    if isinstance(record.get("data"), list) and record.keys() & {"columns", "schema"}:
        return True
    if not record or not all(isinstance(inner, dict) and inner for inner in record.values()):
        return False
    return all(map(str.isdecimal, record)) or all(key.isdecimal() for inner in record.values() for key in inner)


def _flattened(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        if isinstance(value, dict) and value:
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _as_text(value: Any) -> bytes:
    """Half of a surrogate pair, as a text that was cut short can end in, stays an escape."""
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return text.encode(errors="backslashreplace")

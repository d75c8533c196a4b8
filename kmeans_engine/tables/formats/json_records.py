"""JSON lines, each a record or a list; and a JSON document that is a list of those."""

import json
import re
from collections.abc import Generator, Iterator
from contextlib import suppress
from itertools import islice
from typing import IO, Any

import numpy as np
import pyarrow as pa

from kmeans_engine.tables.batch import Batch
from kmeans_engine.tables.cell_table import CellTable
from kmeans_engine.tables.formats.declared import type_that_holds
from kmeans_engine.tables.source import Source
from kmeans_engine.tables.table import distinct_names
from kmeans_engine.tables.width import check_width

_RECORD = re.compile(r'\s*\{\s*"')
_DOCUMENT = re.compile(r'\s*\[\s*(\{\s*"|\[)')
_PREAMBLE = re.compile(r'((#|//|```)[^\r\n]*+\s*[\r\n])+(?= *\[?\s*\{\s*")')
_GLANCE_CHARACTERS = 1000
_BATCH_CHARACTERS = 2**22
_DOCUMENT_BATCH_ROWS = 10_000
_ONE_A_LINE = "Save a record on each line, as pandas does with to_json(orient='records', lines=True)."

Numbered = list[tuple[int, Any]]


def is_json(source: Source) -> bool:
    if source.options.separator is not None:
        return False
    with source.text() as file:
        start = _past_skipped_rows(file, source).read(_GLANCE_CHARACTERS)
        if _RECORD.match(start) or _DOCUMENT.match(start):
            return True
        if preamble := _PREAMBLE.match(start):
            rows = source.options.skip_rows + len(preamble[0].splitlines())
            raise ValueError(f"Row {rows} lies above JSON, but is not JSON itself; pass --skip-rows {rows}.")
        if start.lstrip().startswith("["):
            with suppress(ValueError):
                return bool(json.loads((start + file.readline()).lstrip().splitlines()[0]))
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
        for numbered in self._values():
            records = [self._record(value, number) for number, value in numbered]
            self._add_columns(
                list(dict.fromkeys(key for record in records for key in record if key not in self._kinds))
            )
            columns = [self._cells(key, [record.get(key) for record in records]) for key in self._kinds]
            yield Batch(columns, np.array([number for number, _ in numbered]))

    def _values(self) -> Iterator[Numbered]:
        """Batches of values, each with the number of its line, or in a document of its place."""
        with self.source.text() as file:
            is_document = _DOCUMENT.match(_past_skipped_rows(file, self.source).read(_GLANCE_CHARACTERS))
        with self.source.text() as file:
            number = self.source.options.skip_rows + 1
            _past_skipped_rows(file, self.source)
            if is_document:
                values = enumerate(_parsed(file.read(), number), 1)
                while some := list(islice(values, _DOCUMENT_BATCH_ROWS)):
                    yield some
            while lines := file.readlines(_BATCH_CHARACTERS):
                if some := [(at, _parsed(line.rstrip(), at)) for at, line in enumerate(lines, number) if line.strip()]:
                    yield some
                number += len(lines)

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
        check_width(len(self._kinds) + len(keys), self.source.unused_columns)
        headers = [key if isinstance(key, str) else None for key in keys]
        names = (
            distinct_names([*(column.header for column in self.columns[: len(self._kinds)]), *headers]) if keys else []
        )
        for key, name, header in zip(keys, names[len(self._kinds) :], headers, strict=True):
            self._kinds[key] = set()
            self.columns.append(self.new_column(name, header))

    def _cells(self, key: str | int, values: list[Any]) -> pa.Array:
        """Numbers and vectors keep their types, and all else becomes text."""
        kinds = set(map(type, values)) - {type(None)}
        self._kinds[key] |= kinds
        if kinds in ({int}, {float}, {int, float}, {list}):
            with suppress(pa.ArrowInvalid, pa.ArrowTypeError, OverflowError):
                return pa.array(values, pa.list_(pa.float64()) if list in kinds else type_that_holds(kinds))
        self._kinds[key] |= {str} if kinds - {bool} else set()
        return pa.array([None if value is None else _as_text(value) for value in values], pa.string())


def _past_skipped_rows(file: IO[str], source: Source) -> IO[str]:
    for _ in islice(file, source.options.skip_rows):
        pass
    return file


def _parsed(text: str, number: int) -> Any:
    """`number` is that of the text's first line."""
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise ValueError(
            f"Row {number + error.lineno - 1:,} is not whole JSON ({error.msg}, at character {error.colno:,}). "
            + _ONE_A_LINE
        ) from None
    except RecursionError:
        raise ValueError(f"Row {number:,} is nested too deeply; correct or remove it.") from None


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

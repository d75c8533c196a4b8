"""A study's store: a file with one record on each line, as JSON, to which lines are only ever added."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from kmeans_engine.evaluation.comparisons.summaries import KEYS
from kmeans_engine.runtime.files import FilePath, is_stream, stream_errors

Entry = dict[str, Any]

_FORMAT = {"kmeans_engine_study": 1}
_OPENING = json.dumps(_FORMAT).removesuffix("}").encode()  # of every line


class _Part(NamedTuple):
    """Something that has a fingerprint, and the key of a record that names it."""

    key: str
    words: str


_PARTS = {
    "points": _Part("dataset", "other points"),
    "weights": _Part("dataset", "other weights"),
    "truth": _Part("dataset", "other true labels, or none,"),
    "settings": _Part("dataset", "other settings ({})"),
    "policy": _Part("policy", "another policy"),
    "rule": _Part("rule", "another rule"),
}


def read_entries(path: FilePath) -> list[Entry]:
    """The fields of each record. A last line that was cut short is passed over."""
    return list(_unique(entry for entry, _ in _lines(path)).values())


class Store:
    """The records that a file already has, and the way to add more. A file that is not there is made."""

    def __init__(self, path: FilePath) -> None:
        if is_stream(path):
            raise ValueError(f"The store {path} is not a file, so it cannot be read again; pass the path of a file.")
        with open(path, "ab") as file:  # a path that cannot be written is better found before the first fit
            size = file.tell()
        lines = list(_lines(path))
        whole = sum(length for _, length in lines)
        self._path = path
        self._entries = _unique(entry for entry, _ in lines)
        self._torn_at = whole if whole < size else None
        self._fingerprints: dict[tuple[str, str | None], str] = {}
        for entry, _ in lines:
            for part, fingerprint in entry["fingerprints"].items():
                self.declare(part, {entry.get(_PARTS[part].key): fingerprint})

    def declare(self, part: str, fingerprints: Mapping[Any, str]) -> None:
        """Say what some names stand for. One that the store knows as something else is refused."""
        for name, fingerprint in fingerprints.items():
            if (known := self._fingerprints.setdefault((part, name), fingerprint)) != fingerprint:
                held = _PARTS[part].words.format(known or "the defaults")
                place = "as `stop`" if name is None else f"under the name {name!r}"
                raise ValueError(f"The store {self._path} has {held} {place}; pass another name, or another store.")

    def get(self, **keys: Any) -> Entry | None:
        return self._entries.get(_key(keys))

    def add(self, records: Iterable[Mapping[str, Any]]) -> None:
        """Write the fields of these records in one go. Their names must have been declared."""
        text = "".join(map(self._line, records))
        with stream_errors(os.fspath(self._path)), open(self._path, "ab") as file:
            if self._torn_at is not None:
                file.truncate(self._torn_at)
                self._torn_at = None
            file.write(text.encode())

    def _line(self, record: Mapping[str, Any]) -> str:
        fingerprints = {part: self._fingerprints[part, record.get(key)] for part, (key, _) in _PARTS.items()}
        return json.dumps({**_FORMAT, **record, "fingerprints": fingerprints}) + "\n"


def _lines(path: FilePath) -> Iterator[tuple[Entry, int]]:
    """Each whole line's entry, and its length in bytes. Anything that this module did not write is refused."""
    with open(path, "rb") as file:
        number = 0
        while opening := file.read(len(_OPENING)):
            number += 1
            if not _OPENING.startswith(opening):
                raise _refusal(path, number)
            line = opening + file.readline()
            if not line.endswith(b"\n"):
                return
            try:
                entry = json.loads(line)
            except ValueError:
                raise _refusal(path, number) from None
            if not isinstance(entry.get("fingerprints"), dict) or not entry["fingerprints"].keys() <= _PARTS.keys():
                raise _refusal(path, number)
            yield entry, len(line)


def _refusal(path: FilePath, number: int) -> ValueError:
    if number == 1:
        return ValueError(f"{path} is not the store of a study; pass one, or the path of a new file.")
    return ValueError(f"Line {number:,} of the store {path} is damaged; delete that line, and its fit is made again.")


def _unique(entries: Iterable[Entry]) -> dict[tuple[Any, ...], Entry]:
    """Two runs at once may both have made a fit."""
    return {_key(entry): entry for entry in entries}


def _key(entry: Mapping[str, Any]) -> tuple[Any, ...]:
    return tuple(map(entry.get, (*KEYS, "seed")))

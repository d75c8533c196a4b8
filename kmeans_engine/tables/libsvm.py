"""LIBSVM's sparse text: a label, then `index:value` for each value that is not zero."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa

from kmeans_engine.rows.sources import Scratch, spooled
from kmeans_engine.runtime.types import Array
from kmeans_engine.tables.column import Column
from kmeans_engine.tables.layout import HEAD_ROWS
from kmeans_engine.tables.source import Source
from kmeans_engine.tables.table import Batch, Table, kept_rows

_LABEL = r"([^\s:#]++)(?![^\s#])"
_PAIR = r"[0-9]{1,15}:[^\s:#]++(?![^\s#])"
_LINE = re.compile(rf"\s*+(?:{_LABEL})?\s*+(?:qid:[0-9]++)?((?:\s*+{_PAIR})*+)\s*+(?:#.*+)?\s*+")
MOST_FEATURES = 2_000_000
_MOST_DENSE_VALUES = 2**22
_STRETCH = 2**21
_BLOCK_VALUES = 2**20


def is_libsvm(source: Source) -> bool:
    if source.options.separator is not None:
        return False
    with source.text() as file:
        lines = [line.partition("#")[0] for line in islice(file, source.options.skip_rows, HEAD_ROWS)]
    matches = [_LINE.fullmatch(line) for line in lines if line.strip()]
    with_pairs = [match for match in matches if match and match[2] and re.fullmatch(r"[-+0-9.,eE]*", match[1] or "")]
    return len(with_pairs) > matches.count(None) and not any("," in match[2] for match in with_pairs)


class LibsvmTable(Table):
    """Index 7 is `column7`, whether the file counts from 0 or 1. A copy has two columns: the label and the rest."""

    def __init__(self, source: Source) -> None:
        super().__init__(["label"], ["Read as LIBSVM."])
        self._source = source
        self.columns[0].role = "LIBSVM's label"

    def header(self) -> list[str]:
        return ["label", "features"]

    def tallies(self) -> list[Column]:
        return [self.columns[0], Column("features", None)]

    def batches(self) -> Iterator[Batch]:
        for rows, labels, rests, _ in self._stretches():
            yield Batch([pa.array(labels, pa.string()), pa.array(rests, pa.string())], rows)

    def survey(self) -> None:
        lowest, highest, self._parts = 1, 0, []
        with Scratch() as scratch:
            for rows, labels, _, pairs in self._stretches():
                places, indices, values = _entries(rows, pairs)
                lowest, highest = min(lowest, indices.min(initial=1)), max(highest, indices.max(initial=0))
                numbers = self.columns[0].read(pa.array(labels, pa.string()), rows)
                self._parts.append([scratch.add(array) for array in (numbers, places, indices, values)])
            self._stored = scratch.contents()
        self._indices: list[int] = []
        self._add_columns(range(lowest, highest + 1))

    def expect(self, names: Sequence[str]) -> None:
        indices = {int(match[1]) for name in names if (match := re.fullmatch("column([0-9]{1,7})", name))}
        self._add_columns(sorted(index for index in indices - set(self._indices) if index <= MOST_FEATURES))

    def numbers(self, columns: Sequence[int], kept: Array | None = None) -> Any:
        """A SciPy matrix if the table is large and mostly zeros, and otherwise an array."""
        stored = sum(values.size for *_, values in self._parts)
        if len(self) * len(columns) <= max(_MOST_DENSE_VALUES, 8 * stored, len(self)):
            return spooled(kept_rows(self._dense_blocks(columns), kept))
        try:
            from scipy import sparse
        except ImportError:
            raise ImportError('A large sparse file needs SciPy: run pip install ".[formats]" in a clone.') from None
        parts = [sparse.csr_array((values, at), (size, len(columns))) for size, at, values in self._selected(columns)]
        matrix = sparse.vstack(parts, format="csr")
        return matrix if kept is None else matrix[kept]

    def _add_columns(self, indices: Sequence[int]) -> None:
        self._indices.extend(indices)
        rows = len(self)
        self.columns.extend(Column(f"column{index}", None, rows=rows, numbers=rows) for index in indices)

    def _dense_blocks(self, columns: Sequence[int]) -> Iterator[Array]:
        step = 1 + _BLOCK_VALUES // len(columns)
        for size, (rows, places), values in self._selected(columns):
            for start in range(0, size, step):
                block = np.zeros((min(step, size - start), len(columns)))
                own = (rows >= start) & (rows < start + step)
                block[rows[own] - start, places[own]] = values[own]
                yield block

    def _selected(self, columns: Sequence[int]) -> Iterator[tuple[int, tuple[Array, Array], Array]]:
        """For each stretch: how many rows it has, and the positions and values of its entries in these columns."""
        place_of = np.full(max(self._indices, default=0) + 2, -1)  # the label takes the last slot
        place_of[np.array([-1, *self._indices])[columns]] = np.arange(len(columns))
        for part in self._parts:
            labels, rows, indices, values = (slot.of(self._stored) for slot in part)
            rows, values = np.concatenate([rows, np.arange(len(labels))]), np.concatenate([values, labels])
            places = place_of[np.concatenate([indices, np.full(len(labels), -1)])]
            wanted = places >= 0
            yield len(labels), (rows[wanted], places[wanted]), values[wanted]

    def _stretches(self) -> Iterator[tuple[Array, Sequence[str], Sequence[str], Sequence[str]]]:
        """The numbers of some rows, their labels, all that follows those, and their pairs."""
        with self._source.text() as file:
            number = sum(1 for _ in islice(file, self._source.options.skip_rows))
            while lines := file.readlines(_STRETCH):
                found = []
                for line in lines:
                    number += 1
                    if (match := _LINE.fullmatch(line)) is None:
                        raise ValueError(f"Row {number:,} is not a label and index:value pairs; correct it.")
                    if match[1] or match[2]:
                        found.append((number, match[1] or "", line[max(0, match.end(1)) :].strip(), match[2]))
                if found:
                    rows, labels, rests, pairs = zip(*found, strict=True)
                    yield np.array(rows), labels, rests, pairs


def _entries(rows: Array, pairs: Sequence[str]) -> tuple[Array, Array, Array]:
    """For each pair: its row's place among these, its index, and its value."""
    places = np.repeat(np.arange(len(rows), dtype=np.int32), [text.count(":") for text in pairs])
    words = " ".join(pairs).replace(":", " ").split()
    indices = np.array(words[::2], np.int64)
    if len(far := np.flatnonzero(indices > MOST_FEATURES)):
        raise ValueError(f"Row {rows[places[far[0]]]:,} has index {indices[far[0]]:,}; the limit is {MOST_FEATURES:,}.")
    keys = np.sort(places.astype(np.int64) * (MOST_FEATURES + 1) + indices)
    if len(twice := keys[1:][keys[1:] == keys[:-1]]):
        place, index = divmod(twice[0], MOST_FEATURES + 1)
        raise ValueError(f"Row {rows[place]:,} has index {index} twice; correct it.")
    values = (
        Column("value", None, decimal=".").read(pa.array(words[1::2], pa.string()), places) if words else np.empty(0)
    )
    if len(bad := np.flatnonzero(~np.isfinite(values))):
        raise ValueError(
            f"Row {rows[places[bad[0]]]:,}, index {indices[bad[0]]}: {words[2 * bad[0] + 1][:60]!r} "
            "is not a finite number. Correct it."
        )
    return places, indices.astype(np.int32), values

"""LIBSVM's sparse text: a label, then `index:value` for each value that is not zero."""

import re
from collections.abc import Generator, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kmeans_engine.rows.sources import Scratch, spooled
from kmeans_engine.runtime.limits import MOST_DENSE_COLUMNS
from kmeans_engine.runtime.types import Array
from kmeans_engine.tables.arrow import from_numpy, from_texts, to_numpy
from kmeans_engine.tables.batch import Batch
from kmeans_engine.tables.column import Column
from kmeans_engine.tables.formats.lines import top_lines
from kmeans_engine.tables.formats.sparse import MOST_FEATURES, scipy_sparse
from kmeans_engine.tables.source import Source
from kmeans_engine.tables.table import Table, kept_rows

_LABEL = r"(?P<label>[^\s:#]++)(?![^\s#])"
_PAIR = r"[0-9]{1,15}:[^\s:#]++(?![^\s#])"
_LINE = re.compile(rf"\s*+(?:{_LABEL})?\s*+(?:qid:[0-9]++)?(?P<pairs>(?:\s*+{_PAIR})*+)\s*+(?:#.*+)?\s*+", re.ASCII)
_NUMERIC_LABEL = re.compile(r"[-+0-9.,eE]*")
_LABEL_INDEX = -1
"""The index under which a row's label is stored beside its features."""

_MOST_EMPTY_COLUMNS = 2**16
"""Up to this many indices that no row mentions get a column, so that a model has the width of the file's matrix."""
_MOST_DENSE_VALUES = 2**22
_MOST_VALUES_PER_ENTRY = 8
_STRETCH = 2**21
_BLOCK_VALUES = 2**20


class _Stretch(NamedTuple):
    """Some rows of the file. `rests` is all that follows each label, and `pairs` is that less a qid and a comment."""

    row_numbers: Array
    labels: Sequence[str]
    rests: Sequence[str]
    pairs: Sequence[str]


class _Entries(NamedTuple):
    """The stored values of `height` rows, each with its row and column among them."""

    height: int
    rows: Array
    columns: Array
    values: Array


def is_libsvm(source: Source) -> bool:
    """Whether more of the first lines hold a numeric label and pairs than hold something else."""
    if source.options.separator is not None:
        return False
    with source.text() as file:
        lines = [line.partition("#")[0] for line in top_lines(file)]
    if not any(":" in line for line in lines):  # far quicker than the pattern, on a wide table's long lines
        return False
    matches = [_LINE.fullmatch(line) for line in lines if line.strip()]
    pairs = [match["pairs"] for match in matches if match and _NUMERIC_LABEL.fullmatch(match["label"] or "")]
    return sum(map(bool, pairs)) > matches.count(None) and not any("," in text for text in pairs)


class LibsvmTable(Table):
    """Index 7 is `column7`, whether the file counts from 0 or 1. A copy has two columns: the label and the rest."""

    is_sparse = True

    def __init__(self, source: Source) -> None:
        super().__init__([source], ["label"], ["Read as LIBSVM."])
        self.columns[0].role = "LIBSVM's label"
        self._indices: list[int] = []  # of each column after the label, in rising order

    def copied_columns(self) -> list[Column]:
        return [self.columns[0], Column("features", None)]

    def batches(self) -> Generator[Batch, None, None]:
        for stretch in self._stretches():
            yield Batch([from_texts(stretch.labels), from_texts(stretch.rests)], stretch.row_numbers)

    def survey(self) -> None:
        self._stored = []
        is_mentioned = np.zeros(MOST_FEATURES + 1, bool)
        with Scratch() as scratch:
            for stretch in self._stretches():
                entries = _parse_pairs(stretch)
                is_mentioned[entries.columns] = True
                labels = self.columns[0].read(from_texts(stretch.labels), stretch.row_numbers)
                arrays = labels, entries.rows, entries.columns, entries.values
                self._stored.append([scratch.add(array) for array in arrays])
            self._contents = scratch.contents()
        mentioned = np.flatnonzero(is_mentioned)
        self._index_range = range(mentioned.min(initial=1), mentioned.max(initial=0) + 1)
        empty = len(self._index_range) - len(mentioned)
        if empty <= _MOST_EMPTY_COLUMNS:
            self._add_columns(self._index_range)
        else:
            self._add_columns(mentioned.tolist())
            self.notes.append(f"The {empty:,} indices that no row mentions get no column.")

    def expect_names(self, names: Iterable[str]) -> None:
        indices = (int(match[1]) for name in names if (match := re.fullmatch("column([0-9]{1,7})", name)))
        self._add_columns(index for index in indices if index <= MOST_FEATURES)

    def expect_width(self, width: int) -> None:
        if width == len(self._index_range):
            self._add_columns(self._index_range)

    def numbers(self, columns: Sequence[int], kept: Array | None = None) -> Any:
        """A SciPy matrix if the table is large and mostly zeros, and otherwise an array."""
        width = len(columns)
        entry_count = sum(values.size for *_, values in self._stored)
        most_values = max(_MOST_DENSE_VALUES, _MOST_VALUES_PER_ENTRY * entry_count, len(self))
        if len(self) * width <= most_values and width <= MOST_DENSE_COLUMNS:
            return spooled(kept_rows(self._dense_blocks(columns), kept))
        sparse = scipy_sparse()
        parts = [
            sparse.csr_array((entries.values, (entries.rows, entries.columns)), (entries.height, width))
            for entries in self._entries_in(columns)
        ]
        matrix = sparse.vstack(parts, format="csr")
        return matrix if kept is None else matrix[kept]

    def _add_columns(self, indices: Iterable[int]) -> None:
        rows = len(self)
        by_index = dict(zip(self._indices, self.columns[1:], strict=True))
        for index in indices:
            if index not in by_index:
                by_index[index] = Column(f"column{index}", None, rows=rows, numbers=rows)
        self._indices = sorted(by_index)
        self.columns[1:] = [by_index[index] for index in self._indices]

    def _dense_blocks(self, columns: Sequence[int]) -> Iterator[Array]:
        step = 1 + _BLOCK_VALUES // len(columns)
        for entries in self._entries_in(columns):
            for start in range(0, entries.height, step):
                block = np.zeros((min(step, entries.height - start), len(columns)))
                own = (entries.rows >= start) & (entries.rows < start + step)
                block[entries.rows[own] - start, entries.columns[own]] = entries.values[own]
                yield block

    def _entries_in(self, columns: Sequence[int]) -> Iterator[_Entries]:
        """The entries of each stretch that lie in these columns of the table, which they then number from 0."""
        all_indices = np.array([_LABEL_INDEX, *self._indices])
        place_of_index = np.full(all_indices[-1] + 2, -1, np.int32)  # the last item serves the label
        place_of_index[all_indices[columns]] = np.arange(len(columns))
        for slots in self._stored:
            labels, rows, indices, values = (slot.of(self._contents) for slot in slots)
            height = len(labels)
            rows = np.concatenate([rows, np.arange(height)])
            values = np.concatenate([values, labels])
            places = place_of_index[np.concatenate([indices, np.full(height, _LABEL_INDEX)])]
            wanted = places >= 0
            yield _Entries(height, rows[wanted], places[wanted], values[wanted])

    def _stretches(self) -> Iterator[_Stretch]:
        with self.source.text() as file:
            number = self.source.first_line - 1
            while lines := file.readlines(_STRETCH):
                rows = []
                for line in lines:
                    number += 1
                    match = _LINE.fullmatch(line)
                    if match is None:
                        raise ValueError(f"Row {number:,} is not a label and index:value pairs; correct it.")
                    if match["label"] or match["pairs"]:
                        rest = line[max(0, match.end("label")) :].strip()
                        rows.append((number, match["label"] or "", rest, match["pairs"]))
                if rows:
                    row_numbers, labels, rests, pairs = zip(*rows, strict=True)
                    yield _Stretch(np.array(row_numbers), labels, rests, pairs)


def _parse_pairs(stretch: _Stretch) -> _Entries:
    """An entry for each pair, whose column is its index in the file."""
    row_numbers = stretch.row_numbers
    rows = np.repeat(np.arange(len(row_numbers), dtype=np.int32), [text.count(":") for text in stretch.pairs])
    text = from_texts([" ".join(stretch.pairs).replace(":", " ")])
    words = pc.ascii_split_whitespace(pc.ascii_trim_whitespace(text)).flatten()
    indices = to_numpy(words.take(from_numpy(2 * np.arange(len(rows)))).cast(pa.int64()))
    value_texts = words.take(from_numpy(2 * np.arange(len(rows)) + 1))

    too_high = np.flatnonzero(indices > MOST_FEATURES)
    if len(too_high):
        first = too_high[0]
        raise ValueError(
            f"Row {row_numbers[rows[first]]:,} has index {indices[first]:,}; the limit is {MOST_FEATURES:,}. "
            "Number the features again, without gaps."
        )
    positions = np.sort(rows.astype(np.int64) * (MOST_FEATURES + 1) + indices)
    repeated = positions[1:][positions[1:] == positions[:-1]]
    if len(repeated):
        row, index = divmod(repeated[0], MOST_FEATURES + 1)
        raise ValueError(f"Row {row_numbers[row]:,} has index {index} twice; correct it.")

    values = Column("value", None, decimal=".").read(value_texts, rows) if len(rows) else np.empty(0)
    not_finite = np.flatnonzero(~np.isfinite(values))
    if len(not_finite):
        first = not_finite[0]
        raise ValueError(
            f"Row {row_numbers[rows[first]]:,}, index {indices[first]}: {value_texts[first].as_py()[:60]!r} "
            "is not a finite number. Correct it."
        )
    return _Entries(len(row_numbers), rows, indices.astype(np.int32), values)

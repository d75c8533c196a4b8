"""Tables that leave their zeros out, and the .npz files that SciPy saves them in."""

from collections.abc import Generator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from kmeans_engine.runtime.forks import import_module
from kmeans_engine.runtime.types import Array
from kmeans_engine.tables.arrow import from_texts
from kmeans_engine.tables.batch import Batch
from kmeans_engine.tables.column import Cell, Column
from kmeans_engine.tables.source import Source
from kmeans_engine.tables.table import Table
from kmeans_engine.tables.wording import install_advice

MOST_FEATURES = 2_000_000
_BATCH_ROWS = 4096


def scipy_sparse() -> Any:
    try:
        return import_module("scipy.sparse")
    except ImportError:
        raise install_advice("A sparse matrix", "SciPy") from None


class ScipyTable(Table):
    """It is held in memory. A copy has one column, with each row's `index:value` pairs, counted from 1."""

    is_sparse = True
    is_parsed = False

    def __init__(self, source: Source) -> None:
        sparse = scipy_sparse()
        matrix = sparse.load_npz(source.binary())
        if matrix.ndim != 2 or matrix.dtype.kind not in "fiub" or matrix.shape[1] > MOST_FEATURES:
            raise ValueError(
                f"{source.name} holds {matrix.dtype} of shape {matrix.shape}; "
                f"save a matrix of real numbers, with at most {MOST_FEATURES:,} columns."
            )
        if hasattr(matrix, "check_format"):
            matrix.check_format()
        self._matrix = sparse.csr_array(matrix, dtype=np.float64)
        self._matrix.sum_duplicates()
        super().__init__([source], [None] * matrix.shape[1], ["Read as a sparse matrix."])

    def copied_columns(self) -> list[Column]:
        return [Column("features", None)]

    def survey(self) -> None:
        for column in self.columns:
            column.rows = column.numbers = self._matrix.shape[0]
            column.whole = False
        for entry in np.flatnonzero(~np.isfinite(self._matrix.data))[::-1]:
            row = int(np.searchsorted(self._matrix.indptr, entry, "right"))
            self.columns[self._matrix.indices[entry]].bad = Cell(row, str(self._matrix.data[entry]))

    def batches(self) -> Generator[Batch, None, None]:
        for start in range(0, len(self), _BATCH_ROWS):
            rows = self._matrix[start : start + _BATCH_ROWS]
            pairs = [
                f"{index + 1}:{value}" for index, value in zip(rows.indices.tolist(), rows.data.tolist(), strict=True)
            ]
            texts = [" ".join(pairs[first:end]) for first, end in pairwise(rows.indptr)]
            yield Batch([from_texts(texts)], start + 1 + np.arange(len(texts)))

    def numbers(self, columns: Sequence[int], kept: Array | None = None) -> Any:
        """A single column, such as the weights, is an array."""
        matrix = (self._matrix if kept is None else self._matrix[kept])[:, np.array(columns)]
        return matrix.toarray() if len(columns) == 1 else matrix

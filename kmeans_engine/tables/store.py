"""A table's numbers, kept from the survey so that its cells are parsed once."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from kmeans_engine.rows.sources import Contents, Slot, spooled
from kmeans_engine.runtime.types import Array
from kmeans_engine.tables.table import kept_rows
from kmeans_engine.tables.vectors import Vectors


class Piece(NamedTuple):
    """Some columns of a batch, row after row.

    Attributes:
        places: Theirs in the table, in rising order; or if they are the items of vectors, in the vector.
        vector: The place of that column of vectors.
    """

    slot: Slot
    places: Array
    vector: int | None = None


class StoredBatch(NamedTuple):
    """A column that is in no piece has no number in these rows."""

    height: int
    pieces: Sequence[Piece]


class Store:
    """`vectors` gives the columns that stand for the items of each vector."""

    def __init__(self, contents: Contents, batches: Sequence[StoredBatch], vectors: Mapping[int, Vectors]) -> None:
        self._contents = contents
        self._batches = batches
        self._vectors = vectors

    def numbers(self, columns: Array, kept: Array | None) -> Array:
        """Where all that is stored is wanted as it lies, nothing is copied."""
        pieces = [piece for batch in self._batches for piece in batch.pieces]
        dtypes = {piece.slot.dtype for piece in pieces}
        is_one_table = len(dtypes) == 1 and all(len(batch.pieces) == 1 for batch in self._batches)
        if kept is None and is_one_table and all(np.array_equal(self._places(piece), columns) for piece in pieces):
            return np.frombuffer(self._contents, dtypes.pop()).reshape(-1, len(columns))
        return spooled(kept_rows((self._block(batch, columns) for batch in self._batches), kept))

    def _block(self, batch: StoredBatch, columns: Array) -> Array:
        found = list(self._found(batch, columns))
        if len(found) == 1 and found[0][0].all():
            return found[0][1]
        dtype = np.result_type(np.float32, *(values for _, values in found))
        block = np.full((batch.height, len(columns)), np.nan, dtype)
        for is_held, values in found:
            block[:, is_held] = values
        return block

    def _found(self, batch: StoredBatch, columns: Array) -> Iterator[tuple[Array, Array]]:
        """For each piece with some of these columns: a mask of those, and their values."""
        for piece in batch.pieces:
            places = self._places(piece)
            is_held = np.isin(columns, places)
            if is_held.any():
                table = piece.slot.of(self._contents).reshape(batch.height, -1)
                yield is_held, table.take(np.searchsorted(places, columns[is_held]), axis=1)

    def _places(self, piece: Piece) -> Array:
        """Vectors that turned out to be stray cells, or of unequal lengths, have no columns."""
        if piece.vector is None:
            return piece.places
        parts = self._vectors[piece.vector].parts if piece.vector in self._vectors else range(0)
        return piece.places + parts.start if parts else piece.places[:0]

"""Row values in this process."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from kmeans_engine.kernels.assign.screen import WORD_ROWS
from kmeans_engine.kernels.draws import accumulate, locate
from kmeans_engine.points.values import RowValues, first_distinct
from kmeans_engine.rows.blocks import Block, RowBlocks
from kmeans_engine.rows.passes import refuse_change
from kmeans_engine.runtime.types import Array


class LocalValues(RowValues):
    """An array with a value for each row."""

    def __init__(self, rows: RowBlocks, values: Array) -> None:
        self._rows = rows
        self._values = values
        self._running: Array | None = None  # the total at the end of each word of rows

    @staticmethod
    def checked(rows: RowBlocks, parts: list[ArrayLike]) -> "LocalValues":
        """From what a user's function returned for each block."""
        values = np.array(np.concatenate(parts), np.float64)
        if values.shape != (len(rows),) or not (values.min() >= 0 and values.max() < np.inf):
            raise ValueError("function must return one finite value of zero or more for each row that it is given.")
        return LocalValues(rows, values)

    @property
    def array(self) -> Array:
        return self._values

    @property
    def total(self) -> float:
        return float(self._running_totals()[-1])

    def at(self, indices: ArrayLike) -> Array:
        return self.array[np.asarray(indices)]

    def apply(self, function: Callable[[Array], ArrayLike]) -> RowValues:
        values = self.array
        return LocalValues.checked(self._rows, list(self._rows.map(lambda block: function(values[block.span].copy()))))

    def largest(self, count: int = 1) -> tuple[Array, Array]:
        every = self.array

        def own_largest(block: Block) -> Array:
            values = every[block.span]
            if len(block.given_weights):
                values = np.where(block.given_weights > 0, values, 0.0)
            if count == 1:
                top = values.argmax(0, keepdims=True)
                return block.start + top[values[top] > 0]
            looked_at = 2 * count
            while True:  # copies of one row may fill the top places
                least = np.partition(values, -looked_at)[-looked_at] if looked_at < len(values) else 0.0
                top = np.flatnonzero(values >= least if least else values)
                found = self._distinct_largest(block.start + top, count)
                if len(found) == count or not least:
                    return found
                looked_at *= 16

        best = np.empty(0, np.int64)
        for found in self._rows.map(own_largest, 0.25 if count == 1 else 8.0):
            best = self._distinct_largest(np.concatenate([best, found]), count) if len(best) else found
        return best, every[best]

    def locate(self, shares: Array) -> tuple[Array, Array]:
        self.check_total()
        indices = np.empty(len(shares), np.int64)
        weights = self._rows.weights
        locate(self.array, weights, self._running_totals(), shares, indices)
        return indices, self.array[indices] * weights[indices] if len(weights) else self.array[indices]

    def lottery(self, seed: int, cut: float, skip: int = 0) -> Array:
        values = self.array

        def own_winners(block: Block) -> Array:
            chances = np.random.Generator(np.random.PCG64(seed).advance(skip + block.start)).random(len(block.stored))
            return block.start + np.flatnonzero(chances * cut < values[block.span] * block.weights)

        winners = np.concatenate(list(self._rows.map(own_winners, 8.0)))
        if not len(winners) and self.total == np.inf:  # the caller would try again for ever
            refuse_change()
        return winners

    def _running_totals(self) -> Array:
        values = self.array
        if self._running is None:
            running = np.empty(-(-len(values) // WORD_ROWS))
            if np.isnan(accumulate(values, self._rows.weights, running)):
                refuse_change()
            self._running = running
        return self._running

    def _distinct_largest(self, indices: Array, count: int) -> Array:
        ordered = indices[np.argsort(-self.array[indices], kind="stable")]
        found = ordered[:1]
        start = 1
        step = count
        while len(found) < count and start < len(ordered):  # ties may be too many to take out at once
            found = np.concatenate([found, ordered[start : start + step]])
            found = found[first_distinct(self._rows.take(found))]
            start += step
            step = max(count, min(4 * step, 2**21 // len(self._rows.scale)))
        return found[:count]

"""A value for each row of a point set."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from kmeans_engine.kernels.assign.screen import WORD_ROWS
from kmeans_engine.kernels.seeding import accumulate, locate
from kmeans_engine.points.blocks import Block
from kmeans_engine.runtime.types import Array

if TYPE_CHECKING:
    from kmeans_engine.points.point_set import PointSet


class RowValues:
    """Values of zero or more that stay beside their rows. Totals and draws count each by its row's weight."""

    def __init__(self, points: "PointSet", values: Array) -> None:
        self._points, self._values = points, values
        self._running = np.empty(-(-len(values) // WORD_ROWS))
        self._total: float | None = None

    @staticmethod
    def checked(points: "PointSet", given: ArrayLike) -> "RowValues":
        values = np.array(given, np.float64)
        if values.shape != (len(points),) or not (values.min() >= 0 and values.max() < np.inf):
            raise ValueError("function must return one finite value of zero or more for each row that it is given.")
        return RowValues(points, values)

    @property
    def total(self) -> float:
        """The sum of weight x value."""
        if self._total is None:
            self._total = accumulate(self._values, self._points.given_weights, self._running)
        return self._total

    def at(self, indices: ArrayLike) -> Array:
        return self._values[np.asarray(indices)]

    def apply(self, function: Callable[[Array], ArrayLike]) -> "RowValues":
        """New values from an elementwise function of these."""
        parts = self._points.map(lambda block: function(self._values[block.span].copy()))
        return RowValues.checked(self._points, np.concatenate(list(parts)))

    def largest(self, count: int = 1) -> tuple[Array, Array]:
        """The indices and values of up to `count` distinct rows, largest value first, ties to the lowest index.

        Rows whose value or weight is zero are left out.
        """

        def own_largest(block: Block) -> Array:
            values = self._values[block.span]
            if len(block.given_weights):
                values = np.where(block.given_weights > 0, values, 0.0)
            if count == 1:
                top = values.argmax(0, keepdims=True)
                return block.start + top[values[top] > 0]
            looked_at = 2 * count
            while True:  # copies of one row may fill the top places
                cut = np.partition(values, -looked_at)[-looked_at] if looked_at < len(values) else 0.0
                found = self._distinct_largest(block.start + np.flatnonzero(values >= cut if cut else values), count)
                if len(found) == count or not cut:
                    return found
                looked_at *= 16

        best = np.empty(0, np.int64)
        for found in self._points.map(own_largest, 0.25 if count == 1 else 8.0):
            best = self._distinct_largest(np.concatenate([best, found]), count) if len(best) else found
        return best, self._values[best]

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """The indices and probabilities of rows drawn, with replacement, in proportion to weight x value."""
        indices, masses = self.locate(rng.random(count))
        return indices, masses / self.total

    def sample(self, expected: float, rng: np.random.Generator) -> Array:
        """The indices of rows taken independently, each with probability `expected` x its share of the total."""
        return self.lottery(int(rng.integers(2**63)), self.total / expected)

    def locate(self, shares: Array) -> tuple[Array, Array]:
        """The rows at which the running sum of weight x value passes these shares of the total, and what each adds."""
        self._check_total()
        indices, weights = np.empty(len(shares), np.int64), self._points.given_weights
        locate(self._values, weights, self._running, shares, indices)
        return indices, self._values[indices] * weights[indices] if len(weights) else self._values[indices]

    def lottery(self, seed: int, cut: float, skip: int = 0) -> Array:
        """Take each row with probability weight x value / `cut`.

        Row i gets number `skip` + i of the seed's random stream, however the rows are cut into blocks.
        """

        def own_winners(block: Block) -> Array:
            chances = np.random.Generator(np.random.PCG64(seed).advance(skip + block.start)).random(len(block.source))
            return block.start + np.flatnonzero(chances * cut < self._values[block.span] * block.weights)

        return np.concatenate(list(self._points.map(own_winners, 8.0)))

    def _check_total(self) -> None:
        if not self.total > 0:
            raise ValueError("Every row has a value or a weight of zero; draw only while `total` is positive.")

    def _distinct_largest(self, indices: Array, count: int) -> Array:
        ordered = indices[np.argsort(-self._values[indices], kind="stable")]
        found, start, step = ordered[:1], 1, count
        while len(found) < count and start < len(ordered):  # ties may be too many to take out at once
            found = np.concatenate([found, ordered[start : start + step]])
            found = found[first_distinct(self._points.take(found))]
            start, step = start + step, max(count, min(4 * step, 2**21 // self._points.dimension))
        return found[:count]


def first_distinct(rows: Array) -> Array:
    """The position of the first copy of each distinct row, ascending."""
    # Equal rows have equal sums of bits, once doubling has dropped the sign that tells -0 from 0.
    _, keys, copies = np.unique(rows.view(np.uint64).sum(axis=1) * 2, return_inverse=True, return_counts=True)
    first, alike = copies[keys] == 1, np.flatnonzero(copies[keys] > 1)
    # The type is named by text: given a class, numpy runs Python code in which it swallows a Ctrl-C.
    whole_rows = (rows[alike] + 0.0).view(f"V{rows.shape[1] * rows.itemsize}")
    first[alike[np.unique(whole_rows.ravel(), return_index=True)[1]]] = True
    return np.flatnonzero(first)

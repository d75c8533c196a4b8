"""Values that stay beside the rows of a point set: what seeding methods are made of."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from kmeans_engine.kernels.plus_plus import stock_size
from kmeans_engine.runtime.checks import whole_number
from kmeans_engine.runtime.types import Array


class RowValues(ABC):
    """A value of zero or more for each row. Totals and draws count each by its row's weight."""

    @property
    @abstractmethod
    def total(self) -> float:
        """The sum of weight x value."""

    @abstractmethod
    def at(self, indices: ArrayLike) -> Array:
        """The values of these rows."""

    @abstractmethod
    def apply(self, function: Callable[[Array], ArrayLike]) -> "RowValues":
        """New values from an elementwise function of these."""

    @abstractmethod
    def largest(self, count: int = 1) -> tuple[Array, Array]:
        """The indices and values of up to `count` distinct rows, largest value first, ties to the lowest index.

        Rows whose value or weight is zero are left out.
        """

    @abstractmethod
    def locate(self, shares: Array) -> tuple[Array, Array]:
        """The rows at which the running sum of weight x value passes these shares of the total, and what each adds."""

    @abstractmethod
    def lottery(self, seed: int, cut: float, skip: int = 0) -> Array:
        """Take each row with probability weight x value / `cut`.

        Row i gets number `skip` + i of the seed's random stream, however the rows are cut into blocks.
        """

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """The indices and probabilities of rows drawn, with replacement, in proportion to weight x value."""
        indices, masses = self.locate(rng.random(count))
        return indices, masses / self.total

    def sample(self, expected: float, rng: np.random.Generator) -> Array:
        """The indices of rows taken independently, each with probability `expected` x its share of the total."""
        return self.lottery(int(rng.integers(2**63)), self.total / expected)

    def check_total(self) -> None:
        if not self.total > 0:
            raise ValueError("Every row has a value or a weight of zero; draw only while `total` is positive.")


class Candidates(ABC):
    """A stock of rows, each drawn in proportion to its share of the cost.

    As centroids are added the shares fall. `draw` passes over a candidate with the probability by
    which its distance fell, so what it returns is distributed exactly as a fresh draw would be.
    """

    def __init__(self, squares: Array, rng: np.random.Generator) -> None:
        """`squares` has the candidates' values at the time when they were drawn."""
        self._thresholds = squares * rng.random(len(squares))

    @abstractmethod
    def squares(self) -> Array:
        """What each candidate costs about the nearest centroid so far."""

    @abstractmethod
    def gains(self, chosen: ArrayLike) -> Array:
        """By how much each of these candidates would lower the cost."""

    @abstractmethod
    def add(self, candidate: int) -> None:
        """Make a candidate the next centroid."""

    def draw(self, count: int) -> Array | None:
        """The numbers of the next `count` candidates, or None once the stock has run out."""
        chosen = np.flatnonzero(self._thresholds < self.squares())[:count]
        self._thresholds[chosen] = np.inf
        return chosen if len(chosen) == count else None


class NearestDistances(RowValues):
    """What each row costs about the nearest centroid added so far. `total` is their cost.

    Attributes:
        count: How many centroids there are.
    """

    count: int

    @property
    @abstractmethod
    def centroids(self) -> Array:
        """Those added so far, in order."""

    @property
    @abstractmethod
    def cluster_weights(self) -> Array:
        """The total weight of the rows nearest to each centroid."""

    @abstractmethod
    def add(self, centroids: ArrayLike) -> None:
        """Add a table of centroids, in one pass over the rows."""

    @abstractmethod
    def candidates(self, count: int, rng: np.random.Generator) -> Candidates:
        """Draw a stock of candidate centroids, of which many can be tried and added for the price of one pass."""

    def grow(self, k: int, trials: int, rng: np.random.Generator) -> None:
        """Add rows until there are k centroids or no cost is left: each time, the best of `trials` drawn by cost."""
        k = whole_number("k", k)
        trials = whole_number("trials", trials)
        d = self.centroids.shape[1]
        while self.count < k and self.total > 0:
            stock = self.candidates(stock_size(self.count, k, trials, d), rng)
            while self.count < k and (drawn := stock.draw(trials)) is not None:
                stock.add(drawn[stock.gains(drawn).argmax() if trials > 1 else 0])

    def fill(self, k: int, rng: np.random.Generator) -> None:
        """`grow` with 2 + ln k trials, or a quicker way to centroids that are as good."""
        self.grow(k, usual_trials(k), rng)


def usual_trials(k: int) -> int:
    return 2 + int(math.log(whole_number("k", k)))


def first_distinct(rows: Array) -> Array:
    """The position of the first copy of each distinct row, ascending."""
    # Equal rows have equal sums of bits, once doubling has dropped the sign that tells -0 from 0.
    _, keys, copies = np.unique(rows.view(np.uint64).sum(axis=1) * 2, return_inverse=True, return_counts=True)
    first = copies[keys] == 1
    alike = np.flatnonzero(~first)
    # The type is named by text: given a class, numpy runs Python code in which it swallows a Ctrl-C.
    whole_rows = (rows[alike] + 0.0).view(f"V{rows.shape[1] * rows.itemsize}")
    first[alike[np.unique(whole_rows.ravel(), return_index=True)[1]]] = True
    return np.flatnonzero(first)

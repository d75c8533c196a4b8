"""What the points of a fit are, wherever their rows live."""

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import reduce
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from kmeans_engine.metrics.metric import Metric
from kmeans_engine.points.values import NearestDistances, RowValues, first_distinct
from kmeans_engine.rows.arrays import check_squares
from kmeans_engine.rows.blocks import Block
from kmeans_engine.runtime.forks import import_module
from kmeans_engine.runtime.types import Array
from kmeans_engine.workers.pool import WorkerPool

Result = TypeVar("Result")


class Description(NamedTuple):
    """What every point set knows of its rows. `PointSet` explains the members."""

    rows: int
    dimension: int
    columns: tuple[str, ...] | None
    dtype: np.dtype
    sparse: bool
    weighted: bool
    total_weight: float
    scale: Array
    extent: float


class PointSet(ABC):
    """Checked rows and their weights.

    `PointSet(points, weights=None, *, metric="euclidean")` makes one of rows in this process, which works in the
    caller's thread. The set that a policy gets works on the fit's workers, or on Spark.

    Attributes:
        dimension: The number of columns.
        columns: Their names, if the points came as a frame.
        dtype: float32 or float64, as the rows are read. Narrower types are read as float32.
        sparse: Whether the rows are held as a sparse matrix.
        weighted: Whether weights were given.
        total_weight: The sum of the weights.
        metric: How rows are measured. Under cosine, every row is read at unit length.
        scale: What each column's differences are multiplied by in a distance: ones, unless standardized or cosine.
        extent: No scaled coordinate is larger than this.
        pool: The workers in this process.
    """

    def __new__(cls, *_: Any, **__: Any) -> "PointSet":
        """As with `pathlib.Path`, calling the interface makes the usual kind."""
        return super().__new__(import_module("kmeans_engine.points.local").GivenPoints if cls is PointSet else cls)

    def __init__(self, description: Description, metric: Metric, pool: WorkerPool) -> None:
        self._rows = description.rows
        self.dimension = description.dimension
        self.columns = description.columns
        self.dtype = description.dtype
        self.sparse = description.sparse
        self.weighted = description.weighted
        self.total_weight = description.total_weight
        self.scale = description.scale
        self.extent = description.extent
        self.metric = metric
        self.pool = pool

    def __len__(self) -> int:
        return self._rows

    def __repr__(self) -> str:
        return f"<PointSet of {len(self):,} x {self.dimension:,} {self.dtype}>"

    @property
    @abstractmethod
    def most_entries(self) -> int:
        """No row holds more values than this: fewer than `dimension` only if the rows are sparse."""

    @property
    @abstractmethod
    def embedded(self) -> "PointSet":
        """The same set in its metric's embedding, or itself if there is none. Nothing is copied."""

    @abstractmethod
    def take(self, indices: ArrayLike) -> Array:
        """A dense float64 copy of these rows."""

    @abstractmethod
    def weights_at(self, indices: ArrayLike) -> Array:
        """The weights of these rows."""

    @abstractmethod
    def subset(self, indices: ArrayLike) -> "PointSet":
        """These rows, by index or by mask."""

    @abstractmethod
    def gathered(self) -> "PointSet":
        """The same set, arranged for many passes."""

    @abstractmethod
    def like(self, rows: Any, weights: ArrayLike | None = None) -> "PointSet":
        """Other rows in this process, such as candidate centroids, with this set's metric, scale and workers."""

    @abstractmethod
    def map(self, function: Callable[[Block], Result], work: float | None = None) -> Iterator[Result]:
        """Yield `function(block)` for each block in order. Calls may run side by side.

        `work`, about the nanoseconds that a row takes, sets the number of blocks.
        """

    @abstractmethod
    def values(self, function: Callable[[Block], ArrayLike]) -> RowValues:
        """A value of zero or more for each row, computed a block at a time."""

    @abstractmethod
    def ones(self) -> RowValues:
        """The value 1 for each row."""

    @abstractmethod
    def nearest(self, centroids: ArrayLike) -> NearestDistances:
        """What each row costs about the nearest of these centroids: by default, its squared distance."""

    def costs(self, rows: Any, centroids: ArrayLike) -> Array:
        """What any rows would cost about any centroids, as the fit measures: n x k. Both are in the data's units."""
        return self.metric.scaled_costs(rows, centroids, self.scale)

    def fold(
        self, function: Callable[[Block], Result], combine: Callable[[Result, Result], Result] = operator.add
    ) -> Result:
        """Combine `function(block)` over the blocks, in block order: the same bits on any number of workers."""
        return reduce(combine, self.map(function))

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """The indices and probabilities of rows drawn, with replacement, in proportion to their weight."""
        if self.weighted:
            return self.ones().draw(count, rng)
        return (rng.random(count) * len(self)).astype(np.int64), np.full(count, 1 / len(self))

    def take_distinct(self, indices: ArrayLike) -> Array:
        """As `take`, but without the rows that equal an earlier one."""
        given = np.ravel(indices)
        rows = self.take(given[np.sort(np.unique(given, return_index=True)[1])])  # rows are slower to compare
        self.pool.check_cancel()
        return rows[first_distinct(rows)]

    def check_range(self) -> None:
        """Refuse values whose weighted squares float64 cannot hold."""
        extent = self.extent
        check_squares("points", extent, self.dimension * max(1.0, self.total_weight))
        if extent and extent * extent * min(1.0, self.total_weight / len(self)) < 1e-290:
            raise ValueError(
                f"points has no value above {extent:.3g}, whose (weighted) square falls below the range of float64; "
                "multiply the points, or the weights, by a constant."
            )

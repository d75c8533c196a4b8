"""The rows and weights of a fit."""

import copy
import operator
from collections.abc import Callable, Iterator
from functools import reduce
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from kmeans_engine.engine.assigner import Assignment
from kmeans_engine.points.blocks import Block, split
from kmeans_engine.points.nearest import NearestDistances
from kmeans_engine.points.values import RowValues
from kmeans_engine.rows.arrays import (
    NO_WEIGHTS,
    as_centroids,
    as_weights,
    check_squares,
    read_only,
)
from kmeans_engine.rows.kinds import as_metric, on_sphere, read_rows, scale_for, unit_factors
from kmeans_engine.runtime.limits import check_fit
from kmeans_engine.runtime.types import Array
from kmeans_engine.workers.pool import CalculatorPool

Result = TypeVar("Result")


class PointSet:
    """Checked rows and their weights. A C-ordered float32 or float64 array is used in place, never changed.

    The set that a policy gets works on the fit's calculators; one made by hand, in the caller's thread.

    Attributes:
        dimension: The number of columns.
        columns: Their names, if the points came as a frame.
        dtype: float32 or float64, as the rows are read.
        metric: "euclidean", or "cosine", under which every row is read at unit length.
        sparse: Whether the points came as a SciPy sparse matrix.
        source: The rows as kernels get them, those outside a subset included.
        weighted: Whether weights were given.
        total_weight: The sum of the weights.
        scale: What each column's differences are multiplied by in a distance: ones, unless standardized or cosine.
        extent: No scaled coordinate is larger than this.
    """

    _index: Array | None
    _blocks: dict[tuple[int, int], Block]  # views, kept because making one slows a small pass

    def __init__(
        self,
        points: Any,
        weights: ArrayLike | None = None,
        *,
        metric: str = "euclidean",
        pool: CalculatorPool | None = None,
    ) -> None:
        self.source, columns = read_rows(points)
        self._describe(self.source.data.shape, self.source.sparse, as_metric(metric), columns, pool)
        check_fit(self._size)  # before any pass over the rows
        self._weigh(NO_WEIGHTS if weights is None else as_weights(weights, self._size))
        if metric == "cosine":
            factors = self.map(lambda block: unit_factors(block.source, block.start, self.columns))
            self.source, self._blocks = self.source.times(np.concatenate(list(factors))), {}
        self.dtype = self.source.dtype
        self._set_extent(
            max(self.map(lambda block: block.source.peak(block.start, self.columns), self.source.width / 4))
        )

    def __len__(self) -> int:
        return self._size

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        if self.sparse:
            raise TypeError("The points are sparse, and are never made dense; use take(indices) or fold(function).")
        rows = np.asarray(self.gathered().source.table, dtype)
        return rows.copy() if copy else rows

    def __repr__(self) -> str:
        return f"<PointSet of {len(self):,} x {self.dimension:,} {self.dtype}>"

    def take(self, indices: ArrayLike) -> Array:
        """A float64 copy of these rows."""
        self.pool.check_cancel()
        chosen: Any = indices if self._index is None else self._index.take(indices)  # type: ignore[arg-type]
        return self.source.take(chosen)

    def weights_at(self, indices: ArrayLike) -> Array:
        chosen: Any = indices
        return np.asarray(self.given_weights.take(chosen)) if len(self.given_weights) else np.ones(np.shape(chosen))

    def subset(self, indices: ArrayLike) -> "PointSet":
        """These rows, by index or by mask, without a copy of them. Each pass reads them a block at a time."""
        chosen = np.asarray(indices)
        if not chosen.size or not (index := np.arange(len(self))[chosen]).size:
            raise ValueError("indices picks no rows; a subset needs at least one.")
        part = copy.copy(self)
        part._size = len(index)
        part._index = index if self._index is None else self._index[index]
        part._weigh(as_weights(self.given_weights[index], len(index)) if len(self.given_weights) else NO_WEIGHTS)
        return part

    def gathered(self) -> "PointSet":
        """The same set with its rows side by side in memory: for a subset that many passes will read."""
        whole = copy.copy(self)
        if self._index is not None:
            whole.source, whole._index = self.source.part(self._index), None
        return whole

    def on(self, pool: CalculatorPool) -> "PointSet":
        """The same set, working on another pool."""
        moved = copy.copy(self)
        moved.pool = pool
        return moved

    def like(self, rows: Array, weights: ArrayLike | None = None) -> "PointSet":
        """Other rows, such as candidate centroids, with this set's metric, scale and pool."""
        if self.sparse:
            from scipy.sparse import csr_array

            return PointSet(csr_array(rows), weights, metric=self.metric, pool=self.pool)
        other = PointSet(rows, weights, metric=self.metric, pool=self.pool)
        return other if self.metric == "cosine" else other.scaled(self.scale)

    def projected(self, centroids: Array) -> Array:
        """Centroids as the metric wants them: under cosine, at unit length."""
        return on_sphere(centroids) if self.metric == "cosine" else centroids

    def scaled(self, scale: Array) -> "PointSet":
        """The same dense, Euclidean set with these factors on its columns."""
        other = copy.copy(self)
        other.scale = read_only(scale)
        other._set_extent(max(self.map(lambda block: float((np.abs(block.rows).max(axis=0) * scale).max()))))
        return other

    def map(self, function: Callable[[Block], Result], nanoseconds: float | None = None) -> Iterator[Result]:
        """Yield `function(block)` for each block in order. Calls may run side by side.

        `nanoseconds`, a guess at the time that a row takes, sets the number of blocks.
        """
        spans = split(self._size, self.source.width, nanoseconds or 2.0 * self.source.width)
        return self.pool.map(lambda span: function(self._block(span)), spans)

    def fold(
        self, function: Callable[[Block], Result], combine: Callable[[Result, Result], Result] = operator.add
    ) -> Result:
        """Combine `function(block)` over the blocks, in block order: the same bits on any number of workers."""
        return reduce(combine, self.map(function))

    def values(self, function: Callable[[Block], ArrayLike]) -> RowValues:
        """A value of zero or more for each row, computed a block at a time."""
        return RowValues.checked(self, np.concatenate(list(self.map(function))))

    def nearest(self, centroids: ArrayLike) -> NearestDistances:
        """Each row's squared distance to the nearest of these centroids."""
        return NearestDistances(self, as_centroids("centroids", centroids, self.dimension))

    def assignment(self, centroids: Array, *, once: bool = False) -> Assignment:
        """What keeps the rows' labels during a run from these centroids."""
        return Assignment(self, centroids, once=once)

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """The indices and probabilities of rows drawn, with replacement, in proportion to their weight."""
        if self.weighted:
            return self._ones().draw(count, rng)
        return (rng.random(count) * len(self)).astype(np.int64), np.full(count, 1 / len(self))

    def _ones(self) -> RowValues:
        return RowValues(self, np.ones(len(self)))

    def _describe(
        self,
        shape: tuple[int, int],
        sparse: bool,
        metric: str,
        columns: tuple[str, ...] | None = None,
        pool: CalculatorPool | None = None,
    ) -> None:
        """Set what holds wherever the rows live."""
        (self._size, self.dimension), self.sparse, self.columns = shape, sparse, columns
        self.pool, self.metric, self.scale = pool or CalculatorPool(), metric, scale_for(metric, self.dimension)
        self._index, self._blocks = None, {}

    def _block(self, span: slice) -> Block:
        if (block := self._blocks.get((span.start, span.stop))) is None:
            rows = self.source.part(span if self._index is None else self._index[span])
            block = Block(span, rows, self.given_weights[span], self.scale)
            if self._index is None:
                self._blocks[span.start, span.stop] = block
        return block

    def __getstate__(self) -> dict[str, Any]:
        """A copy or a pickle starts with no blocks."""
        return vars(self) | {"_blocks": {}}

    def _weigh(self, weights: Array) -> None:
        self.given_weights, self.weighted = weights, len(weights) > 0
        self.total_weight = float(len(self))
        if len(weights):
            check_squares("weights", float(weights.max()) ** 0.5, len(weights))
            self.total_weight = float(weights.sum())

    def _set_extent(self, extent: float) -> None:
        self.extent = extent
        check_squares("points", extent, self.dimension * max(1.0, self.total_weight))
        if extent and extent * extent * min(1.0, self.total_weight / len(self)) < 1e-290:
            raise ValueError(
                f"points has no value above {extent:.3g}, whose (weighted) square falls below the range of float64; "
                "multiply the points, or the weights, by a constant."
            )

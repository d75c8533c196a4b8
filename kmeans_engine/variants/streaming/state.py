"""What a stream remembers, and how a batch changes it."""

from dataclasses import dataclass

import numpy as np

from kmeans_engine.kernels.update.streaming import (
    COSTS,
    MET,
    SHIFTS,
    SIZES,
    STATISTICS,
    WEIGHTS,
    Arrivals,
    Sums,
    absorb_batch,
    find_dead,
)
from kmeans_engine.model import KMeansModel
from kmeans_engine.points.blocks import split
from kmeans_engine.points.labelling import Labelling, nearest_labels, single_pass
from kmeans_engine.points.point_set import PointSet
from kmeans_engine.points.values import RowValues
from kmeans_engine.rows.arrays import check_squares, largest_value, read_only
from kmeans_engine.runtime.forks import cached_property
from kmeans_engine.runtime.types import Array
from kmeans_engine.variants.streaming.columns import UsedColumns

_IDLE_ROWS, _DEAD_SHARE = 10, 0.3
"""A cluster is dead once k times that many rows pass it by, and it saves under this share of a cluster's cost."""

_STEP = 0.03
"""A dead centroid starts again this far on the way from a live one to a row. In many dimensions a row is far
from all others, so a centroid right on it would starve again."""


@dataclass(eq=False)
class StreamState:
    """All that a stream remembers. It is never changed, so a failed update leaves no trace.

    Attributes:
        facts: A column for each cluster, with the rows that `kernels/update/streaming.py` names.
        reach: Of the past: no coordinate of a centroid is larger than the first, nor the total weight than the second.
        columns: The names of the first batch's columns, if it was a frame.
    """

    centroids: Array
    facts: Array
    reach: tuple[float, float]
    columns: tuple[str, ...] | None
    metric: str

    @classmethod
    def of(cls, centroids: Array, known: Array, columns: tuple[str, ...] | None, metric: str) -> "StreamState":
        """`known` has the first facts of the first clusters. The others are zero."""
        facts = np.zeros((STATISTICS, len(centroids)))
        facts[: known.shape[0], : known.shape[1]] = known
        reach = largest_value("centroids", read_only(centroids)), float(facts[WEIGHTS].sum())
        return cls(centroids, facts, reach, columns, metric)

    @classmethod
    def starting(cls, centroids: Array, points: PointSet) -> "StreamState":
        return cls.of(points.projected(centroids), np.empty((0, 0)), points.columns, points.metric)

    @property
    def batch_cost(self) -> float:
        """What the last batch cost about the centroids that it met."""
        return float(self.facts[MET].sum())

    @property
    def total_shift(self) -> float:
        """The sum of the squares of the moves that the last batch caused."""
        return float(self.facts[SHIFTS].sum())

    @cached_property
    def model(self) -> KMeansModel:
        weights = self.facts[WEIGHTS]
        squares = np.divide(self.facts[COSTS], weights, out=np.zeros(len(weights)), where=weights > 0)
        radii = squares if self.metric == "cosine" else np.sqrt(squares)
        return KMeansModel(self.centroids, None, self.facts[SIZES], radii, self.columns, self.metric)

    def after(self, batch: PointSet, decay: float) -> "StreamState":
        """The state once the past has decayed and each cluster has taken the rows nearest to it."""
        extent, weight = max(self.reach[0], batch.extent), self.reach[1] * decay + batch.total_weight
        check_squares("The stream", extent, batch.dimension * weight)
        used = UsedColumns(batch, self.centroids) if batch.sparse else None
        points, old = (used.points, used.centroids) if used else (batch, self.centroids)
        labels, k = nearest_labels(points, old), len(old)
        new, facts = _pooled(points, labels, decay, old, self.facts)
        centroids, dead = used.widened(new) if used else new, np.empty(k, np.int32)
        if count := find_dead(centroids, facts, batch.scale, _IDLE_ROWS * k, _DEAD_SHARE, dead):
            _refill(dead[:count], batch, Labelling(points, labels, new), centroids, facts)
        return StreamState(centroids, facts, (extent, weight), self.columns, self.metric)


def _pooled(points: PointSet, labels: Array, decay: float, old: Array, known: Array) -> tuple[Array, Array]:
    """The centroids and facts of the past and the batch together. Calculators share out the clusters."""
    (k, d), n, source = old.shape, len(labels), points.source
    rows, sparse = (
        (read_only(np.sqrt(source.row_squares())[:, None]), source.data) if points.sparse else (source.data, None)
    )
    batch = Arrivals.of(rows, points.given_weights, points.scale, points.metric == "cosine", labels, k)
    after = np.empty((k, d)), np.empty((STATISTICS, k))

    def pool(span: slice) -> None:
        absorb_batch(batch, sparse, decay, (old, known), after, span.start, span.stop, Sums.empty(d, batch))

    parts = min(k, len(split(n, 1, single_pass(n, 4 + source.width / 3 + 2 * k * d / n))))
    list(points.pool.map(pool, [slice(k * part // parts, k * (part + 1) // parts) for part in range(parts)]))
    return after


def _refill(dead: Array, batch: PointSet, labelling: Labelling, centroids: Array, facts: Array) -> None:
    """Start dead clusters afresh, near rows that are drawn in proportion to their cost."""
    if (squares := RowValues(batch, labelling.squares)).total > 0:
        rng = np.random.default_rng(int(facts[SIZES].sum()))  # so that a loaded stream draws the same
        rows = np.unique(squares.draw(len(dead), rng)[0])
        dead, homes = dead[: len(rows)], centroids[labelling.labels[rows]]
        centroids[dead], facts[:MET, dead] = batch.projected(homes + _STEP * (batch.take(rows) - homes)), 0

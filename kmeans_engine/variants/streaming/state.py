"""What a stream remembers, and how a batch changes it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from kmeans_engine.engine.policy import filled
from kmeans_engine.fitting.refit import names_after
from kmeans_engine.kernels.update.streaming import (
    COSTS,
    MET,
    SHIFTS,
    SIZES,
    STATISTICS,
    WEIGHTS,
    find_dead,
)
from kmeans_engine.kernels.used_columns import Marks
from kmeans_engine.metrics.metric import Metric
from kmeans_engine.metrics.names import as_metric
from kmeans_engine.model import KMeansModel
from kmeans_engine.points.compact import Compact, UsedColumns
from kmeans_engine.points.local import LocalPoints
from kmeans_engine.points.local_values import LocalValues
from kmeans_engine.rows import passes
from kmeans_engine.rows.arrays import check_squares, largest_value, read_only
from kmeans_engine.runtime.forks import cached_property
from kmeans_engine.runtime.types import Array
from kmeans_engine.variants.streaming.absorbing import absorbed
from kmeans_engine.variants.streaming.columns import AllColumns, Condensed

# A cluster is dead once `_IDLE_ROWS` x k rows have passed it by, and it saves under `_DEAD_SHARE` of a cluster's cost.
_IDLE_ROWS = 10
_DEAD_SHARE = 0.3

_STEP = 0.03
"""A dead centroid starts again this far on the way from a live one to a row. In many dimensions a row is far
from all others, so a centroid right on it would starve again."""


@dataclass(eq=False)
class StreamState:
    """All that a stream remembers. Unless it is spent it is never changed, so a failed update leaves no trace.

    Attributes:
        centroids: In the `used` columns.
        statistics: A column for each cluster, with the rows that `kernels/update/streaming.py` names.
        largest_coordinate: No coordinate of a centroid has been larger.
        largest_weight: The total weight is no larger.
        columns: The names of the first batch's columns, if it was a frame.
        origin: The model that the stream went on from, if any, whose scaling, preparation and names it keeps.
        used: After a sparse batch, columns outside which all centroids are zero. None stands for all.
    """

    centroids: Array
    statistics: Array
    largest_coordinate: float
    largest_weight: float
    columns: tuple[str, ...] | None
    metric: Metric
    origin: KMeansModel | None = None
    used: UsedColumns | None = None

    @classmethod
    def of(
        cls,
        centroids: Array,
        known: Array,
        columns: tuple[str, ...] | None,
        metric: Metric,
        origin: KMeansModel | None = None,
    ) -> "StreamState":
        """`known` has the first statistics of the first clusters. The others are zero."""
        metric.check_means("Learning from batches")
        statistics = np.zeros((STATISTICS, len(centroids)))
        statistics[: known.shape[0], : known.shape[1]] = known
        _check_totals(statistics[WEIGHTS], statistics[COSTS])
        extent = largest_value("centroids", read_only(centroids))
        return cls(centroids, statistics, extent, float(statistics[WEIGHTS].sum()), columns, metric, origin)

    @classmethod
    def after_model(cls, model: KMeansModel) -> "StreamState":
        """As if the stream had taken the model's training rows. Without their weights, each counts as one."""
        if model.sizes is None or model.radii is None:
            raise ValueError(
                "The model has no sizes and radii, so its clusters have no weight to carry over; pass a fitted model, "
                "or start with StreamingKMeans(k, policy=GivenCentroids(model.centroids))."
            )
        metric = as_metric(model.metric)
        weights = model.sizes if model.weights is None else model.weights
        with np.errstate(over="ignore", invalid="ignore"):  # `of` refuses such costs
            costs = weights * metric.to_costs(model.radii)
        return cls.of(np.array(model.centroids), np.array([weights, costs, model.sizes]), model.columns, metric, model)

    @classmethod
    def starting(cls, centroids: Array, points: LocalPoints) -> "StreamState":
        return cls.of(points.metric.projected(centroids), np.empty((0, 0)), points.columns, points.metric)

    @property
    def dimension(self) -> int:
        return self.centroids.shape[1] if self.used is None else self.used.d

    @property
    def whole_centroids(self) -> Array:
        """In all columns."""
        used = self.used
        return self.centroids if used is None or len(used.indices) == used.d else used.spread(self.centroids)

    @property
    def batch_cost(self) -> float:
        """What the last batch cost about the centroids that it met."""
        return float(self.statistics[MET].sum())

    @property
    def total_shift(self) -> float:
        """The sum of the squares of the moves that the last batch caused."""
        return float(self.statistics[SHIFTS].sum())

    @cached_property
    def model(self) -> KMeansModel:
        weights = self.statistics[WEIGHTS]
        radii = self.metric.radii(self.statistics[COSTS], weights)
        kept: dict[str, Any] = {}
        if (origin := self.origin) is not None:
            kept = {"scale": origin.scale, "encoding": origin.encoding, "names": self._names_after(())}
        clusters: dict[str, Any] = {"sizes": self.statistics[SIZES], "radii": radii, "weights": weights}
        return KMeansModel(self.whole_centroids, columns=self.columns, metric=self.metric, **clusters, **kept)

    def meeting(self, points: LocalPoints) -> tuple["StreamState", LocalPoints]:
        """This state and these points in the same columns: for sparse points, those that either uses."""
        d = self.dimension
        if not points.sparse:
            return self if self.used is None else replace(self, centroids=self.whole_centroids, used=None), points
        marks = Marks(d)
        if self.used is None:
            marks.add_held(self.centroids)
        elif len(self.used.indices) < d:
            marks.add(self.used.indices)
        else:
            return self, points
        compact = Compact.of(points, marks)
        if compact is None:
            every = UsedColumns(np.arange(d, dtype=np.uint32), d)  # so that no later batch needs a look
            return replace(self, centroids=self.whole_centroids, used=every), points
        if self.used is None:
            centroids = compact.used.taken(self.centroids)
        elif len(self.used.indices) < compact.points.dimension:
            centroids = UsedColumns(marks.places_of(self.used.indices), compact.points.dimension).spread(self.centroids)
        else:
            return self, compact.points
        return replace(self, centroids=centroids, used=compact.used), compact.points

    def filled_to(self, k: int, batch: LocalPoints) -> "StreamState":
        """With more centroids from a batch that it has met, if earlier ones had too few distinct rows for k."""
        if len(self.centroids) >= k:
            return self
        more = StreamState.of(filled(self.centroids, k, batch), self.statistics, self.columns, self.metric, self.origin)
        return replace(more, used=self.used)

    def after(self, batch: LocalPoints, decay: float, *, spend: bool = False) -> "StreamState":
        """The state once the past has decayed and each cluster has taken its nearest rows. See `meeting` first.

        `spend` lets it overwrite this state's centroids, for a caller who has no more use for them even if it fails.
        """
        batch = batch.embedded
        known = self.metric.embedded(self.centroids)
        extent = max(self.largest_coordinate, batch.extent)
        weight = self.largest_weight * decay + batch.total_weight
        check_squares("The stream", extent, batch.dimension * weight)
        columns = Condensed(batch, known) if batch.sparse else AllColumns(batch, known)
        labels = passes.labels(columns.points.blocks, columns.centroids)
        means, statistics = absorbed(columns.points, labels, decay, columns.centroids, self.statistics)
        columns.move_to(means, in_place=spend)
        dead = np.empty(len(known), np.int32)
        origin = self.origin
        if count := find_dead(columns.whole, statistics, batch.scale, _IDLE_ROWS * len(known), _DEAD_SHARE, dead):
            refilled = _refill(dead[:count], columns, labels, statistics)
            origin = origin and self.model.but(names=self._names_after(refilled))
        centroids = self.metric.restored(columns.whole)
        return StreamState(centroids, statistics, extent, weight, self.columns, self.metric, origin, self.used)

    def _names_after(self, refilled: Iterable[int]) -> tuple[str, ...] | None:
        return names_after(self.origin.names if self.origin else None, len(self.centroids), refilled)


def _check_totals(weights: Array, costs: Array) -> None:
    """A model or a file that was made by hand may hold any finite values."""
    with np.errstate(over="ignore"):
        totals = np.array([weights.sum(), costs.sum(), *(costs[weights > 0] / weights[weights > 0])])
    if not np.isfinite(totals).all():
        raise ValueError(
            "The clusters' weights and costs pass the range of float64; "
            "start with StreamingKMeans(k, policy=GivenCentroids(centroids))."
        )


def _refill(dead: Array, columns: AllColumns, labels: Array, statistics: Array) -> list[int]:
    """Start dead clusters afresh, near rows that are drawn in proportion to their cost. Returns their ids."""
    batch = columns.points
    squares = LocalValues(batch.blocks, passes.squares(batch.blocks, columns.centroids, labels))
    if not squares.total > 0:
        return []
    rng = np.random.default_rng(int(statistics[SIZES].sum()))  # so that a loaded stream draws the same
    rows = np.unique(squares.draw(len(dead), rng)[0])
    refilled = dead[: len(rows)]
    homes = columns.centroids[labels[rows]]
    columns.restart(refilled, labels[rows], batch.metric.projected(homes + _STEP * (batch.take(rows) - homes)))
    statistics[:MET, refilled] = 0
    return list(refilled.tolist())

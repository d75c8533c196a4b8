"""How what a user passes becomes the points of a fit: checked, encoded and scaled."""

from typing import Any, NamedTuple

from numpy.typing import ArrayLike

from kmeans_engine.fitting import refit
from kmeans_engine.metrics.names import MetricLike, as_setting
from kmeans_engine.model import KMeansModel
from kmeans_engine.points.compact import compacted
from kmeans_engine.points.local import GivenPoints, LocalPoints
from kmeans_engine.points.point_set import PointSet
from kmeans_engine.points.standardize import standardized
from kmeans_engine.preparation.points import EncodedPoints
from kmeans_engine.preparation.settings import Preparation
from kmeans_engine.rows.frames import float32_columns, is_frame
from kmeans_engine.runtime.limits import check_fit
from kmeans_engine.workers.pool import WorkerPool


def check_room(points: LocalPoints, k: int, *, compacting: bool = True) -> None:
    """Refuse a fit that memory cannot hold. If it is `compacting`, it works in the columns that sparse rows use."""
    compact = compacted(points, k) if compacting else None
    used = None if compact is None else compact.points.dimension
    check_fit(len(points), points.dimension, k, sparse=points.sparse, used=used)


class Opener(NamedTuple):
    """The settings that decide how a fit sees its points."""

    metric: MetricLike
    standardize: bool
    prepare: Preparation | None
    model: KMeansModel | None

    def checked(self, given: Any, weights: ArrayLike | None, pool: WorkerPool) -> LocalPoints:
        """The rows in the fit's coordinates, on these workers."""
        if isinstance(given, PointSet):
            return self._checked_set(given, weights).on(pool)
        if self.model is not None:
            return refit.points_for(self.model, given, weights, pool)
        if self.prepare is not None:
            return EncodedPoints.of(given, weights, self.prepare, self.metric, pool)
        return GivenPoints(given, weights, metric=self.metric, pool=pool)

    def check_size(self, points: LocalPoints, k: int, *, compacting: bool) -> None:
        """Refuse rows that are too few for k clusters, or too many for the memory."""
        if k > len(points):
            if self.model is not None:
                refit.refuse_few_rows(f"{len(points)} row(s)", k)
            raise ValueError(f"k={k} exceeds the number of points ({len(points)}); lower k or pass more points.")
        check_room(points, k, compacting=compacting)

    def scaled(self, points: LocalPoints, given: Any = None) -> LocalPoints:
        """With the factor on each column. A `given` frame tells which columns were rounded to float32."""
        if self.model is not None:
            return refit.scaled_as(self.model, points)
        if isinstance(points, EncodedPoints):
            return points.balanced(standardize=self.standardize)
        if self.standardize:
            return standardized(points, float32_columns(given) if is_frame(given) else None)
        return points

    def _checked_set(self, points: PointSet, weights: ArrayLike | None) -> LocalPoints:
        if self.prepare is not None and not isinstance(points, EncodedPoints):
            raise ValueError("prepare works on a table, but a PointSet holds coordinates; pass the table itself.")
        if weights is not None:
            raise ValueError("weights cannot be given beside a PointSet; pass them to PointSet(points, weights).")
        if not isinstance(points, LocalPoints):
            raise TypeError("points is not in this process; use run_fit, or fit points.subset(indices).")
        if as_setting(points.metric) != self.metric:
            raise ValueError(
                f"points was made for the {points.metric} metric; pass metric={self.metric!r} to PointSet."
            )
        if self.model is not None:
            refit.check_point_set(self.model, points)
        return points

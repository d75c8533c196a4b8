"""What a metric is."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any, ClassVar

import numpy as np

from kmeans_engine.kernels.update.members import Members
from kmeans_engine.metrics.plugin import PluginMeasurer, plugin_centres, plugin_shifts
from kmeans_engine.plugins.kinds import Kind
from kmeans_engine.plugins.registry import METRIC_NAMES
from kmeans_engine.rows.arrays import as_centroids, check_shape, read_only
from kmeans_engine.rows.blocks import RowBlocks
from kmeans_engine.rows.kinds import read_rows
from kmeans_engine.rows.measured import MeasuredRows, Measurer
from kmeans_engine.runtime.types import Array
from kmeans_engine.workers.pool import WorkerPool

Centring = Callable[[Members, Array, Array], Array]
"""Given the members, the ids of clusters that have some, and all centroids: moves those, and returns their costs."""

_ONES = read_only(np.ones(1024))  # a view of these is quicker to make


@lru_cache(maxsize=2)
def even_scale(d: int, factor: float) -> Array:
    """Kept, since for a batch of hashed text it would take longer to make than the batch takes to cluster."""
    return read_only(np.full(d, factor))


class Metric(ABC):
    """A cost between a row and a centroid, and the centre that makes it least.

    A subclass defines `costs` and `centre` in plain numpy, and may set `rooted`. Fits share a metric and call it from
    several threads, so it keeps no state. The other members are the engine's: here they rest on those two methods,
    and the built-in metrics replace them with compiled code that gives the same answers.

    Attributes:
        rooted: Whether the distance that users are given is the square root of the cost, and not the cost itself.
        squared: Whether the cost is the squared distance between prepared rows, with a scale on each column.
        spherical: Whether a centroid is its cluster's mean brought to unit length, and not the mean itself.
        curvature: If so, by how much that mean falls short of unit length, for each unit of the cluster's mean cost.
        scalable: Whether columns may have other scales than those that `scale` gives.
        embedding: A `squared` metric that gives the same costs between `embedded` rows, if there is one.
        file_version: The first version of the file format whose readers know that such a metric exists.
    """

    rooted: ClassVar[bool] = False
    squared: ClassVar[bool] = False
    spherical: ClassVar[bool] = False
    curvature: ClassVar[float] = 0.0
    scalable: ClassVar[bool] = False
    embedding: ClassVar["Metric | None"] = None
    file_version: ClassVar[int] = 2

    @abstractmethod
    def costs(self, rows: Array, centroids: Array) -> Array:
        """What each row would cost in each cluster: n x k. A cost is finite, and zero from a row to itself."""

    @abstractmethod
    def centre(self, rows: Array, weights: Array) -> Array:
        """The centroid at which the weighted cost of these rows is least."""

    def __str__(self) -> str:
        """The text form, which the settings accept if a package has registered the metric."""
        return METRIC.text(self)

    def __eq__(self, other: object) -> bool:
        """Metrics of one class are equal if their attributes are."""
        if type(other) is not type(self) or vars(other).keys() != vars(self).keys():
            return False
        return other is self or all(np.array_equal(value, vars(other)[key]) for key, value in vars(self).items())

    def __hash__(self) -> int:
        return hash(type(self))

    @property
    def has_means(self) -> bool:
        """Whether a centroid follows from the sum of its rows, as they are or once embedded."""
        return self.squared or self.embedding is not None

    def check_means(self, feature: str) -> None:
        """Refuse a feature that rests on sums, unless the centroids do."""
        if not self.has_means:
            raise ValueError(
                f'{feature} rests on means and squared distances, which metric="{self}" does not have; '
                'leave it out, or use metric="euclidean".'
            )

    def check_frame(self, points: Any) -> None:  # noqa: B027
        """Refuse a frame that will be read by place, if its names show that the order is wrong."""

    def prepared(self, rows: RowBlocks) -> RowBlocks:
        """The rows as the passes must read them."""
        return rows.but(stored=MeasuredRows.of(rows.stored, self))

    def projected(self, centroids: Array) -> Array:
        """The nearest valid centroids. Those that are valid keep their bits."""
        return centroids

    def scale(self, d: int) -> Array:
        """The factor on each of d columns, unless a fit standardizes."""
        return _ONES[:d] if d <= len(_ONES) else even_scale(d, 1.0)

    def embedded(self, centroids: Array) -> Array:
        """Centroids as the `embedding` takes them, if there is one."""
        return centroids

    def embedded_rows(self, rows: RowBlocks) -> RowBlocks:
        """Prepared rows as the `embedding` takes them, if there is one."""
        return rows

    def restored(self, vectors: Array) -> Array:
        """The inverse of `embedded`, to within rounding."""
        return vectors

    def measurer(self, centroids: Array, scale: Array) -> Measurer:
        """Valid centroids, ready to be measured against prepared rows."""
        return PluginMeasurer(self, centroids, scale)

    def centring(self, rows: RowBlocks) -> Centring:
        """What finds the centres of one run's clusters, where no sums give them."""
        return partial(plugin_centres, self, rows)

    def shifts(self, old: Array, new: Array, scale: Array) -> Array:
        """How far each centroid has moved, in the unit of `to_lengths`."""
        return self.to_lengths(plugin_shifts(self, old, new))

    def gaps(self, rows: Array, origin: Array) -> Array:
        """Each row's difference from an origin, column by column and unscaled."""
        return np.asarray(rows - origin)

    def towards(self, starts: Array, ends: Array, share: float) -> Array:
        """The points that lie this share of the way from each start to its end."""
        vectors = self.embedded(starts)
        return self.restored(vectors + share * (self.embedded(ends) - vectors))

    def scaled_costs(self, rows: Any, centroids: Any, scale: Array) -> Array:
        """`costs` for unchecked rows and centroids, with these factors on the columns."""
        stored, _ = read_rows(rows)
        check_shape("rows", stored.shape, len(scale))
        measurer = self.measurer(self.projected(as_centroids("centroids", centroids, len(scale))), scale)
        return measurer.table(self.prepared(RowBlocks(stored, WorkerPool(), scale)))

    def to_distances(self, costs: Array) -> Array:
        """Turn costs into the distances that users are given, in place."""
        return np.sqrt(costs, out=costs) if self.rooted else costs

    def to_costs(self, distances: Array) -> Array:
        """The inverse of `to_distances`."""
        return distances**2 if self.rooted else distances

    def to_lengths(self, costs: Array) -> Array:
        """Turn costs into the unit of a centroid's shift, in place. Where there are means, its square is a cost."""
        return np.sqrt(costs, out=costs) if self.has_means else self.to_distances(costs)

    def radii(self, costs: Array, weights: Array) -> Array:
        """The distance at which a row has its cluster's mean cost: zero where a cluster has no weight."""
        return self.to_distances(np.divide(costs, weights, out=np.zeros(len(costs)), where=weights > 0))


class BuiltIn(Metric):
    """A metric of this package.

    Attributes:
        name: What stands for it in settings and in files.
    """

    name: ClassVar[str]

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"


METRIC: Kind[Metric] = Kind(METRIC_NAMES, Metric, None, (), "manhattan", bare=0)

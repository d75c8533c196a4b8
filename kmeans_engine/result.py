"""What a fit returns."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kmeans_engine.cluster import Cluster, Clusters
from kmeans_engine.convergence.criteria import ConvergenceCriterion
from kmeans_engine.convergence.iteration import Iteration
from kmeans_engine.engine.centroid import Centroid
from kmeans_engine.engine.fit import Run, run_fit
from kmeans_engine.kernels.update.members import Members
from kmeans_engine.model import KMeansModel
from kmeans_engine.monitoring.baseline import Baseline
from kmeans_engine.monitoring.sample import Fitted
from kmeans_engine.points.local import LocalPoints
from kmeans_engine.points.point_set import PointSet
from kmeans_engine.preparation.points import encoding_of
from kmeans_engine.rows import passes
from kmeans_engine.rows.arrays import NO_WEIGHTS, read_only
from kmeans_engine.runtime.checks import whole_number
from kmeans_engine.runtime.forks import cached_property
from kmeans_engine.runtime.naming import checked_names
from kmeans_engine.runtime.types import Array
from kmeans_engine.summary.summary import Summary
from kmeans_engine.workers.pool import WorkerPool


@dataclass(frozen=True, eq=False)
class ClusteringResult:
    """A clustering. It refers to the points that were fitted; keep only its `model` to let them go.

    Attributes:
        centroids: k x d, float64, in the data's own units.
        labels: Each row's nearest centroid, int32.
        cost: The weighted sum of what the rows cost about those centroids: by default, squared distances.
        sizes: The rows in each cluster.
        cluster_weights: Their total weight.
        cluster_costs: Each cluster's part of the cost.
        history: A record of each iteration.
        stop_reason: The rule that ended the fit.
        seed: The seed that repeats this fit.
        points: The rows and weights that were fitted, as the fit saw them.
        reseeded: The ids that lost all their rows and began again, so that they no longer mean what they did.
        trace: Under `trace=True`, the start and the centroids after each iteration: (iterations + 1) x k x d.
        names: The clusters' names, if they have any.
        exact: Whether each label names the nearest centroid, as it does unless a calculator or a limit decides.
    """

    centroids: Array = field(repr=False)
    labels: Array = field(repr=False)
    cost: float
    sizes: Array
    cluster_weights: Array = field(repr=False)
    cluster_costs: Array = field(repr=False)
    history: tuple[Iteration, ...] = field(repr=False)
    stop_reason: ConvergenceCriterion
    seed: int
    points: LocalPoints = field(repr=False)
    _: KW_ONLY
    reseeded: tuple[int, ...] = field(default=(), repr=False)
    trace: Array | None = field(default=None, repr=False)
    names: tuple[str, ...] | None = field(default=None, repr=False)
    exact: bool = field(default=True, repr=False)

    @classmethod
    def of(
        cls, run: Run, points: LocalPoints, seed: int, history: tuple[Iteration, ...], reason: ConvergenceCriterion
    ) -> "ClusteringResult":
        """From the last assignment of these points, and the iterations that led to its centroids."""
        run.centroids.setflags(write=False)
        return cls(
            centroids=run.centroids,
            labels=run.labels,
            cost=run.cost,
            sizes=run.sizes,
            cluster_weights=run.cluster_weights,
            cluster_costs=run.cluster_costs,
            history=history,
            stop_reason=reason,
            seed=seed,
            points=points,
            reseeded=run.reseeded,
            trace=run.trace,
            exact=run.exact,
        )

    def followed_by(self, run: Run, points: LocalPoints) -> "ClusteringResult":
        """The result of the same iterations, with this as their last assignment."""
        later = ClusteringResult.of(run, points, self.seed, self.history, self.stop_reason)
        return replace(
            later, reseeded=tuple(sorted({*self.reseeded, *run.reseeded})), trace=self.trace, names=self.names
        )

    @property
    def converged(self) -> bool:
        """False when a budget, such as `MaxIterations`, ended the fit."""
        return not self.stop_reason.is_budget

    @cached_property
    def model(self) -> KMeansModel:
        fitted = Fitted(self.centroids, self.sizes, self.cluster_costs, self.cluster_weights)
        baseline = Baseline.of_fit(self.points, self.labels if self.exact else None, fitted)
        return model_of(self.points, *fitted, names=self.names, baseline=baseline)

    @cached_property
    def clusters(self) -> Clusters:
        """Each centroid, in order of id, with its points."""
        centroids: Any = (Centroid(label, row) for label, row in enumerate(self.centroids.tolist()))
        return Clusters(zip(centroids, (Cluster(self.points, indices) for indices in self._members()), strict=True))

    @cached_property
    def distances(self) -> Array:
        """Each row's distance to its own centroid, as `model.nearest` measures it."""
        with WorkerPool(self.points.pool.workers) as pool:
            costs = passes.squares(self.points.on(pool).blocks, np.array(self.centroids), self.labels)
        return read_only(self.points.metric.to_distances(costs))

    def representatives(self, n: int = 1) -> list[Array]:
        """For each cluster, the indices of its n rows nearest the centroid, nearest first. A small one has fewer.

        A row of zero weight stands for nothing, so it is never chosen.
        """
        n = whole_number("n", n)
        return [rows[_lowest(self.distances[rows], n)] for rows in self._members(self.points.given_weights)]

    def summary(self, columns: Sequence[object] | None = None) -> Summary:
        """Each cluster's size, what sets it apart, and its centre in the table's terms. `columns` names the columns."""
        return Summary(self.points, self.centroids, self.sizes, self.cluster_weights, self.names, columns)

    def _repr_html_(self) -> str:
        return self.summary().html(f"Cost {self.cost:.8g}, stopped by {self.stop_reason}")

    def with_names(self, names: Sequence[str]) -> "ClusteringResult":
        """The same result with a name for each cluster, which its model keeps."""
        return replace(self, names=checked_names(names, len(self.centroids)))

    def by_size(self) -> "ClusteringResult":
        """The same clusters, numbered from the one with the most rows."""
        renumbered = self.renumbered(np.argsort(-self.sizes, kind="stable"))
        if not self.exact:
            return renumbered
        with WorkerPool(self.points.pool.workers) as pool:  # a row that is tied goes to the lowest id
            return renumbered.followed_by(run_fit(self.points.on(pool), renumbered.centroids, None), self.points)

    def renumbered(self, order: ArrayLike) -> "ClusteringResult":
        """The result in which cluster i is the one that was `order[i]`. Every row stays in its cluster."""
        order = np.asarray(order)
        k = len(self.centroids)
        if order.dtype.kind not in "iu" or order.shape != (k,) or (np.sort(order) != np.arange(k)).any():
            raise ValueError(f"order must hold each id from 0 to {k - 1} once.")
        ids = np.argsort(order).astype(np.int32)
        return ClusteringResult(
            centroids=read_only(self.centroids[order]),
            labels=ids[self.labels],
            cost=self.cost,
            sizes=self.sizes[order],
            cluster_weights=self.cluster_weights[order],
            cluster_costs=self.cluster_costs[order],
            history=self.history,
            stop_reason=self.stop_reason,
            seed=self.seed,
            points=self.points,
            reseeded=tuple(sorted(ids[list(self.reseeded)].tolist())),
            trace=None if self.trace is None else self.trace[:, order],
            names=None if self.names is None else tuple(self.names[old] for old in order),
            exact=self.exact,
        )

    def _members(self, weights: Array = NO_WEIGHTS) -> list[Array]:
        """Each cluster's rows, ascending, without those of zero weight."""
        members = Members.grouping(self.labels, weights, len(self.centroids))
        return [members.of(cluster).astype(np.intp) for cluster in range(len(self.centroids))]


def model_of(
    points: PointSet, centroids: Array, sizes: Array, costs: Array, weights: Array, **extras: Any
) -> KMeansModel:
    """The model of these points' clusters. `extras` are further arguments of its constructor."""
    radii = points.metric.radii(costs, weights)
    encoding = encoding_of(points)
    columns = points.columns if encoding is None else encoding.names
    extras |= {"weights": weights, "encoding": encoding}
    return KMeansModel(centroids, points.scale, sizes, radii, columns, points.metric, **extras)


def _lowest(values: Array, n: int) -> Array:
    """The places of the n lowest values, from the lowest. Ties go to the first."""
    places = np.flatnonzero(values <= np.partition(values, n)[n]) if n < len(values) else np.arange(len(values))
    return places[np.argsort(values[places], kind="stable")[:n]]

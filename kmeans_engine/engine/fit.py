"""The one function that runs a fit: in memory, from disk, on Spark, and inside policies and refinements."""

from collections.abc import Callable

from numpy.typing import ArrayLike

from kmeans_engine.convergence.criteria import CRITERION, ConvergenceCriterion, CriterionLike
from kmeans_engine.convergence.iteration import Iteration
from kmeans_engine.engine.calculator import CalculatorLike, CentroidCalculator
from kmeans_engine.engine.controller import run_until
from kmeans_engine.engine.lloyd import Lloyd
from kmeans_engine.engine.policy import checked_centroids
from kmeans_engine.points.point_set import PointSet
from kmeans_engine.runtime.types import Array


def run_fit(
    points: PointSet,
    centroids: ArrayLike,
    stop: CriterionLike | None,
    *,
    calculator: CalculatorLike = CentroidCalculator,
    on_iteration: Callable[[Iteration], object] | None = None,
    last_assignment: bool = True,
) -> "Run":
    """Iterate from these centroids until `stop` is met, then give each row its nearest centroid.

    With `stop=None` there is only that last assignment. With `last_assignment=False` the labels are those of
    the last iteration, the centroids are their means, and a cluster may be empty.
    """
    if not isinstance(points, PointSet):
        raise TypeError(f"points is a {type(points).__name__}; pass PointSet(points), or use KMeansClustering.fit.")
    lloyd = Lloyd(points, checked_centroids("centroids", centroids, points), calculator, once=stop is None)
    history: tuple[Iteration, ...] = ()
    reason = None
    if stop is not None:
        history, reason = run_until(lloyd, CRITERION.convert("stop", stop), on_iteration)
    if last_assignment or stop is None:
        lloyd.finish()
    return Run(lloyd, history, reason)


class Run:
    """What `run_fit` found.

    Attributes:
        centroids: k x d, float64.
        cost: The weighted sum of squared distances from the rows to the centroids of their labels.
        cluster_costs: Each cluster's part of it.
        cluster_weights: The total weight of each cluster.
        history: A record of each iteration.
        stop_reason: The rule that ended the iterations, if there were any.
    """

    def __init__(self, lloyd: Lloyd, history: tuple[Iteration, ...], stop_reason: ConvergenceCriterion | None) -> None:
        self._lloyd = lloyd
        self.centroids = lloyd.centroids
        self.cost = lloyd.cost
        self.cluster_costs = lloyd.costs
        self.cluster_weights = lloyd.clusters.weights
        self.history = history
        self.stop_reason = stop_reason

    @property
    def labels(self) -> Array:
        """Each row's cluster, as int32. Only points in this process have them."""
        return self._lloyd.assigner.labels

    @property
    def sizes(self) -> Array:
        """The rows in each cluster, those of zero weight included."""
        counts = self._lloyd.clusters.counts
        return counts if counts.sum() == len(self._lloyd.points) else self._lloyd.assigner.sizes()

    @property
    def variance(self) -> float:
        """The mean variance of the columns, after a run without a last assignment."""
        return self._lloyd.variance()

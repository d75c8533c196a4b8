"""The one function that runs a fit: in memory, from disk, on Spark, and inside policies and refinements."""

import numpy as np
from numpy.typing import ArrayLike

from kmeans_engine.convergence.criteria import CRITERION, ConvergenceCriterion, CriterionLike, fired_at_start
from kmeans_engine.convergence.iteration import Iteration
from kmeans_engine.engine.alternation import Alternation
from kmeans_engine.engine.calculator import CalculatorLike, CentroidCalculator
from kmeans_engine.engine.compact import CompactLloyd
from kmeans_engine.engine.controller import Observer, run_until
from kmeans_engine.engine.embedded import EmbeddedLloyd
from kmeans_engine.engine.labeller import Calculators, LabellerMaker
from kmeans_engine.engine.lloyd import Lloyd
from kmeans_engine.engine.policy import checked_centroids
from kmeans_engine.engine.state import RunState
from kmeans_engine.points.compact import compacted
from kmeans_engine.points.local import LocalPoints
from kmeans_engine.points.point_set import PointSet
from kmeans_engine.runtime.types import Array


def run_fit(
    points: PointSet,
    centroids: ArrayLike,
    stop: CriterionLike | None,
    *,
    calculator: CalculatorLike = CentroidCalculator,
    on_iteration: Observer | None = None,
    last_assignment: bool = True,
    trace: bool = False,
    labeller: LabellerMaker | None = None,
) -> "Run":
    """Iterate from these centroids until `stop` is met, then give each row its nearest centroid.

    With `stop=None` or `MaxIterations(0)` there is only that last assignment. Otherwise, with `last_assignment=False`
    the labels are those of the last iteration, the centroids are their centres, and a cluster may be empty. `trace`
    keeps the centroids of every iteration. A `labeller` takes the place of the calculators.
    """
    if not isinstance(points, PointSet):
        raise TypeError(f"points is a {type(points).__name__}; pass PointSet(points), or use KMeansClustering.fit.")
    start = checked_centroids("centroids", centroids, points)
    rule = None if stop is None else CRITERION.convert("stop", stop)
    reason = None if rule is None else fired_at_start(rule)
    once = rule is None or reason is not None
    state = _starting_state(points, start, calculator, labeller, once=once)
    tracer = _Tracer(state, on_iteration) if trace else None
    history: tuple[Iteration, ...] = ()
    if rule is not None and not once:
        history, reason = run_until(state, rule, tracer or on_iteration)
    if last_assignment or once:
        state.finish()
    return Run(state, history, reason, None if tracer is None else tracer.trace())


def _starting_state(
    points: PointSet, centroids: Array, calculator: CalculatorLike, make: LabellerMaker | None, *, once: bool
) -> RunState:
    """The quickest kind of run that suits the metric. A user's calculator gets rows in the data's own units."""
    metric = points.metric
    if calculator is CentroidCalculator and (compact := compacted(points, len(centroids), centroids)):
        return CompactLloyd(points, compact, centroids, once=once, make=make)
    if metric.squared and make is None:
        return Lloyd(points, centroids, calculator, once=once)
    if metric.embedding is not None and make is None and calculator is CentroidCalculator:
        return EmbeddedLloyd(points, centroids, once=once, labeller=None)
    if not isinstance(points, LocalPoints):
        raise TypeError("This run needs all rows at once, but points is not in this process; pass a subset of it.")
    if make is None and calculator is not CentroidCalculator:
        return Alternation(points, metric.projected(centroids), Calculators(points, calculator))
    labeller = None if make is None else make(points.embedded)
    if metric.squared:
        return Lloyd(points, centroids, calculator, once=once, labeller=labeller)
    if metric.embedding is not None:
        return EmbeddedLloyd(points, centroids, once=once, labeller=labeller)
    return Alternation(points, centroids, labeller)


class _Tracer:
    """An observer that keeps the centroids, before it calls the user's own."""

    def __init__(self, state: RunState, on_iteration: Observer | None) -> None:
        self._state = state
        self._on_iteration = on_iteration
        self._steps = [state.latest_centroids()]

    def __call__(self, iteration: Iteration) -> None:
        self._steps.append(self._state.latest_centroids())
        if self._on_iteration is not None:
            self._on_iteration(iteration)

    def trace(self) -> Array:
        survivors = self._state.survivors
        return np.stack(self._steps if survivors is None else [step[survivors] for step in self._steps])


class Run:
    """What `run_fit` found.

    Attributes:
        centroids: k x d, float64.
        cost: The weighted sum of what the rows cost about the centroids of their labels.
        cluster_costs: Each cluster's part of it.
        cluster_weights: The total weight of each cluster.
        exact: Whether each label names the nearest centroid: not so under a plug-in calculator or a labeller.
        history: A record of each iteration.
        stop_reason: The rule that ended the iterations, if there were any.
        reseeded: The ids, ascending, of the clusters that were left without rows and began again at a far row.
        trace: If asked for, the start and the centroids after each iteration: (iterations + 1) x k x d. Clusters
            that were dropped at the end are left out, so `trace[:, i]` is the path of cluster i.
    """

    def __init__(
        self,
        state: RunState,
        history: tuple[Iteration, ...],
        stop_reason: ConvergenceCriterion | None,
        trace: Array | None,
    ) -> None:
        self._state = state
        self.centroids = state.centroids
        self.cost = state.cost
        self.cluster_costs = state.costs
        self.cluster_weights = state.latest_weights()
        self.exact = state.exact
        self.history = history
        self.stop_reason = stop_reason
        self.reseeded = tuple(sorted(state.seeds))
        self.trace = trace

    @property
    def labels(self) -> Array:
        """Each row's cluster, as int32. Only points in this process have them."""
        return self._state.latest_labels()

    @property
    def sizes(self) -> Array:
        """The rows in each cluster, those of zero weight included."""
        return self._state.all_sizes()

    @property
    def variance(self) -> float:
        """The mean variance of the columns, after a run without a last assignment."""
        return self._state.variance()

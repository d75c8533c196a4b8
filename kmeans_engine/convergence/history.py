"""What a stopping rule can see."""

from collections.abc import Iterable, Iterator
from typing import Any, Protocol

from kmeans_engine.convergence.iteration import Iteration
from kmeans_engine.runtime.forks import cached_property
from kmeans_engine.runtime.types import Array


class RunningFit(Protocol):
    """The clusters after a fit's latest iteration. `History` explains the members."""

    def latest_centroids(self) -> Array: ...

    def previous_centroids(self) -> Array: ...

    def latest_labels(self) -> Array: ...

    def scale(self) -> Array: ...

    def latest_sizes(self) -> Array: ...

    def latest_weights(self) -> Array: ...

    def latest_shifts(self) -> Array: ...

    def variance(self) -> float: ...

    def costs_between(self, rows: Any, centroids: Any) -> Array: ...

    def distances_between(self, rows: Any, centroids: Any) -> Array: ...


class History(list[Iteration]):
    """The iterations of a fit so far, and its clusters after the latest one.

    The clusters are read from the running fit when a rule asks, so they cost nothing otherwise, and no earlier
    ones are kept. Centroids are in the data's own units. Shifts and costs are as the fit measures, with its metric
    and scale, so compare them with `distances` and `costs`, not with differences of centroids.

    Attributes:
        fit: The running fit, if there is one.
    """

    def __init__(self, iterations: Iterable[Iteration] = (), *, fit: RunningFit | None = None) -> None:
        super().__init__(iterations)
        self.fit = fit
        self._answers: dict[tuple[int, int], tuple[Any, Any]] = {}

    @property
    def centroids(self) -> Array:
        """The latest centroids, k x d, in the data's own units."""
        return self._running().latest_centroids()

    @property
    def previous_centroids(self) -> Array:
        """Where they were before the latest iteration."""
        return self._running().previous_centroids().copy()

    @property
    def labels(self) -> Array:
        """Each row's cluster in the latest iteration, which `previous_centroids` decided. Spark has none to give."""
        return self._running().latest_labels().copy()

    @property
    def scale(self) -> Array:
        """What each column's differences are multiplied by in a distance."""
        return self._running().scale()

    @property
    def sizes(self) -> Array:
        """The rows of positive weight in each cluster."""
        return self._running().latest_sizes()

    @property
    def weights(self) -> Array:
        """The total weight of each cluster."""
        return self._running().latest_weights()

    @property
    def shifts(self) -> Array:
        """How far each centroid moved in the latest iteration."""
        return self._running().latest_shifts()

    @cached_property
    def variance(self) -> float:
        """The mean variance of the columns."""
        return self._running().variance()

    def costs(self, rows: Any, centroids: Any) -> Array:
        """What any rows would cost about any centroids, in the unit of an iteration's `cost`: n x k."""
        return self._running().costs_between(rows, centroids)

    def distances(self, rows: Any, centroids: Any) -> Array:
        """How far any rows lie from any centroids, in the unit of `shifts`: n x k."""
        return self._running().distances_between(rows, centroids)

    def reasons(self, rule: Any) -> Iterator[Any]:
        """Why a rule fired after each iteration, from the latest back to the last time that it did not.

        Answers are remembered, so a rule that is asked after every iteration may read the clusters.
        """
        for length in range(len(self), 0, -1):
            if (key := (id(rule), length)) not in self._answers:  # holding the rule keeps its id from being reused
                self._answers[key] = rule, rule.fired(self if length == len(self) else History(self[:length]))
            if (reason := self._answers[key][1]) is None:
                return
            yield reason

    def _running(self) -> RunningFit:
        if self.fit is None:
            raise ValueError("Only a running fit's latest iteration has clusters; ask this rule as the fit's `stop`.")
        return self.fit

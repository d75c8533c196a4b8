"""A run that is Lloyd's algorithm on the same rows in other coordinates."""

from kmeans_engine.engine.lloyd import Lloyd
from kmeans_engine.engine.state import RunState
from kmeans_engine.points.point_set import PointSet
from kmeans_engine.runtime.types import Array


class LloydView(RunState):
    """Passes on all that does not depend on the coordinates. A subclass converts the centroids."""

    def __init__(self, points: PointSet, lloyd: Lloyd) -> None:
        super().__init__(points)
        self._lloyd = lloyd
        self._catch_up()

    def pass_cost(self) -> float | None:
        return self._lloyd.pass_cost()

    def latest_labels(self) -> Array:
        return self._lloyd.latest_labels()

    def latest_sizes(self) -> Array:
        return self._lloyd.latest_sizes()

    def all_sizes(self) -> Array:
        return self._lloyd.all_sizes()

    def latest_weights(self) -> Array:
        return self._lloyd.latest_weights()

    def latest_shifts(self) -> Array:
        return self._lloyd.latest_shifts()

    def variance(self) -> float:
        return self._lloyd.variance() * self._lloyd.points.dimension / self.points.dimension

    def _catch_up(self) -> None:
        lloyd = self._lloyd
        self.costs = lloyd.costs
        self.cost = lloyd.cost
        self.exact = lloyd.exact
        self.seeds = lloyd.seeds
        self.survivors = lloyd.survivors

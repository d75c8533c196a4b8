"""Lloyd's algorithm in the columns that sparse rows use, seen in all their columns."""

from kmeans_engine.convergence.iteration import Iteration
from kmeans_engine.convergence.triggers import Trigger
from kmeans_engine.engine.calculator import CentroidCalculator
from kmeans_engine.engine.labeller import LabellerMaker
from kmeans_engine.engine.lloyd import Lloyd
from kmeans_engine.engine.view import LloydView
from kmeans_engine.points.compact import Compact
from kmeans_engine.points.point_set import PointSet
from kmeans_engine.runtime.types import Array


class CompactLloyd(LloydView):
    """It takes over the table of the start, and writes the centroids back into it whenever they are read."""

    def __init__(
        self, points: PointSet, compact: Compact, centroids: Array, *, once: bool, make: LabellerMaker | None
    ) -> None:
        self._used = compact.used
        self._table = centroids
        labeller = None if make is None else make(compact.points)
        start = self._used.taken(centroids)
        super().__init__(points, Lloyd(compact.points, start, CentroidCalculator, once=once, labeller=labeller))

    @property
    def centroids(self) -> Array:  # type: ignore[override]
        latest = self._lloyd.centroids
        return self._used.spread(latest, self._table[: len(latest)])

    def iterate(self, triggers: list[Trigger]) -> list[Iteration]:
        iterations = self._lloyd.iterate(triggers)
        self._catch_up()
        return iterations

    def finish(self) -> None:
        self._lloyd.finish()
        self._catch_up()

    def previous_centroids(self) -> Array:
        return self._used.spread(self._lloyd.previous_centroids())

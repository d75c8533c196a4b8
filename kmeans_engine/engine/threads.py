"""The assigners for points in this process: calculators on threads, fed from the pool's queue."""

from collections.abc import Sequence
from functools import singledispatch
from typing import Any

import numpy as np

from kmeans_engine.engine.assigner import Assigner
from kmeans_engine.engine.calculator import CalculatorLike, CentroidCalculator
from kmeans_engine.engine.labeller import Calculators, Labeller
from kmeans_engine.engine.multiset import LocalMultisets, MergedMultiset, recount
from kmeans_engine.kernels.assign.screen import Screen
from kmeans_engine.kernels.queue.jobs import Step
from kmeans_engine.kernels.update.multisets import EVALUATIONS, copy_labels
from kmeans_engine.points.local import LocalPoints
from kmeans_engine.points.local_values import LocalValues
from kmeans_engine.rows import passes
from kmeans_engine.rows.blocks import labelling_work
from kmeans_engine.rows.screens import screen_for
from kmeans_engine.runtime.types import Array
from kmeans_engine.workers.plan import Plan

_USUAL_PASSES = 4  # what a run's iterations come to, in passes without bounds


@singledispatch
def assigner_for(points: Any, centroids: Array, calculator: CalculatorLike, once: bool) -> Assigner:
    """The assigner for a run from these centroids. Points that live elsewhere register their own.

    `once` says that there will probably be a single pass, so that bounds are not worth preparing.
    """
    if calculator is CentroidCalculator:
        return CompiledAssigner.choosing(points, centroids, once)
    return LabellerAssigner(points, centroids, Calculators(points, calculator))


class _ThreadAssigner(Assigner):
    def __init__(self, points: LocalPoints, centroids: Array, *, exact: bool) -> None:
        self._rows = points.blocks
        self._work = labelling_work(self._rows.stored, len(centroids))
        self.cut = self._rows.cut(self._work)
        self._labels = np.empty(len(points), np.int32)
        self.begun = np.zeros(self.cut.count, np.bool_)
        super().__init__(centroids, exact=exact, workers=self.cut.workers)

    @property
    def labels(self) -> Array:
        return self._labels

    def recount(self, clusters: MergedMultiset, wanted: Array) -> None:
        recount(self._rows, self._labels, wanted, clusters, self._work / 16)

    def first_rows(self, wanted: Array) -> tuple[Array, Array]:
        rows = np.flatnonzero(wanted[self._labels])
        if len(self._rows.weights):
            rows = rows[self._rows.weights[rows] > 0]
        clusters, first = np.unique(self._labels[rows], return_index=True)
        return clusters, rows[first]

    def sizes(self) -> Array:
        k = len(self.centroids)
        return np.asarray(sum(self._rows.map(lambda block: np.bincount(self._labels[block.span], minlength=k))))

    def squares(self, centroids: Array) -> LocalValues:
        return LocalValues(self._rows, passes.squares(self._rows, centroids, self._labels))


class CompiledAssigner(_ThreadAssigner):
    """Runs the built-in calculator in compiled form, which keeps bounds from pass to pass and never takes the GIL.

    Attributes:
        cut: The blocks.
        begun: Whether each block has labels yet.
    """

    def __init__(self, points: LocalPoints, screen: Screen) -> None:
        super().__init__(points, screen.centroids, exact=True)
        self._screen = screen
        self._bounds = screen.new_bounds(self.cut.count, self.cut.size)
        self._bound_to: tuple[MergedMultiset, Array, list[Step]] | None = None

    @classmethod
    def choosing(cls, points: LocalPoints, centroids: Array, once: bool) -> "CompiledAssigner":
        """With the screen that suits the shape."""
        points.pool.check_cancel()
        return cls(points, screen_for(points.blocks, centroids.copy(), 0 if once else len(points)))

    def __getstate__(self) -> dict[str, Any]:
        """Jobs hold addresses, so they stay behind."""
        return vars(self) | {"_bound_to": None}

    def assign(self, clusters: MergedMultiset, centroids: Array, then: Sequence[Step] = ()) -> None:
        repeats = bool(then) and then[-1].decides
        self._rows.pool.expect(len(self._rows) * self._work * _USUAL_PASSES * repeats)
        self._rows.pool.run(Plan([*self.steps(clusters, centroids), *then], repeats=repeats))

    def steps(self, clusters: MergedMultiset, centroids: Array) -> list[Step]:
        """One pass: aim the screen, let the calculators make the local multisets, and merge those."""
        if self._bound_to is None or self._bound_to[0] is not clusters or self._bound_to[1] is not centroids:
            labelling = self._screen.labelling(self.cut.blocks, self._labels, self._bounds, self.workers)
            calculating = LocalMultisets(self.cut, clusters).steps(self._labels, self.begun, labelling)
            self._bound_to = clusters, centroids, [*self._screen.aiming(centroids, self.workers), *calculating]
        return self._bound_to[2]


class LabellerAssigner(_ThreadAssigner):
    """Asks a labeller for the labels, and makes the multisets from those."""

    def __init__(self, points: LocalPoints, centroids: Array, labeller: Labeller) -> None:
        super().__init__(points, centroids.copy(), exact=False)
        self._labeller = labeller

    def assign(self, clusters: MergedMultiset, centroids: Array, then: Sequence[Step] = ()) -> None:
        self.centroids[:] = centroids
        answers, evaluations = self._labeller(self.centroids)
        clusters.sums.traffic[EVALUATIONS] += evaluations - len(answers)  # copying counts one for each row
        copying = copy_labels(self.cut.blocks.cut, answers, self._labels, 1)
        calculating = LocalMultisets(self.cut, clusters).steps(self._labels, self.begun, copying)
        self._rows.pool.run(Plan([*calculating, *then]))

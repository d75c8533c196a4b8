"""Labels that come from outside the compiled passes: from a user's calculators, from all rows at once, or mended."""

from collections.abc import Callable
from threading import get_ident

import numpy as np

from kmeans_engine.engine.calculator import CalculatorLike, CentroidCalculator, checked_labels, new_calculator
from kmeans_engine.points.local import LocalPoints
from kmeans_engine.rows import passes
from kmeans_engine.rows.arrays import NO_WEIGHTS, read_only
from kmeans_engine.rows.blocks import Block, labelling_work
from kmeans_engine.runtime.types import Array

Labeller = Callable[[Array], tuple[Array, int]]
"""From centroids, it gives each row's label as int32, and counts its evaluations. It may reuse the array of labels."""

LabellerMaker = Callable[[LocalPoints], Labeller]
"""Makes the labeller of one run, for the points as that run sees them."""

_SPARE = 1 + 1e-6  # far more than the rounding of a square


class Calculators:
    """The labeller that asks a user's calculators, one for each worker."""

    def __init__(self, points: LocalPoints, make: CalculatorLike) -> None:
        self._rows = points.blocks
        self._make = make
        self._calculators: dict[int, CentroidCalculator] = {}
        self._labels = np.empty(len(points), np.int32)

    def __call__(self, centroids: Array) -> tuple[Array, int]:
        shown = read_only(centroids.copy())

        def ask(block: Block) -> None:
            if (calculator := self._calculators.get(get_ident())) is None:
                calculator = self._calculators[get_ident()] = new_calculator(self._make)
            self._labels[block.span] = checked_labels(calculator, block, shown)

        list(self._rows.map(ask, labelling_work(self._rows.stored, len(centroids))))
        return self._labels, len(self._labels) * len(centroids)


class Mending:
    """The labeller for when only a few centroids move. It mends exact labels, and gives exact ones."""

    def __init__(self, points: LocalPoints, centroids: Array, labels: Array) -> None:
        self._rows = points.blocks
        self._centroids = centroids.copy()
        self._labels = labels.copy()

    def __call__(self, centroids: Array) -> tuple[Array, int]:
        """A row can change cluster only if its own centroid has moved, or one that has moved is about as near."""
        rows = self._rows
        moved = (centroids != self._centroids).any(axis=1)
        if not moved.any():
            return self._labels, 0
        self._centroids = centroids.copy()
        rivals = centroids[moved]
        to_rival = passes.squares(rows, rivals, passes.labels(rows, rivals.copy()))
        reach = passes.squares(rows, centroids, self._labels) * _SPARE + np.finfo(np.float64).tiny
        doubtful = np.flatnonzero(moved[self._labels] | (to_rival <= reach))
        if len(doubtful):
            self._labels[doubtful] = passes.labels(rows.subset(doubtful, NO_WEIGHTS), centroids.copy())
        return self._labels, len(rows) * (len(rivals) + 1) + len(doubtful) * len(centroids)

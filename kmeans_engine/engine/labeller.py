"""Labels that come from outside the compiled passes: from a user's calculators, or from all rows at once."""

from collections.abc import Callable
from threading import get_ident

import numpy as np

from kmeans_engine.engine.calculator import CalculatorLike, CentroidCalculator, checked_labels, new_calculator
from kmeans_engine.points.local import LocalPoints
from kmeans_engine.rows.arrays import read_only
from kmeans_engine.rows.blocks import Block, labelling_work
from kmeans_engine.runtime.types import Array

Labeller = Callable[[Array], tuple[Array, int]]
"""From centroids, it gives each row's label as int32, and counts its evaluations. It may reuse the array of labels."""

LabellerMaker = Callable[[LocalPoints], Labeller]
"""Makes the labeller of one run, for the points as that run sees them."""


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

"""The points that a mixed table becomes."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kmeans_engine.metrics.metric import Metric
from kmeans_engine.metrics.names import as_metric
from kmeans_engine.points.local import GivenPoints, LocalPoints
from kmeans_engine.points.point_set import PointSet
from kmeans_engine.points.standardize import standardized
from kmeans_engine.preparation.cells import cells_of
from kmeans_engine.preparation.encoding import Encoding
from kmeans_engine.preparation.settings import Preparation
from kmeans_engine.rows.frames import is_dataset, weights_for
from kmeans_engine.runtime.types import Array
from kmeans_engine.workers.pool import WorkerPool

_MEAN_GAP = 2 / math.sqrt(math.pi)
"""Between two draws from a normal distribution, in standard deviations."""

_CATEGORY_SCALE = _MEAN_GAP / math.sqrt(2)  # rows that differ in a category do so in two coordinates


class EncodedPoints(LocalPoints):
    """The coordinates of a table's rows, and the encoding that gave them."""

    def __init__(self, points: LocalPoints, encoding: Encoding) -> None:
        super().__init__(points.blocks.but(columns=encoding.coordinates), points.metric)
        self.encoding = encoding

    @classmethod
    def of(
        cls, table: Any, weights: ArrayLike | None, preparation: Preparation, metric: Metric | str, pool: WorkerPool
    ) -> "EncodedPoints":
        weights = weights_for(table, weights)
        cells = cells_of(
            table.frame(None, [*table.categories, *preparation.categories]) if is_dataset(table) else table
        )
        as_metric(metric).check_frame(table)
        encoding = Encoding.learn(preparation, cells, weights)
        return cls(GivenPoints(encoding.written(cells), weights, metric=metric, pool=pool), encoding)

    def on(self, pool: WorkerPool) -> "EncodedPoints":
        return EncodedPoints(super().on(pool), self.encoding)

    def scaled(self, scale: Array) -> "EncodedPoints":
        return EncodedPoints(super().scaled(scale), self.encoding)

    def balanced(self, *, standardize: bool) -> "EncodedPoints":
        """With scales under which a category that differs counts as the mean gap in a column of numbers does."""
        numbers = self.encoding.numbers
        if not numbers or not (standardize or self.encoding.preparation.categories):
            return self
        scale = np.full(self.dimension, _CATEGORY_SCALE)
        if standardize:
            scale[numbers] = standardized(self).scale[numbers]
        else:
            scale *= self._mean_variance(numbers) ** 0.5 or 1.0
            scale[numbers] = 1.0
        return self.scaled(scale)

    def _mean_variance(self, columns: list[int]) -> float:
        weights = self.given_weights if self.weighted else None
        gaps = self.table()[:, columns] - self.take(0)[columns]
        return float(np.average((gaps - np.average(gaps, 0, weights)) ** 2, 0, weights).mean())


def encoding_of(points: PointSet) -> Encoding | None:
    return points.encoding if isinstance(points, EncodedPoints) else None

"""Scaling columns to unit variance."""

import numpy as np

from kmeans_engine.points.blocks import Block
from kmeans_engine.points.point_set import PointSet
from kmeans_engine.runtime.types import Array


def standardized(points: PointSet) -> PointSet:
    """The same rows, with distances in weighted standard deviations of each column. Nothing is copied."""
    if points.sparse:
        raise ValueError("standardize=True needs dense points; scale the columns of a sparse matrix beforehand.")
    anchor = points.take(np.argmax(points.given_weights) if len(points.given_weights) else 0)

    def gaps(block: Block) -> Array:
        """About one of the rows, so that a constant column is exactly zero."""
        result: Array = block.rows - anchor
        result[block.weights == 0] = 0
        return result

    reach = points.fold(lambda block: np.abs(gaps(block)).max(axis=0), np.maximum)
    reach[reach < 1e-300] = 1  # dividing by it keeps the squares of a tiny column in range

    def average(block: Block, values: Array) -> Array:
        return np.asarray(np.einsum("i,ij->j", block.weights / points.total_weight, values))

    mean = points.fold(lambda block: average(block, gaps(block) / reach))
    deviation = reach * np.sqrt(points.fold(lambda block: average(block, (gaps(block) / reach - mean) ** 2)))
    return points.scaled(1 / np.where(deviation > 1e-305, deviation, 1.0))

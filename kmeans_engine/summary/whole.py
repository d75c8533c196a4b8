"""The centre and spread of all the rows, against which each cluster is judged."""

from typing import NamedTuple

import numpy as np

from kmeans_engine.convergence.criteria import MaxIterations
from kmeans_engine.engine.fit import run_fit
from kmeans_engine.points.local import LocalPoints
from kmeans_engine.rows.blocks import Block
from kmeans_engine.runtime.types import Array
from kmeans_engine.workers.pool import WorkerPool

_SAMPLE_VALUES = 2**20
_FEWEST_SAMPLE_ROWS = 1000
_ROUNDING_STEPS = 4  # of float64: a column that varies by no more than this is constant


class Whole(NamedTuple):
    """For each coordinate, the centre of all the rows and their weighted standard deviation."""

    centre: Array
    deviations: Array

    @classmethod
    def of(cls, points: LocalPoints, centroids: Array, shares: Array) -> "Whole":
        """The deviations of a large dense table are those of a sample."""
        with WorkerPool(points.pool.workers) as pool:
            points = points.on(pool)
            centre = _centre(points, centroids, shares)
            most = max(_FEWEST_SAMPLE_ROWS, _SAMPLE_VALUES // points.dimension)
            if points.sparse:
                deviations = _sparse_deviations(points)
            elif len(points) <= most:
                deviations = _deviations(points, centre)
            else:
                # A sample may miss a small, far cluster, which the spread between the centroids does not.
                between = np.sqrt(shares @ points.metric.gaps(centroids, centre) ** 2)
                deviations = np.maximum(_deviations(_sample(points, most), centre), between)
        return cls(centre, np.where(deviations > _ROUNDING_STEPS * np.spacing(np.abs(centre)), deviations, 0.0))


def _centre(points: LocalPoints, centroids: Array, shares: Array) -> Array:
    """The centroid of one cluster of all the rows: their mean, their median, or what else the metric defines.

    Unit centroids are only averaged. At unit length, their mean would top most of them in every column they share.
    """
    if points.metric.spherical or len(centroids) == 1:
        return np.asarray(shares @ centroids)
    return np.asarray(run_fit(points, centroids[:1], MaxIterations(1), last_assignment=False).centroids[0])


def _sample(points: LocalPoints, count: int) -> LocalPoints:
    """Rows drawn in proportion to their weight, which then count equally."""
    drawn, _ = points.draw(count, np.random.default_rng(0))
    return points.like(points.take(np.sort(drawn)))


def _deviations(points: LocalPoints, centre: Array) -> Array:
    def moments(block: Block) -> Array:
        gaps = points.metric.gaps(block.rows, centre) * points.scale  # keeps the squares of a tiny column in range
        shared = gaps * (block.weights / points.total_weight)[:, None]
        return np.array([np.einsum("ij->j", shared), np.einsum("ij,ij->j", shared, gaps)])

    mean, mean_square = points.fold(moments)
    return np.asarray(np.sqrt(np.maximum(mean_square - mean**2, 0)) / points.scale)


def _sparse_deviations(points: LocalPoints) -> Array:
    """The entries and the zeros are measured apart, which keeps the digits of a column that lies far from zero."""
    entries = points.table().tocoo()
    shares = points.weights_at(entries.row) / points.total_weight

    def total(values: Array | float) -> Array:
        return np.bincount(entries.col, shares * values, points.dimension)

    mean = total(entries.data)
    counted = np.count_nonzero(points.given_weights) if points.weighted else len(points)
    is_full = np.bincount(entries.col, shares > 0, points.dimension) == counted
    share_of_zeros = np.where(is_full, 0.0, np.maximum(1 - total(1.0), 0))
    mean += total(entries.data - mean[entries.col]) - share_of_zeros * mean  # takes out the first sum's rounding
    return np.asarray(np.sqrt(total((entries.data - mean[entries.col]) ** 2) + share_of_zeros * mean**2))

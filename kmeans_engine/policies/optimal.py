"""The clustering of least cost, for one column."""

from dataclasses import dataclass

import numpy as np

from kmeans_engine.engine.policy import SelectInitialCentroidsPolicy
from kmeans_engine.points.point_set import PointSet
from kmeans_engine.policies.one_column.cuts import Cutter
from kmeans_engine.policies.one_column.thinning import thinned
from kmeans_engine.rows.passes import check_unchanged
from kmeans_engine.runtime.limits import check_memory
from kmeans_engine.runtime.types import Array

_BYTES_A_ROW = 150


@dataclass(frozen=True)
class Optimal(SelectInitialCentroidsPolicy):
    """For one column, the centroids of least cost, in memory that does not grow with k.

    The clusters are segments of the sorted values. With a penalty on each segment, the cheapest cuts take one sweep,
    so it searches for a penalty under which there are k. Stretches that cannot hold a cut are thinned out first.
    """

    def select(self, k: int, points: PointSet, rng: np.random.Generator) -> Array:
        if points.dimension != 1:
            raise ValueError(
                f"Optimal() is for one column, but points has {points.dimension}; "
                "pass another policy, and refine=Breathing() for a low cost."
            )
        if not points.metric.squared or points.metric.spherical:
            raise ValueError(f'Optimal() is for the Euclidean metric, not "{points.metric}"; pass another policy.')
        check_memory(_BYTES_A_ROW * len(points), f"Optimal() on {len(points):,} rows", "pass `sample`")
        values, weights, penalty = thinned(*_ascending(points), k, points.pool.check_cancel)
        values, weights = _distinct(values, weights)
        if len(values) <= k:
            return values[:, None]
        starts = Cutter.of(values, weights).best(k, penalty, points.pool.check_cancel).places[:-1]
        gaps = values - np.repeat(values[starts], np.diff(starts, append=len(values)))
        return (values[starts] + np.add.reduceat(gaps * weights, starts) / np.add.reduceat(weights, starts))[:, None]


def _ascending(points: PointSet) -> tuple[Array, Array]:
    """The values that have weight, sorted, and their weights. They may repeat."""
    everyone = np.arange(len(points))
    values = points.take(everyone)[:, 0]
    check_unchanged(values, points.scale, points.extent)
    if not points.weighted:
        return np.sort(values), np.ones(len(values))
    return _distinct(values, points.weights_at(everyone))


def _distinct(values: Array, weights: Array) -> tuple[Array, Array]:
    """The distinct values that have weight, ascending, and the weight of each."""
    distinct, places = np.unique(values, return_inverse=True)
    totals = np.bincount(places, weights)
    return distinct[totals > 0], totals[totals > 0]

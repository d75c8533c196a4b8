"""Scaling columns to unit variance."""

import operator
from functools import partial

import numpy as np

from kmeans_engine.points.local import LocalPoints
from kmeans_engine.rows.blocks import Block
from kmeans_engine.rows.moments import moment_of, reach_of
from kmeans_engine.runtime.types import Array

_ROUNDING_STEPS = 16
"""Values that lie within this many steps of their float type from each other differ only by rounding."""


def standardized(points: LocalPoints, float32: Array | None = None) -> LocalPoints:
    """The same rows, with distances in weighted standard deviations of each column. Nothing is copied.

    A constant column keeps its unit. One that varies only by rounding is shrunk until that rounding cannot count.
    `float32` says which columns were of that type before the rows were read, where that is known.
    """
    if points.sparse:
        raise ValueError("standardize=True needs dense points; scale the columns of a sparse matrix beforehand.")
    anchor = points.take(_heaviest(points) if points.weighted else 0)
    reach = points.fold(partial(reach_of, anchor=anchor), lambda one, other: np.maximum(one, other))
    unit = np.where(reach < 1e-300, 1.0, reach)  # dividing by it keeps the squares of a tiny column in range
    moment = partial(moment_of, total_weight=points.total_weight, anchor=anchor, unit=unit)
    deviation = unit * np.sqrt(points.fold(partial(moment, mean=points.fold(moment))))
    deviation[deviation <= 1e-305] = 1.0
    rounded = _only_rounded(points, np.abs(anchor) + reach, reach, float32)
    deviation[rounded] = np.maximum(1.0, np.abs(anchor[rounded]))
    return points.scaled(1 / deviation)


def _heaviest(points: LocalPoints) -> int:
    """The first row of the greatest weight."""
    return points.fold(lambda block: (-block.weights.max(), block.start + int(block.weights.argmax())), min)[1]


def _only_rounded(points: LocalPoints, size: Array, reach: Array, float32: Array | None) -> Array:
    """Which columns vary only by rounding, given their largest magnitude and how far they reach from one row.

    Rounding leaves fractions wherever the type has room for them, so whole numbers are taken as exact, as ids and
    counts are. A float64 column that fills just the digits of float32 was rounded in float32.
    """
    step = np.spacing(size)
    coarse_step = step * 2.0**29  # that of float32
    suspects = np.flatnonzero((reach > 0) & (reach <= _ROUNDING_STEPS * coarse_step))
    if not len(suspects):
        return suspects

    def traits(block: Block) -> Array:
        values = block.rows[:, suspects][block.weights > 0].astype(np.float64, order="C")
        bits = values.view(np.uint64)
        past_float32 = bits & np.uint64(2**29 - 1) > 0
        last_of_float32 = bits & np.uint64(3 << 29) > 0
        return np.array(
            [(values != np.floor(values)).any(axis=0), past_float32.any(axis=0), last_of_float32.any(axis=0)]
        )

    fractional, past_float32, fills_float32 = points.fold(traits, operator.or_)
    in_float32 = (points.dtype == np.float32) | (fractional & fills_float32 & ~past_float32)
    if float32 is not None:
        in_float32 |= float32[suspects]
    step = np.where(in_float32, coarse_step[suspects], step[suspects])
    return np.asarray(suspects[(reach[suspects] <= _ROUNDING_STEPS * step) & (fractional | (step > 1))])

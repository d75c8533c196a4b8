"""Every distance from dense rows to centroids, in float64. The sums are fused, so they decide no label."""

import math
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import intrinsic

from kmeans_engine.kernels.compiler.jit import inlined, kernel, unsigned
from kmeans_engine.kernels.compiler.levels import FAMILY
from kmeans_engine.kernels.rows import as_read, stored
from kmeans_engine.kernels.simd.lanes import splat
from kmeans_engine.kernels.simd.memory import aligned, store
from kmeans_engine.kernels.simd.vector import LANES, Emitter, Vector, emitting, padded
from kmeans_engine.runtime.types import Array

_ROWS = 16  # rows that are measured against a panel while it is in cache
_ROWS_AT_ONCE = 8 if FAMILY == "avx512" else 2  # as many as keep their sums in registers


class PairwiseDistances(NamedTuple):
    """Centroids laid out for `distances`."""

    panels: Array  # panel x column x 16 centroids
    scale: Array  # empty where all columns have the same scale
    factor: float  # that scale, squared

    @classmethod
    def of(cls, centroids: Array, scale: Array) -> "PairwiseDistances":
        k, d = centroids.shape
        panels = aligned(padded(k) // LANES, d, LANES, dtype=np.float64)
        panels[:] = np.resize(centroids, (len(panels), LANES, d)).transpose(0, 2, 1)
        return cls(panels, scale[:0], float(scale[0]) ** 2) if scale.min() == scale.max() else cls(panels, scale, 1.0)

    def distances(self, points: Any, out: Array, *, root: bool) -> int:
        """Fill `out`, n x k. Returns how many rows come before the first whose squares are not all finite."""
        k = out.shape[1]
        scratch = np.zeros((_ROWS, points.shape[1])), np.empty(_ROWS * k + LANES)
        return _distances(points, *self, root, *scratch, out.reshape(-1)) // k


@kernel
def _distances(
    points: Any,  # read: n x d, an array or `Directions`
    panels: Array,  # read: panel x d x 16
    scale: Array,  # read: d, or empty if all columns have the same scale
    factor: float,  # read: multiplies each square
    root: bool,  # read: whether to write distances, not their squares
    rows: Array,  # scratch: 16 x d
    squares: Array,  # scratch: 16 x k + 16
    out: Array,  # written: n x k, flat
) -> int:
    """Returns how many distances come before the first that is not finite."""
    n, d = points.shape
    k = len(out) // n
    for first in range(0, n, _ROWS):
        size = min(_ROWS, n - first)
        for at in range(size):
            for j in range(d):
                rows[at, j] = as_read(points, first + at, stored(points)[unsigned(first + at), j])
        for panel in range(len(panels) - 1, -1, -1):  # the last one's padding spills into the next row's first
            for at in range(0, size, _ROWS_AT_ONCE):
                sums = _sum_squares(rows, at, panels, panel, scale)
                for row in range(_ROWS_AT_ONCE):
                    store(squares, (at + row) * k + panel * LANES, sums[row] * splat(factor))
        finite = write_distances(squares[: size * k], root, out[first * k :])
        if finite < size * k:
            return first * k + finite
    return len(out)


@inlined
def write_distances(squares: Array, root: bool, out: Array) -> int:
    """Start `out` with these squares or their roots. Returns how many come before the first that is not finite."""
    finite = 0
    for at in range(len(squares)):
        out[at] = math.sqrt(squares[at]) if root else squares[at]
        finite += squares[at] < np.inf
    for at in range(len(squares) if finite < len(squares) else 0):
        if not squares[at] < np.inf:
            return at
    return len(squares)


@intrinsic
def _sum_squares(_: Any, rows: Any, first: Any, panels: Any, panel: Any, scale: Any) -> Any:
    """The squared distances from a few rows to the centroids of a panel: a vector for each row."""

    def write(e: Emitter, _: Any, first: Any, __: Any, panel: Any, ___: Any) -> Any:
        build = e.builder
        index = first.type
        d = e.width(0)
        starts = [e.element(0, build.mul(build.add(first, index(at)), d)) for at in range(_ROWS_AT_ONCE)]
        columns = e.vector_at(2, build.mul(panel, build.mul(d, index(LANES))))
        sums = [e.variable(e.result.element(None)) for _ in starts]

        def add_columns(*, scaled: bool) -> None:
            with e.loop(d) as j:
                centroids = build.load(build.gep(columns, [j]), align=1)
                for start, running in zip(starts, sums, strict=True):
                    gaps = build.fsub(e.splat(build.load(build.gep(start, [j]))), centroids)
                    if scaled:
                        gaps = build.fmul(gaps, e.splat(build.load(e.element(4, j))))
                    build.store(e.call("llvm.fmuladd.v16f64", gaps.type, gaps, gaps, build.load(running)), running)

        has_scale = build.icmp_signed(">", build.extract_value(e.array(4).shape, 0), index(0))
        with build.if_else(has_scale) as (with_scale, without):  # a test inside the loop would spill a sum
            with with_scale:
                add_columns(scaled=True)
            with without:
                add_columns(scaled=False)
        return e.tuple_of([build.load(running) for running in sums])

    sums = types.UniTuple(Vector(types.float64), _ROWS_AT_ONCE)
    return emitting(sums(rows, types.intp, panels, types.intp, scale), write)

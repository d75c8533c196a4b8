"""The forms in which kernels get points: a plain array, or one of the tuples below."""

from collections.abc import Callable
from typing import Any, NamedTuple

from numba import types
from numba.extending import intrinsic, overload

from kmeans_engine.kernels.compiler.jit import INLINED
from kmeans_engine.kernels.compiler.private import new_reference
from kmeans_engine.kernels.simd.vector import Emitter, Vector, emitting
from kmeans_engine.runtime.types import Array

Body = Callable[..., Any]


class Directions(NamedTuple):
    """Rows that are brought to unit length as they are read, in float64, so that no copy is needed."""

    values: Array  # n x d
    factors: Array  # n: one over each row's length
    shape: tuple[int, int]


class Csr(NamedTuple):
    """Sparse rows: those of row i are at `starts[i]` up to `starts[i + 1]`, in column order."""

    values: Array
    columns: Array
    starts: Array
    squares: Array  # the squared length of each row
    shape: tuple[int, int]


def by_kind(dense: Body, sparse: Body | None, directions: Body | None = None) -> Any:
    """A function for kernels, with a body for each form of the points, which are its first argument."""

    def chosen(*_: Any) -> Any:
        raise NotImplementedError("Only a kernel can call this.")

    @overload(chosen, jit_options=INLINED, strict=False)
    def choose(points: Any, *_: Any) -> Any:
        bodies = {Csr: sparse, Directions: directions or dense}
        return dense if isinstance(points, types.Array) else bodies[points.instance_class]

    return chosen


@intrinsic
def stored(_: Any, points: Any) -> Any:
    """The array behind dense points."""
    plain = isinstance(points, types.Array)
    kind = points if plain else points[0]

    def write(e: Emitter, value: Any) -> Any:
        return new_reference(e.context, e.builder, kind, value if plain else e.builder.extract_value(value, 0))

    return emitting(kind(points), write)


@intrinsic
def as_read(_: Any, points: Any, row: Any, value: Any) -> Any:
    """A stored number or vector of a dense row, times the row's factor if it has one."""
    if isinstance(points, types.Array):
        return emitting(value(points, types.intp, value), lambda e, _, __, value: value)

    def write(e: Emitter, members: Any, row: Any, number: Any) -> Any:
        factors = e.members(points[1], e.builder.extract_value(members, 1))
        factor = e.builder.load(e.builder.gep(factors.data, [row]))
        return e.builder.fmul(e.builder.fpext(number, e.result), e.splat(factor, value.lanes) if many else factor)

    many = isinstance(value, Vector)
    return emitting((Vector(types.float64, value.lanes) if many else types.float64)(points, types.intp, value), write)

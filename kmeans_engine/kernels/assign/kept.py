"""Codes that points keep from pass to pass, so that later passes read an eighth to a half of the bytes."""

from typing import Any, NamedTuple

import numpy as np

from kmeans_engine.kernels.assign.codes import ALLOWANCE, NORM, STEP, Coder, Coding, encode, terms_at
from kmeans_engine.kernels.assign.rescaling import Rescaling
from kmeans_engine.kernels.compiler.jit import inlined
from kmeans_engine.kernels.simd.lanes import splat
from kmeans_engine.kernels.simd.memory import load, scatter, store
from kmeans_engine.runtime.types import Array


class Kept(NamedTuple):
    """A block's codes, or none. Those of all blocks have one more axis in front."""

    terms: Array  # those that `terms_at` reads x (row, and one for spare lanes)
    codes: Array  # (row, and some for stores that overshoot) x width

    @classmethod
    def empty(cls, blocks: int, rows: int, coding: Coding) -> "Kept":
        terms = np.empty((blocks, 3 if coding.bytewise else 1, rows + 1), np.float32)
        return cls(terms, np.empty((blocks, rows and rows + 1 + 8 // coding.width, coding.width), np.int32))


@inlined
def coded(
    points: Any,
    rows: Array,
    first: int,
    size: int,
    rescaling: Rescaling,
    coding: Coding,
    coder: Coder,
    kept: Kept,
    scratch: Array,
    known: bool,
) -> Any:
    """`encode` into the kept codes, unless those are `known` already. If there are none, encode into `scratch`."""
    keeping = len(kept.codes) > 0
    if keeping:
        store(coder.starts, 0, load(rows, first) * splat(np.uint32(coding.width)))
    if known:
        return terms_at(kept.terms, load(rows, first), coding)
    described = encode(points, rows, first, size, rescaling, coding, coder, kept.codes if keeping else scratch)
    if keeping:
        scatter((kept.terms[NORM],), rows, first, described[:1])
        if coding.bytewise:
            scatter((kept.terms[STEP], kept.terms[ALLOWANCE]), rows, first, described[1:])
    return described

"""Arithmetic on float32 rows whose length is whole vectors."""

import math
from typing import Any

import numpy as np

from kmeans_engine.kernels.compiler.jit import inlined
from kmeans_engine.kernels.simd.lanes import fma, splat, total
from kmeans_engine.kernels.simd.memory import load, store
from kmeans_engine.kernels.simd.vector import LANES
from kmeans_engine.runtime.types import Array


@inlined
def dot(one: Array, other: Array) -> Any:
    products = splat(np.float32(0))
    for j in range(0, len(one), LANES):
        products = fma(load(one, j), load(other, j), products)
    return total(products)


@inlined
def add(row: Array, other: Array, factor: Any) -> None:
    for j in range(0, len(row), LANES):
        store(row, j, fma(load(other, j), splat(np.float32(factor)), load(row, j)))


@inlined
def clear(row: Array) -> None:
    for j in range(0, len(row), LANES):
        store(row, j, splat(np.float32(0)))


@inlined
def normalize(row: Array) -> None:
    """To length 1, or to zero if it is too short or not finite."""
    square = dot(row, row)
    if 1e-30 < square < np.inf:
        for j in range(0, len(row), LANES):
            store(row, j, load(row, j) * splat(np.float32(1 / math.sqrt(square))))
    else:
        clear(row)

"""Tables of float16, bfloat16, int8 or uint8. They stay where they lie, and are read as float32."""

import math
from typing import Any

import numpy as np

from kmeans_engine.kernels.staging import NARROW, Table, widen
from kmeans_engine.rows.arrays import FLOAT32, read_only
from kmeans_engine.runtime.limits import check_memory
from kmeans_engine.runtime.types import Array

_FEW_VALUES = 2**14  # up to here a widened copy costs less than staging


def is_narrow(given: Any) -> bool:
    """Whether this is a table of a narrow type that is worth reading in place. There may be gaps between its rows."""
    if type(given) not in (np.ndarray, np.memmap) or given.itemsize > 2 or given.ndim != 2:
        return False
    known = given.dtype.type.__name__ in NARROW and given.dtype.isnative
    return bool(known and given.size > _FEW_VALUES and given.strides[1] == given.itemsize)


def from_tensor(given: Any) -> Any:
    """Another library's table as the array that shares its memory, so that its type shows. Else what was given."""
    is_tensor = not isinstance(given, np.ndarray) and hasattr(given, "__dlpack__") and hasattr(given, "__array__")
    return np.asarray(given) if is_tensor and getattr(given, "ndim", 0) == 2 else given


def widened(rows: Array) -> Array:
    """A read-only float32 copy."""
    check_memory(4 * rows.size, "A copy of points as float32", "pass it in parts")
    wide = np.empty(rows.shape, FLOAT32)
    if rows.size:
        widen(Table.of(rows), Table.of(wide), len(rows))
    return read_only(wide)


def largest_narrow(rows: Array) -> float:
    """The largest magnitude, or infinity if a value is not finite."""
    if rows.itemsize == 1:
        return float(max(int(rows.max()), -int(rows.min())))
    # As signed integers the largest bits are the largest positive value's, and as unsigned the lowest negative one's.
    bits = max(int(rows.view(np.int16).max()), int(rows.view(np.uint16).max()) & 0x7FFF)
    peak = float(np.uint16(bits).view(rows.dtype))
    return peak if peak < math.inf else math.inf

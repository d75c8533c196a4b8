"""Between Arrow and numpy. Arrow's own conversions import pandas where it is installed, which takes 0.3 s."""

import numpy as np
import pyarrow as pa

from kmeans_engine.kernels.jit import Array


def to_numpy(values: pa.Array) -> Array:
    """Numbers or booleans without nulls."""
    if pa.types.is_boolean(values.type):
        return np.from_dlpack(values.cast(pa.uint8())).view(bool)
    return np.from_dlpack(values)


def holds(cells: pa.Array, mark: str) -> bool:
    """Whether any text cell may contain this character: a quick look at their bytes."""
    return mark.encode() in bytes(cells.buffers()[2] or b"")

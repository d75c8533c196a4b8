"""Between Arrow and numpy. Arrow's own conversions import pandas where it is installed, which takes 0.3 s."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from kmeans_engine.runtime.types import Array


def to_numpy(values: pa.Array) -> Array:
    """Numbers or booleans without nulls."""
    if pa.types.is_boolean(values.type):
        return np.from_dlpack(values.cast(pa.uint8())).view(bool)
    return np.from_dlpack(values)


def from_labels(labels: Array) -> pa.Array:
    """int32, with a null for each negative one."""
    present = np.packbits(labels >= 0, bitorder="little")
    return pa.Array.from_buffers(pa.int32(), len(labels), [pa.py_buffer(present), pa.py_buffer(labels)])


def from_names(names: Sequence[str]) -> pa.Array:
    encoded = [name.encode() for name in names]
    starts = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    return pa.Array.from_buffers(pa.string(), len(names), [None, pa.py_buffer(starts), pa.py_buffer(b"".join(encoded))])


def holds(cells: pa.Array, mark: str) -> bool:
    """Whether any text cell may contain this character: a quick look at their bytes."""
    return mark.encode() in bytes(cells.buffers()[2] or b"")

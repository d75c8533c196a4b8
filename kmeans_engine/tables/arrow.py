"""Between Arrow and numpy. Arrow's own conversions import pandas where it is installed, which takes 0.3 s."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kmeans_engine.runtime.types import Array


def to_numpy(values: pa.Array) -> Array:
    """Numbers or booleans without nulls."""
    if pa.types.is_boolean(values.type):
        return np.from_dlpack(values.cast(pa.uint8())).view(bool)
    return np.from_dlpack(values)


def from_numpy(values: Array) -> pa.Array:
    """A contiguous vector of numbers."""
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, pa.py_buffer(values)])


def from_labels(labels: Array) -> pa.Array:
    """int32, with a null for each negative one."""
    present = np.packbits(labels >= 0, bitorder="little")
    return pa.Array.from_buffers(pa.int32(), len(labels), [pa.py_buffer(present), pa.py_buffer(labels)])


def from_texts(texts: Sequence[str]) -> pa.Array:
    encoded = [text.encode() for text in texts]
    starts = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    return pa.Array.from_buffers(pa.string(), len(texts), [None, pa.py_buffer(starts), pa.py_buffer(b"".join(encoded))])


def matching(cells: pa.Array, pattern: str) -> Array:
    """A mask of the text cells in which this regular expression is found."""
    return to_numpy(pc.match_substring_regex(cells, pattern))


def may_contain(cells: pa.Array, character: str) -> bool:
    """Whether any text cell may contain this character: a quick look at their bytes."""
    return character.encode() in bytes(cells.buffers()[2] or b"")

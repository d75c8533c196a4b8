"""Between Arrow and numpy. Arrow's own conversions import pandas where it is installed, which takes 0.3 s."""

from collections.abc import Sequence
from itertools import chain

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
    """A contiguous vector of numbers or booleans."""
    if values.dtype == bool:
        return pa.Array.from_buffers(pa.bool_(), len(values), [None, pa.py_buffer(np.packbits(values, None, "little"))])
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, pa.py_buffer(values)])


def with_nulls(values: Array, present: Array) -> pa.Array:
    """A contiguous vector of numbers, with a null wherever the mask `present` is false."""
    buffers = [from_numpy(present).buffers()[1], pa.py_buffer(values)]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)


def from_floats(values: Array) -> pa.Array:
    """A contiguous vector, with a null for each NaN."""
    return with_nulls(values, values == values)


def from_texts(texts: Sequence[str]) -> pa.Array:
    joined = "".join(texts)
    sizes = map(len, texts if joined.isascii() else map(str.encode, texts))
    starts = np.fromiter(chain([0], sizes), np.int64, len(texts) + 1).cumsum()
    buffers = [None, pa.py_buffer(starts), pa.py_buffer(joined.encode())]
    return pa.Array.from_buffers(pa.large_string(), len(texts), buffers).cast(pa.string())


def without_nulls(text: pa.Array) -> pa.Array:
    """A null becomes an empty cell."""
    return pc.coalesce(text, from_texts([""])[0]) if text.null_count else text


def columns_of(table: pa.Table) -> list[pa.Array]:
    return [pa.concat_arrays(part.chunks) if part.num_chunks > 1 else part.chunk(0) for part in table.columns]


def matching(cells: pa.Array, pattern: str) -> Array:
    """A mask of the text cells in which this regular expression is found."""
    return to_numpy(pc.match_substring_regex(cells, pattern))


def may_contain(cells: pa.Array, character: str) -> bool:
    """Whether any text cell may contain this character: a quick look at their bytes."""
    return character.encode() in bytes(cells.buffers()[2] or b"")


def as_text(cells: pa.Array) -> pa.Array:
    """A null becomes an empty cell, and what has no text form, such as a record, the name of its type."""
    try:
        return without_nulls(cells.cast(pa.string()))
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return from_texts([f"<{cells.type}>"] * len(cells))


def extension_of(field: pa.Field) -> str:
    """The name of its extension type, whether or not that is registered in this process; or else ""."""
    noted = (field.metadata or {}).get(b"ARROW:extension:name", b"").decode()
    return str(getattr(field.type, "extension_name", noted))


def is_number(kind: pa.DataType) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind))


def to_floats(numbers: pa.Array) -> Array:
    """Numbers of any type, with NaN for a null. They are float32 if their type has no more digits."""
    is_narrow = numbers.type in (pa.float16(), pa.float32())
    kind = pa.float32() if is_narrow else pa.float64()
    floats = numbers if numbers.type == kind else numbers.cast(kind, safe=False)
    if floats.null_count:
        floats = pc.coalesce(floats, from_numpy(np.full(1, np.nan, np.float32 if is_narrow else np.float64))[0])
    return to_numpy(floats)


def replaced(cells: pa.Array, mask: Array, new: pa.Array) -> pa.Array:
    """The cells, with the new ones in the places of the mask."""
    return pc.replace_with_mask(cells, from_numpy(mask), new)

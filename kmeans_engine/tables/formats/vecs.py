"""The .fvecs, .ivecs and .bvecs files of nearest-neighbour benchmarks: each row is its length and then its values."""

import os
from typing import IO

import numpy as np

from kmeans_engine.rows.sources import slices
from kmeans_engine.runtime.limits import MOST_DENSE_COLUMNS
from kmeans_engine.runtime.types import Array
from kmeans_engine.tables.source import Source

_TYPES: dict[str, np.dtype] = {".fvecs": np.dtype("<f4"), ".ivecs": np.dtype("<i4"), ".bvecs": np.dtype("u1")}
_ROWS_IN_A_GLANCE = 100
_LEAST_NORMAL_FLOAT_BITS = 2**23


def is_vecs(source: Source) -> bool:
    """They have no signature, so the name counts, or else lengths that stand where they should."""
    if not 0 < _length_in(source) <= MOST_DENSE_COLUMNS:
        return False
    return _named_type(source) is not None or _likely_type(source) is not None


def load_vecs(source: Source) -> Array:
    length = _length_in(source)
    dtype = _named_type(source) or _likely_type(source)
    assert dtype is not None
    rows = _mapped(source.binary(), length, dtype)
    if rows is None or any((block != length).any() for block in slices(rows["length"])):
        raise ValueError(f"{source.name} is cut short, or its vectors are not all of length {length:,}; save it again.")
    return rows["values"]


def _length_in(source: Source) -> int:
    head = source.head()
    return int.from_bytes(head[:4], "little") if len(head) > 4 else 0


def _named_type(source: Source) -> np.dtype | None:
    return next((_TYPES[suffix.lower()] for suffix in source.path.suffixes if suffix.lower() in _TYPES), None)


def _likely_type(source: Source) -> np.dtype | None:
    """Small integers would be absurdly small floats, or NaN."""
    length = _length_in(source)
    for suffix in (".bvecs", ".ivecs"):
        rows = _mapped(source.binary(), length, _TYPES[suffix])
        if rows is not None and (rows["length"][:_ROWS_IN_A_GLANCE] == length).all():
            sizes = np.abs(rows["values"][:_ROWS_IN_A_GLANCE].astype(np.int64))
            are_integers = ((sizes > 0) & (sizes < _LEAST_NORMAL_FLOAT_BITS)).any()
            return _TYPES[".fvecs" if suffix == ".ivecs" and not are_integers else suffix]
    return None


def _mapped(file: IO[bytes], length: int, dtype: np.dtype) -> Array | None:
    """None if the file's size is not that of whole rows."""
    row = np.dtype([("length", "<i4", (1,)), ("values", dtype, (length,))])
    if file.seek(0, os.SEEK_END) % row.itemsize:
        return None
    return np.asarray(np.memmap(file, row, "r"))

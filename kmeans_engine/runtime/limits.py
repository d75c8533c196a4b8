"""The sizes that the engine takes, and refusing work that cannot fit in memory before the system kills it."""

import math
import mmap
import os
from contextlib import suppress
from pathlib import Path

import numpy as np

from kmeans_engine.runtime.cgroups import memory_quota

MOST_ROWS = 2_000_000_000  # so that any row's number fits an int32
MOST_CLUSTERS = 2**24  # a label and five more bits make an int32 index
MOST_COLUMNS = 2**24
MOST_DENSE_COLUMNS = 250_000  # the error bound of int16 codes needs float32 norms that are good to 0.1%

_SMALL_BYTES = 2**25
"""Work of up to this size goes ahead without a look at the system."""


def check_table(name: str, rows: int, columns: int) -> None:
    if rows > MOST_ROWS:
        raise ValueError(
            f"{name} has {rows:,} rows, and the limit is {MOST_ROWS:,}; "
            "pass a sample, or give them in batches to StreamingKMeans."
        )
    if not 1 <= columns <= MOST_COLUMNS:
        raise ValueError(f"{name} has {columns:,} columns; pass from 1 to {MOST_COLUMNS:,}.")


def check_dense_columns(columns: int) -> None:
    if columns > MOST_DENSE_COLUMNS:
        raise ValueError(
            f"points has {columns:,} columns, and the limit is {MOST_DENSE_COLUMNS:,}; "
            "pass a sparse matrix, or check that rows and columns are not swapped."
        )


def check_clusters(k: int) -> None:
    if k > MOST_CLUSTERS:
        raise ValueError(f"k={k:,} is past the limit of {MOST_CLUSTERS:,} clusters; lower k.")


def check_fit(rows: int, columns: int = 1, k: int = 1, *, sparse: bool = False, used: int | None = None) -> None:
    """Refuse a fit whose own state cannot be held: a label and bounds for each row, and five tables of k x d.

    If it works in only some `used` columns, those tables are that narrow. Its start and its result have all columns.
    """
    for_rows = rows * (12 if sparse else 12 + min(k // 4, columns // 4))
    for_a_column = 8 * (5 * k + 16 * sparse)  # the sparse screen pads its table to whole vectors
    for_tables = for_a_column * columns if used is None else for_a_column * used + 2 * 8 * k * columns
    if for_rows + for_tables <= _SMALL_BYTES:
        return
    if for_rows > for_tables:
        work = f"Clustering {rows:,} rows"
        remedy = "pass fewer, or give them in batches to StreamingKMeans"
    else:
        work = f"Fitting {k:,} dense centroids of {columns:,} columns"
        remedy = "lower k or pass fewer columns"
    check_memory(for_rows + for_tables, work, remedy)


def check_memory(size: int, work: str, remedy: str) -> None:
    """Refuse work that needs this many more bytes than the process holds now, if it cannot have them."""
    if size > _SMALL_BYTES and size > (room := memory_left()):
        raise MemoryError(
            f"{work} takes about {size / 1e9:,.2f} GB, but this process can get only {room / 1e9:,.2f} GB more; "
            f"{remedy}."
        )


def can_spare(size: int, points: object) -> bool:
    """Whether a cache of this many bytes is harmless. Points are mapped from disk in order to save memory."""
    return size <= _SMALL_BYTES or (not is_mapped(points) and size <= memory_left() / 2)


def is_mapped(array: object) -> bool:
    while isinstance(array, np.ndarray | memoryview):
        array = array.base if isinstance(array, np.ndarray) else array.obj
    return isinstance(array, mmap.mmap)


def memory_left() -> float:
    """The machine's memory or the container's, less what this process holds. Mapped files and swap do not count."""
    machine = math.inf
    held = 0
    if hasattr(os, "sysconf"):  # Windows has none, but itself refuses memory that it cannot provide
        machine = os.sysconf("SC_PHYS_PAGES") * mmap.PAGESIZE
    with suppress(OSError):
        _, resident, mapped, *_ = map(int, Path("/proc/self/statm").read_text().split())
        held = (resident - mapped) * mmap.PAGESIZE
    return max(0, min(machine, memory_quota()) - held)

"""Blocks: the runs of rows that calculators work on."""

import math
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from kmeans_engine.kernels.assign.screen import WORD_ROWS
from kmeans_engine.rows.kinds import Rows
from kmeans_engine.runtime.types import Array

_MOST_ROWS = 2**18  # keeps the rounding of a block's sums well within the engine's promise
_MOST_VALUES = 2**22
_MOST_NANOSECONDS = 40e6  # a fit can be cancelled only between blocks


class Block(NamedTuple):
    """Consecutive rows of a point set, read-only. `span` says which."""

    span: slice
    source: Rows
    given_weights: Array  # empty where every row weighs 1
    scale: Array

    @property
    def rows(self) -> Any:
        """An array, or a SciPy CSR array if the points are sparse. Under the cosine metric, of unit rows."""
        return self.source.table

    @property
    def weights(self) -> Array:
        return self.given_weights if len(self.given_weights) else np.ones(len(self.source))

    @property
    def start(self) -> int:
        return int(self.span.start)


@lru_cache(maxsize=256)
def split(rows: int, columns: int, nanoseconds: float) -> tuple[slice, ...]:
    """Cut rows into blocks for a job that takes about this long a row.

    The cuts depend on the job's shape alone, never on the workers, and results are merged in block
    order: that is why any number of workers gives the same bits. More work gets both more and
    longer blocks, a power of two of them so that they share out evenly.
    """
    work = rows * nanoseconds
    wanted = 2 ** min(6, int(math.log2(max(1.0, work / 50e3)) / 2))
    needed = math.ceil(max(rows / _MOST_ROWS, rows * columns / _MOST_VALUES, work / _MOST_NANOSECONDS))
    count = needed if needed > 64 else max(wanted, 1 << (needed - 1).bit_length())
    size = WORD_ROWS * math.ceil(rows / count / WORD_ROWS)
    return tuple(slice(start, min(start + size, rows)) for start in range(0, rows, size))

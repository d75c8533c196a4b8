"""Rows cut into blocks: the units in which workers get them.

A cut follows from the shape alone, never from the workers, and results are combined in block order. That is why
any number of workers gives the same bits. It also means that a change to a formula here changes those bits.
"""

import math
from collections.abc import Callable, Iterator
from functools import lru_cache
from types import SimpleNamespace
from typing import Any, NamedTuple, TypeVar

import numpy as np

from kmeans_engine.kernels.assign.screen import WORD_ROWS
from kmeans_engine.kernels.blocks import Blocks
from kmeans_engine.kernels.queue.jobs import Job, Step
from kmeans_engine.kernels.simd.memory import aligned
from kmeans_engine.kernels.staging import Staged, Table, stage
from kmeans_engine.rows.arrays import FLOAT32, NO_WEIGHTS, read_only
from kmeans_engine.rows.kinds import Rows
from kmeans_engine.runtime.types import Array
from kmeans_engine.workers.plan import Plan
from kmeans_engine.workers.pool import WorkerPool

Result = TypeVar("Result")

_MOST_ROWS = 2**18  # keeps the rounding of a block's sums well within the engine's promise
_MOST_VALUES = 2**22
_MOST_WORK = 20e6  # a fit can be cancelled only between blocks

_ALL_ROWS = np.empty(0, np.int64)
_NO_REQUESTS = np.empty((0, 0), np.int64)
_REQUEST_WORDS = 16  # so that no two workers' requests share a cache line


class Grain(NamedTuple):
    """How finely to cut. Under `least` work there is one block; else about the square root of the work over `unit`."""

    least: float
    unit: float
    most: int  # unless blocks would then be too large


COARSE = Grain(200e3, 50e3, 64)
"""For functions in Python, where each block takes the GIL."""

FINE = Grain(50e3, 1e3, 256)
"""For compiled jobs."""


@lru_cache(maxsize=256)
def block_size(rows: int, width: int, work: float, grain: Grain) -> int:
    """The rows in each block but the last, for a job that does this much work on each row: about nanoseconds.

    More work gets both more and longer blocks, a power of two of them so that they share out evenly.
    """
    whole = rows * work
    wanted = min(grain.most, 2 ** int(math.log2(max(1.0, whole / grain.unit)) / 2)) if whole >= grain.least else 1
    needed = math.ceil(max(rows / _MOST_ROWS, rows * width / _MOST_VALUES, whole / _MOST_WORK))
    count = needed if needed > grain.most else max(wanted, 1 << (needed - 1).bit_length())
    return WORD_ROWS * math.ceil(rows / count / WORD_ROWS)


def labelling_work(rows: Rows, k: int) -> float:
    """The work of finding one row's nearest among k centroids, without bounds."""
    if rows.sparse:
        return 20 + (k + 8) * (rows.width + 4) / 4
    scored = min(k, 256) if rows.width <= 5 else k
    return 3 + 0.5 * rows.width + scored * (rows.width + 4) / 80


class Block(NamedTuple):
    """Consecutive rows of a point set, read-only.

    Attributes:
        span: Which rows of the set they are.
        scale: What each column's differences are multiplied by in a distance.
    """

    span: slice
    stored: Rows
    given_weights: Array  # empty where every row weighs 1
    scale: Array
    given_indices: Array | None  # None where the set holds all the rows that the user passed

    @property
    def rows(self) -> Any:
        """An array, or a SciPy CSR array if the points are sparse. Under the cosine metric, of unit rows."""
        return self.stored.table

    @property
    def weights(self) -> Array:
        return self.given_weights if len(self.given_weights) else np.ones(len(self.stored))

    @property
    def start(self) -> int:
        return int(self.span.start)

    @property
    def indices(self) -> Array:
        """Each row's index among all the rows that the user passed, also where the set is a sample of those."""
        return np.arange(self.span.start, self.span.stop) if self.given_indices is None else self.given_indices


class RowBlocks:
    """Rows in this process, and the workers that pass over them. It is never changed: see `but`.

    Attributes:
        stored: The rows, those outside a subset included.
        picked: Which of them are in the set, or None for all.
        indices: The set's rows among those that the user passed, or None for all.
        weights: One for each row of the set, or none if all are 1.
        scale: What each column's differences are multiplied by in a distance.
        extent: No scaled coordinate is larger than this. None until the values have been checked.
        columns: The columns' names, if they have any.
    """

    picked: Array | None = None
    indices: Array | None = None

    def __init__(
        self,
        stored: Rows,
        pool: WorkerPool,
        scale: Array,
        weights: Array = NO_WEIGHTS,
        extent: float | None = None,
        columns: tuple[str, ...] | None = None,
    ) -> None:
        self.stored = stored
        self.pool = pool
        self.scale = scale
        self.weights = weights
        self.extent = extent
        self.columns = columns

    def __len__(self) -> int:
        return len(self.stored) if self.picked is None else len(self.picked)

    @property
    def staged(self) -> bool:
        """Whether jobs read these rows from the workers' rooms: see `kernels/blocks.py`."""
        return self.picked is not None or self.stored.narrow

    def but(self, **changes: Any) -> "RowBlocks":
        """A copy with other values for some attributes."""
        other = object.__new__(RowBlocks)
        vars(other).update(vars(self), **changes)
        return other

    def subset(self, chosen: Array, weights: Array) -> "RowBlocks":
        """These rows. Dense ones are not copied, but picked anew in each pass."""
        picked = chosen if self.picked is None else self.picked[chosen]
        indices = chosen if self.indices is None else self.indices[chosen]
        part = self.but(picked=picked, indices=read_only(indices), weights=weights)
        return part.gathered() if self.stored.sparse else part

    def gathered(self) -> "RowBlocks":
        return self if self.picked is None else self.but(stored=self.stored.part(self.picked), picked=None)

    def take(self, indices: Any) -> Array:
        """A dense float64 copy of these rows."""
        self.pool.check_cancel()
        return self.stored.take(indices if self.picked is None else self.picked.take(indices))

    def map(self, function: Callable[[Block], Result], work: float | None = None) -> Iterator[Result]:
        """Yield `function(block)` for each block in order. `work` is about the nanoseconds that a row takes."""
        rows = len(self)
        work = work or 2.0 * self.stored.width
        size = block_size(rows, self.stored.width, work, COARSE)
        self.pool.expect(rows * work)
        if rows <= size and self.picked is None:
            self.pool.check_cancel()
            return iter([function(Block(slice(0, rows), self.stored, self.weights, self.scale, self.indices))])
        spans = [slice(start, min(start + size, rows)) for start in range(0, rows, size)]
        return self.pool.map(lambda span: function(self._block(span)), spans)

    def cut(self, work: float) -> "Cut":
        """The blocks for compiled jobs that do about this much work on each row."""
        self.pool.expect(len(self) * work)
        return Cut(self, block_size(len(self), self.stored.width, work, FINE))

    def _block(self, span: slice) -> Block:
        stored = self.stored.part(span if self.picked is None else self.picked[span])
        indices = None if self.indices is None else self.indices[span]
        return Block(span, stored, self.weights[span], self.scale, indices)


class Cut:
    """One way to cut some rows into blocks, as compiled jobs see it.

    Attributes:
        size: The rows in each block but the last.
        count: How many blocks there are.
        workers: How many workers may get one, and so need scratch.
        blocks: The jobs' argument.
    """

    def __init__(self, rows: RowBlocks, size: int) -> None:
        self._rows = rows
        self.size = size
        self.count = -(-len(rows) // size)
        self.workers = rows.pool.workers if self.count > 1 else 1
        points, stager, requests = self._staging() if rows.staged else (rows.stored.data, 0, _NO_REQUESTS)
        self.blocks = Blocks(points, rows.weights, np.array([len(rows), size]), stager, requests)

    def __reduce__(self) -> tuple[Any, ...]:
        return Cut, (self._rows, self.size)

    def run(self, job: Job) -> None:
        """Run a job that reads `blocks`, once on each."""
        self._rows.pool.run(Plan([Step(job, self.count)]))

    def _staging(self) -> tuple[Any, int, Array]:
        """The workers' rooms, the address of the job that fills them, and the table through which they ask it to."""
        stored = self._rows.stored
        places = self.workers * self.size
        room = aligned(places, stored.width, dtype=(FLOAT32 if stored.narrow else stored.array.dtype).type)
        factors = np.empty(places if len(stored.factors) else 0)
        staged = Staged(Table.of(room), factors, np.full(places, -1, np.int32))
        requests = np.empty((self.workers, _REQUEST_WORDS), np.int64)
        picked = _ALL_ROWS if self._rows.picked is None else self._rows.picked
        stager = stage(Table.of(stored.array), stored.factors, picked, requests, staged)
        # Jobs hold only arrays, so one of those must keep alive what they reach by address.
        owner = SimpleNamespace(__array_interface__=requests.__array_interface__, holding=(stager, stored))
        return stored.of_kind(read_only(room), read_only(factors)), stager.address, np.asarray(owner)

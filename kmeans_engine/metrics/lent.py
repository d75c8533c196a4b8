"""A model's Euclidean labels and distances for a SciPy matrix, without the copy that would take longer than they do."""

from collections.abc import Callable
from typing import Any

import numpy as np

from kmeans_engine.kernels.assign.sparse_lent import Lent, Room, label_lent, measure_lent
from kmeans_engine.kernels.queue.jobs import Job, Rooms, Step
from kmeans_engine.kernels.rows import Csr
from kmeans_engine.metrics.squared import SquareMeasurer
from kmeans_engine.rows.arrays import FLOAT32, FLOAT64, read_only
from kmeans_engine.rows.blocks import FINE, RowBlocks, block_size, labelling_work
from kmeans_engine.rows.kinds import SparseRows
from kmeans_engine.rows.measured import Measurer
from kmeans_engine.runtime.types import Array
from kmeans_engine.workers.plan import Plan
from kmeans_engine.workers.pool import WorkerPool

_FEW_ROWS = 1000  # up to here a copy takes less time than a job


class LentRows:
    """Each method says whether it has done the work. If not, the usual reading mends the rows or refuses them."""

    def __init__(self, matrix: Any, measurer: SquareMeasurer) -> None:
        self._arrays = tuple(map(read_only, (matrix.data, matrix.indices, matrix.indptr)))
        self._measurer = measurer

    def __len__(self) -> int:
        return len(self._arrays[2]) - 1

    @classmethod
    def of(cls, given: Any, measurer: Measurer) -> "LentRows | None":
        """None unless this is a long CSR matrix of the centroids' width, with arrays of the usual types."""
        if type(given) is np.ndarray or not hasattr(given, "tocsr") or not isinstance(measurer, SquareMeasurer):
            return None
        if getattr(given, "format", None) != "csr" or given.shape[1:] != measurer.centroids.shape[1:]:
            return None
        n = given.shape[0]
        arrays = values, columns, starts = given.data, given.indices, given.indptr
        usual_types = values.dtype in (FLOAT32, FLOAT64) and columns.dtype == starts.dtype == np.int32
        usual_layout = all(array.ndim == 1 and array.flags.c_contiguous and array.flags.aligned for array in arrays)
        if n > _FEW_ROWS and usual_types and usual_layout and len(values) == len(columns) and len(starts) == n + 1:
            return None if starts[0] else cls(given, measurer)
        return None

    def label(self, labels: Array, pool: WorkerPool) -> bool:
        return self._run(label_lent, labels, pool)

    def measure(self, distances: Array, pool: WorkerPool) -> bool:
        return self._run(measure_lent, distances.reshape(-1), pool)

    def _run(self, job: Callable[..., Job], out: Array, pool: WorkerPool) -> bool:
        values, columns, starts = self._arrays
        k, d = self._measurer.centroids.shape
        width = 1 + len(values) // len(self)
        stand_in = SparseRows(Csr(np.empty(0), np.empty(0, np.uint32), np.zeros(1, np.uint64), np.empty(0), (0, d)))
        stand_in.width = width  # the screen and its work follow from the kind and the width of the rows
        work = labelling_work(stand_in, k)
        pool.expect(len(self) * work)
        size = block_size(len(self), width, work, FINE)
        done = np.zeros(-(-len(self) // size), np.bool_)
        longest = int(np.clip(np.diff(starts).max(), 0, d))
        rooms = Rooms.like(Room.pattern(longest, k), pool.workers)
        screen = self._measurer.sparse_screen(RowBlocks(stand_in, pool, self._measurer.scale))
        assert screen is not None
        lent = Lent(values, columns, starts, np.array([len(self), size]))
        pool.run(Plan([Step(job(lent, screen.targets, rooms, out, done), len(done))]))
        return bool(done.all())

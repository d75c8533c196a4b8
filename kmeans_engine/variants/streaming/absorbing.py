"""Adding a labelled batch to a stream's clusters. The workers share out the clusters."""

import numpy as np

from kmeans_engine.kernels.queue.jobs import Job, Rooms, Step
from kmeans_engine.kernels.sparse import Support
from kmeans_engine.kernels.update.streaming import COSTS, STATISTICS, Arrivals, OneCluster, absorb_batch
from kmeans_engine.points.local import LocalPoints
from kmeans_engine.rows.arrays import read_only
from kmeans_engine.rows.kinds import Rows
from kmeans_engine.rows.passes import refuse_change
from kmeans_engine.runtime.types import Array
from kmeans_engine.workers.plan import Plan

_PARTS_A_WORKER = 4  # clusters differ in size, so a worker may have to take over some from another
_PART_NANOSECONDS = 20_000
_WIDENED_VALUES = 2**18  # in a part of a narrow batch, so that it stays in cache


def absorbed(points: LocalPoints, labels: Array, decay: float, old: Array, known: Array) -> tuple[Array, Array]:
    """The centroids and statistics of the past and the batch together."""
    k, d = old.shape
    stored = points.blocks.stored
    work = len(points) * (4 + stored.width / 3) + 2 * k * d
    parts = min(k, _PARTS_A_WORKER * points.pool.workers, 1 + int(work / _PART_NANOSECONDS))
    batch = Arrivals.of(stored.held, points.given_weights, points.scale, points.metric.curvature, labels, k)
    centroids = np.empty((k, d))
    statistics = np.empty((STATISTICS, k))

    def absorbing(batch: Arrivals, parts: int, workers: int) -> Job:
        rooms = Rooms.like(OneCluster.pattern(d, sparse=points.sparse), workers)
        supports = Support.empty(workers, d) if points.sparse else None
        return absorb_batch(batch, decay, (old, known), (centroids, statistics), rooms, supports, parts)

    def absorb_widened(part: int) -> None:
        own = _widened_part(batch, stored, k * part // parts, k * (part + 1) // parts)
        points.pool.run(Plan([Step(absorbing(own, parts, 1), first=part)]))

    points.pool.expect(work)
    if stored.narrow:
        parts = min(k, 1 + stored.array.size // _WIDENED_VALUES)
        list(points.pool.map(absorb_widened, range(parts)))
    else:
        points.pool.run(Plan([Step(absorbing(batch, parts, points.pool.workers if parts > 1 else 1), parts)]))
    if not statistics[COSTS].sum() < np.inf:
        refuse_change()
    return centroids, statistics


def _widened_part(batch: Arrivals, stored: Rows, first: int, stop: int) -> Arrivals:
    """For these clusters only: the batch with their narrow rows copied side by side. It renumbers those in `batch`."""
    rows = batch.rows[batch.starts[first] : batch.starts[stop]]
    weights = read_only(batch.weights[rows]) if len(batch.weights) else batch.weights
    own = batch._replace(points=stored.part(rows).data, weights=weights)
    rows[:] = np.arange(len(rows))
    return own

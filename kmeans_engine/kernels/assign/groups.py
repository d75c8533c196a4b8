"""Yinyang's groups: centroids that lie close together, in whole panels, and how far they last moved."""

import math
from typing import NamedTuple

import numpy as np

from kmeans_engine.kernels.assign.arranging import ANY_DIRECTION, arranged, positions_of
from kmeans_engine.kernels.assign.panels import Panels, fill_panel
from kmeans_engine.kernels.assign.rescaling import Rescaling
from kmeans_engine.kernels.assign.screen import FLOOR, GROW, follow
from kmeans_engine.kernels.compiler.jit import inlined, signed
from kmeans_engine.kernels.distance import quick_square
from kmeans_engine.kernels.queue.jobs import Rooms, job, part_of, room_of
from kmeans_engine.kernels.simd.memory import aligned
from kmeans_engine.kernels.simd.vector import LANES, padded
from kmeans_engine.runtime.types import Array


class Groups(NamedTuple):
    panels: int  # in each group but the last
    of_cluster: Array  # k + 1, by label + 1
    shifts: Array  # k + 1, by label + 1
    loss: Array  # by group: its largest shift


def grouped(centroids: Array, rescaling: Rescaling, most: int) -> tuple[Groups, Array]:
    """At most this many groups, and the clusters in their order."""
    k, d = centroids.shape
    size = padded(-(-k // most))
    ids = np.arange(k, dtype=np.uint32)
    if k > size:
        columns = slice(0, d, 1 + k * d // 2**21)  # a part of a huge table is enough to arrange it by
        width = len(range(d)[columns])
        places = aligned(k, padded(width))
        with np.errstate(all="ignore"):  # a far centroid spoils only the arrangement
            rescaled = (centroids[:, columns] - rescaling.origin[columns]) * rescaling.stretch[columns]
            rescaled.clip(-(2.0**36), 2.0**36, out=places[:, :width])
        ids = arranged(places, size, size, ANY_DIRECTION)
    of_cluster = (positions_of(ids) // size).astype(np.uint32)
    return Groups(size // LANES, of_cluster, np.zeros(k + 1, np.float32), np.zeros(-(-k // size), np.float32)), ids


@job
def aim_groups(
    part: int,
    worker: int,
    centroids: Array,  # read: k x d
    aimed: Array,  # updated: k x d, the last centroids and then these
    rescaling: Rescaling,  # read
    panels: Panels,  # written
    groups: Groups,  # written: `shifts` and `loss`
    rooms: Rooms,  # scratch: `Slots`
    parts: int,  # read
) -> int:
    """For one part of the groups: code the centroids, bound their shifts from above, and find each group's largest."""
    first, last = part_of(len(groups.loss), part, parts)
    for group in range(first, last):
        start, stop = span_of_group(group, panels, groups)
        groups.loss[group] = 0
        for position in range(start * LANES, min(stop * LANES, len(centroids))):
            cluster = signed(panels.ids[position])
            square = quick_square(aimed, cluster, centroids, cluster, rescaling.scale)
            groups.shifts[cluster + 1] = shift = math.sqrt(square) * rescaling.unit * GROW + FLOOR
            if shift > groups.loss[group]:
                groups.loss[group] = shift
            follow(centroids, aimed, cluster)
        for panel in range(start, stop):
            fill_panel(centroids, panel, rescaling, panels, room_of(rooms, worker))
    return 0


@inlined
def span_of_group(group: int, panels: Panels, groups: Groups) -> tuple[int, int]:
    """The first panel of a group, and the one after its last."""
    return group * groups.panels, min((group + 1) * groups.panels, len(panels.codes))

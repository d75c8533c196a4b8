"""Each screen, driven as the engine drives it, but on any shape and any cut into blocks."""

from functools import partial
from typing import NamedTuple

import numpy as np

from kmeans_engine.kernels.assign.exhaustive import Exhaustive
from kmeans_engine.kernels.assign.hamerly_coded import CodedHamerly
from kmeans_engine.kernels.assign.hamerly_float32 import Float32Hamerly
from kmeans_engine.kernels.assign.hamerly_tree import TreeHamerly
from kmeans_engine.kernels.assign.projection import Axes
from kmeans_engine.kernels.assign.rescaling import Rescaling
from kmeans_engine.kernels.assign.screen import WORD_ROWS, label_once
from kmeans_engine.kernels.assign.shortlist import Shortlist
from kmeans_engine.kernels.assign.yinyang import Yinyang
from kmeans_engine.kernels.compiler.levels import MULTIPLIES_BYTES
from kmeans_engine.kernels.queue.jobs import Step
from kmeans_engine.kernels.simd.vector import padded
from kmeans_engine.kernels.update import multisets
from kmeans_engine.kernels.update.sums import HEADER
from kmeans_engine.rows.arrays import read_only
from kmeans_engine.rows.blocks import Cut, RowBlocks
from kmeans_engine.rows.kinds import Rows
from kmeans_engine.workers.plan import Plan
from kmeans_engine.workers.pool import WorkerPool


def _projected(centroids, rescaling):
    columns = 16 * (1 + centroids.shape[1] % 3)
    return TreeHamerly(centroids, rescaling, 2000, Axes.along(centroids[:20], rescaling, columns))


def _shortlist(centroids, rescaling):
    axes = Axes.along(centroids, rescaling, 32).first(16 * (1 + len(centroids) % 2))
    return Shortlist(centroids, rescaling, axes, bytewise=MULTIPLIES_BYTES and centroids.shape[1] % 2 == 0)


BOUNDED = {
    "hamerly": (partial(Float32Hamerly, rows=5000), 70),
    "tree": (partial(TreeHamerly, rows=2000, axes=Axes.none()), 20),
    "projected": (_projected, 70),
    "int16": (partial(CodedHamerly, rows=0, keep_codes=False), 70),
    "int16-kept": (partial(CodedHamerly, rows=5000, keep_codes=True), 70),
    "one-group": (partial(Yinyang, groups=1, keep_codes=False), 70),
    "yinyang": (partial(Yinyang, groups=5, keep_codes=True), 70),
}
if MULTIPLIES_BYTES:
    BOUNDED["bytes"] = partial(CodedHamerly, rows=5000, keep_codes=True, bytewise=True), 140
    BOUNDED["yinyang-bytes"] = partial(Yinyang, groups=5, keep_codes=True, bytewise=True), 140
SCREENS = BOUNDED | {
    "shortlist": (_shortlist, 70),
    "exhaustive": (lambda centroids, rescaling: Exhaustive(centroids, rescaling.scale), 70),
}
"""How to make each, and a limit on its columns."""

UNWRITTEN = -7


class Moves(NamedTuple):
    """The rows that a pass listed as moved, the labels that they had, and the distances that it worked out."""

    rows: np.ndarray
    previous: np.ndarray
    evaluations: int


class Driven:
    """A screen on some points, which may be changed in place between passes.

    Attributes:
        labels: Those of the latest `assign`.
        fence: The memory that follows them.
    """

    def __init__(self, screen, points, centroids, words=2):
        """Each block has this many words of rows."""
        self._scale = read_only(np.ones(points.shape[1]))
        self._screen = SCREENS[screen][0](centroids.copy(), Rescaling.around(centroids, self._scale, 0.0, points.dtype))
        self._cut = Cut(RowBlocks(Rows(read_only(points)), WorkerPool(), self._scale), words * WORD_ROWS)
        self._bounds = self._screen.new_bounds(self._cut.count, self._cut.size)
        self._begun = np.zeros(self._cut.count, np.bool_)
        self.labels, self.fence = np.split(np.full(len(points) + 64, UNWRITTEN, np.int32), [len(points)])

    def label_once(self):
        """A pass that keeps no bounds, as for `predict`."""
        cut, screen = self._cut, self._screen
        WorkerPool().run(Plan(screen.aiming(screen.centroids, 1)))
        lowest, work = np.empty((2, cut.count), np.int64)
        cut.run(
            label_once(cut.blocks.cut, screen.labelling_once(cut.blocks, self.labels, 1), self.labels, lowest, work)
        )
        assert lowest.min() == self.labels.min()
        return self.labels

    def assign(self, centroids):
        """A pass of a fit. The aiming is cut for three workers."""
        cut, (k, d) = self._cut, centroids.shape
        pool = WorkerPool()
        pool.run(Plan(self._screen.aiming(centroids, 3)))
        labelling = self._screen.labelling(cut.blocks, self.labels, self._bounds, 1)
        sums = multisets.Sums(np.zeros((k, HEADER + d)), np.zeros((k, d)), self._scale, False, np.empty(k), np.zeros(0))
        slots = multisets.Slots.empty(1, k, (padded(k), HEADER + d), 1, cut.size)
        job = multisets.calculate(cut.blocks, self.labels, sums, None, slots, self._begun, np.empty(0, bool), labelling)
        rows, previous, evaluations = [], [], 0
        for block in range(cut.count):
            pool.run(Plan([Step(job, first=block)]))
            listed = int(slots.traffic[0, multisets.LISTED])
            rows.append(block * cut.size + slots.rows[0, :listed].astype(int))
            previous.append(slots.previous[0, :listed].copy())
            evaluations += int(slots.traffic[0, multisets.EVALUATIONS])
        return Moves(np.concatenate(rows), np.concatenate(previous), evaluations)

"""Many small datasets at once, each fitted whole by one worker. `kernels/small_fits.py` has the compiled side."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kmeans_engine.convergence.criteria import ConvergenceCriterion
from kmeans_engine.convergence.triggers import Trigger
from kmeans_engine.engine.calculator import CentroidCalculator
from kmeans_engine.engine.lloyd import Lloyd
from kmeans_engine.engine.threads import CompiledAssigner, assigner_for
from kmeans_engine.kernels import plus_plus, small_fits
from kmeans_engine.kernels.assign.exhaustive import Exhaustive
from kmeans_engine.kernels.queue.jobs import Job, Step
from kmeans_engine.kernels.simd.vector import LANES
from kmeans_engine.kernels.update.review import ENTRY
from kmeans_engine.many.results import SmallResult
from kmeans_engine.metrics.euclidean import EUCLIDEAN
from kmeans_engine.points.local import LocalPoints
from kmeans_engine.points.seeding import Seeding, trying_work
from kmeans_engine.points.values import usual_trials
from kmeans_engine.policies.plus_plus import KMeansPlusPlus
from kmeans_engine.result import ClusteringResult
from kmeans_engine.rows.arrays import NO_WEIGHTS, read_only
from kmeans_engine.rows.blocks import FINE, RowBlocks, labelling_work
from kmeans_engine.rows.kinds import Rows
from kmeans_engine.runtime.types import Array
from kmeans_engine.workers.plan import Plan
from kmeans_engine.workers.pool import WorkerPool

_MOST_TERMS = 300_000  # n x d x (k + 4), above which a fit of its own, with bounds, is quicker
_DATASETS_A_SEAT = 16  # fewer do not repay setting one up
_USUAL_ENTRIES = 100  # room for this many iterations a dataset, in the mean
_USUAL_PASSES = 10


class Recipe(NamedTuple):
    """The settings of a fit that starts by k-means++ and whose rule the `triggers` stand for exactly."""

    k: int
    policy: KMeansPlusPlus
    stop: ConvergenceCriterion
    triggers: list[Trigger]
    seed: int
    restarts: int

    @property
    def trials(self) -> int:
        return self.policy.trials or usual_trials(self.k)

    def most_rows(self, d: int) -> int:
        """The largest dataset for a seat. `fit` would take it as one block, and sum its gains in the same order."""
        one_row = Rows(np.empty((1, d)))
        work = max(labelling_work(one_row, self.k), trying_work(one_row, self.trials))
        rows = min(_MOST_TERMS // (d * (self.k + 4)), math.ceil(FINE.least / work) - 1)
        stock = plus_plus.largest_stock(self.k, self.trials, d)
        while d < LANES and plus_plus.marks_pay(self.k, stock, rows, d, abreast=True):
            rows = rows * 7 // 8
        return rows


def fit_small(tables: Sequence[Array], recipe: Recipe, pool: WorkerPool) -> list[ClusteringResult | None]:
    """The result for each of some C-ordered tables of one width and type, or None where it needs a fit of its own."""
    count = len(tables)
    k = recipe.k
    d = tables[0].shape[1]
    starts = np.cumsum([0, *map(len, tables)])
    datasets = small_fits.Datasets(
        addresses=np.fromiter(map(small_fits.address_of, tables), np.int64, count),
        starts=starts,
        cursors=np.zeros(2, np.int64),
        summaries=np.zeros((count, small_fits.SUMMARY)),
        labels=np.empty(starts[-1], np.int32),
        centroids=np.empty((count, k, d)),
        clusters=np.empty((count, 2, k)),
        entries=np.empty(((3 + count) * _USUAL_ENTRIES, ENTRY)),
    )
    # A start seldom draws more than two rows for each that it tries, and a row takes two numbers.
    uniforms = np.random.default_rng(recipe.seed).random(min(2**20, recipe.restarts * (64 + 16 * k * recipe.trials)))
    shape = int(np.diff(starts).max()), d
    seats = [
        _seat(np.zeros(shape, tables[0].dtype), recipe, uniforms, datasets)
        for _ in range(min(pool.workers, 1 + count // _DATASETS_A_SEAT))
    ]
    plan = Plan(
        [Step(small_fits.take_seat(np.array([seat.address for seat in seats])), len(seats))], holding=(seats, tables)
    )
    pool.expect(int(starts[-1]) * labelling_work(Rows(tables[0]), k) * _USUAL_PASSES * recipe.restarts)
    while datasets.cursors[small_fits.NEXT_DATASET] < count:
        pool.run(plan)
    datasets.centroids.setflags(write=False)
    done = datasets.summaries[:, small_fits.ENTRIES].tolist()
    return [
        SmallResult.at(datasets, at, tables[at], recipe.stop, recipe.seed) if done[at] else None for at in range(count)
    ]


class _SeatPoints(LocalPoints):
    """A buffer whose rows will change, so that its screen may depend on nothing but the shape."""


@assigner_for.register
def _(points: _SeatPoints, centroids: Array, calculator: object, once: bool) -> CompiledAssigner:
    return CompiledAssigner(points, Exhaustive(centroids.copy(), points.scale))


def _seat(buffer: Array, recipe: Recipe, uniforms: Array, datasets: small_fits.Datasets) -> Job:
    n, d = buffer.shape
    points = _SeatPoints(
        RowBlocks(Rows(read_only(buffer)), WorkerPool(), EUCLIDEAN.scale(d), NO_WEIGHTS, 0.0), EUCLIDEAN
    )
    seeding = Seeding.towards(recipe.k, recipe.trials, points.blocks, np.empty(n), np.empty(n, np.int32), marks=False)
    lloyd = Lloyd(points, np.zeros((recipe.k, d)), CentroidCalculator, once=False)
    lloyd.log.watch(recipe.triggers, 0, math.inf, 0)
    assigner = lloyd.assigner
    assert isinstance(assigner, CompiledAssigner)
    assert seeding.cut.count == assigner.cut.count == 1  # a second block could lie past a shorter dataset's end
    assigning = assigner.steps(lloyd.clusters, lloyd.centroids)
    measuring = lloyd.clusters.placing(assigner.centroids, lloyd.centroids, lloyd.costs, 1, np.array([False]))
    plans = seeding.plan(uniforms), Plan([*assigning, *lloyd.moving_steps()]), Plan([*assigning, measuring])
    seeding_seat = small_fits.SeedingSeat(
        seeding.cut.blocks.cut, seeding.trial, seeding.stock, uniforms, plans[0].table
    )
    lloyd_seat = small_fits.LloydSeat(
        cut=assigner.cut.blocks.cut,
        centroids=lloyd.centroids,
        aimed=assigner.centroids,
        labels=assigner.labels,
        begun=assigner.begun,
        sums=lloyd.clusters.sums,
        costs=lloyd.costs,
        log=lloyd.log,
        iterating=plans[1].table,
        finishing=plans[2].table,
    )
    job = small_fits.fit_datasets(datasets, buffer, seeding_seat, lloyd_seat, recipe.restarts)
    return Job(job.address, job, plans)

"""The jobs that try rows as centroids. `kernels/plus_plus.py` explains the method."""

import numpy as np

from kmeans_engine.kernels import plus_plus
from kmeans_engine.kernels.assign.rescaling import Rescaling
from kmeans_engine.kernels.assign.screen import WORD_ROWS
from kmeans_engine.kernels.assign.strips import CodedTile, Strips
from kmeans_engine.kernels.plus_plus import COUNT, GIVEN, MARKED, STOCKED, SUMS, TAKING, TRYING, USED, WANTED
from kmeans_engine.kernels.queue.jobs import Rooms, Step
from kmeans_engine.kernels.simd.vector import LANES, padded
from kmeans_engine.rows.blocks import Cut, RowBlocks
from kmeans_engine.rows.kinds import Rows
from kmeans_engine.runtime.types import Array
from kmeans_engine.workers.plan import Plan

_SURVEYED_ROWS = 27  # as many as a rescaling looks at


def trying_work(rows: Rows, trials: int) -> float:
    """The work on each row of a pass that takes one centroid and tries this many."""
    return (2 + trials) * (1 + rows.width / 6)


class Seeding:
    """Lowers `squares`, each row's squared distance to its nearest centroid, and keeps that centroid's id in `owners`.

    There is room for a stock of `stock` candidates, of which `trials` are tried at once, until there are `most`
    centroids. Without `marks`, every candidate is tried on every row.

    Attributes:
        cut: The blocks of its jobs.
        trial: The centroid being taken, and the candidates being tried.
        stock: The candidates that have been drawn.
    """

    def __init__(
        self, rows: RowBlocks, squares: Array, owners: Array, *, stock: int, trials: int, most: int, marks: bool = True
    ) -> None:
        d = len(rows.scale)
        words = -(-len(rows) // WORD_ROWS)
        abreast = d < LANES and isinstance(rows.stored.held, np.ndarray)
        marking = marks and not rows.stored.sparse and plus_plus.marks_pay(most, stock, len(rows), d, abreast)
        self._rows = rows
        self._trials = trials
        self._most = most
        self.cut = cut = rows.cut(trying_work(rows.stored, trials))
        centroids = np.zeros((1 + trials, d))
        self.trial = plus_plus.Trial(
            state=np.zeros(plus_plus.STATE, np.int64),
            squares=squares,
            owners=owners,
            totals=np.empty(words),
            centroids=centroids,
            ruler=rows.stored.ruler(centroids, rows.scale),
            numbers=np.zeros(1 + trials, np.int64),
            gains=np.empty((cut.count, padded(1 + trials))),
            marks=np.empty((words if marking else 0, stock), np.int64),
        )
        self.stock = plus_plus.Stock(
            rows=np.empty(stock, np.int64),
            thresholds=np.empty(stock),
            running=np.empty(words),
            chosen=np.empty(most, np.int64),
        )
        tiles = Rooms.like(np.empty((d, WORD_ROWS)), cut.workers) if abreast else None
        self._trying = Step(plus_plus.try_block(cut.blocks, self.trial, tiles), cut.count)
        self._marking = self._marking_steps(cut, stock) if marking else []
        self._abreast = abreast

    @classmethod
    def towards(
        cls, k: int, trials: int, rows: RowBlocks, squares: Array, owners: Array, *, marks: bool = True
    ) -> "Seeding":
        """With room for all that `grow` needs to reach k centroids."""
        stock = plus_plus.largest_stock(k, trials, len(rows.scale))
        return cls(rows, squares, owners, stock=stock, trials=trials, most=k, marks=marks)

    def take(self, centroid: Array, owner: int, candidate: int = 0) -> None:
        """Give a centroid, under this id, the rows that are nearer to it. With a stock, it is that candidate."""
        self._load(0, centroid[None], [candidate])
        self.trial.state[[COUNT, TAKING, TRYING]] = owner + 1, 1, 0
        self._rows.pool.run(Plan([self._trying]))

    def gains(self, centroids: Array, candidates: Array) -> Array:
        """What these candidates of the stock would save."""
        self._load(1, centroids, candidates)
        self.trial.state[[TAKING, TRYING]] = 0, len(candidates)
        self._rows.pool.run(Plan([self._trying]))
        return np.asarray(self.trial.gains[:, 1 : 1 + len(candidates)].sum(axis=0))

    def stock_with(self, rows: Array, count: int) -> None:
        """Make these rows the stock, at a time when there are `count` centroids."""
        self.stock.rows[:] = rows
        self.trial.state[[COUNT, STOCKED, MARKED]] = count, len(rows), bool(self._marking)
        if self._marking:
            self._rows.pool.run(Plan(self._marking))

    def plan(self, uniforms: Array) -> Plan:
        """Greedy k-means++, until it is done or `WANTED` says how many more uniform random numbers it needs."""
        choose = plus_plus.choose(self.cut.blocks, self.trial, self.stock, uniforms, self._abreast, len(self._marking))
        return Plan([self._trying, Step(choose, decides=True), *self._marking], repeats=True)

    def grow(self, count: int, first: Array | None, rng: np.random.Generator) -> Array:
        """Go from `count` centroids to `most`, and return the rows added. `first` has a lone one not yet taken."""
        state = self.trial.state
        state[COUNT] = count
        state[SUMS] = plus_plus.DUE
        if first is not None:
            self._load(0, first, [0])
            state[TAKING] = 1
        uniforms = np.empty(2 * len(self.stock.rows))
        plan = self.plan(uniforms)
        self._rows.pool.expect(len(self._rows) * self._most * (1 + self._trials) * (2 + self._rows.stored.width) / 20)
        self._rows.pool.run(plan)
        while wanted := state[WANTED]:
            rng.random(out=uniforms[:wanted])
            state[USED] = 0
            state[GIVEN] = wanted
            self._rows.pool.run(plan)
        return self.stock.chosen[count : state[COUNT]]

    def _load(self, first: int, centroids: Array, candidates: Array | list[int]) -> None:
        places = slice(first, first + len(centroids))
        self.trial.centroids[places] = centroids
        self.trial.numbers[places] = candidates
        self._rows.stored.measure_again(self.trial.centroids, self.trial.ruler, places)

    def _marking_steps(self, cut: Cut, stock: int) -> list[Step]:
        rows = self._rows
        d = len(rows.scale)
        surveyed = rows.take(np.arange(_SURVEYED_ROWS) * len(rows) // _SURVEYED_ROWS)
        rescaling = Rescaling.around(surveyed, rows.scale, rows.extent or 0.0, rows.stored.dtype)
        strips = Strips.empty(stock, d)
        tiles = Rooms.like(CodedTile.pattern(stock, d), cut.workers)
        parts = cut.workers
        code = plus_plus.code_stock(cut.blocks, self.trial.state, self.stock, rescaling, strips, tiles, parts)
        mark = plus_plus.mark_block(cut.blocks, self.trial, rescaling, strips, tiles)
        return [Step(code, parts), Step(mark, cut.count)]

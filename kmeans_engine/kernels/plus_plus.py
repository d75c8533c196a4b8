"""Greedy k-means++ as jobs: trying rows as centroids, and choosing among them.

Candidates are drawn a *stock* at a time. One int16 pass then *marks* the rows that each might win, so that trying
a candidate reads only those. A candidate is passed over with the probability by which its distance has fallen since
the draw, so the result is distributed exactly as if each had been drawn afresh.

One pass over the blocks both lets the last winner take its rows and tries the next candidates.
"""

from typing import Any, NamedTuple

import numpy as np

from kmeans_engine.kernels.assign.rescaling import Rescaling
from kmeans_engine.kernels.assign.screen import GROW, WORD_ROWS, first_bits
from kmeans_engine.kernels.assign.strips import Strips, fill_strips, first_strips, score_rows
from kmeans_engine.kernels.blocks import ROWS, SIZE, Blocks, bring_row, find_row, places_of, rows_of
from kmeans_engine.kernels.compiler.jit import inlined, signed, unsigned
from kmeans_engine.kernels.draws import locate, word_total
from kmeans_engine.kernels.measure import any_square
from kmeans_engine.kernels.queue.jobs import GO_ON, STOP, Rooms, job, part_of, room_of
from kmeans_engine.kernels.rows import Csr, as_read, by_kind, stored
from kmeans_engine.kernels.simd.lanes import lowest_bit, mask, minimum, splat, to_float32, to_float64, total, where
from kmeans_engine.kernels.simd.memory import load, load_first, load_strided, store
from kmeans_engine.kernels.simd.vector import LANES
from kmeans_engine.kernels.sparse import Norms, measure_centroids
from kmeans_engine.runtime.types import Array

COUNT, TAKING, TRYING, SUMS, MARKED, STOCKED, NEXT, USED, GIVEN, WANTED, STATE = range(11)
"""The words of a seeding's state. STATE is how many there are.

COUNT: the centroids so far, the one being taken included.
TAKING, TRYING: whether the next pass lets a centroid take its rows, and how many candidates it tries.
SUMS: DUE if that pass must also sum the cost for a new stock, DONE once it has, and else zero.
MARKED, STOCKED, NEXT: whether the stock has marks, its size, and the first candidate not yet looked at.
USED, GIVEN, WANTED: the uniform random numbers used, those given, and how many more the next stock needs.
"""

DUE, DONE = 1, 2

MOST_STOCK = 512


class Trial(NamedTuple):
    """What a pass reads and writes. Place 0 is for the centroid being taken, and the next for the candidates."""

    state: Array  # STATE
    squares: Array  # n: the squared distance to the nearest centroid so far
    owners: Array  # n: the id of that centroid
    totals: Array  # by word: the sum of weight x square
    centroids: Array  # place x d
    ruler: Any  # for those: see `measure.py`
    numbers: Array  # by place: which candidate of the stock it is
    gains: Array  # block x padded place: the cost that it would save
    marks: Array  # word x candidate: a bit for each row that it might win


class Stock(NamedTuple):
    """The candidates, and the rows that were chosen among them."""

    rows: Array  # by candidate
    thresholds: Array  # by candidate: it is passed over once its square is no higher
    running: Array  # by word: the running sum of `Trial.totals`
    chosen: Array  # k: the row of each centroid


def stock_size(count: int, k: int, trials: int, d: int) -> int:
    """Enough candidates to about double `count` centroids, while a bit for each row and candidate stays small."""
    wanted = trials * min(2 * count + 1, 2 * (k - count))
    return max(trials, min(wanted, 56 + 8 * d, MOST_STOCK))


def largest_stock(k: int, trials: int, d: int) -> int:
    """The most that `stock_size` asks for on the way to k centroids. It peaks half way."""
    return stock_size(k // 2, k, trials, d)


def marks_pay(count: int, stock: int, rows: int, d: int, abreast: bool) -> bool:
    """Whether marking a stock saves time. Early on, each candidate might win most rows."""
    if count < (2 if d >= 64 else 4) or stock < 8 or rows * stock * (d + 12) < 2e6:
        return False
    return not abreast or count * d * d >= 2000


_stock_size = inlined(stock_size)
_marks_pay = inlined(marks_pay)


@job
def try_block(
    block: int,
    worker: int,
    blocks: Blocks,  # read
    trial: Trial,  # updated: this block's `squares`, `owners`, `totals` and `gains`
    tiles: Rooms | None,  # scratch: d x 64, to take whole words of unmarked rows 16 abreast
) -> int:
    """Do for one block what `trial.state` asks."""
    start, stop, points = places_of(blocks, block, worker)
    if not trial.state[MARKED]:
        rows_of(blocks, block, worker)
    n = stop - start
    rows = blocks.weights[start:stop], trial.squares[start:stop], trial.owners[start:stop]
    weights, squares, owners = rows
    state = trial.state
    places = 1 - state[TAKING], 1 + state[TRYING]
    gains = trial.gains[block]
    for place in range(places[1]):
        gains[place] = 0.0
    for row in range(n if state[TAKING] and state[COUNT] == 1 else 0):
        squares[row] = np.inf
        owners[row] = 0
    for word in range(-(-n // WORD_ROWS) if state[SUMS] != DONE else 0):
        if tiles is not None and not state[MARKED] and n - word * WORD_ROWS >= WORD_ROWS:
            _try_abreast(points, word * WORD_ROWS, rows, trial, places, gains, room_of(tiles, worker))
        else:
            if blocks.stager and state[MARKED]:
                _bring_marked(blocks, block, worker, word, n, trial, places)
            _try_singly(points, word, start // WORD_ROWS + word, rows, trial, places, gains)
        if state[SUMS]:
            trial.totals[start // WORD_ROWS + word] = word_total(squares, weights, word)
    return 0


@inlined
def _bring_marked(blocks: Blocks, block: int, worker: int, word: int, n: int, trial: Trial, places: Any) -> None:
    """Bring the rows of one word of a block of n that are marked for any place."""
    bits = 0
    for place in range(places[0], places[1]):
        bits |= trial.marks[block * blocks.cut[SIZE] // WORD_ROWS + word, trial.numbers[place]]
    bits &= first_bits(n - word * WORD_ROWS)
    while bits:
        bring_row(blocks, block, worker, word * WORD_ROWS + lowest_bit(bits))
        bits &= bits - 1


@inlined
def _try_singly(points: Any, word: int, marked: int, rows: Any, trial: Trial, places: Any, gains: Array) -> None:
    """Go through the rows of one word that are marked for each place. `marked` is its row in `trial.marks`."""
    weights, squares, owners = rows
    present = first_bits(len(squares) - word * WORD_ROWS)
    owner = trial.state[COUNT] - 1
    for place in range(places[0], places[1]):
        bits = trial.marks[marked, trial.numbers[place]] & present if trial.state[MARKED] else present
        gain = 0.0
        while bits:
            at = word * WORD_ROWS + lowest_bit(bits)
            row = unsigned(at)
            square = any_square(points, at, trial.centroids, place, trial.ruler)
            bits &= bits - 1
            before = squares[row]
            after = square if square < before else before
            gain += (before - after) * weights[row] if len(weights) else before - after
            if place == 0:
                squares[row] = after
                owners[row] += (owner - owners[row]) * (square < before)
        gains[place] += gain


@inlined
def _try_abreast(points: Array, start: int, rows: Any, trial: Trial, places: Any, gains: Array, tile: Array) -> None:
    """The same for the word of rows from `start`, with 16 across the lanes: quicker for few columns."""
    weights, squares, owners = rows
    d = points.shape[1]
    owner = splat(np.int32(trial.state[COUNT] - 1))
    for j in range(d):
        for lane in range(0, WORD_ROWS, LANES):
            store(tile, j * WORD_ROWS + lane, to_float64(load_strided(points, (start + lane) * d + j, d)))
    for place in range(places[0], places[1]):
        saved = splat(0.0)
        for lane in range(0, WORD_ROWS, LANES):
            own = splat(0.0)
            before = load(squares, start + lane)
            for j in range(d):
                gaps = (load(tile, j * WORD_ROWS + lane) - splat(trial.centroids[place, j])) * splat(trial.ruler[j])
                own = own + gaps * gaps
            after = minimum(own, before)
            saved = saved + ((before - after) * load(weights, start + lane) if len(weights) else before - after)
            if place == 0:
                store(squares, start + lane, after)
                store(owners, start + lane, where(own < before, owner, load(owners, start + lane)))
        gains[place] += total(saved)


@job
def choose(
    block: int,
    worker: int,
    blocks: Blocks,  # read
    trial: Trial,  # updated: `state`, `centroids`, `ruler` and `numbers`
    stock: Stock,  # updated
    uniforms: Array,  # read: GIVEN numbers from 0 to 1
    abreast: bool,  # read: whether `try_block` has tiles
    marking: int,  # read: how many steps follow that mark a stock
) -> int:
    """After a pass: pick its winner or draw a new stock, then line up the next candidates."""
    state = trial.state
    k = len(stock.chosen)
    trials = len(trial.centroids) - 1
    restocking = state[SUMS] != 0
    state[TAKING] = not restocking
    state[TRYING] = 0
    if not restocking:
        number = trial.numbers[_best_place(blocks.cut, trial, trials)]
        _line_up(blocks, worker, trial, stock, number, signed(0))
        stock.chosen[state[COUNT]] = stock.rows[number]
        state[COUNT] += 1
    elif not _restock(blocks, trial, stock, uniforms, _stock_size(state[COUNT], k, trials, trial.centroids.shape[1])):
        return STOP
    else:
        pays = _marks_pay(state[COUNT], state[STOCKED], blocks.cut[ROWS], trial.centroids.shape[1], abreast)
        state[MARKED] = pays and marking > 0
    drawn = 0
    while drawn < trials and state[NEXT] < state[STOCKED] and state[COUNT] < k:
        number = state[NEXT]
        state[NEXT] += 1
        if stock.thresholds[number] < _square_now(blocks, worker, trial, stock, number):
            drawn += 1
            trial.numbers[drawn] = number
    state[SUMS] = DUE if drawn < trials else 0
    if drawn == trials > 1:  # a lone candidate wins untried
        state[TRYING] = trials
        for place in range(1, 1 + trials):
            _line_up(blocks, worker, trial, stock, trial.numbers[place], place)
    return GO_ON if restocking and state[MARKED] else marking


@inlined
def _best_place(cut: Array, trial: Trial, trials: int) -> int:
    """The first of those that save the most. Their gains are added up in block order."""
    gains = trial.gains
    for block in range(1, -(-cut[ROWS] // cut[SIZE]) if trials > 1 else 0):
        for place in range(1, 1 + trials):
            gains[0, place] += gains[block, place]
    best = 1
    for place in range(2, 1 + trials):
        if gains[0, place] > gains[0, best]:
            best = place
    return best


@inlined
def _restock(blocks: Blocks, trial: Trial, stock: Stock, uniforms: Array, size: int) -> bool:
    """Draw this many rows by their share of the cost. False if no more are needed, or random numbers are."""
    state = trial.state
    n = blocks.cut[ROWS]
    running = stock.running[: -(-n // WORD_ROWS)]
    cost = 0.0
    for word in range(len(running)):
        cost += trial.totals[word]
        running[word] = cost
    state[SUMS] = DONE
    state[WANTED] = 0
    if state[COUNT] == len(stock.chosen) or not 0 < cost < np.inf:
        return False
    used = state[USED]
    if used + 2 * size > state[GIVEN]:
        state[WANTED] = 2 * size
        return False
    locate(trial.squares[:n], blocks.weights, running, uniforms[used : used + size], stock.rows)
    for number in range(size):
        stock.thresholds[number] = trial.squares[stock.rows[number]] * uniforms[used + size + number]
    state[USED] += 2 * size
    state[STOCKED] = size
    state[NEXT] = 0
    return True


@inlined
def _square_now(blocks: Blocks, worker: int, trial: Trial, stock: Stock, number: int) -> float:
    """A candidate's squared distance to its nearest centroid, the one about to take its rows included."""
    square = trial.squares[stock.rows[number]]
    if trial.state[TAKING]:
        row = find_row(blocks, stock.rows[number], worker, 0)
        return min(square, any_square(blocks.points, row, trial.centroids, signed(0), trial.ruler))
    return square


@inlined
def _line_up(blocks: Blocks, worker: int, trial: Trial, stock: Stock, number: int, place: int) -> None:
    trial.numbers[place] = number
    as_centroid(blocks.points, find_row(blocks, stock.rows[number], worker, 0), trial.centroids, place, trial.ruler)


def _dense_as_centroid(points: Any, row: int, centroids: Array, place: int, ruler: Any) -> None:
    for j in range(centroids.shape[1]):
        centroids[place, j] = as_read(points, row, stored(points)[row, j])


def _sparse_as_centroid(points: Csr, row: int, centroids: Array, place: int, ruler: Norms) -> None:
    for j in range(centroids.shape[1]):
        centroids[place, j] = 0.0
    for at in range(points.starts[row], points.starts[row + 1]):
        centroids[place, points.columns[at]] = points.values[at]
    measure_centroids(centroids, place, place + 1, ruler)


as_centroid = by_kind(_dense_as_centroid, _sparse_as_centroid)
"""Copy a row into a table of centroids, and bring its ruler up to date."""


@job
def code_stock(
    part: int,
    worker: int,
    blocks: Blocks,  # read: of an array or `Directions`
    state: Array,  # read
    stock: Stock,  # read
    rescaling: Rescaling,  # read
    strips: Strips,  # written: one part of the candidates
    tiles: Rooms,  # scratch: a `CodedTile`
    parts: int,  # read
) -> int:
    tile = room_of(tiles, worker)
    low, high = part_of(-(-state[STOCKED] // LANES), part, parts)
    for first in range(low * LANES, high * LANES, LANES):
        size = min(LANES, state[STOCKED] - first)
        for lane in range(size):
            tile.lanes[lane] = find_row(blocks, stock.rows[first + lane], worker, lane)
        fill_strips(blocks.points, first, size, rescaling, strips, tile)
    return 0


@job
def mark_block(
    block: int,
    worker: int,
    blocks: Blocks,  # read: of an array or `Directions`
    trial: Trial,  # written: this block's `marks`
    rescaling: Rescaling,  # read
    room: Strips,  # read: starts with the coded stock
    tiles: Rooms,  # scratch: a `CodedTile`
) -> int:
    """Set a bit for each row and each candidate that may bring it below its square."""
    start, stop, points = rows_of(blocks, block, worker)
    tile = room_of(tiles, worker)
    count = trial.state[STOCKED]
    strips = first_strips(room, count)
    area = splat(rescaling.unit * rescaling.unit * GROW)
    for first in range(start, stop, LANES):
        score_rows(points, first - start, rescaling, strips, tile)
        reach = to_float32(load_first(trial.squares, first, stop - first) * area)
        marks = trial.marks[first // WORD_ROWS]
        shift = first % WORD_ROWS
        for candidate in range(count):
            near = mask(load(tile.scores, candidate * LANES) <= reach)
            marks[candidate] = (marks[candidate] if shift else 0) | near << shift
    return 0

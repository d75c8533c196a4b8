"""Whole fits of many small datasets, with no Python between them.

A *seat* is the state of one fit, with its jobs bound to a buffer of rows. One dataset after another is copied into
that buffer and run through the same plans as in `fit`, so it gets the same bits. A dataset on which those plans
would call for Python, as when a cluster is empty, is left undone.
"""

from typing import NamedTuple

import numpy as np

from kmeans_engine.kernels import plus_plus
from kmeans_engine.kernels.assign.screen import fill
from kmeans_engine.kernels.blocks import ROWS
from kmeans_engine.kernels.compiler.jit import inlined, kernel, signed
from kmeans_engine.kernels.plus_plus import Stock, Trial, as_centroid
from kmeans_engine.kernels.queue.jobs import STOP, call, job, moved_to
from kmeans_engine.kernels.queue.system import add, now
from kmeans_engine.kernels.update import review
from kmeans_engine.kernels.update.multisets import Sums, summarise
from kmeans_engine.kernels.update.sums import WEIGHT
from kmeans_engine.runtime.types import Array

EXTENT, COST, FIRST_ENTRY, ENTRIES, BEGAN, SUMMARY = range(6)
"""What is noted of each dataset. With no ENTRIES it is undone. SUMMARY is how many numbers there are."""

NEXT_DATASET, NEXT_ENTRY = range(2)

_SAFE_EXTENT = 1e100  # up to it, and down to its inverse, no check of the values can fail
_TURN_NANOSECONDS = 10_000_000


class Datasets(NamedTuple):
    """The datasets, and room for their results."""

    addresses: Array  # by dataset: where its rows lie
    starts: Array  # by dataset, and one more: its first row among those of all
    cursors: Array  # NEXT_DATASET and NEXT_ENTRY, which all seats share
    summaries: Array  # dataset x SUMMARY
    labels: Array  # one for each row of all
    centroids: Array  # dataset x k x d
    clusters: Array  # dataset x 2 x k: the weights, then the costs
    entries: Array  # any number x ENTRY: those of the logs


class SeedingSeat(NamedTuple):
    cut: Array
    trial: Trial
    stock: Stock
    uniforms: Array  # the seed's random stream
    plan: Array


class LloydSeat(NamedTuple):
    cut: Array
    centroids: Array  # k x d
    aimed: Array  # k x d: those of the latest pass
    labels: Array
    begun: Array
    sums: Sums
    costs: Array
    log: review.Log
    iterating: Array  # a plan
    finishing: Array  # a plan: a pass, and as its last step measuring the clusters


@kernel
def address_of(
    table: Array,  # read
) -> int:
    """Several times as quick as `table.ctypes.data` in Python."""
    return table.ctypes.data


@job
def take_seat(
    block: int,
    worker: int,
    seats: Array,  # read: the address of each seat's `fit_datasets`
) -> int:
    return call(seats[block], 0, 0)


@job
def fit_datasets(
    block: int,
    worker: int,
    datasets: Datasets,  # updated
    rows: Array,  # scratch: the buffer
    seeding: SeedingSeat,  # scratch
    lloyd: LloydSeat,  # scratch
    restarts: int,  # read
) -> int:
    """Fit the datasets that no other seat has taken, for some milliseconds."""
    deadline = now() + _TURN_NANOSECONDS
    while now() < deadline:
        number = add(datasets.cursors, NEXT_DATASET, 1)
        if number >= len(datasets.addresses):
            break
        n = datasets.starts[number + 1] - datasets.starts[number]
        seeding.cut[ROWS] = lloyd.cut[ROWS] = n
        summary = datasets.summaries[number]
        summary[EXTENT] = extent = _copy_in(moved_to(rows, datasets.addresses[number]), n, rows)
        summary[COST] = np.inf
        seeding.trial.state[plus_plus.USED] = 0
        for _ in range(restarts):
            safe = 1 / _SAFE_EXTENT < extent < _SAFE_EXTENT
            if not (safe and _seed(rows, n, seeding) and _iterate(rows, n, seeding.stock.chosen, lloyd)):
                summary[ENTRIES] = 0
                break
            cost = summarise(lloyd.sums, lloyd.costs)[0]
            if cost < summary[COST]:
                summary[COST] = cost
                _copy_out(lloyd, datasets, number)
    return 0


@inlined
def _run_alone(plan: Array, repeats: bool) -> None:
    """Take the steps of a `Plan`'s table. The queue's atomics and its clock would take as long as these jobs."""
    step = 0
    while step < len(plan):
        address, count, first, decides = plan[step]
        answer = 0
        for block in range(first, first + count):
            answer = call(address, block, 0)
        if decides and answer == STOP:
            return
        step += 1 + (answer if decides else 0)
        if repeats and step >= len(plan):
            step -= len(plan)


@inlined
def _copy_in(given: Array, n: int, rows: Array) -> float:
    """Returns the largest magnitude, or NaN if there is one."""
    extent = 0.0
    unordered = 0
    for at in range(n * rows.shape[1]):
        rows.flat[at] = value = given.flat[at]
        extent = max(extent, abs(value))
        unordered += value != value
    return np.nan if unordered else extent


@inlined
def _seed(rows: Array, n: int, seat: SeedingSeat) -> bool:
    """`KMeansPlusPlus.select`. Returns whether it found k rows."""
    state = seat.trial.state
    used = state[plus_plus.USED]
    if used >= len(seat.uniforms):
        return False
    seat.stock.chosen[0] = first = signed(seat.uniforms[used] * n)
    as_centroid(rows, first, seat.trial.centroids, signed(0), seat.trial.ruler)
    fill(state, 0)
    state[plus_plus.COUNT] = state[plus_plus.TAKING] = 1
    state[plus_plus.SUMS] = plus_plus.DUE
    state[plus_plus.USED] = used + 1
    state[plus_plus.GIVEN] = len(seat.uniforms)
    _run_alone(seat.plan, True)
    return bool(state[plus_plus.COUNT] == len(seat.stock.chosen))


@inlined
def _iterate(rows: Array, n: int, chosen: Array, seat: LloydSeat) -> bool:
    """`run_fit` from these rows. Returns whether it came to its end."""
    k, d = seat.centroids.shape
    for cluster in range(k):
        fill(seat.sums.totals[cluster], 0.0)
        for j in range(d):
            seat.centroids[cluster, j] = seat.sums.origins[cluster, j] = rows[chosen[cluster], j]
    fill(seat.sums.traffic, 0.0)
    seat.begun[0] = False
    state = seat.log.state
    state[review.ENTRIES] = state[review.NUMBER] = 0
    state[review.COST] = np.inf
    state[review.BEGAN] = now()
    state[review.TOTAL_WEIGHT] = n
    _run_alone(seat.iterating, True)
    moved, _, _, max_shift, _, _, troubled = seat.log.table[signed(state[review.ENTRIES]) - 1]
    if troubled or state[review.ENTRIES] == len(seat.log.table):
        return False
    _run_alone(seat.finishing[0 if moved or max_shift else -1 :], False)
    _, _, stale, empty = summarise(seat.sums, seat.costs)
    return not (stale or empty)


@inlined
def _copy_out(seat: LloydSeat, datasets: Datasets, number: int) -> None:
    start = datasets.starts[number]
    for row in range(datasets.starts[number + 1] - start):
        datasets.labels[start + row] = seat.labels[row]
    for cluster in range(len(seat.aimed)):
        datasets.clusters[number, 0, cluster] = seat.sums.totals[cluster, WEIGHT]
        datasets.clusters[number, 1, cluster] = seat.costs[cluster]
        for j in range(seat.aimed.shape[1]):
            datasets.centroids[number, cluster, j] = seat.aimed[cluster, j]
    count = signed(seat.log.state[review.ENTRIES])
    first = add(datasets.cursors, NEXT_ENTRY, count)
    fits = first + count <= len(datasets.entries)
    for entry in range(count if fits else 0):
        for at in range(datasets.entries.shape[1]):
            datasets.entries[first + entry, at] = seat.log.table[entry, at]
    summary = datasets.summaries[number]
    summary[FIRST_ENTRY] = first
    summary[ENTRIES] = count if fits else 0
    summary[BEGAN] = seat.log.state[review.BEGAN]

"""Noting each iteration, and deciding whether the next may follow without a word from Python."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kmeans_engine.kernels.compiler.jit import signed
from kmeans_engine.kernels.queue.jobs import GO_ON, STOP, job
from kmeans_engine.kernels.queue.system import now
from kmeans_engine.kernels.update.multisets import EVALUATIONS, MOVED, MOVED_WEIGHT, UNLABELLED, Sums, summarise
from kmeans_engine.runtime.types import Array

MOST_ENTRIES = 320

ENTRIES, TRIGGERS, NUMBER, COST, BEGAN, TOTAL_WEIGHT, STATE = range(7)
"""A log's state: its entries and triggers; the latest iteration's number and cost; when the run began; its weight."""

MOVED_ROWS, MOVING_RATE, NEW_COST, MAX_SHIFT, EVALUATED, CLOCK, TROUBLED, ENTRY = range(8)
"""An entry, for one iteration. TROUBLED is not zero if it left a cluster stale or empty, or a row without a label."""


class Log(NamedTuple):
    """The iterations since Python last looked, and when it wants to look again."""

    table: Array  # MOST_ENTRIES x ENTRY
    triggers: Array  # any number x 6: each row a `Trigger`
    state: Array  # STATE

    @classmethod
    def empty(cls, triggers: int, total_weight: float) -> "Log":
        state = np.zeros(STATE)
        state[TOTAL_WEIGHT] = total_weight
        return cls(np.empty((MOST_ENTRIES, ENTRY)), np.empty((triggers, 6)), state)

    def watch(self, triggers: Sequence[tuple[float, ...]], number: int, cost: float, began: int) -> None:
        """Start afresh, after the iteration with this number and cost."""
        self.triggers[: len(triggers)] = list(map(tuple, triggers))  # numpy is slow to read a named tuple
        self.state[:TOTAL_WEIGHT] = 0, len(triggers), number, cost, began

    def entries(self) -> Array:
        return self.table[: int(self.state[ENTRIES])]


@job
def review(
    block: int,
    worker: int,
    sums: Sums,  # updated: `traffic` is cleared
    costs: Array,  # read: k
    log: Log,  # updated
) -> int:
    """Note the iteration that has just ended. Stop if it is troubled, the log is full, or a trigger goes off."""
    state = log.state
    traffic = sums.traffic
    cost, max_shift, stale, empty = summarise(sums, costs)
    total_shift = 0.0
    for shift in sums.shifts:
        total_shift += shift
    previous_cost = state[COST]
    state[COST] = cost
    state[NUMBER] += 1
    rate = 1.0 if state[NUMBER] == 1 else min(1.0, traffic[MOVED_WEIGHT] / state[TOTAL_WEIGHT])
    clock = float(now())
    troubled = stale + empty + traffic[UNLABELLED]
    entry = traffic[MOVED], rate, cost, max_shift, traffic[EVALUATIONS], clock, troubled
    for at in range(len(entry)):
        log.table[signed(state[ENTRIES]), at] = entry[at]
    state[ENTRIES] += 1
    traffic[MOVED] = traffic[MOVED_WEIGHT] = traffic[EVALUATIONS] = 0
    if troubled or state[ENTRIES] == len(log.table):
        return STOP
    for at in range(signed(state[TRIGGERS])):
        iterations, seconds, most_rate, most_shift, most_total_shift, improvement = log.triggers[at]
        reached = state[NUMBER] >= iterations and (clock - state[BEGAN]) / 1e9 >= seconds
        calm = rate <= most_rate and max_shift <= most_shift and total_shift <= most_total_shift
        if reached and calm and not previous_cost - cost > improvement * previous_cost:
            return STOP
    return GO_ON

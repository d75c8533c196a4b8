"""Scores with 16 coded centroids across the lanes, so that each point can be scored against its own choice of them."""

from typing import Any, NamedTuple

import numpy as np

from kmeans_engine.kernels.assign.codes import Coder, Margins, encode, end_to_end, offsets, slopes
from kmeans_engine.kernels.assign.rescaling import Rescaling
from kmeans_engine.kernels.assign.screen import INFINITY
from kmeans_engine.kernels.compiler.jit import inlined, unsigned
from kmeans_engine.kernels.simd.dots import STRIP, dot_chosen
from kmeans_engine.kernels.simd.fetching import Fetching, next_fetches
from kmeans_engine.kernels.simd.lanes import fma, splat, to_float32
from kmeans_engine.kernels.simd.memory import aligned, load, shaped, store
from kmeans_engine.kernels.simd.vector import LANES, padded
from kmeans_engine.runtime.types import Array


class Panels(NamedTuple):
    """Coded centroids, 16 to a panel, padded with infinitely distant ones."""

    ids: Array  # k: the cluster at each position
    codes: Array  # panel x pair of columns x lane
    norms: Array  # by position
    offsets: Array  # by position
    margins: Margins

    @classmethod
    def empty(cls, ids: Array, d: int) -> "Panels":
        size = padded(len(ids))
        codes = aligned(size // LANES, (d + 1) // 2, LANES, dtype=np.int32)
        return cls(ids, codes, np.zeros(size, np.float32), np.full(size, INFINITY), Margins.of(d))


class Slots(NamedTuple):
    """A thread's scratch for the points that are scored together, each in a *slot*."""

    coder: Coder
    codes: Array  # slot x pair of columns
    norms: Array  # by slot
    slopes: Array  # by slot
    offsets: Array  # by slot
    scores: Array  # slot x position
    chosen: Array  # the slots to score next
    fetching: Fetching

    @classmethod
    def pattern(cls, count: int, d: int, panels: Panels) -> "Slots":
        """`count` is a multiple of 16."""
        return cls(
            Coder.pattern(d),
            shaped(count, padded(d) // 2, dtype=np.int32),
            shaped(count),
            shaped(count),
            shaped(count),
            shaped(count, len(panels.norms) + LANES),  # rows 2^n apart would share cache sets
            shaped(count + 2 * LANES, dtype=np.uint32),
            Fetching.pattern(count, d),
        )


@inlined
def fill_slots(
    points: Any, rows: Array, first: int, size: int, rescaling: Rescaling, panels: Panels, slots: Slots
) -> None:
    """Code `rows[first : first + size]` into the slots."""
    for slot in range(0, size, LANES):
        end_to_end(slot, slots.codes, slots.coder)
        encode(points, rows, first + slot, min(LANES, size - slot), rescaling, slots.coder, slots.codes)
        norms = load(slots.coder.norms, 0)
        store(slots.norms, slot, norms)
        store(slots.slopes, slot, slopes(norms))
        store(slots.offsets, slot, offsets(norms, panels.margins))


@inlined
def fill_panel(centroids: Array, panel: int, rescaling: Rescaling, panels: Panels, slots: Slots) -> None:
    """Code the centroids of one panel, in the order of `panels.ids`."""
    first = panel * LANES
    size = min(LANES, len(panels.ids) - first)
    fill_slots(centroids, panels.ids, first, size, rescaling, panels, slots)
    for slot in range(size):
        panels.norms[first + slot] = slots.norms[slot]
        panels.offsets[first + slot] = slots.offsets[slot]
        for pair in range(panels.codes.shape[1]):
            panels.codes[panel, pair, slot] = slots.codes[slot, pair]


@inlined
def score(slots: Slots, count: int, panels: Panels, start: int, stop: int) -> None:
    """Fill `slots.scores` for the first `count` chosen slots and the panels from `start` to `stop`."""
    store(slots.chosen, count, splat(slots.chosen[count - 1]))
    pairs = panels.codes.shape[1]
    cached = 1 + 256 // pairs  # about 16 KB of panels
    for begin in range(start, stop, cached):
        for first in range(0, count, STRIP):
            for panel in range(begin, min(begin + cached, stop)):
                ahead = next_fetches(slots.fetching, pairs)
                dots = dot_chosen(panels.codes, panel, panels.margins.doubt, ahead, slots.codes, slots.chosen, first)
                norms = load(panels.norms, panel * LANES)
                own = load(panels.offsets, panel * LANES)
                for at in range(STRIP):
                    slot = slots.chosen[unsigned(first + at)]
                    products = to_float32(dots[at]) * splat(slots.slopes[slot])
                    scores = fma(products, norms, own + splat(slots.offsets[slot]))
                    store(slots.scores, slot * slots.scores.shape[1] + panel * LANES, scores)

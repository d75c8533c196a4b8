"""Scores with 16 coded centroids across the lanes, so that each point can be scored against its own choice of them."""

from typing import NamedTuple

import numpy as np

from kmeans_engine.kernels.assign.codes import (
    FACTOR,
    OFFSET,
    TERMS,
    Coder,
    Coding,
    as_centroid,
    encode,
    end_to_end,
    note_centroids,
    scores,
    three_terms,
    three_terms_of,
)
from kmeans_engine.kernels.assign.rescaling import Rescaling
from kmeans_engine.kernels.assign.screen import INFINITY, ZERO
from kmeans_engine.kernels.compiler.jit import inlined, signed, unsigned
from kmeans_engine.kernels.simd.dots import STRIP, dot_chosen
from kmeans_engine.kernels.simd.fetching import Fetching, next_fetches
from kmeans_engine.kernels.simd.memory import aligned, shaped, store
from kmeans_engine.kernels.simd.vector import LANES, padded
from kmeans_engine.runtime.types import Array


class Panels(NamedTuple):
    """Coded centroids, 16 to a panel, padded with infinitely distant ones."""

    ids: Array  # k: the cluster at each position
    codes: Array  # panel x width x lane
    terms: Array  # TERMS x position
    coding: Coding

    @classmethod
    def empty(cls, ids: Array, coding: Coding) -> "Panels":
        size = padded(len(ids))
        return cls(ids, aligned(size // LANES, coding.width, LANES, dtype=np.int32), aligned(TERMS, size), coding)


class Slots(NamedTuple):
    """A thread's scratch for the points that are scored together, each in a *slot*."""

    coder: Coder
    codes: Array  # slot x width, padded
    terms: Array  # TERMS x slot
    scores: Array  # slot x position
    chosen: Array  # the slots to score next
    rows: Array  # the row in each of those
    fetching: Fetching

    @classmethod
    def pattern(cls, count: int, d: int, panels: Panels) -> "Slots":
        """`count` is a multiple of 16."""
        return cls(
            Coder.pattern(d),
            shaped(count, padded(panels.coding.width, 8), dtype=np.int32),
            shaped(TERMS, count),
            shaped(count, panels.terms.shape[1] + LANES),  # rows 2^n apart would share cache sets
            shaped(count + 2 * LANES, dtype=np.uint32),
            shaped(count + 2 * LANES, dtype=np.uint32),
            Fetching.pattern(count, d),
        )


@inlined
def fill_panel(centroids: Array, panel: int, rescaling: Rescaling, panels: Panels, slots: Slots) -> None:
    """Code the centroids of one panel, in the order of `panels.ids`."""
    first = panel * LANES
    size = min(LANES, len(panels.ids) - first)
    end_to_end(signed(0), slots.codes, slots.coder)
    described = encode(centroids, panels.ids, first, size, rescaling, panels.coding, slots.coder, slots.codes)
    note_centroids(panels.terms, first, described, panels.coding)
    for slot in range(size):
        as_centroid(slots.codes[slot], panels.terms, first + slot, panels.coding)
        for j in range(panels.coding.width):
            panels.codes[panel, j, slot] = slots.codes[slot, j]
    for position in range(first + size, first + LANES):
        for term in range(TERMS):
            panels.terms[term, position] = INFINITY if term == OFFSET else ZERO


@inlined
def score(slots: Slots, count: int, codes: Array, places: Array, panels: Panels, start: int, stop: int) -> None:
    """Fill `slots.scores` for the first `count` chosen slots and the panels from `start` to `stop`.

    Their codes are at these `places` of `codes`. Both lists go on for a strip, with slots and places that exist.
    """
    width = panels.coding.width
    cached = 1 + 256 // width  # about 16 KB of panels
    for begin in range(start, stop, cached):
        for first in range(0, count, STRIP):
            for panel in range(begin, min(begin + cached, stop)):
                ahead = next_fetches(slots.fetching, width)
                dots = dot_chosen(panels.codes, panel, panels.coding.bytewise, ahead, codes, places, first)
                centroids = three_terms(panels.terms, FACTOR, panel * LANES)
                for at in range(STRIP):
                    slot = slots.chosen[unsigned(first + at)]
                    found = scores(dots[at], three_terms_of(slots.terms, FACTOR, slot), centroids)
                    store(slots.scores, slot * slots.scores.shape[1] + panel * LANES, found)

"""What one block adds to the statistics of each column. Rows of zero weight are left out."""

import numpy as np

from kmeans_engine.kernels.moments import add_moment, widen_reach
from kmeans_engine.rows.arrays import NO_WEIGHTS, read_only
from kmeans_engine.rows.blocks import Block
from kmeans_engine.runtime.types import Array


def reach_of(block: Block, anchor: Array) -> Array:
    """The largest gap from the anchor."""
    reach = np.zeros(len(anchor))
    widen_reach(read_only(block.rows), read_only(block.given_weights), anchor, reach)
    return reach


def peaks_of(block: Block) -> Array:
    """The largest magnitude, here in the rows of zero weight too."""
    return reach_of(block._replace(given_weights=NO_WEIGHTS), np.zeros(block.stored.shape[1]))


def moment_of(block: Block, total_weight: float, anchor: Array, unit: Array, mean: Array | None = None) -> Array:
    """Its part of the mean gap from the anchor, in these units; or, given that mean, of the variance."""
    sums = np.zeros(len(anchor))
    about = np.empty(0) if mean is None else mean
    add_moment(read_only(block.rows), read_only(block.given_weights), total_weight, anchor, unit, about, sums)
    return sums

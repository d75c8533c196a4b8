"""Drawing rows in proportion to weight x value."""

from kmeans_engine.kernels.assign.screen import WORD_ROWS
from kmeans_engine.kernels.compiler.jit import inlined, kernel, unsigned
from kmeans_engine.runtime.types import Array


@inlined
def word_total(values: Array, weights: Array, word: int) -> float:
    """The sum of weight x value over one word of rows."""
    total = 0.0
    for row in range(unsigned(word * WORD_ROWS), unsigned(min(len(values), word * WORD_ROWS + WORD_ROWS))):
        total += values[row] * weights[row] if len(weights) else values[row]
    return total


@kernel
def accumulate(
    values: Array,  # read: n
    weights: Array,  # read: n, or empty for ones
    totals: Array,  # written: one for each word
) -> float:
    """The running total of weight x value at the end of each word of rows. Returns the last."""
    running = 0.0
    for word in range(len(totals)):
        running += word_total(values, weights, word)
        totals[word] = running
    return running


@kernel
def locate(
    values: Array,  # read: n
    weights: Array,  # read: n, or empty for ones
    totals: Array,  # read: one for each word, from `accumulate`
    shares: Array,  # read: one for each draw, from 0 to 1
    rows: Array,  # written: one for each draw
) -> None:
    """The row at which the running total passes each share of the whole.

    That is never a row that adds nothing, unless the totals are not finite or no longer match the values.
    """
    whole = totals[len(totals) - 1]
    for draw in range(len(shares)):
        target = shares[draw] * whole
        low = 0
        high = len(totals) - 1
        while low < high:
            middle = (low + high) >> 1
            if totals[middle] > target or totals[middle] == whole:
                high = middle
            else:
                low = middle + 1
        rows[draw] = low * WORD_ROWS
        running = totals[low - 1] if low else 0.0
        for row in range(low * WORD_ROWS, min(len(values), low * WORD_ROWS + WORD_ROWS)):
            own = values[row] * weights[row] if len(weights) else values[row]
            if own > 0:
                rows[draw] = row
                running += own
                if running > target:
                    break

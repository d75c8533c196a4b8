"""The ks that stand out, from each one's cost and silhouette.

Clusterings of nearly equal cost can have quite different silhouettes. So a small lead in the silhouette decides
nothing unless the cost bears it out.
"""

import math
from typing import NamedTuple

import numpy as np

from kmeans_engine.runtime.types import Array

_SHARP = 1.5  # at an elbow, the cost falls this many times as fast before as after
_CLOSE_ELBOW = 0.1  # in the logarithm of the merit
_CLOSE_MERIT = 0.03  # likewise
_HANDICAP = 1 / 1500  # without an elbow, this times k squared comes off the silhouette, which grows less sure with k
_CLOSE_SILHOUETTE = 0.02
_MOST_LISTED = 5


class Fitted(NamedTuple):
    """One k. A silhouette of NaN marks one that cannot be chosen, and only shows how the cost goes on."""

    k: int
    cost: float
    silhouette: float


def shortlist(fits: list[Fitted], rows: int, dimension: float, power: int) -> tuple[int, ...]:
    """Ascending, from fits that ascend. A row's cost is its distance to this `power`.

    Noise of this dimension leaves a variance within clusters that falls as k^(-2/dimension). A k's *tightness* is
    that over its own variance, and its *merit* is its tightness times its squared silhouette. Alone, the silhouette
    stops at a few far groups of clusters, and the tightness rewards slicing long ones.
    """
    for fit in fits:  # perfect if most rows have copies, but worthless if each row is a cluster of its own
        if fit.cost == 0 and fit.silhouette > 0.9:
            return (fit.k,)
    ks, costs, silhouettes = np.array(fits).T
    eligible = (silhouettes > 0) & (costs > 0) & (ks < rows)
    if not eligible.any():
        return (next((fit.k for fit in fits if not math.isnan(fit.silhouette)), 1),)
    with np.errstate(divide="ignore", invalid="ignore"):
        tightness = 2 / power * np.log((rows - ks) / costs) - 2 / dimension * np.log(ks)
        merits = np.where(eligible, tightness + 2 * np.log(silhouettes), -np.inf)
        slopes = -np.diff(np.log(costs)) / np.diff(np.log(ks))
        elbows = np.zeros(len(fits), bool)
        elbows[1:-1] = (slopes[:-1] >= _SHARP * slopes[1:]) & (tightness[1:-1] > tightness[2:])
    best = int(merits.argmax())
    behind = merits[best] - merits
    if (elbows & (behind <= _CLOSE_ELBOW)).any():
        close = np.flatnonzero(elbows & (behind <= _CLOSE_ELBOW))
    elif tightness[best] > tightness[-1]:  # a wide bend: from there on, more clusters gain less than in noise
        close = np.flatnonzero(behind <= _CLOSE_MERIT)
    else:
        close = _by_silhouette(ks, np.where(eligible, silhouettes, -np.inf))
    listed = dict.fromkeys([*close.tolist(), max(best, close[0])])
    return tuple(sorted(fits[place].k for place in list(listed)[:_MOST_LISTED]))


def _by_silhouette(ks: Array, silhouettes: Array) -> Array:
    """The place of the best after the handicap, then of its rivals from the best: the next k, and the later peaks."""
    ranked = np.argsort(_HANDICAP * ks**2 - silhouettes, kind="stable")
    first = ranked[0]
    around = np.pad(silhouettes, 1, constant_values=-np.inf)
    listed = (silhouettes >= around[:-2]) & (silhouettes >= around[2:])
    listed[:first] = False
    listed[first : first + 2] = True
    listed &= silhouettes >= silhouettes[first] - _CLOSE_SILHOUETTE
    return np.asarray(ranked[listed[ranked]])

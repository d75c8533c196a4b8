"""Taking the overloads off clusters of whole rows."""

from collections.abc import Iterator

import numpy as np

from kmeans_engine.kernels.size_limits.chains import Attempt, Loading, relieve
from kmeans_engine.kernels.size_limits.pieces import settle
from kmeans_engine.runtime.types import Array
from kmeans_engine.size_limits.placing import Placing
from kmeans_engine.size_limits.quotas import Quotas

_SHALLOW, _DEEP = 48, 1024  # rows of each cluster that a search tries
_MOST_OPENINGS = 32  # rows that are tried one by one as the first of a chain
_SHOVES_A_CLUSTER = 4
_CHAINS_A_ROW = 8
_MOST_SWEEPS = 6
_GOOD_ENOUGH = 1e-3  # of the cost: unused room that is worth less is left alone


class Repair:
    """Ejection chains (`kernels/size_limits/chains.py`) from the labels of `whole`, which it changes."""

    def __init__(self, whole: Placing, quotas: Quotas, mass_prices: Array, row_prices: Array) -> None:
        self._space = whole.space
        self._whole = whole
        self._quotas = quotas
        self._prices = mass_prices, row_prices
        self._mean_mass = quotas.masses.mean()

    def labels(self, least_cost: float) -> Array | None:
        """Labels that keep all the limits, or None if none were found. `least_cost` is that of the fractional ones."""
        for _ in range(_SHOVES_A_CLUSTER * self._space.k):
            loading = self._loading()
            if relieved := self._relieve_all(loading):
                self._fill_rooms(loading, _GOOD_ENOUGH * least_cost)
            settle(self._whole.pieces)
            if relieved:
                return self._whole.labels.copy()
            if not self._shove(int(loading.rooms.argmin())):
                break
        return None

    def _loading(self) -> Loading:
        """Start from the present labels."""
        whole, quotas, k = self._whole, self._quotas, self._space.k
        whole.regroup()
        whole.pieces.masses[: len(quotas.masses)] = quotas.masses
        sizes = np.bincount(whole.labels, minlength=k)
        rooms = quotas.capacities - np.bincount(whole.labels, quotas.masses, k).astype(np.int64)
        return Loading(rooms, sizes - quotas.rows.least, quotas.rows.most - sizes, *self._prices)

    def _relieve_all(self, loading: Loading) -> bool:
        """Take on the largest overload until none is left, or until no chain lessens it."""
        for _ in range(_CHAINS_A_ROW * len(self._quotas.masses)):
            source = int(loading.rooms.argmin())
            overload = -int(loading.rooms[source])
            if overload <= 0 or not any(self._relieve(source, each, loading) for each in self._tries(source, overload)):
                break
        return bool(loading.rooms.min() >= 0)

    def _fill_rooms(self, loading: Loading, negligible: float) -> None:
        """Take chains that lower the cost, mostly by using room in the clusters where it is dear."""
        k = self._space.k
        saving = Attempt(1, _SHALLOW, longest=-negligible / k / 16)
        for _ in range(_MOST_SWEEPS):
            if (loading.rooms * loading.mass_prices).sum() <= negligible:
                return
            if not sum(self._relieve(source, saving, loading) for source in range(k)):
                return

    def _relieve(self, source: int, attempt: Attempt, loading: Loading) -> bool:
        space, whole = self._space, self._whole
        space.pool.check_cancel()
        whole.make_room()
        scratch = space.search, whole.costing.address, space.tiles
        found, evaluations = relieve(source, attempt, loading, whole.pieces, *scratch)
        space.count(evaluations)
        return found

    def _tries(self, source: int, overload: int) -> Iterator[Attempt]:
        """From the quick one that usually works, to slow ones that settle for any relief."""
        relief = int(min(overload, 1 + self._mean_mass // 2))
        yield Attempt(relief, _SHALLOW)
        yield Attempt(1 + relief // 8, _DEEP)
        yield Attempt(1, _DEEP)
        pieces = self._whole.pieces
        count = pieces.used[0]
        held = np.flatnonzero((pieces.labels[:count] == source) & (pieces.masses[:count] > 0))
        for piece in held[:_MOST_OPENINGS].tolist():
            yield Attempt(1, _DEEP, piece)

    def _shove(self, source: int) -> bool:
        """Move a heavy row to where only lighter ones are in its way, and leave those to later chains.

        The row is the first that does not fit when the cluster is filled from its heaviest down.
        """
        quotas, labels, k = self._quotas, self._whole.labels, self._space.k
        masses = quotas.masses
        held = np.flatnonzero(labels == source)
        held = held[np.argsort(-masses[held], kind="stable")]
        row = held[np.searchsorted(masses[held].cumsum(), quotas.capacities[source], "right")]
        rooms = quotas.capacities - np.bincount(labels, masses * (masses >= masses[row]), k)
        sizes = np.bincount(labels, minlength=k)
        may_move = (sizes < quotas.rows.most) & (sizes[source] > quotas.rows.least[source])
        may_swap = np.bincount(labels, masses < masses[row], k) > 0
        rooms[~(may_move | may_swap)] = -1
        target = rooms.argmax()
        if rooms[target] < masses[row]:
            return False
        if not may_move[target]:
            others = np.flatnonzero(labels == target)
            labels[others[masses[others].argmin()]] = source
        labels[row] = target
        return True

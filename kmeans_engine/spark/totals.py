"""What some partitions add to the clusters' sums."""

from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from kmeans_engine.engine.multiset import MergedMultiset, added_totals
from kmeans_engine.kernels.update.sums import HEADER
from kmeans_engine.runtime.types import Array
from kmeans_engine.spark.columns import Tally, as_dense
from kmeans_engine.spark.sizes import AnswerSize


class Totals(NamedTuple):
    """A multiset's totals and traffic. The k x d sums are a sparse matrix where most of them are zero."""

    header: Array
    sums: Any
    traffic: Array

    @staticmethod
    def of(clusters: MergedMultiset) -> "Totals":
        totals = clusters.sums.totals
        header = totals[:, :HEADER].copy()
        sums = totals[:, HEADER:]
        held = np.zeros(sums.shape, np.bool_)
        for cluster in np.flatnonzero(header.any(axis=1)):
            np.not_equal(sums[cluster], 0, out=held[cluster])
        if 2 * np.count_nonzero(held) > held.size:
            return Totals(header, sums.copy(), clusters.sums.traffic)
        places = np.divmod(np.flatnonzero(held), sums.shape[1])
        return Totals(header, csr_array((sums[places], places), sums.shape), clusters.sums.traffic)

    @staticmethod
    def size(k: int, tallies: dict[int, Tally]) -> AnswerSize:
        """A row that moves changes two clusters, and a sparse matrix takes two numbers for each value."""
        largest = max(tallies.values(), key=lambda own: own.stored)
        return AnswerSize(8 * k * HEADER + 32 * largest.stored, 8 * k * (HEADER + largest.columns))

    def joined(self, later: "Totals") -> "Totals":
        return Totals(added_totals(self.header, later.header), self.sums + later.sums, self.traffic + later.traffic)

    @property
    def table(self) -> Array:
        return np.hstack([self.header, as_dense(self.sums)])

"""The results of datasets that were fitted in a seat."""

from dataclasses import fields
from functools import partial
from typing import Any

import numpy as np

from kmeans_engine.convergence.criteria import ConvergenceCriterion
from kmeans_engine.convergence.history import History
from kmeans_engine.convergence.iteration import Iteration
from kmeans_engine.engine.controller import reason_to_stop
from kmeans_engine.engine.lloyd import iterations_of
from kmeans_engine.kernels import small_fits
from kmeans_engine.metrics.euclidean import EUCLIDEAN
from kmeans_engine.points.local import LocalPoints
from kmeans_engine.result import ClusteringResult
from kmeans_engine.rows.arrays import NO_WEIGHTS, read_only
from kmeans_engine.rows.blocks import RowBlocks
from kmeans_engine.rows.kinds import Rows
from kmeans_engine.runtime.forks import cached_property
from kmeans_engine.runtime.types import Array
from kmeans_engine.workers.pool import WorkerPool


class SmallResult(ClusteringResult):
    """A result whose parts are made when first read, since making them takes longer than a small fit."""

    _datasets: small_fits.Datasets
    _number: int
    _table: Array
    _stop: ConvergenceCriterion

    @classmethod
    def at(
        cls, datasets: small_fits.Datasets, number: int, table: Array, stop: ConvergenceCriterion, seed: int
    ) -> "SmallResult":
        result = object.__new__(cls)
        vars(result).update(_datasets=datasets, _number=number, _table=table, _stop=stop, seed=seed)
        return result

    def __reduce__(self) -> tuple[Any, ...]:
        """Without the other datasets' results."""
        return partial(ClusteringResult, **{part.name: getattr(self, part.name) for part in fields(self)}), ()

    @cached_property
    def centroids(self) -> Array:
        return np.asarray(self._datasets.centroids[self._number])

    @cached_property
    def labels(self) -> Array:
        starts = self._datasets.starts
        return self._datasets.labels[starts[self._number] : starts[self._number + 1]]

    @cached_property
    def cost(self) -> float:
        return self._noted(small_fits.COST)

    @cached_property
    def sizes(self) -> Array:
        return self.cluster_weights.astype(np.int64)

    @cached_property
    def cluster_weights(self) -> Array:
        return np.asarray(self._datasets.clusters[self._number, 0])

    @cached_property
    def cluster_costs(self) -> Array:
        return np.asarray(self._datasets.clusters[self._number, 1])

    @cached_property
    def history(self) -> tuple[Iteration, ...]:
        first = int(self._noted(small_fits.FIRST_ENTRY))
        rows = self._datasets.entries[first : first + int(self._noted(small_fits.ENTRIES))]
        began = self._noted(small_fits.BEGAN)
        return tuple(iterations_of(rows, 0, began, began))

    @cached_property
    def stop_reason(self) -> ConvergenceCriterion:
        reason = reason_to_stop(self._stop, History(self.history))
        assert reason is not None
        return reason

    @cached_property
    def points(self) -> LocalPoints:
        scale = EUCLIDEAN.scale(self._table.shape[1])
        extent = self._noted(small_fits.EXTENT)
        return LocalPoints(RowBlocks(Rows(read_only(self._table)), WorkerPool(), scale, NO_WEIGHTS, extent), EUCLIDEAN)

    def _noted(self, what: int) -> float:
        return float(self._datasets.summaries[self._number, what])

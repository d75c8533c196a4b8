"""The engine's own course of a fit, on Spark's points."""

from typing import Any, NamedTuple

import numpy as np

from kmeans_engine.clustering import KMeansClustering
from kmeans_engine.convergence.criteria import ConvergenceCriterion
from kmeans_engine.convergence.iteration import Iteration
from kmeans_engine.model import KMeansModel
from kmeans_engine.result import model_of
from kmeans_engine.runtime.limits import check_fit


class Fit(NamedTuple):
    """What outlasts the packed points."""

    model: KMeansModel
    cost: float
    history: tuple[Iteration, ...]
    stop_reason: ConvergenceCriterion


class SparkClustering(KMeansClustering):
    """Settings for `SparkPoints`, which have all that the search asks of local ones unless it refines."""

    def fit_packed(self, points: Any) -> Fit:
        check_fit(1, points.dimension, self.k, sparse=points.sparse)  # the driver holds no rows
        points = self._opener.scaled(points)
        found = self.fit_opened(points)
        clusters = found.centroids, found.sizes, found.cluster_costs, found.cluster_weights
        model = model_of(points, *clusters, names=found.names)
        if self.model is not None and self.model.columns is not None:
            model = model.with_columns(self.model.columns)
        return Fit(model, found.cost, found.history, found.stop_reason)

    def _sampled(self, points: Any, rng: np.random.Generator) -> Any:
        return points if self.sample is None else points.sampled(self.sample, rng)

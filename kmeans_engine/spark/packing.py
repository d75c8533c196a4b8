"""What the estimators have in common."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

from pyspark.ml import Estimator
from pyspark.sql import DataFrame

from kmeans_engine.metrics.metric import Metric
from kmeans_engine.spark import assigner as _assigner  # noqa: F401 - registers itself for SparkPoints
from kmeans_engine.spark.columns import check_free, features_of, weights_of
from kmeans_engine.spark.jobs import PackedFrame
from kmeans_engine.spark.model import Fitted
from kmeans_engine.spark.points import SparkPoints
from kmeans_engine.spark.saving import Saved


class PackingEstimator(Estimator[Fitted], Saved):
    """An estimator that packs a DataFrame's features and weights for the length of a fit."""

    _input_kwargs: dict[str, Any]

    def setParams(self, **params: Any) -> Self:
        """Set any parameters, by name."""
        return self._set(**params)

    def setK(self, value: int) -> Self:
        return self._set(k=value)

    def setDistanceMeasure(self, value: str) -> Self:
        return self._set(distanceMeasure=value)

    def setMaxIter(self, value: int) -> Self:
        return self._set(maxIter=value)

    def setSeed(self, value: int) -> Self:
        return self._set(seed=value)

    def setWeightCol(self, value: str) -> Self:
        return self._set(weightCol=value)

    @contextmanager
    def _packed(self, dataset: DataFrame, metric: Metric) -> Iterator[SparkPoints]:
        check_free(dataset, self.getOrDefault("predictionCol"))
        columns = [features_of(dataset, self.getOrDefault("featuresCol")).alias("features")]
        if weights := self._optional("weightCol"):
            columns.append(weights_of(dataset, weights).alias("weight"))
        with PackedFrame(dataset.select(*columns), metric, self._storage_level()) as frame:
            yield SparkPoints(frame, weighted=bool(weights))

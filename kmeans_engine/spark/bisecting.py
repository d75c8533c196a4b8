"""The bisecting estimator and its model."""

from dataclasses import replace
from functools import partial
from typing import Self

import pyarrow as pa
from pyspark import keyword_only
from pyspark.ml.clustering import _BisectingKMeansParams
from pyspark.sql import DataFrame

from kmeans_engine.convergence.criteria import MaxIterations
from kmeans_engine.metrics.names import as_metric
from kmeans_engine.model import KMeansModel as LocalModel
from kmeans_engine.runtime.checks import real_number, whole_number
from kmeans_engine.spark.columns import features_of, read_chunks
from kmeans_engine.spark.model import FittedModel, fitted
from kmeans_engine.spark.packing import PackingEstimator
from kmeans_engine.spark.splitting import SparkBisecting
from kmeans_engine.spark.wire import Batches
from kmeans_engine.spark.worker import hasten
from kmeans_engine.variants.bisecting import DEFAULT_STOP


class BisectingKMeansModel(FittedModel, _BisectingKMeansParams):
    """`pyspark.ml.clustering.BisectingKMeansModel`, on this engine. A row's cluster is that of the nearest centre."""

    def computeCost(self, dataset: DataFrame) -> float:
        """What the rows cost about their centres, without weights."""
        features = dataset.select(features_of(dataset, self.getFeaturesCol()).alias("features"))
        return float(
            sum(cost for (cost,) in features.mapInArrow(partial(_cost, self.localModel), "cost double").collect())
        )


class BisectingKMeans(PackingEstimator[BisectingKMeansModel], _BisectingKMeansParams):
    """`pyspark.ml.clustering.BisectingKMeans`, on this engine. A level ends before `maxIter` once it has settled."""

    _MLLIB_CLASS = "org.apache.spark.ml.clustering.BisectingKMeans"

    @keyword_only
    def __init__(
        self,
        *,
        featuresCol: str = "features",
        predictionCol: str = "prediction",
        maxIter: int = 20,
        seed: int | None = None,
        k: int = 4,
        minDivisibleClusterSize: float = 1.0,
        distanceMeasure: str = "euclidean",
        weightCol: str | None = None,
    ) -> None:
        super().__init__()
        self.setParams(**self._input_kwargs)

    def setMinDivisibleClusterSize(self, value: float) -> Self:
        return self._set(minDivisibleClusterSize=value)

    def _fit(self, dataset: DataFrame) -> BisectingKMeansModel:
        stop = DEFAULT_STOP | MaxIterations(whole_number("maxIter", self.getMaxIter()))
        least = real_number("minDivisibleClusterSize", self.getMinDivisibleClusterSize())
        metric = self._metric()
        settings = SparkBisecting(self.getK(), stop=stop, seed=self._seed(), metric=metric)
        with self._packed(dataset, metric) as points:
            least_rows = least if least >= 1 else least * len(points)
            fit = replace(settings, least_rows=least_rows).fit_packed(points)
        return fitted(BisectingKMeansModel, self, dataset, fit)


def _cost(model: LocalModel, batches: Batches) -> Batches:
    hasten()
    chunks = read_chunks(batches, as_metric(model.metric), model.centroids.shape[1])
    yield pa.record_batch([[sum((model.cost(chunk.rows, workers=1) for chunk in chunks), 0.0)]], names=["cost"])

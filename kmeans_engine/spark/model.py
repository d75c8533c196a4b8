"""The fitted model, and the summary of its fit."""

import base64
import io
import pickle
from collections.abc import Iterator
from typing import Any, Self, TypeVar

import numpy as np
import pandas as pd
from pyspark.ml import Model
from pyspark.ml.param import Params
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.functions import pandas_udf
from pyspark.sql.types import IntegerType

from kmeans_engine.convergence.iteration import Iteration
from kmeans_engine.metrics.names import as_metric
from kmeans_engine.model import KMeansModel as LocalModel
from kmeans_engine.runtime.types import Array
from kmeans_engine.spark import wire
from kmeans_engine.spark.columns import batch_of, check_free, features_of, read_chunks
from kmeans_engine.spark.fit import Fit
from kmeans_engine.spark.params import KMeansParams
from kmeans_engine.spark.saving import Saved, model_bytes, read_data, read_model
from kmeans_engine.spark.worker import hasten

Fitted = TypeVar("Fitted", bound="FittedModel")


class FittedModel(Model, Saved):
    """What the models of all estimators here do.

    Attributes:
        localModel: The `kmeans_engine.KMeansModel`, which predicts, saves and loads without Spark.
    """

    def __init__(self, localModel: LocalModel) -> None:
        super().__init__()
        self.localModel = localModel
        self._summary: KMeansSummary | None = None
        self._setDefault(k=len(localModel.centroids), distanceMeasure=str(localModel.metric))

    def __repr__(self) -> str:
        k, d = self.localModel.centroids.shape
        return (
            f"{type(self).__name__}: uid={self.uid}, k={k}, distanceMeasure={self.localModel.metric}, numFeatures={d}"
        )

    def clusterCenters(self) -> list[Array]:
        return list(self.localModel.centroids.copy())

    @property
    def numFeatures(self) -> int:
        return int(self.localModel.centroids.shape[1])

    @property
    def hasSummary(self) -> bool:
        return self._summary is not None

    @property
    def summary(self) -> "KMeansSummary":
        if self._summary is None:
            raise RuntimeError("Only a model that `fit` returned has a summary; check hasSummary first.")
        return self._summary

    @property
    def history(self) -> tuple[Iteration, ...]:
        return self.summary.history

    def predict(self, value: Any) -> int:
        """The cluster of one vector, or of one sequence of numbers."""
        return int(self.localModel.predict([value.toArray() if hasattr(value, "toArray") else value])[0])

    def _transform(self, dataset: DataFrame) -> DataFrame:
        name = self.getOrDefault("predictionCol")
        check_free(dataset, name)
        features = features_of(dataset, self.getOrDefault("featuresCol"))
        parcel = wire.dumps(self.localModel)

        def predict(parts: Iterator[pd.Series]) -> Iterator[pd.Series]:
            hasten()
            local = pickle.loads(parcel)
            for chunk in read_chunks(map(batch_of, parts), as_metric(local.metric), local.centroids.shape[1]):
                yield pd.Series(local.predict(chunk.rows, workers=1))

        labels = pandas_udf(predict, IntegerType())(features)  # type: ignore[call-overload]  # the stubs lack this form
        attribute = {"type": "nominal", "name": name, "num_vals": len(self.localModel.centroids)}
        return dataset.select("*", labels.alias(name, metadata={"ml_attr": attribute}))

    def _contents(self) -> bytes:
        return model_bytes(self.localModel)

    @classmethod
    def _from_saved(cls, spark: SparkSession, path: str, metadata: dict[str, Any]) -> Self:
        if metadata["class"] == cls._MLLIB_CLASS:
            rows = sorted(read_data(spark, path).select("clusterIdx", "clusterCenter").toLocalIterator())
            metric = (metadata["defaultParamMap"] | metadata["paramMap"])["distanceMeasure"]
            return cls(LocalModel([centre.toArray() for _, centre in rows], metric=metric))
        if "model" in metadata:  # the first format
            return cls(LocalModel.load(io.BytesIO(base64.b64decode(metadata["model"]))))
        return cls(read_model(spark, path))


class KMeansModel(FittedModel, KMeansParams):
    """`pyspark.ml.clustering.KMeansModel`, on this engine. Any `kmeans_engine.KMeansModel` can be made one."""

    _MLLIB_CLASS = "org.apache.spark.ml.clustering.KMeansModel"


class KMeansSummary:
    """MLlib's summary, and two things more.

    Attributes:
        trainingCost: The weighted cost about the returned centres.
        history: A record of each iteration.
        stopReason: The rule that ended the fit.
    """

    def __init__(self, model: FittedModel, dataset: DataFrame, fit: Fit) -> None:
        self._model = model
        self._dataset = dataset
        self.featuresCol = model.getOrDefault("featuresCol")
        self.predictionCol = model.getOrDefault("predictionCol")
        self.clusterSizes: list[int] = np.asarray(model.localModel.sizes).tolist()
        self.k = len(self.clusterSizes)
        self.numIter = len(fit.history)
        self.trainingCost = fit.cost
        self.history = fit.history
        self.stopReason = fit.stop_reason

    @property
    def predictions(self) -> DataFrame:
        return self._model.transform(self._dataset)

    @property
    def cluster(self) -> DataFrame:
        return self.predictions.select(self.predictionCol)


def fitted(kind: type[Fitted], estimator: Params, dataset: DataFrame, fit: Fit) -> Fitted:
    """An estimator's model. Its summary keeps a copy of it, which later setters leave alone."""
    model = estimator._copyValues(kind(fit.model)._resetUid(estimator.uid))
    model._setDefault(k=len(fit.model.centroids), distanceMeasure=str(fit.model.metric))
    model._summary = KMeansSummary(model.copy(), dataset, fit)
    return model

"""The fitted model, and the summary of its fit."""

import base64
import io
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.ml import Model
from pyspark.sql import DataFrame
from pyspark.sql.functions import arrow_udf
from pyspark.sql.types import IntegerType

from kmeans_engine.convergence.iteration import Iteration
from kmeans_engine.engine.fit import Run
from kmeans_engine.metrics.names import as_metric
from kmeans_engine.model import KMeansModel as LocalModel
from kmeans_engine.runtime.types import Array
from kmeans_engine.spark.columns import check_free, features_of, read_chunks
from kmeans_engine.spark.saving import Saved


class KMeansModel(Model, Saved):
    """`pyspark.ml.clustering.KMeansModel`, on this engine. Any `kmeans_engine.KMeansModel` can be made one.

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
        return f"KMeansModel: uid={self.uid}, k={k}, distanceMeasure={self.localModel.metric}, numFeatures={d}"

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
        local = self.localModel
        width = self.numFeatures
        name = self.getPredictionCol()
        check_free(dataset, name)

        def predict(features: Iterator[pa.Array]) -> Iterator[pa.Array]:
            batches = (pa.record_batch({"features": array}) for array in features)
            for chunk in read_chunks(batches, as_metric(local.metric), width):
                yield pa.array(local.predict(chunk.rows, workers=1))

        udf = arrow_udf(predict, IntegerType())  # type: ignore[call-overload]  # the stubs lack the form it advises
        labels = udf(features_of(dataset, self.getFeaturesCol()))
        attribute = {"type": "nominal", "name": name, "num_vals": len(local.centroids)}
        return dataset.select("*", labels.alias(name, metadata={"ml_attr": attribute}))

    def _contents(self) -> dict[str, str]:
        self.localModel.save(file := io.BytesIO())
        return {"model": base64.b64encode(file.getvalue()).decode()}

    @classmethod
    def _from_contents(cls, contents: dict[str, Any]) -> "KMeansModel":
        return cls(LocalModel.load(io.BytesIO(base64.b64decode(contents["model"]))))


class KMeansSummary:
    """MLlib's summary, and two things more.

    Attributes:
        trainingCost: The weighted cost about the returned centres.
        history: A record of each iteration.
        stopReason: The rule that ended the fit, or None if `maxIter` was 0.
    """

    def __init__(self, model: KMeansModel, dataset: DataFrame, run: Run) -> None:
        self._model = model
        self._dataset = dataset
        self.featuresCol = model.getFeaturesCol()
        self.predictionCol = model.getPredictionCol()
        self.clusterSizes: list[int] = np.asarray(model.localModel.sizes).tolist()
        self.k = len(self.clusterSizes)
        self.numIter = len(run.history)
        self.trainingCost = run.cost
        self.history = run.history
        self.stopReason = run.stop_reason

    @property
    def predictions(self) -> DataFrame:
        return self._model.transform(self._dataset)

    @property
    def cluster(self) -> DataFrame:
        return self.predictions.select(self.predictionCol)


def attach_summary(model: KMeansModel, dataset: DataFrame, run: Run) -> None:
    """Give a model the summary of its fit. That keeps a copy of the model, which later setters leave alone."""
    model._summary = KMeansSummary(model.copy(), dataset, run)

"""The estimator."""

from typing import Any, Self

import numpy as np
from pyspark import keyword_only
from pyspark.ml import Estimator
from pyspark.sql import DataFrame

from kmeans_engine.clustering import warn_if_fewer
from kmeans_engine.convergence.criteria import CRITERION, CriterionLike
from kmeans_engine.engine.controller import with_logging
from kmeans_engine.engine.fit import run_fit
from kmeans_engine.engine.policy import POLICY, PolicyLike, initial_centroids
from kmeans_engine.plugins.kinds import Kind
from kmeans_engine.result import model_of
from kmeans_engine.runtime.checks import real_number, whole_number
from kmeans_engine.runtime.limits import check_clusters, check_fit
from kmeans_engine.spark import assigner as _assigner  # noqa: F401 - registers itself for SparkPoints
from kmeans_engine.spark.columns import check_free, features_of, weights_of
from kmeans_engine.spark.jobs import PackedFrame
from kmeans_engine.spark.model import KMeansModel, attach_summary
from kmeans_engine.spark.points import SparkPoints
from kmeans_engine.spark.saving import Saved


class KMeans(Estimator[KMeansModel], Saved):
    """`pyspark.ml.clustering.KMeans`, on this engine. `solver` and `maxBlockSizeInMB` change nothing.

    Beyond MLlib's parameters, `policy` and `stop` take whatever `KMeansClustering` does, plug-ins included.
    """

    _MLLIB_CLASS = "org.apache.spark.ml.clustering.KMeans"
    _input_kwargs: dict[str, Any]

    @keyword_only
    def __init__(
        self,
        *,
        featuresCol: str = "features",
        predictionCol: str = "prediction",
        k: int = 2,
        initMode: str = "k-means||",
        initSteps: int = 2,
        tol: float = 1e-4,
        maxIter: int = 20,
        seed: int | None = None,
        distanceMeasure: str = "euclidean",
        weightCol: str | None = None,
        solver: str = "auto",
        maxBlockSizeInMB: float = 0.0,
        policy: PolicyLike | None = None,
        stop: CriterionLike | None = None,
    ) -> None:
        super().__init__()
        self.setParams(**self._input_kwargs)

    def setParams(self, **params: Any) -> Self:
        """Set any parameters, by name."""
        return self._set(**params)

    def setK(self, value: int) -> Self:
        return self._set(k=value)

    def setInitMode(self, value: str) -> Self:
        return self._set(initMode=value)

    def setInitSteps(self, value: int) -> Self:
        return self._set(initSteps=value)

    def setDistanceMeasure(self, value: str) -> Self:
        return self._set(distanceMeasure=value)

    def setMaxIter(self, value: int) -> Self:
        return self._set(maxIter=value)

    def setSeed(self, value: int) -> Self:
        return self._set(seed=value)

    def setTol(self, value: float) -> Self:
        return self._set(tol=value)

    def setWeightCol(self, value: str) -> Self:
        return self._set(weightCol=value)

    def setSolver(self, value: str) -> Self:
        return self._set(solver=value)

    def setMaxBlockSizeInMB(self, value: float) -> Self:
        return self._set(maxBlockSizeInMB=value)

    def setIntermediateStorageLevel(self, value: str) -> Self:
        return self._set(intermediateStorageLevel=value)

    def setPolicy(self, value: PolicyLike | None) -> Self:
        return self._set(policy=value)

    def setStop(self, value: CriterionLike | None) -> Self:
        return self._set(stop=value)

    def _fit(self, dataset: DataFrame) -> KMeansModel:
        k = whole_number("k", self.getK())
        policy = self._policy()
        stop = self._stop()
        check_clusters(k)
        self._one_of("solver", "auto", "row", "block")
        real_number("maxBlockSizeInMB", self.getMaxBlockSizeInMB())
        check_free(dataset, self.getPredictionCol())
        columns = [features_of(dataset, self.getFeaturesCol()).alias("features")]
        if weights := self._optional("weightCol"):
            columns.append(weights_of(dataset, weights).alias("weight"))
        rng = np.random.default_rng((self.getSeed() or 0) % 2**64)  # MLlib's seeds may be negative

        with PackedFrame(dataset.select(*columns), self._metric(), self._storage_level()) as frame:
            points = SparkPoints(frame, weighted=bool(weights))
            check_fit(1, points.dimension, k, sparse=points.sparse)  # the driver holds no rows
            run = run_fit(points, initial_centroids(policy, k, points, rng), stop, on_iteration=with_logging(None))
            local = model_of(points, run.centroids, run.sizes, run.cluster_costs, run.cluster_weights)

        warn_if_fewer(len(run.centroids), k, stacklevel=3)
        model = self._copyValues(KMeansModel(local)._resetUid(self.uid))
        attach_summary(model, dataset, run)
        return model

    def _contents(self) -> bytes:
        """Nothing but the parameters, of which a plug-in must have a text form that reads back."""
        for name, kind in (("policy", POLICY), ("stop", CRITERION)):
            if (given := self._optional(name)) is not None and not _reads_back(kind, kind.convert(name, given)):
                raise ValueError(
                    f"{name}={given!r} could not be loaded again; register it as a plug-in, or save only the model."
                )
        return b""


def _reads_back(kind: Kind[Any], plugin: object) -> bool:
    try:
        return type(kind.convert("text", str(plugin))) is type(plugin)
    except (TypeError, ValueError):
        return False

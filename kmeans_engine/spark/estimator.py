"""The estimator."""

from typing import Any, Self

from pyspark import keyword_only
from pyspark.ml.param import Param, Params
from pyspark.sql import DataFrame, SparkSession

from kmeans_engine.clustering import warn_if_fewer
from kmeans_engine.convergence.criteria import CRITERION, CriterionLike
from kmeans_engine.engine.policy import POLICY, PolicyLike
from kmeans_engine.metrics.names import as_metric
from kmeans_engine.model import KMeansModel as LocalModel
from kmeans_engine.plugins.kinds import Kind
from kmeans_engine.runtime.checks import real_number
from kmeans_engine.spark.fit import SparkClustering
from kmeans_engine.spark.model import FittedModel, KMeansModel, fitted
from kmeans_engine.spark.packing import PackingEstimator
from kmeans_engine.spark.params import KMeansParams
from kmeans_engine.spark.saving import model_bytes, read_model


class KMeans(PackingEstimator[KMeansModel], KMeansParams):
    """`pyspark.ml.clustering.KMeans`, on this engine. `solver` and `maxBlockSizeInMB` change nothing.

    Beyond MLlib's parameters, `policy`, `stop`, `restarts`, `sample` and `standardize` take whatever
    `KMeansClustering` does, plug-ins included. With an `initialModel`, a fit goes on as after its `from_model`.
    """

    initialModel: Param[Any] = Param(
        Params._dummy(), "initialModel", "A model to go on from, whose ids, metric and scaling are kept."
    )

    _MLLIB_CLASS = "org.apache.spark.ml.clustering.KMeans"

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
        restarts: int = 1,
        sample: int | None = None,
        standardize: bool = False,
        initialModel: FittedModel | LocalModel | None = None,
    ) -> None:
        super().__init__()
        self.setParams(**self._input_kwargs)

    def setInitMode(self, value: str) -> Self:
        return self._set(initMode=value)

    def setInitSteps(self, value: int) -> Self:
        return self._set(initSteps=value)

    def setTol(self, value: float) -> Self:
        return self._set(tol=value)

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

    def setRestarts(self, value: int) -> Self:
        return self._set(restarts=value)

    def setSample(self, value: int | None) -> Self:
        return self._set(sample=value)

    def setStandardize(self, value: bool) -> Self:
        return self._set(standardize=value)

    def setInitialModel(self, value: FittedModel | LocalModel | None) -> Self:
        return self._set(initialModel=value)

    def getInitialModel(self) -> Any:
        return self._optional("initialModel")

    def _fit(self, dataset: DataFrame) -> KMeansModel:
        settings = self._settings()
        self._one_of("solver", "auto", "row", "block")
        real_number("maxBlockSizeInMB", self.getMaxBlockSizeInMB())
        with self._packed(dataset, as_metric(settings.metric)) as points:
            fit = settings.fit_packed(points)
        warn_if_fewer(len(fit.model.centroids), settings.k, stacklevel=3)
        return fitted(KMeansModel, self, dataset, fit)

    def _settings(self) -> SparkClustering:
        """Beside an initial model, which decides them, some parameters count only if they were set."""
        settings: dict[str, Any] = {
            "seed": self._seed(),
            "restarts": self.getRestarts(),
            "sample": self.getSample(),
        }
        decided = {
            "k": ("k", self.getK()),
            "policy": ("policy", self._policy()),
            "distanceMeasure": ("metric", self._metric()),
            "standardize": ("standardize", self.getStandardize()),
        }
        start = self._start()
        settings.update(pair for name, pair in decided.items() if start is None or self._is_given(name))
        settings["stop"] = self._stop(as_metric(settings["metric"] if start is None else start.metric))
        return SparkClustering(**settings) if start is None else SparkClustering.from_model(start, **settings)

    def _is_given(self, name: str) -> bool:
        return self.isSet(name) and self.getOrDefault(name) is not None

    def _start(self) -> LocalModel | None:
        given = self.getInitialModel()
        start = given.localModel if isinstance(given, FittedModel) else given
        if not isinstance(start, LocalModel | None):
            raise TypeError(f"initialModel={given!r} is not a model of this engine; pass what KMeansModel.load gives.")
        if start is not None and (start.encoding is not None or not as_metric(start.metric).has_means):
            raise ValueError(
                f"initialModel={given!r} has a preparation, or centres that no sums give; "
                "refit it with KMeansClustering.from_model."
            )
        return start

    def _contents(self) -> bytes:
        """Any initial model. A plug-in among the parameters must have a text form that reads back."""
        for name, kind in (("policy", POLICY), ("stop", CRITERION)):
            if (given := self._optional(name)) is not None and not _reads_back(kind, kind.convert(name, given)):
                raise ValueError(
                    f"{name}={given!r} could not be loaded again; register it as a plug-in, or save only the model."
                )
        return b"" if (start := self._start()) is None else model_bytes(start)

    def _texts(self) -> dict[str, Any]:
        texts = super()._texts()
        return texts if self.getInitialModel() is None else texts | {"initialModel": "data"}

    @classmethod
    def _from_saved(cls, spark: SparkSession, path: str, metadata: dict[str, Any]) -> Self:
        if metadata["paramMap"].get("initialModel"):
            metadata["paramMap"]["initialModel"] = read_model(spark, path)
        return cls()


def _reads_back(kind: Kind[Any], plugin: object) -> bool:
    try:
        return type(kind.convert("text", str(plugin))) is type(plugin)
    except (TypeError, ValueError):
        return False

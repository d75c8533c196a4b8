"""MLlib's parameters, and the engine's settings that they stand for."""

import math
import operator
from functools import reduce
from typing import Any, Self

from pyspark import StorageLevel
from pyspark.ml.clustering import _KMeansParams
from pyspark.ml.param import Param, Params

from kmeans_engine.convergence.criteria import CRITERION, CentroidShift, ConvergenceCriterion, MaxIterations
from kmeans_engine.engine.policy import SelectInitialCentroidsPolicy, as_policy
from kmeans_engine.metrics.metric import Metric
from kmeans_engine.metrics.names import METRICS
from kmeans_engine.policies.parallel import KMeansParallel
from kmeans_engine.policies.random_points import RandomPoints
from kmeans_engine.runtime.checks import real_number, whole_number

_LEVELS = tuple(name for name in vars(StorageLevel) if name.isupper() and name != "NONE")


class SharedParams(Params):
    """What all estimators and models here have in common. It goes before one of MLlib's classes of parameters."""

    def __init__(self) -> None:
        super().__init__()
        self._setDefault(seed=0)

    def setFeaturesCol(self, value: str) -> Self:
        return self._set(featuresCol=value)

    def setPredictionCol(self, value: str) -> Self:
        return self._set(predictionCol=value)

    def _seed(self) -> int:
        return int(self.getOrDefault("seed") or 0) % 2**64  # MLlib's seeds may be negative

    def _metric(self) -> Metric:
        metric = METRICS[self._one_of("distanceMeasure", *METRICS)]
        if not metric.has_means:
            raise ValueError(
                f"distanceMeasure='{metric}' needs medians, which partitions cannot add up as they do sums; "
                "fit a sample with KMeansClustering, and pass its model to kmeans_engine.spark.KMeansModel."
            )
        return metric

    def _storage_level(self) -> StorageLevel:
        name = "intermediateStorageLevel"  # new in Spark 4.3
        if not self.hasParam(name):
            return StorageLevel.MEMORY_AND_DISK
        level: StorageLevel = getattr(StorageLevel, self._one_of(name, *_LEVELS))
        return level

    def _optional(self, name: str) -> Any:
        return self.getOrDefault(name) if self.isDefined(name) else None

    def _one_of(self, name: str, *choices: str) -> str:
        if (given := self.getOrDefault(name)) not in choices:
            raise ValueError(f"{name}={given!r} is not known; pass one of {', '.join(map(repr, choices))}.")
        return str(given)


class KMeansParams(SharedParams, _KMeansParams):
    """Those of the installed MLlib, with its defaults but for the seed, and some more."""

    policy: Param[Any] = Param(
        Params._dummy(), "policy", "Picks the first centroids, in place of initMode: a policy, a function or text."
    )
    stop: Param[Any] = Param(
        Params._dummy(),
        "stop",
        "Says when to stop, in place of the default maxIter and tol: a rule, a function or text.",
    )
    restarts: Param[Any] = Param(Params._dummy(), "restarts", "How many starts to try. The lowest cost wins.")
    sample: Param[Any] = Param(
        Params._dummy(), "sample", "Fit on this many drawn rows, on the driver, and then assign all rows."
    )
    standardize: Param[Any] = Param(Params._dummy(), "standardize", "Cluster as if each column had unit variance.")

    def getRestarts(self) -> Any:
        return self.getOrDefault("restarts") if self.isDefined("restarts") else 1

    def getSample(self) -> Any:
        return self._optional("sample")

    def getStandardize(self) -> Any:
        return self.getOrDefault("standardize") if self.isDefined("standardize") else False

    def getPolicy(self) -> Any:
        return self._optional("policy")

    def getStop(self) -> Any:
        return self._optional("stop")

    def _policy(self) -> SelectInitialCentroidsPolicy:
        if self.getPolicy() is not None:
            return as_policy(self.getPolicy())
        if self._one_of("initMode", "k-means||", "random") == "random":
            return RandomPoints()
        return KMeansParallel(whole_number("initSteps", self.getInitSteps()))

    def _stop(self, metric: Metric) -> ConvergenceCriterion:
        """Beside a `stop`, maxIter and tol count only if they were set."""
        tol = real_number("tol", self.getTol())
        rules = {
            # Under the cosine metric, MLlib's tol bounds one minus the cosine: the square of the engine's shift.
            "tol": CentroidShift(math.sqrt(tol) if metric.spherical else tol),
            "maxIter": MaxIterations(whole_number("maxIter", self.getMaxIter(), least=0)),
        }
        if self.getStop() is None:
            return reduce(operator.or_, rules.values())
        given = (rule for name, rule in rules.items() if self.isSet(name))
        return reduce(operator.or_, given, CRITERION.convert("stop", self.getStop()))

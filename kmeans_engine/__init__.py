"""Exact, reproducible, multithreaded k-means."""

from typing import TYPE_CHECKING, Any

from kmeans_engine.runtime.forks import import_module

if TYPE_CHECKING:
    from kmeans_engine.clustering import FewerClustersWarning as FewerClustersWarning
    from kmeans_engine.clustering import KMeansClustering as KMeansClustering
    from kmeans_engine.convergence.criteria import CentroidShift as CentroidShift
    from kmeans_engine.convergence.criteria import ConvergenceCriterion as ConvergenceCriterion
    from kmeans_engine.convergence.criteria import CostImprovement as CostImprovement
    from kmeans_engine.convergence.criteria import MaxIterations as MaxIterations
    from kmeans_engine.convergence.criteria import MovingPointRate as MovingPointRate
    from kmeans_engine.convergence.criteria import Patience as Patience
    from kmeans_engine.convergence.criteria import TimeLimit as TimeLimit
    from kmeans_engine.convergence.criteria import UnchangedCentroids as UnchangedCentroids
    from kmeans_engine.convergence.criteria import as_criterion as as_criterion
    from kmeans_engine.convergence.history import History as History
    from kmeans_engine.convergence.iteration import Iteration as Iteration
    from kmeans_engine.engine.calculator import CentroidCalculator as CentroidCalculator
    from kmeans_engine.engine.centroid import Centroid as Centroid
    from kmeans_engine.engine.fit import run_fit as run_fit
    from kmeans_engine.engine.policy import SelectInitialCentroidsPolicy as SelectInitialCentroidsPolicy
    from kmeans_engine.engine.policy import as_policy as as_policy
    from kmeans_engine.evaluation.choosing import KChoice as KChoice
    from kmeans_engine.evaluation.choosing import KRecord as KRecord
    from kmeans_engine.evaluation.choosing import NoClearClustersWarning as NoClearClustersWarning
    from kmeans_engine.evaluation.choosing import choose_k as choose_k
    from kmeans_engine.evaluation.comparisons.criteria import compare_criteria as compare_criteria
    from kmeans_engine.evaluation.comparisons.policies import compare_policies as compare_policies
    from kmeans_engine.evaluation.comparisons.records import Comparison as Comparison
    from kmeans_engine.evaluation.comparisons.records import CriterionRecord as CriterionRecord
    from kmeans_engine.evaluation.comparisons.records import PolicyRecord as PolicyRecord
    from kmeans_engine.evaluation.comparisons.study import run_study as run_study
    from kmeans_engine.evaluation.scores import calinski_harabasz_score as calinski_harabasz_score
    from kmeans_engine.evaluation.scores import davies_bouldin_score as davies_bouldin_score
    from kmeans_engine.evaluation.scores import silhouette_score as silhouette_score
    from kmeans_engine.evaluation.scores import squared_silhouette_score as squared_silhouette_score
    from kmeans_engine.evaluation.stability import stability as stability
    from kmeans_engine.metrics.metric import Metric as Metric
    from kmeans_engine.model import KMeansModel as KMeansModel
    from kmeans_engine.monitoring.drift import Drift as Drift
    from kmeans_engine.points.point_set import PointSet as PointSet
    from kmeans_engine.policies.given import GivenCentroids as GivenCentroids
    from kmeans_engine.policies.hierarchical import Hierarchical as Hierarchical
    from kmeans_engine.policies.optimal import Optimal as Optimal
    from kmeans_engine.policies.parallel import KMeansParallel as KMeansParallel
    from kmeans_engine.policies.plus_plus import KMeansPlusPlus as KMeansPlusPlus
    from kmeans_engine.policies.random_points import RandomPoints as RandomPoints
    from kmeans_engine.preparation.settings import Preparation as Preparation
    from kmeans_engine.refinement.breathing import Breathing as Breathing
    from kmeans_engine.result import ClusteringResult as ClusteringResult
    from kmeans_engine.size_limits.limits import SizeLimits as SizeLimits
    from kmeans_engine.variants.bisecting import BisectingKMeansClustering as BisectingKMeansClustering
    from kmeans_engine.variants.bisecting import BisectingResult as BisectingResult
    from kmeans_engine.variants.bisecting import SplitOrder as SplitOrder
    from kmeans_engine.variants.bisecting import SplitTree as SplitTree
    from kmeans_engine.variants.streaming.stream import StreamingKMeans as StreamingKMeans
    from kmeans_engine.warm import warm_up as warm_up
    from kmeans_engine.workers.pool import FitCancelled as FitCancelled

__version__ = "0.2.0"

# Names load on first use, so that the command line's `--help` need not wait for numba.
_MODULES = {
    "BisectingKMeansClustering": "variants.bisecting",
    "BisectingResult": "variants.bisecting",
    "Breathing": "refinement.breathing",
    "Centroid": "engine.centroid",
    "CentroidCalculator": "engine.calculator",
    "CentroidShift": "convergence.criteria",
    "ClusteringResult": "result",
    "Comparison": "evaluation.comparisons.records",
    "ConvergenceCriterion": "convergence.criteria",
    "CostImprovement": "convergence.criteria",
    "CriterionRecord": "evaluation.comparisons.records",
    "Drift": "monitoring.drift",
    "FewerClustersWarning": "clustering",
    "FitCancelled": "workers.pool",
    "GivenCentroids": "policies.given",
    "Hierarchical": "policies.hierarchical",
    "History": "convergence.history",
    "Iteration": "convergence.iteration",
    "KChoice": "evaluation.choosing",
    "KMeansClustering": "clustering",
    "KMeansModel": "model",
    "KMeansParallel": "policies.parallel",
    "KMeansPlusPlus": "policies.plus_plus",
    "KRecord": "evaluation.choosing",
    "MaxIterations": "convergence.criteria",
    "Metric": "metrics.metric",
    "MovingPointRate": "convergence.criteria",
    "NoClearClustersWarning": "evaluation.choosing",
    "Optimal": "policies.optimal",
    "Patience": "convergence.criteria",
    "PointSet": "points.point_set",
    "PolicyRecord": "evaluation.comparisons.records",
    "Preparation": "preparation.settings",
    "RandomPoints": "policies.random_points",
    "SelectInitialCentroidsPolicy": "engine.policy",
    "SizeLimits": "size_limits.limits",
    "SplitOrder": "variants.bisecting",
    "SplitTree": "variants.bisecting",
    "StreamingKMeans": "variants.streaming.stream",
    "TimeLimit": "convergence.criteria",
    "UnchangedCentroids": "convergence.criteria",
    "as_criterion": "convergence.criteria",
    "as_policy": "engine.policy",
    "calinski_harabasz_score": "evaluation.scores",
    "choose_k": "evaluation.choosing",
    "compare_criteria": "evaluation.comparisons.criteria",
    "compare_policies": "evaluation.comparisons.policies",
    "davies_bouldin_score": "evaluation.scores",
    "run_fit": "engine.fit",
    "run_study": "evaluation.comparisons.study",
    "silhouette_score": "evaluation.scores",
    "squared_silhouette_score": "evaluation.scores",
    "stability": "evaluation.stability",
    "warm_up": "warm",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})

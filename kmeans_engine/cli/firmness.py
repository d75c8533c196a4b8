"""The stability of a fit's clusters, for `--stability` and `--report`."""

from argparse import Namespace
from dataclasses import replace

from kmeans_engine.cli.effort import with_effort
from kmeans_engine.cli.terminal import progress
from kmeans_engine.clustering import DEFAULT_POLICY, KMeansClustering
from kmeans_engine.policies.given import GivenCentroids
from kmeans_engine.result import ClusteringResult
from kmeans_engine.runtime.types import Array
from kmeans_engine.tables.dataset import Dataset

_RESAMPLES = 50
_FEWEST_RESAMPLES = 10
_MOST_RESAMPLED_VALUES = 20_000_000


def overlaps_of(
    result: ClusteringResult, clustering: KMeansClustering, arguments: Namespace, data: Dataset
) -> Array | None:
    """Each cluster's stability, if it is wanted. A report of a large file takes fewer resamples unless asked."""
    if arguments.stability is False or not (arguments.stability or arguments.report):
        return None
    from kmeans_engine.evaluation.stability import stability  # slow to import

    if isinstance(clustering.policy, GivenCentroids):  # refits from the same start would flatter the clusters
        clustering = replace(clustering, model=None, policy=DEFAULT_POLICY)
    clustering = with_effort(clustering, arguments, data, tell=lambda note: None)
    affordable = _MOST_RESAMPLED_VALUES // (data.rows * result.points.dimension)
    resamples = _RESAMPLES if arguments.stability else max(_FEWEST_RESAMPLES, min(_RESAMPLES, affordable))
    with progress("Resampling") as show:
        return stability(clustering, result, resamples, on_resample=lambda done: show(f"{done} of {resamples}"))

"""The names by which settings and files know the metrics."""

from kmeans_engine.metrics.cosine import Cosine
from kmeans_engine.metrics.euclidean import EUCLIDEAN
from kmeans_engine.metrics.metric import Metric

METRICS = {metric.name: metric for metric in (EUCLIDEAN, Cosine())}


def as_metric(metric: object) -> Metric:
    """The metric that a name stands for."""
    if isinstance(metric, str) and metric in METRICS:
        return METRICS[metric]
    if isinstance(metric, Metric) and metric in METRICS.values():
        return metric
    names = " or ".join(f'"{name}"' for name in METRICS)
    raise ValueError(f"metric={metric!r} is not known; pass {names}.")

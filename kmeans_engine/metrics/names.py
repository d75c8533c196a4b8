"""The names by which settings and files know the metrics."""

from kmeans_engine.metrics.cosine import Cosine
from kmeans_engine.metrics.euclidean import EUCLIDEAN
from kmeans_engine.metrics.haversine import Haversine
from kmeans_engine.metrics.manhattan import Manhattan
from kmeans_engine.metrics.metric import METRIC, BuiltIn, Metric
from kmeans_engine.plugins.registry import METRIC_NAMES

METRICS: dict[str, Metric] = {metric.name: metric for metric in (EUCLIDEAN, Cosine(), Manhattan(), Haversine())}
"""The built-in ones."""

MetricLike = Metric | str

_ENGINE_MEMBERS = [name for name in vars(Metric) if name[0] != "_" and name not in ("costs", "centre", "rooted")]


def as_metric(given: object) -> Metric:
    """The metric that a name or a text form stands for. Text can reach only what the registry knows."""
    if isinstance(given, str) and given in METRICS:
        return METRICS[given]
    if isinstance(given, BuiltIn) and type(given).__module__.startswith(f"{__package__}."):
        return given
    metric = METRIC.convert("metric", given)
    if metric in METRICS.values():
        return metric
    for name in _ENGINE_MEMBERS:
        if name in vars(metric) or getattr(type(metric), name) is not getattr(Metric, name):
            raise TypeError(
                f"{type(metric).__name__} has a `{name}` of its own, but the engine uses that name; "
                "extend Metric itself, and call yours something else."
            )
    return metric


def as_setting(metric: Metric) -> MetricLike:
    """What settings and models hold: the name of a built-in metric, and any other itself."""
    return metric.name if isinstance(metric, BuiltIn) and metric.name in METRICS else metric


def check_named(metric: Metric) -> None:
    """Refuse to save a metric whose text form would not load again as the same."""
    text = str(metric)
    if METRICS.get(text) == metric:
        return
    if text.partition("(")[0] not in METRIC_NAMES:
        raise ValueError(
            f"A file names its metric, but no package registers {text}; "
            f"add it to the entry points of {METRIC_NAMES.group}, or use pickle."
        )
    try:
        same = as_metric(text) == metric
    except (TypeError, ValueError):
        same = False
    if not same:
        raise ValueError(
            f"A file names its metric, but {text} does not read back as the same; "
            "keep each argument, as it was given, in an attribute of the same name."
        )

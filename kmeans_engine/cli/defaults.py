"""How the commands prepare and measure a file's columns, where no option says.

Each default follows from the file's form and names, is said in one line, and gives way to an option.
"""

from argparse import Namespace
from collections.abc import Callable
from typing import Any, NamedTuple

from kmeans_engine.cli.request import fills_gaps, given
from kmeans_engine.cli.terminal import say
from kmeans_engine.clustering import KMeansClustering
from kmeans_engine.metrics.euclidean import EUCLIDEAN
from kmeans_engine.metrics.haversine import Haversine
from kmeans_engine.metrics.metric import Metric
from kmeans_engine.metrics.names import as_metric
from kmeans_engine.preparation.settings import Preparation
from kmeans_engine.tables.dataset import Dataset, refuse_zero_rows
from kmeans_engine.tables.wording import listing

Tell = Callable[[str], object]


class Setup(NamedTuple):
    """A file as the library is to be given it.

    Attributes:
        data: The file's columns, in the order that the metric takes them.
        points: Its rows.
        settings: Arguments of `KMeansClustering`.
    """

    data: Dataset
    points: Any
    settings: dict[str, Any]


def asked_settings(arguments: Namespace) -> dict[str, Any]:
    """The settings that options gave. Those that do not go together are refused here, with no file read."""
    settings = given(arguments, "policy", "stop", "restarts", "seed", "metric", "standardize", "workers")
    if arguments.log and _metric_in(settings) == Haversine():
        raise ValueError("--log and --metric haversine do not go together, since it takes degrees; leave one out.")
    prepare = _preparation(arguments, lambda entries: [name.strip() for entry in entries for name in entry.split(",")])
    KMeansClustering(1, **settings, prepare=prepare)
    return settings


def set_up(arguments: Namespace, data: Dataset, tell: Tell = say) -> Setup:
    settings = asked_settings(arguments)
    if places := data.as_places():
        if "metric" not in settings and not (arguments.standardize or arguments.log):
            settings["metric"] = Haversine.name
            tell("Distances are great-circle km, between latitudes and longitudes (--metric euclidean to undo).")
        if _metric_in(settings) == Haversine():
            data = places
    metric = _metric_in(settings)
    if metric == Haversine() and len(data.names) != 2:
        raise ValueError("--metric haversine takes a latitude and a longitude; name those two with --columns.")
    prepare = _preparation(arguments, data.find)
    if prepare is not None:
        settings["prepare"] = prepare
        tell_preparation(prepare, tell)
    if "standardize" not in settings and metric.scalable:
        settings["standardize"] = _standardizes(data, prepare, tell)
    if metric.spherical:
        refuse_zero_rows(data)
    return Setup(data, data.points if prepare is None else data.frame(), settings)


def tell_preparation(prepare: Preparation, tell: Tell) -> None:
    if prepare.categories:
        tell(f"Taken as categories: {listing(prepare.categories)}.")
    if prepare.log:
        tell(f"Taken as logarithms: {listing(prepare.log)}.")
    if prepare.missing != "refuse":
        commonest = ", or a category's commonest value" if prepare.categories else ""
        tell(f"A missing value is taken as its column's {prepare.missing}{commonest}.")


def _metric_in(settings: dict[str, Any]) -> Metric:
    return as_metric(settings.get("metric", EUCLIDEAN))


def _preparation(arguments: Namespace, find: Callable[[list[str]], list[str]]) -> Preparation | None:
    """`find` gives the names that an option's entries stand for."""
    if not (arguments.categories or arguments.log or fills_gaps(arguments)):
        return None
    return Preparation(find(arguments.categories or []), arguments.missing or "refuse", find(arguments.log or []))


def _standardizes(data: Dataset, prepare: Preparation | None, tell: Tell) -> bool:
    """A logarithm has no unit, so taking that of only some columns breaks their family."""
    numbers = len(data.names) - len(data.categories)
    if not numbers:
        return False
    some_logged = prepare is not None and 0 < len(prepare.log) < numbers
    if data.family and not some_logged:
        tell(f"Not standardized, since the columns are {data.family} (--standardize to undo).")
        return False
    tell("Standardized, so that a column's unit does not matter (--no-standardize to undo).")
    return True

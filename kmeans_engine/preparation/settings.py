"""What a user asks to have done to a table's columns."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from kmeans_engine.metrics.euclidean import EUCLIDEAN
from kmeans_engine.metrics.metric import Metric

FILLS = ("refuse", "mean", "median")


@dataclass(frozen=True, init=False)
class Preparation:
    """How a table's columns become coordinates. A fit learns the details from its rows, and its model keeps them.

    Attributes:
        categories: The columns whose values are kinds, not amounts. No other column is taken for one.
        missing: "refuse"; or "mean" or "median" to fill a gap with that of its column, and a category's gap with
            its commonest value.
        log: The columns that are clustered as log(1 + x), mirrored below zero, so that a few large values do not
            decide the clusters.
    """

    categories: tuple[str, ...]
    missing: str
    log: tuple[str, ...]

    def __init__(self, categories: Iterable[str] = (), missing: str = "refuse", log: Iterable[str] = ()) -> None:
        vars(self).update(categories=_names("categories", categories), missing=missing, log=_names("log", log))
        if not isinstance(missing, str) or missing not in FILLS:
            raise ValueError(f'missing={missing!r} is not known; pass "refuse", "mean" or "median".')
        if both := [name for name in self.log if name in self.categories]:
            raise ValueError(f"Column {both[0]!r} is in both categories and log; take it out of one.")

    def check_metric(self, metric: Metric) -> None:
        if metric.embedding is not None and self != Preparation():
            raise ValueError(
                f'prepare and metric="{metric}" do not go together, since a place cannot be changed or filled in '
                "column by column; drop the rows that lack one, and leave prepare out."
            )
        if self.categories and metric != EUCLIDEAN:
            raise ValueError(
                f'categories and metric="{metric}" do not go together, since a centroid must hold the share of each '
                "value; leave the metric at its default, or encode those columns yourself."
            )


def as_preparation(given: Any) -> Preparation | None:
    """From the object, or from a mapping of its arguments."""
    if isinstance(given, Mapping):
        return Preparation(**given)
    if not isinstance(given, Preparation | None):
        raise TypeError(f"prepare={given!r} is not a preparation; pass Preparation(...), a dict of those, or None.")
    return given


def _names(setting: str, given: Any) -> tuple[str, ...]:
    """A lone name will do, or None. A column that has no name goes by its number."""
    if given is None:
        return ()
    names = [given] if isinstance(given, str) or not isinstance(given, Iterable) else list(given)
    if not all(isinstance(name, str) or (hasattr(name, "__index__") and type(name) is not bool) for name in names):
        raise TypeError(f"{setting}={given!r} does not name columns; pass a list of their names.")
    return tuple(dict.fromkeys(map(str, names)))

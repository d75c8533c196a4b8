"""Checking a metric."""

import itertools
from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from kmeans_engine.clustering import KMeansClustering
from kmeans_engine.metrics.metric import METRIC, Metric
from kmeans_engine.metrics.names import MetricLike, as_metric
from kmeans_engine.metrics.plugin import checked_centre, checked_costs
from kmeans_engine.rows.arrays import as_rows
from kmeans_engine.runtime.types import Array
from kmeans_engine.testing.cases import blaming, check_text, require

_MOST_ROWS = 500
_MOST_COLUMNS = 32  # along which a centre is moved
_STEPS = 1.0, 0.3, 0.1, 0.01, 0.001  # as shares of the way to a row
_TOLERANCE = 1e-6  # of a cost, which leaves room for a centre that is found by iterating


def check_metric(metric: MetricLike, *, points: ArrayLike | None = None) -> None:
    """Check that a metric keeps the engine's promises.

    Its costs must be finite, not negative, zero from a row to itself, and the same in any company. No point near a
    centre may cost less than that centre, on weighted and unweighted clusters of many sizes. A fit must give the
    same bits on any number of workers. The rows are skewed and positive; pass `points` for a metric that needs others.
    """
    checked = as_metric(metric)
    rng = np.random.default_rng(0)
    rows = rng.gamma(1.5, size=(_MOST_ROWS, 2)) if points is None else as_rows("points", points)
    rows = np.asarray(rows[rng.permutation(len(rows))[:_MOST_ROWS]], np.float64)
    typical = _check_costs(checked, rows)
    for size, weighted in itertools.product((1, 2, 3, 10, 51, _MOST_ROWS), (False, True)):
        members = rows[rng.permutation(len(rows))[:size]]
        weights = rng.exponential(size=len(members)) ** 2 if weighted else np.ones(len(members))
        _check_centre(checked, members, weights, typical, f"{len(members)} {'weighted ' * weighted}row(s)")
    _check_fits(checked, rows)
    check_text(METRIC, checked)


def _check_costs(metric: Metric, rows: Array) -> float:
    """Returns the mean cost between two rows."""
    some = rows[:7]
    with blaming(metric, "a table of costs"):
        table = checked_costs(metric, rows, some)
        by_row = np.concatenate([checked_costs(metric, row[None], some) for row in some])
        by_centroid = np.concatenate([checked_costs(metric, rows, row[None]) for row in some], axis=1)
    typical = float(table.mean())
    spare = _TOLERANCE * typical
    same = np.allclose(by_row, table[:7], _TOLERANCE, spare) and np.allclose(by_centroid, table, _TOLERANCE, spare)
    require(same, metric, "gives a pair another cost in other company; go by that row and that centroid alone")
    own = table.diagonal().max()
    require(own <= spare, metric, f"makes a row cost {own:.6g} about itself; subtract that, so that it costs nothing")
    return typical


def _check_centre(metric: Metric, rows: Array, weights: Array, typical: float, where: str) -> None:
    with blaming(metric, where):
        centre = checked_centre(metric, rows, weights)
        cost = float(weights @ checked_costs(metric, rows, centre[None])[:, 0])
    limit = cost * (1 - _TOLERANCE) - _TOLERANCE**2 * typical * weights.sum()
    for rival in _rivals(centre, rows):
        try:
            with np.errstate(all="ignore"):
                lower = float(weights @ checked_costs(metric, rows, rival[None])[:, 0])
        except ValueError:  # a blend of valid centroids need not be one
            continue
        require(
            lower >= limit,
            metric,
            f"has a centre that does not minimise its own cost: on {where}, {centre} costs {cost:.8g}, but {rival} "
            f"costs {lower:.8g}; return the point of least weighted cost",
        )


def _rivals(centre: Array, rows: Array) -> Iterator[Array]:
    """Points on the way from the centre to some rows, to their mean, and to the ends of each column's range."""
    goals = [*rows[:20], rows.mean(axis=0)]
    for column, end in itertools.product(range(min(len(centre), _MOST_COLUMNS)), (np.min, np.max)):
        goals.append(np.where(np.arange(len(centre)) == column, end(rows[:, column]), centre))
    return (centre + step * (goal - centre) for goal in goals for step in _STEPS)


def _check_fits(metric: Metric, rows: Array) -> None:
    many = np.tile(rows, (1 + 100_000 // rows.size, 1))
    outcomes = []
    for workers in (1, 1, 4):
        settings = KMeansClustering(min(8, len(many)), stop="max-iterations(5)", workers=workers, metric=metric)
        with blaming(metric, "a fit"), settings.open(many) as prepared:
            result = settings.fit_opened(prepared)
        outcomes.append((result.labels.tobytes(), result.centroids.tobytes()))
    first, again, shared = outcomes
    require(again == first, metric, "gave two answers in a fit; keep no state, and draw no numbers")
    require(shared == first, metric, "depends on the workers; keep no state, since threads share it")

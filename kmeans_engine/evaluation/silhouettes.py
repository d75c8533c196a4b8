"""The usual silhouette, which measures every pair of rows. It needs no means, so any metric has one."""

from collections.abc import Callable

import numpy as np

from kmeans_engine.codebook import Codebook
from kmeans_engine.kernels.silhouette import sum_silhouettes
from kmeans_engine.points.local import LocalPoints
from kmeans_engine.runtime.types import Array

MOST_PAIRWISE_ROWS = 100_000

TABLE_VALUES = 2**18
"""The distances that a worker holds at a time."""

_TRUSTED_SHARE = 1e-5  # of the squared norms: a sparse squared distance below it has lost too many digits


def silhouette(points: LocalPoints, labels: Array) -> float:
    """The labels count from 0, and each has a row of positive weight."""
    n = len(points)
    if n > MOST_PAIRWISE_ROWS:
        raise ValueError(
            f"points has {n:,} rows, but the silhouette measures every pair and takes up to "
            f"{MOST_PAIRWISE_ROWS:,}; pass a sample, or use squared_silhouette_score."
        )
    order = np.argsort(labels, kind="stable")
    weights = points.weights_at(order)
    starts = np.flatnonzero(np.diff(labels[order], prepend=-1))
    totals = np.add.reduceat(weights, starts)
    own = np.empty(n)
    runner_up = np.empty(n)

    def measure(span: slice, table: Array) -> None:
        means = np.add.reduceat(np.multiply(table, weights, out=table), starts, axis=1) / totals
        own[span], runner_up[span] = own_and_runner_up(means, labels[span])

    measure_pairs(points, order, measure)
    return mean_silhouette(points, labels, totals, own, runner_up)


def own_and_runner_up(means: Array, labels: Array) -> tuple[Array, Array]:
    """From each row's mean distance to each cluster, which it spoils: that to its own, and the least of the others."""
    home = np.arange(len(labels)), labels
    own = means[home]
    means[home] = np.inf
    return own, means.min(axis=1)


def mean_silhouette(
    points: LocalPoints, labels: Array, totals: Array, own: Array, runner_up: Array, extras: Array | None = None
) -> float:
    """A row's mean distance to its cluster, itself included, is `own` plus the cluster's extra.

    `runner_up` is its mean distance to the nearest other cluster, and `totals` has the clusters' weights.
    A row that is alone in its cluster scores 0.
    """
    company = totals - unit_weight(points)
    factors = totals / np.where(company > 0, company, np.inf)
    extras = np.zeros(len(totals)) if extras is None else extras
    return sum_silhouettes(labels, points.given_weights, own, runner_up, extras, factors) / points.total_weight


def unit_weight(points: LocalPoints) -> float:
    """The weight that counts as one row."""
    return float(points.given_weights.min(initial=1.0, where=points.given_weights > 0))


def measure_pairs(points: LocalPoints, order: Array, use: Callable[[slice, Array], object]) -> None:
    """Call `use`, on the workers, for each span of the rows with their distances to all rows in this order."""
    n = len(points)
    distances_from = _distances_to(points, order)
    step = max(64, TABLE_VALUES // n)
    spans = [slice(start, min(start + step, n)) for start in range(0, n, step)]
    points.pool.expect(n * n * (1 + points.blocks.stored.width / 4))
    list(points.pool.map(lambda span: use(span, distances_from(np.arange(span.start, span.stop))), spans))


def _distances_to(points: LocalPoints, order: Array) -> Callable[[Array], Array]:
    """A function from the indices of some rows to their distances from all rows, in this order."""
    if not points.sparse:
        everyone = Codebook(points.take(order), points.scale, metric=points.metric)
        return lambda rows: everyone.distances(points.take(rows), workers=1)
    matrix = points.table()
    squares = points.blocks.stored.row_squares()
    transposed = matrix[order].T.tocsr()

    def measure(rows: Array) -> Array:
        both = squares[rows, None] + squares[order]
        table = both - 2 * (matrix[rows] @ transposed).toarray()
        near, others = np.nonzero(table < _TRUSTED_SHARE * both)
        step = 1 + TABLE_VALUES // points.blocks.stored.width
        for start in range(0, len(near), step):
            some = near[start : start + step], others[start : start + step]
            table[some] = (matrix[rows[some[0]]] - matrix[order[some[1]]]).power(2).sum(axis=1)
        return np.asarray(np.sqrt(table))

    return measure

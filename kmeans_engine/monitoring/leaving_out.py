"""Training rows as if they were new: where each would fall, and how far out, had the fit not seen it.

A row pulls its centroid towards itself. In many columns that pull is large beside the spread of the distances, so
quantiles of the training rows' own distances would flag up to half of all new rows.
"""

import numpy as np

from kmeans_engine.metrics.metric import Metric
from kmeans_engine.monitoring.quantiles import Observations, stable_order
from kmeans_engine.monitoring.sample import Fitted, Sample
from kmeans_engine.runtime.types import Array

# Without a row that has this share of its cluster, the row's cost grows by 1 / (1 - share) to such a power.
_MEAN_POWER = 2.0  # exactly, for squared distances about a mean
_MEDIAN_POWER = np.pi / 2  # on average, for absolute differences about the median of normal values


def left_out(sample: Sample, clusters: Fitted, metric: Metric) -> Observations:
    """Each row is left out with its copies, which would otherwise stand in for it."""
    rows = Observations.of(sample.labels, sample.costs, sample.weights)
    firsts, weights = _merged(rows, metric)
    labels = sample.labels[firsts]
    costs = sample.costs[firsts]
    totals = clusters.weights[labels]
    removed = np.minimum(weights, rows.heaviest)
    alone = removed >= (1 - 1e-9) * totals
    shares = np.divide(removed, totals, out=np.zeros(len(totals)), where=~alone)
    if (sphere := metric.embedding or metric).spherical:
        mean_costs = np.divide(clusters.costs[labels], totals, out=np.zeros(len(totals)), where=~alone)
        costs = _without_direction(costs * sphere.curvature, shares, mean_costs * sphere.curvature) / sphere.curvature
    else:
        costs = costs / (1 - shares) ** (_MEAN_POWER if metric.has_means or metric.rooted else _MEDIAN_POWER)
    if sample.rivals is not None:
        rival_ids = np.zeros_like(sample.labels)
        rival_costs = np.full(len(sample.costs), np.inf)
        rival_ids[sample.rivals.rows] = sample.rivals.ids
        rival_costs[sample.rivals.rows] = sample.rivals.costs
        leaves = rival_costs[firsts] < np.where(alone, np.inf, costs)
        labels = np.where(leaves, rival_ids[firsts], labels)
        costs = np.where(leaves, rival_costs[firsts], costs)
    return Observations(labels, metric.to_distances(costs), weights, rows.heaviest)


def _merged(rows: Observations, metric: Metric) -> tuple[Array, Array]:
    """One row of each group of copies, and the group's weight.

    Copies are known by an equal distance from one mean. That says nothing of a cluster's only two rows, nor of rows
    around a median, which whole numbers often leave equally far.
    """
    order = stable_order(rows.distances)
    order = order[stable_order(rows.labels[order])]
    labels = rows.labels[order]
    distances = rows.distances[order]
    same = (labels[1:] == labels[:-1]) & (distances[1:] == distances[:-1])
    copies = same & (np.bincount(labels)[labels[1:]] > 2) & metric.has_means
    starts = np.flatnonzero(np.append(True, ~copies))
    return order[starts], np.add.reduceat(rows.weights[order], starts)


def _without_direction(costs: Array, shares: Array, mean_costs: Array) -> Array:
    """One minus the cosine between a unit row and its cluster's mean, once its share is taken out of that mean."""
    lengths = 1 - mean_costs
    along = lengths * (1 - costs) - shares
    across = lengths * np.sqrt(np.abs(costs * (2 - costs)))
    return np.asarray(2 * np.sin(np.arctan2(across, along) / 2) ** 2)

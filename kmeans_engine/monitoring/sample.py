"""Measuring some of a fit's rows while they are at hand. Every `result.model` pays for this, so it does little."""

import math
from typing import NamedTuple

import numpy as np

from kmeans_engine.points.local import LocalPoints
from kmeans_engine.rows.arrays import NO_WEIGHTS
from kmeans_engine.runtime.types import Array
from kmeans_engine.workers.pool import WorkerPool

ROWS = 20_000
ROWS_A_CLUSTER = 64
"""At most `ROWS`, and this many more for each cluster, are measured."""

_LARGE_CLUSTER = 100
"""A row that is left out of a cluster of more rows than this, or than there are columns, seldom goes to another."""

_GOLDEN = (math.sqrt(5) - 1) / 2


class Fitted(NamedTuple):
    """What a fit knows of each cluster, from all its rows."""

    centroids: Array
    sizes: Array
    costs: Array
    weights: Array


class Rivals(NamedTuple):
    """Some rows of a sample, with the nearest other cluster of each and its cost there."""

    rows: Array
    ids: Array
    costs: Array


class Sample(NamedTuple):
    """Rows of positive weight, without their values: each one's cluster, and its cost there."""

    labels: Array
    costs: Array
    weights: Array  # empty where every row weighs 1
    rivals: Rivals | None


def measured(points: LocalPoints, labels: Array | None, clusters: Fitted) -> Sample | None:
    """None if the rows are no longer those that were fitted. With no `labels`, each row takes its nearest centroid."""
    centroids = np.array(clusters.centroids)  # writable, as the kernels were compiled for
    measurer = points.metric.measurer(centroids, points.scale)
    chosen = _drawn(points, ROWS + ROWS_A_CLUSTER * len(centroids))
    own_labels = labels is not None
    with WorkerPool(points.pool.workers) as pool:
        rows = points.blocks.but(pool=pool)
        if chosen is not None:
            rows = rows.subset(chosen, rows.weights[chosen] if points.weighted else NO_WEIGHTS)
            labels = None if labels is None else labels[chosen]
        labels = measurer.labels(rows) if labels is None else labels.copy()
        sample = Sample(labels, measurer.costs(rows, labels), rows.weights, None)
        unweighted_part = own_labels and chosen is not None and not points.weighted
        if _costs_more(sample, clusters) or (unweighted_part and _is_mostly_far(sample, clusters)):
            return None
        reach = min(_LARGE_CLUSTER, points.dimension) * (sample.weights if points.weighted else 1)
        if len(centroids) > 1 and (loose := (clusters.weights.take(labels) <= reach).nonzero()[0]).size:
            ids, costs = measurer.ranked(rows.subset(loose, NO_WEIGHTS), 2)
            return sample._replace(rivals=Rivals(loose, ids[:, 1].copy(), costs[:, 1].copy()))
    return sample


def _drawn(points: LocalPoints, most: int) -> Array | None:
    """Which rows to measure, or None for all: one from each of `most` even stretches, at a place that has no period."""
    eligible = np.flatnonzero(points.given_weights) if points.weighted and not points.given_weights.all() else None
    count = len(points) if eligible is None else len(eligible)
    if count <= most:
        return eligible
    starts = np.arange(most + 1) * count // most
    turns = np.arange(most) * _GOLDEN
    places = starts[:-1] + (np.diff(starts) * (turns - np.floor(turns))).astype(np.int64)
    return places if eligible is None else eligible[places]


def _costs_more(sample: Sample, clusters: Fitted) -> bool:
    """Whether the sample costs more than all the rows did, as it may once the user has refilled or rescaled them."""
    costs = sample.costs * sample.weights if len(sample.weights) else sample.costs
    return not costs.sum() <= 1.01 * clusters.costs.sum()


def _is_mostly_far(sample: Sample, clusters: Fitted) -> bool:
    """The same sign in a small part of many rows. At most a quarter of any cluster costs four times its mean."""
    limits = 4 * clusters.costs / np.maximum(clusters.sizes, 1)
    return 2 * int(np.count_nonzero(sample.costs > limits.take(sample.labels))) > len(sample.costs)

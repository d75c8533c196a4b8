"""A weighted sample whose cost stands in for that of all the rows, by sensitivity sampling."""

import numpy as np

from kmeans_engine.points.labelling import Labelling
from kmeans_engine.points.local import LocalPoints
from kmeans_engine.rows import passes
from kmeans_engine.runtime.types import Array


def coreset(points: LocalPoints, centroids: Array, size: int, rng: np.random.Generator) -> LocalPoints:
    """At most `size` rows, weighted so that any centroids' cost on them estimates their cost on all.

    An even sample would miss a small, far cluster. So half the draws follow the rows' costs under these centroids,
    and the other half are shared equally among their clusters.
    """
    labelling = Labelling(points, passes.labels(points.blocks, centroids), centroids)
    cost = labelling.costs.sum()
    totals = np.bincount(labelling.labels, points.given_weights if points.weighted else None, len(centroids))
    importance = np.divide(1 / len(totals), totals, out=np.zeros(len(totals)), where=totals > 0)[labelling.labels]
    if cost > 0:
        importance += labelling.squares / cost
    running = np.cumsum(importance * points.given_weights if points.weighted else importance)
    step = running[-1] / size
    marks = (np.arange(size) + rng.random(size)) * step  # one in each stretch, so that the rows come in order
    rows, draws = np.unique(
        np.searchsorted(running, marks.clip(max=np.nextafter(running[-1], 0)), "right"), return_counts=True
    )
    return LocalPoints(points.blocks.subset(rows, draws * step / importance[rows]), points.metric).gathered()

"""How size limits enter a fit."""

from kmeans_engine.engine.fit import run_fit
from kmeans_engine.engine.labeller import Labeller, LabellerMaker
from kmeans_engine.points.local import LocalPoints, at_scale
from kmeans_engine.runtime.forks import import_module
from kmeans_engine.runtime.types import Array
from kmeans_engine.size_limits.limits import SizeLimits
from kmeans_engine.size_limits.quotas import Quotas, for_sample


def labeller_for(limits: SizeLimits, k: int, points: LocalPoints) -> LabellerMaker:
    """What `run_fit` takes, for these points or a sample of them. Limits that cannot be met are refused now."""
    quotas = Quotas.of(limits, k, len(points), points.given_weights)

    def make(seen: LocalPoints) -> Labeller:
        own = quotas
        if len(seen) < len(points):
            shares = len(seen) / len(points), seen.total_weight / points.total_weight
            scaled = for_sample(limits, k, *shares, seen.given_weights.max() if seen.weighted else 1.0)
            own = Quotas.of(scaled, k, len(seen), seen.given_weights)
        # Imported late, so that a program without limits need not load their kernels.
        return import_module("kmeans_engine.size_limits.levels").LevelledLabeller(seen, own)

    return make


def cheapest_labels(points: LocalPoints, centroids: Array, scale: Array, limits: SizeLimits) -> Array:
    """One assignment under limits, with these factors on the columns."""
    points = at_scale(points, scale)
    return run_fit(points, centroids, None, labeller=labeller_for(limits, len(centroids), points)).labels

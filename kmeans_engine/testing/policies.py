"""Checking a policy."""

import numpy as np

from kmeans_engine.clustering import KMeansClustering
from kmeans_engine.engine.policy import POLICY, PolicyLike, SelectInitialCentroidsPolicy, as_policy, initial_centroids
from kmeans_engine.points.local import GivenPoints
from kmeans_engine.policies.given import GivenCentroids
from kmeans_engine.runtime.types import Array
from kmeans_engine.testing.cases import Case, blaming, cases_in_other_units, check_text, require, usual_cases


def check_policy(
    policy: PolicyLike, *, k: int | None = None, dimension: int | None = None, fixed_units: bool = False
) -> None:
    """Check that a policy keeps the engine's promises.

    On plain and awkward points it must return 1 to k finite rows, give the same bits for the same
    seed whatever ran before and however many workers there are, and ignore rows of zero weight. In a
    standardized fit, a column's unit must not change its answer. Pass `k` or `dimension` for a policy that
    suits only one, and `fixed_units=True` for one that is meant for data in known units.
    """
    checked = as_policy(policy)
    if isinstance(checked, GivenCentroids):
        k, dimension = checked.centroids.shape
        fixed_units = True
    cases = list(usual_cases(k, dimension))
    firsts = [_select(checked, case, workers=1) for case in cases]
    for case, first in zip(reversed(cases), reversed(firsts), strict=True):
        where = case.name
        same = np.array_equal(first, _select(checked, case, workers=1))
        require(same, checked, f"gave two answers for one seed on {where}; keep no state, and draw only from `rng`")
        same = np.array_equal(first, _select(checked, case, workers=4))
        require(same, checked, f"depends on the workers on {where}; combine blocks with `points.fold`")
    _check_weights(checked, k or 8, dimension or 3)
    if not fixed_units:
        _check_units(checked, k, dimension)
    check_text(POLICY, checked)


def _select(policy: SelectInitialCentroidsPolicy, case: Case, workers: int, seed: int = 0) -> Array:
    name, k, points = case
    with blaming(policy, name), KMeansClustering(k, workers=workers).open(points) as prepared:
        return initial_centroids(policy, k, prepared, np.random.default_rng(seed))


def _check_weights(policy: SelectInitialCentroidsPolicy, k: int, d: int) -> None:
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(40 * k, d))
    weights = rng.integers(2, size=40 * k)
    elsewhere = np.where(weights[:, None], rows, 100 * rng.normal(size=rows.shape))
    for seed in range(12):
        one = _select(policy, Case("zero weights", k, GivenPoints(rows, weights)), 1, seed)
        other = _select(policy, Case("zero weights", k, GivenPoints(elsewhere, weights)), 1, seed)
        same = one.shape == other.shape and np.allclose(one, other)
        require(same, policy, "is swayed by rows of zero weight; draw with `points.draw`, or use `block.weights`")


def _check_units(policy: SelectInitialCentroidsPolicy, k: int | None, dimension: int | None) -> None:
    for seed in range(3):
        first, *others = (_select(policy, case, 1, seed) / units for case, units in cases_in_other_units(k, dimension))
        require(
            all(other.shape == first.shape and np.allclose(other, first) for other in others),
            policy,
            "changes its answer with a column's unit under standardize=True; measure with `points.nearest` or "
            "`points.costs`, or multiply differences by `points.scale`",
        )

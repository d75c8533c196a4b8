"""Two levels of small fits."""

import math
from dataclasses import dataclass

import numpy as np

from kmeans_engine.convergence.criteria import MaxIterations, MovingPointRate
from kmeans_engine.engine.fit import run_fit
from kmeans_engine.engine.policy import SelectInitialCentroidsPolicy
from kmeans_engine.points.point_set import PointSet
from kmeans_engine.policies.plus_plus import KMeansPlusPlus
from kmeans_engine.policies.random_points import RandomPoints
from kmeans_engine.rows.blocks import Block
from kmeans_engine.runtime.checks import whole_number
from kmeans_engine.runtime.types import Array

_FEWEST_ROWS = 1000  # a smaller sample saves nothing
_COARSE_ROWS = 64  # for each coarse cluster. They only share out the work, so more would gain little
_SETTLED = MovingPointRate(0.02)
_FIT_NANOSECONDS = 500_000  # the least that a small fit takes


@dataclass(frozen=True)
class Hierarchical(SelectInitialCentroidsPolicy):
    """For very large k: about the root of k coarse clusters, then a small fit inside each.

    Each fit takes at most `iterations`, and together they look at no more than about `rows` x k rows.
    The centroids are good as they are, so `stop=MaxIterations(0)` may follow.
    """

    ignores_zero_columns = True

    iterations: int = 10
    rows: int = 256

    def __post_init__(self) -> None:
        whole_number("iterations", self.iterations)
        whole_number("rows", self.rows)

    def select(self, k: int, points: PointSet, rng: np.random.Generator) -> Array:
        drawn = points.values(_even_chances).sample(max(_FEWEST_ROWS, self.rows * k), rng)
        sample = points.subset(drawn)
        coarse = run_fit(sample, self._coarse_centroids(math.isqrt(k), sample, rng), None)
        cells = np.split(np.argsort(coarse.labels, kind="stable"), np.cumsum(coarse.sizes)[:-1])
        claims = _claims(coarse.cluster_weights, coarse.cluster_costs)
        return self._fine_centroids(k, sample, cells, claims, rng)

    def _coarse_centroids(self, count: int, sample: PointSet, rng: np.random.Generator) -> Array:
        drawn = rng.choice(len(sample), min(len(sample), _COARSE_ROWS * count), replace=False)
        few = sample.subset(np.sort(drawn)).gathered()
        return self._fitted(few, KMeansPlusPlus(trials=1).select(count, few, rng))

    def _fine_centroids(
        self, k: int, sample: PointSet, cells: list[Array], claims: Array, rng: np.random.Generator
    ) -> Array:
        """A cell may turn out to have fewer distinct rows than its share of k. The others then take the rest."""
        seeds = rng.integers(2**63, size=len(cells))
        most = np.array([len(rows) for rows in cells])
        found = [np.empty((0, sample.dimension))] * len(cells)

        def fit(cell: int) -> Array:
            """Random rows fall where the rows are dense, which keeps the clusters' sizes closer than k-means++ does."""
            own = sample.subset(cells[cell]).gathered()
            return self._fitted(own, RandomPoints().select(int(shares[cell]), own, np.random.default_rng(seeds[cell])))

        counts = np.zeros(len(cells), np.int64)
        while (counts != (shares := _dealt(k, np.maximum(counts, 1), claims, most))).any():
            due = sorted(np.flatnonzero(counts != shares).tolist(), key=lambda cell: -shares[cell])  # longest first
            sample.pool.expect(len(due) * _FIT_NANOSECONDS)
            for cell, centroids in zip(due, sample.pool.map(fit, due), strict=True):
                found[cell] = centroids
                counts[cell] = len(centroids)
            most = np.where(counts < shares, counts, most)
        return np.concatenate(found)

    def _fitted(self, points: PointSet, start: Array) -> Array:
        return run_fit(points, start, _SETTLED | MaxIterations(self.iterations), last_assignment=False).centroids


def _even_chances(block: Block) -> Array:
    """A draw goes by weight x value, so these values give every row of positive weight the same chance."""
    return 1 / np.maximum(block.weights, np.finfo(np.float64).tiny)


def _claims(weights: Array, costs: Array) -> Array:
    """Each cell's claim on the centroids: its weight, times the fourth root of its mean cost.

    By weight alone the clusters would be most even in size, which an index wants; by cost they would cost least.
    """
    return np.asarray(weights**0.75 * costs**0.25)


def _dealt(k: int, shares: Array, claims: Array, most: Array) -> Array:
    """The shares, raised in proportion to the claims until they add up to k or each is the `most` that it can be."""
    while (left := k - shares.sum()) and (has_room := shares < most).any():
        running = np.cumsum(claims * has_room if claims[has_room].any() else has_room)
        extras = np.diff(np.round(running / running[-1] * left).astype(np.int64), prepend=0)
        shares = np.minimum(shares + extras, most)
    return shares

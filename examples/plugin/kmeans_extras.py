"""An example plug-in package. It uses public names only, and never asks where the rows live."""

from dataclasses import dataclass

import numpy as np

from kmeans_engine import History, Metric, PointSet, SelectInitialCentroidsPolicy

CHAINS_AT_ONCE = 16


def farthest_first(k: int, points: PointSet, rng: np.random.Generator) -> np.ndarray:
    """A random row, then again and again the row that is farthest from those chosen."""
    nearest = points.nearest(points.take(points.draw(1, rng)[0]))
    while nearest.count < k and len(farthest := nearest.largest()[0]):
        nearest.add(points.take(farthest))
    return nearest.centroids


@dataclass(frozen=True)
class AFKMC2(SelectInitialCentroidsPolicy):
    """Approximates k-means++ after a single pass, by Markov chains (Bachem et al. 2016).

    Each centroid ends a Metropolis-Hastings chain over `chain` proposed rows. A row is proposed half
    by its weight, and half by its share of the cost about the first centroid.
    """

    chain: int = 200

    def __post_init__(self) -> None:
        if not isinstance(self.chain, int) or self.chain < 1:
            raise ValueError(f"chain={self.chain!r} is not a length; pass an int of at least 1.")

    def select(self, k: int, points: PointSet, rng: np.random.Generator) -> np.ndarray:
        chosen = points.take(points.draw(1, rng)[0])
        first = points.nearest(chosen)
        if first.total == 0:
            return chosen
        for done in range(1, k, CHAINS_AT_ONCE):
            count = min(CHAINS_AT_ONCE, k - done) * self.chain
            proposed = np.where(rng.random(count) < 0.5, first.draw(count, rng)[0], points.draw(count, rng)[0])
            odds = first.at(proposed) / first.total + 1 / points.total_weight  # a row's own weight cancels out
            stock = points.subset(proposed).gathered()
            nearest = stock.nearest(chosen)
            for chain in np.arange(count).reshape(-1, self.chain):
                end = chain[_walk(nearest.at(chain) / odds[chain], rng)]
                if nearest.at(end) > 0:  # else it is a centroid already, and the engine fills the shortfall
                    nearest.add(stock.take([end]))
            chosen = nearest.centroids
        return chosen


def _walk(ratios: np.ndarray, rng: np.random.Generator) -> int:
    """Where a chain ends, given each proposal's wanted probability over its proposed one."""
    end = 0
    held = 0.0
    for step, (ratio, chance) in enumerate(zip(ratios.tolist(), rng.random(len(ratios)).tolist(), strict=True)):
        if ratio > chance * held:
            end = step
            held = ratio
    return end


def explained_variance(history: History, share: float = 0.9) -> bool:
    """Met once the clusters explain this share of the variance."""
    whole = history.variance * history.centroids.shape[1] * history.weights.sum()
    return bool(history[-1].cost <= (1 - share) * whole)


@dataclass(frozen=True)
class KullbackLeibler(Metric):
    """The generalised Kullback-Leibler divergence of a histogram from its centroid.

    Each bin adds p log(p / q) - p + q, where p and q are the row's and the centroid's values plus `smoothing`, which
    keeps empty bins finite. It is a Bregman divergence, so its centre is the mean (Banerjee et al. 2005).
    """

    smoothing: float = 1e-6

    def __post_init__(self) -> None:
        if not 0 < self.smoothing < np.inf:
            raise ValueError(f"smoothing={self.smoothing!r} is out of range; pass a positive number.")

    def costs(self, rows: np.ndarray, centroids: np.ndarray) -> np.ndarray:
        if min(rows.min(), centroids.min()) < 0:
            raise ValueError("A histogram has a negative bin; pass counts or shares.")
        p = rows + self.smoothing
        q = centroids + self.smoothing
        own = (p * np.log(p) - p).sum(axis=1)
        return own[:, None] - np.einsum("ij,kj->ik", p, np.log(q)) + q.sum(axis=1)

    def centre(self, rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return np.average(rows, axis=0, weights=weights)

"""A coreset's cost stands in for that of all the rows."""

import numpy as np
import pytest

from kmeans_engine import KMeansClustering, PointSet
from kmeans_engine.refinement.coreset import coreset


def cost(rows, weights, centroids):
    return (weights * ((rows[:, None] - centroids) ** 2).sum(axis=2).min(axis=1)).sum()


@pytest.mark.parametrize("weighted", [False, True])
def test_costs_agree_though_a_few_far_rows_hold_most_of_them(weighted):
    rng = np.random.default_rng(0)
    rows = np.vstack([rng.normal(size=(20_000, 2)), 1000 + 100 * rng.normal(size=(5, 2))])
    weights = np.append(rng.integers(3, size=20_000), np.ones(5)) if weighted else np.ones(len(rows))
    fitted = KMeansClustering(4).fit(rows, weights).centroids

    drawn = coreset(PointSet(rows, weights if weighted else None), np.array(fitted), 2000, rng)

    assert len(drawn) <= 2000
    assert drawn.given_weights.min() > 0
    for centroids in (fitted, rows[:3], rows[-3:], np.vstack([rows[:2], rows[-5:]])):
        estimate = cost(np.asarray(drawn), drawn.given_weights, centroids)
        assert estimate == pytest.approx(cost(rows, weights, centroids), rel=0.06)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_breaths_on_a_sample_find_what_those_on_all_rows_find(metric):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(30, 5))[rng.integers(30, size=20_000)] + 0.02 * rng.normal(size=(20_000, 5))

    def fitted(**settings):
        return KMeansClustering(30, policy="random", metric=metric, **settings).fit(rows)

    sampled = fitted(refine="breathing(sample=3000)")
    assert sampled.cost == pytest.approx(fitted(refine="breathing").cost, rel=1e-3)
    assert sampled.cost < fitted().cost / 2
    np.testing.assert_array_equal(sampled.labels, sampled.model.predict(rows))

"""`drift` fires on other units and other shares, and on no ordinary batch."""

import numpy as np
import pandas as pd
import pytest

from kmeans_engine import KMeansClustering, SizeLimits

CENTRES = np.array([[25, 30], [45, 110], [65, 50]])


def customers(n, shares=(0.5, 0.3, 0.2), seed=1, spread=4):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(rng.normal(CENTRES[rng.choice(3, n, p=shares)], spread), columns=["age", "income"])


@pytest.fixture(scope="module")
def model():
    return KMeansClustering(3, standardize=True).fit(customers(3000, seed=0)).by_size().model


@pytest.mark.parametrize("trained", [6, 200, 3000])
@pytest.mark.parametrize("n", [1, 5, 1000])
def test_dollars_where_training_had_thousands(trained, n):
    model = KMeansClustering(2, standardize=True).fit(customers(trained, seed=0)).model

    drift = model.drift(customers(n) * [1, 1000])

    assert drift.farther
    assert drift.outlier_share == 1
    assert "100.0% are outliers" in str(drift)
    assert "times as far" in str(drift)


def test_shifted_shares_are_named(model):
    batch = customers(1000, (0.3, 0.3, 0.4))

    drift = model.with_names(["young", "rich", "old"]).drift(batch)

    assert (bool(drift), drift.shifted, drift.farther) == (True, True, False)
    np.testing.assert_allclose(drift.shares, np.bincount(model.predict(batch)) / 1000)
    np.testing.assert_allclose(drift.training_shares, model.sizes / 3000)
    assert f"cluster 2 (old) went from {model.sizes[2] / 3000:.1%} to {drift.shares[2]:.1%}" in str(drift)


def test_a_fifth_that_grows_to_a_third(model):
    assert model.drift(customers(3000, (0.39, 0.29, 0.32))).shifted


def test_wider_clusters_and_a_few_wild_rows(model):
    wider = model.drift(customers(1000, spread=5.5))
    wild = model.drift(pd.concat([customers(920), customers(80) * [1, 1.6]]))

    assert (wider.farther, wider.shifted, wild.farther) == (True, False, True)
    assert wider.distance_ratio == pytest.approx(5.5 / 4, rel=0.1)


@pytest.mark.parametrize("n", [1, 3, 20, 300])
def test_small_ordinary_batches_are_quiet(model, n):
    rows = customers(100 * n).to_numpy()

    assert not any(model.drift(batch) for batch in np.split(rows, 100))


def test_a_huge_batch_may_differ_a_little(model):
    drift = model.drift(customers(300_000, (0.47, 0.32, 0.21), spread=4.1))

    assert str(drift) == f"No drift in 300,000 rows: {drift.outlier_share:.1%} are outliers, where about 1% is usual."
    assert (
        drift.outlier_share == (model.outlier_scores(customers(300_000, (0.47, 0.32, 0.21), spread=4.1)) > 0.99).mean()
    )


@pytest.mark.parametrize("seed", range(30))
def test_neither_the_training_rows_nor_more_of_their_kind_drift(seed):
    rng = np.random.default_rng(seed)
    n = rng.choice([30, 300, 3000])
    shape = n + 5000, rng.choice([2, 5, 60])
    kinds = [rng.normal(size=shape), rng.lognormal(size=shape), rng.poisson(2, shape), rng.poisson(0.7, shape)]
    rows = kinds[seed % 4].astype(float)
    k = min(rng.choice([2, 8, 40]), len(np.unique(rows[:n], axis=0)) // 3)

    model = KMeansClustering(k).fit(rows[:n]).model

    assert not model.drift(rows[:n])
    assert not model.drift(rows[n:])


def test_weights():
    rows = customers(3000, seed=0)
    weights = np.where(rows.age > 55, 8, 1)
    model = KMeansClustering(3).fit(rows, weights).model

    assert not model.drift(rows, weights)
    assert not model.drift(rows)
    assert not model.drift(rows.to_numpy().repeat(weights, axis=0))
    assert model.drift(rows, np.ones(3000)).shifted
    assert not model.drift(pd.concat([rows, rows * 1000]), np.r_[weights, np.zeros(3000)])
    with pytest.raises(ValueError, match="one weight for each"):
        model.drift(rows, weights[:5])


@pytest.mark.parametrize("method", ["drift", "with_baseline"])
def test_weights_whose_sum_passes_float64_are_refused(model, method):
    with pytest.raises(ValueError, match=r"weights.*range of float64"):
        getattr(model, method)(customers(100), np.full(100, 1e308))


@pytest.mark.parametrize("n", [1000, 25_000])
def test_under_size_limits_the_baseline_is_of_the_nearest_centroids(n):
    model = KMeansClustering(3, size_limits=SizeLimits.equal()).fit(customers(n, (0.8, 0.1, 0.1), seed=0)).model

    drift = model.drift(customers(5000, (0.8, 0.1, 0.1)))

    assert not drift
    assert drift.outlier_share < 0.025


def with_regions(n, seed, regions=("north", "south", "east")):
    return customers(n, seed=seed).assign(region=np.random.default_rng(seed).choice(regions, n))


def test_values_that_training_did_not_see():
    """They lie no farther out than a cluster's rarer values do, so distances cannot show them."""
    model = KMeansClustering(3, prepare={"categories": "region"}).fit(with_regions(3000, 0)).model
    batch = with_regions(1000, 1, ("north", "south", "east", "S."))
    respelled = (batch.region == "S.").to_numpy()

    drift = model.drift(batch)

    assert drift
    assert (drift.farther, drift.shifted, drift.unseen) == (False, False, {"region": respelled.mean()})
    assert f"{respelled.mean():.1%} have one in 'region' that training did not see" in str(drift)
    assert not model.drift(batch, weights=~respelled)
    assert not model.drift(pd.concat([batch[~respelled], batch[respelled][:5]]))


def test_new_values_are_no_drift_in_a_category_of_many_rare_ones():
    towns = np.random.default_rng(0).zipf(1.3, 4000)
    table = customers(4000).assign(town=towns)
    model = KMeansClustering(3, prepare={"categories": "town"}).fit(table[:2000]).model
    assert np.isin(towns[2000:], towns[:2000], invert=True).mean() > 0.1
    assert not model.drift(table[2000:]).unseen

"""Monitoring the rows of a file."""

import numpy as np

from kmeans_engine import KMeansClustering
from kmeans_engine.tables import read


def test_the_weights_that_a_file_was_read_with_count(tmp_path):
    table = np.random.default_rng(0).random((300, 3)) ** [1, 1, 8]
    np.savetxt(tmp_path / "rows.csv", table, delimiter=",", header="x,y,w", comments="")
    data = read(tmp_path / "rows.csv", weights="w")
    model = KMeansClustering(3).fit(data).model

    np.testing.assert_allclose(model.drift(data).shares, model.weights / model.weights.sum())
    assert model.with_baseline(data) == model.with_baseline(table[:, :2], data.weights)

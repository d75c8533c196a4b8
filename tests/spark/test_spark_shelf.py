"""Labels, bounds and distances pass from task to task through a file. This needs no Java."""

import numpy as np
import oracle
import pytest
from scipy.sparse import csr_array

from kmeans_engine import CentroidCalculator, PointSet
from kmeans_engine.convergence.triggers import ALWAYS
from kmeans_engine.engine.lloyd import Lloyd
from kmeans_engine.spark.shelf import Folder


def unfinished_run(points, k):
    return Lloyd(points, points.take(np.arange(k)), CentroidCalculator, once=False)


@pytest.mark.parametrize("kind", ["uniform", "heavy tails"])
@pytest.mark.parametrize(("d", "k"), [(2, 5), (2, 250), (9, 30), (40, 4), (40, 150)])
def test_every_screen_goes_on_from_a_file(tmp_path, kind, d, k):
    rows = oracle.KINDS[kind](np.random.default_rng(k), 4000, d)
    points = PointSet(rows)
    lloyd = unfinished_run(points, k)
    for number in range(8):
        centroids = lloyd.centroids.copy()
        lloyd.assigner.assign(lloyd.clusters, centroids)
        lloyd.centroids = lloyd.clusters.place(centroids, to_means=True).centroids
        np.testing.assert_array_equal(lloyd.assigner.labels, oracle.nearest(rows, centroids))
        Folder(tmp_path).keep("state", number, lloyd.assigner)
        assert Folder(tmp_path).recall("state", number - 1, points.blocks) is None
        lloyd.assigner = Folder(tmp_path).recall("state", number, points.blocks)
    assert [path.name for path in tmp_path.iterdir()] == ["state"]


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize(
    ("form", "d", "k"),
    [(np.asarray, 2, 5), (np.asarray, 2, 600), (np.asarray, 40, 30), (np.asarray, 160, 100), (csr_array, 9, 5)],
)
def test_the_files_hold_neither_rows_nor_weights(tmp_path, metric, form, d, k):
    rows = oracle.KINDS["uniform"](np.random.default_rng(k), 8000, d)
    weights = np.random.default_rng(0).random(len(rows))
    points = PointSet(form(rows), weights, metric=metric)
    lloyd = unfinished_run(points, k)
    lloyd.iterate(ALWAYS)
    nearest = points.nearest(rows[:1])
    nearest.add(rows[1:2])
    Folder(tmp_path).keep("state", None, (lloyd.assigner, nearest))
    written = (tmp_path / "state").read_bytes()
    for values in (rows[-3:], points.take([-3, -2, -1]), weights[-3:]):
        assert values.tobytes() not in written

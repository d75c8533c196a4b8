"""Labels and bounds pass from task to task through a file. This needs no Java."""

import numpy as np
import oracle
import pytest

from kmeans_engine import PointSet
from kmeans_engine.engine.lloyd import Lloyd
from kmeans_engine.spark import shelf


@pytest.mark.parametrize("kind", ["uniform", "heavy tails"])
@pytest.mark.parametrize(("d", "k"), [(2, 5), (2, 250), (9, 30), (40, 4), (40, 150)])
def test_every_screen_goes_on_from_a_file(tmp_path, kind, d, k):
    rows = oracle.KINDS[kind](np.random.default_rng(k), 4000, d)
    points = PointSet(rows)
    lloyd = Lloyd(points, rows[:k].copy())
    iterations = lloyd.iterations()
    for number in range(8):
        centroids = lloyd.centroids
        next(iterations)
        np.testing.assert_array_equal(lloyd.assignment.labels, oracle.nearest(rows, centroids))
        shelf.write(tmp_path / "state", number, lloyd.assignment)
        assert shelf.read(tmp_path / "state", number - 1, points) is None
        lloyd.assignment = shelf.read(tmp_path / "state", number, points)
    assert [path.name for path in tmp_path.iterdir()] == ["state"]

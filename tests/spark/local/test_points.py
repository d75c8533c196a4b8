"""What policies and rules see of the points."""

import runpy

import numpy as np
import pyspark
import pytest
from points.test_contract import Case, Contract, rows_and_weights
from spark_sessions import MARKS, frame

from kmeans_engine import Hierarchical, PointSet
from kmeans_engine.metrics.euclidean import EUCLIDEAN
from kmeans_engine.runtime import limits
from kmeans_engine.spark import KMeans, jobs
from kmeans_engine.spark.points import SparkPoints

from .cases import POINTS, ROOT, WEIGHTS, fit_both

pytestmark = MARKS


class TestContract(Contract):
    @pytest.fixture(scope="class")
    @staticmethod
    def case(spark):
        rows, weights = rows_and_weights(900)
        with jobs.PackedFrame(frame(spark, rows, weights), EUCLIDEAN, pyspark.StorageLevel.MEMORY_ONLY) as packed:
            yield Case(SparkPoints(packed, weighted=True), rows, weights)


def test_a_policy_sees_what_it_would_on_a_single_machine(spark):
    points, weights = np.concatenate([POINTS[:300], POINTS[:300]]), np.concatenate([np.zeros(50), WEIGHTS[:550]])
    seen = []

    def inspect(k, given, rng):
        nearest = given.nearest(given.take([7, -1]))
        earlier, ids = nearest.apply(np.sqrt), given.values(lambda block: block.start + np.arange(len(block.rows)))
        nearest.add(given.take([[80]])[0])
        part = given.subset(np.arange(len(given)) % 7 == 0).gathered()
        seen.append([
            len(given), given.total_weight, given.weights_at([599, 60]), *given.draw(5, rng), nearest.cluster_weights,
            *nearest.largest(4), *nearest.draw(6, rng), earlier.total, earlier.at([3, 400, 3]), ids.sample(9, rng),
            given.fold(lambda block: block.weights @ block.rows), np.asarray(part), part.total_weight,
        ])  # fmt: skip
        return nearest.centroids

    KMeans(k=3, policy=inspect, weightCol="weight", maxIter=0).fit(frame(spark, points, weights, cuts=[50, 320]))
    inspect(3, PointSet(points, weights), np.random.default_rng(0))
    for ours, theirs in zip(*seen, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-12)


EXTRAS = runpy.run_path(str(ROOT / "examples/plugin/kmeans_extras.py"))


@pytest.mark.parametrize(
    "policy", ["kmeans++", "hierarchical", EXTRAS["AFKMC2"](20)], ids=["kmeans++", "hierarchical", "afk-mc2"]
)
def test_policies_and_rules_plug_in(spark, policy):
    def settled(history):
        return EXTRAS["explained_variance"](history, 0.2)

    model = fit_both(frame(spark, POINTS, WEIGHTS), POINTS, 4, policy, WEIGHTS, stop=settled)
    assert str(model.summary.stopReason) == "settled"


def test_rows_that_the_driver_could_not_hold_are_not_brought(spark, monkeypatch):
    def asking(k, given, rng):
        monkeypatch.setattr(limits, "_SMALL_BYTES", 0)
        monkeypatch.setattr(limits, "memory_left", lambda: POINTS[:1000].nbytes)
        for ask in (
            lambda: Hierarchical().select(k, given, rng),
            lambda: given.subset(np.arange(1000)),
            lambda: given.sampled(1000, rng),
        ):
            with pytest.raises(MemoryError, match="Bringing 1,000 rows to Spark's driver"):
                ask()
        monkeypatch.undo()
        return given.take([0, 1])

    assert KMeans(policy=asking, maxIter=0).fit(frame(spark, POINTS)).summary.k == 2

"""Lost files and errors change no bit, and leave nothing behind."""

import shutil

import pytest
from pyspark.errors import AnalysisException
from spark_sessions import MARKS, assert_released, bits, frame, shelves

from kmeans_engine import GivenCentroids
from kmeans_engine.spark import KMeans, sizes

from .cases import POINTS, WEIGHTS, fit_both

pytestmark = MARKS


@pytest.mark.parametrize("merged_bytes", [2**26, 1], ids=["direct", "in groups"])
def test_losing_files_changes_no_bit(spark, folder, monkeypatch, merged_bytes):
    monkeypatch.setattr(sizes, "MERGED_BYTES", merged_bytes)
    dataset = frame(spark, POINTS, WEIGHTS, cuts=[700, 700, 2000, 2500])

    def losing(history):
        (shelf,) = shelves(folder)
        if len(history) == 1:
            shutil.rmtree(shelf / "2-dense")
            (shelf / "3-dense/header").unlink()
        else:
            (shelf / "0-dense/assigner").unlink()
            (shelf / "4-dense/rows").unlink()
        return len(history) == 2

    start = GivenCentroids(POINTS[:9])
    model = fit_both(dataset, POINTS, 9, start, WEIGHTS, iterations=2)
    assert bits(KMeans(k=9, policy=start, stop=losing, weightCol="weight").fit(dataset)) == bits(model)
    assert_released(spark, folder)


def test_a_frame_that_changes_when_computed_again_is_refused(spark, folder):
    def losing(history):
        shutil.rmtree(*shelves(folder))
        for cached in spark.sparkContext._jsc.getPersistentRDDs().values():
            level = cached.getStorageLevel()
            cached.unpersist(True).persist(level)
        return False

    dataset = spark.range(20).selectExpr("array(cast(reflect('java.lang.Math', 'random') as double)) features")
    with pytest.raises(ValueError, match="gave other rows"):
        KMeans(policy=GivenCentroids([[0], [1]]), stop=losing).fit(dataset)
    assert_released(spark, folder)


def test_a_failure_releases_the_cache(spark, folder):
    def failing(k, points, rng):
        assert shelves(folder)
        return points.fold(lambda block: block.rows[len(POINTS)])

    with pytest.raises(IndexError, match="out of bounds"):
        KMeans(policy=failing).fit(frame(spark, POINTS))
    assert_released(spark, folder)
    with pytest.raises(Exception, match="upstream"):
        KMeans().fit(spark.range(4).selectExpr("array(id + nvl(int(assert_true(id < 3, 'upstream')), 0)) features"))
    assert_released(spark, folder)


def test_a_service_that_refuses_to_cache_still_fits(spark, folder, monkeypatch):
    def refusing(*_):
        raise AnalysisException("PERSIST TABLE is not supported")

    def losing(history):
        for shelf in shelves(folder):
            shutil.rmtree(shelf / "2-dense")
        return len(history) == 2

    dataset = frame(spark, POINTS, cuts=[5, 5])
    monkeypatch.setattr(type(dataset), "persist", refusing)
    fit_both(dataset, POINTS, 6, "random", stop=losing)
    assert_released(spark, folder)

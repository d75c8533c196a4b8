"""The engine on `local[2]`. A job costs a tenth of a second, so each fit here checks several things."""

import os
import re
import runpy
import shutil
import signal
import time
from pathlib import Path

import numpy as np
import oracle
import pyspark
import pytest
from points.test_contract import Case, Contract, rows_and_weights
from processes import PATIENCE, posix_only, run
from py4j.protocol import Py4JError
from pyspark.errors import AnalysisException
from pyspark.ml import Pipeline, PipelineModel, clustering
from pyspark.ml.evaluation import ClusteringEvaluator
from pyspark.ml.feature import HashingTF, VectorAssembler
from pyspark.ml.linalg import Vectors
from scipy.sparse import csr_array
from spark_sessions import MARKS, assert_released, assert_same_fit, bits, frame, session, shelves

import kmeans_engine
from kmeans_engine import FewerClustersWarning, GivenCentroids, KMeansClustering, MaxIterations, PointSet
from kmeans_engine.metrics.euclidean import EUCLIDEAN
from kmeans_engine.spark import BisectingKMeans, BisectingKMeansModel, KMeans, KMeansModel, jobs, sizes
from kmeans_engine.spark.points import SparkPoints

pytestmark = MARKS

ROOT = Path(__file__).parents[2]
POINTS = oracle.KINDS["clustered"](np.random.default_rng(0), 3000, 3)
WEIGHTS = np.random.default_rng(1).integers(4, size=len(POINTS)) / 3


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("spark")


@pytest.fixture(scope="module")
def spark(folder):
    with session("local[2]", folder) as started:
        yield started


def fit_both(dataset, points, k, policy, weights=None, iterations=3, metric="euclidean", stop=None):
    settings = {"k": k, "policy": policy, "stop": stop or MaxIterations(iterations), "seed": 5}
    model = KMeans(**settings, distanceMeasure=metric, weightCol=None if weights is None else "weight").fit(dataset)
    assert_same_fit(model, KMeansClustering(**settings, metric=metric).fit(points, weights))
    return model


def labels(model, dataset):
    return np.ravel(model.transform(dataset).select("prediction").collect())


class TestContract(Contract):
    @pytest.fixture(scope="class")
    @staticmethod
    def case(spark):
        rows, weights = rows_and_weights(900)
        with jobs.PackedFrame(frame(spark, rows, weights), EUCLIDEAN, pyspark.StorageLevel.MEMORY_ONLY) as packed:
            yield Case(SparkPoints(packed, weighted=True), rows, weights)


def test_the_default_fit_matches_a_single_machine_in_a_few_jobs(spark, folder, monkeypatch):
    calls, run_job = [], jobs.PackedFrame.run
    monkeypatch.setattr(jobs.PackedFrame, "run", lambda *given: calls.append(1) or run_job(*given))
    dataset = frame(spark, POINTS, cuts=[0, 3, 3], vectors=True)
    model = KMeans(k=40, maxIter=2).fit(dataset)
    result = KMeansClustering(40, policy="kmeans||", stop=MaxIterations(2)).fit(POINTS)
    assert_same_fit(model, result)
    np.testing.assert_array_equal(labels(model, dataset), result.labels)
    assert len(calls) == 6 + 2 + 1
    assert_released(spark, folder)


@pytest.mark.parametrize(
    ("kind", "d", "k", "dtype", "metric"),
    [
        ("far away", 2, 200, np.float64, "euclidean"),
        ("heavy tails", 9, 20, np.float32, "euclidean"),
        ("uniform", 70, 60, np.float64, "euclidean"),
        ("clustered", 20, 8, np.float32, "cosine"),
    ],
)
def test_each_screen_keeps_its_bounds_between_tasks(spark, kind, d, k, dtype, metric):
    points = oracle.KINDS[kind](np.random.default_rng(d), len(WEIGHTS), d).astype(dtype)
    start = GivenCentroids(points[:k])
    fit_both(frame(spark, points, WEIGHTS), points, k, start, WEIGHTS, iterations=4, metric=metric)


def test_one_iteration_gives_the_oracle_means_on_tied_data(spark):
    points = oracle.KINDS["lattice"](np.random.default_rng(0), 500, 3)
    start = np.unique(points, axis=0)[::40]
    model = KMeans(k=len(start), policy=GivenCentroids(start), maxIter=1).fit(frame(spark, points, cuts=[1, 1, 499]))
    nearest = oracle.nearest(points, start)
    np.testing.assert_allclose(model.clusterCenters(), [points[nearest == id].mean(0) for id in range(len(start))])


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_sparse_vectors_stay_sparse_beside_dense_ones(spark, metric):
    rng = np.random.default_rng(0)
    points = rng.random((200, 300)) * (rng.random((200, 300)) < 0.04)
    vectors = [Vectors.dense(row) for row in points[:3]]
    vectors += [Vectors.sparse(300, np.flatnonzero(row), row[row > 0]) for row in points[3:]]
    parts = [spark.createDataFrame([(v,) for v in part], ["features"]) for part in (vectors[:2], vectors[2:])]
    dataset = parts[0].coalesce(1).union(parts[1].coalesce(1))

    def random_rows(k, given, rng):
        assert given.sparse
        return kmeans_engine.RandomPoints().select(k, given, rng)

    model = fit_both(dataset, csr_array(points), 4, random_rows, iterations=2, metric=metric)
    expected = model.localModel.predict(points)
    np.testing.assert_array_equal(labels(model, dataset), expected)
    assert [model.predict(vector) for vector in vectors[:9]] == expected[:9].tolist()


def test_sparse_vectors_with_one_large_column_give_the_dense_clusters(spark):
    rng = np.random.default_rng(0)
    groups = rng.integers(3, size=600)
    points = np.zeros((len(groups), 100))  # wide enough to stay sparse
    points[:, 0] = 20240101 + 10 * groups
    points[:, 1] = rng.random(len(groups))
    vectors = [(Vectors.sparse(100, [0, 1], row[:2]),) for row in points]
    dataset = spark.createDataFrame(vectors, ["features"])

    def sparse_start(k, given, rng):
        assert given.sparse
        return kmeans_engine.KMeansParallel().select(k, given, rng)

    model = KMeans(k=3, policy=sparse_start, stop=MaxIterations(2)).fit(dataset)
    dense = KMeansClustering(3, policy="kmeans||", stop=MaxIterations(2)).fit(points)
    assert_same_fit(model, dense)
    np.testing.assert_array_equal(labels(model, dataset), dense.labels)
    assert len(set(zip(groups, dense.labels, strict=True))) == 3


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


@pytest.mark.parametrize("policy", ["kmeans++", EXTRAS["AFKMC2"](20)], ids=["kmeans++", "afk-mc2"])
def test_policies_and_rules_plug_in(spark, policy):
    def settled(history):
        return EXTRAS["explained_variance"](history, 0.2)

    model = fit_both(frame(spark, POINTS, WEIGHTS), POINTS, 4, policy, WEIGHTS, stop=settled)
    assert str(model.summary.stopReason) == "settled"


@pytest.mark.parametrize("setting", [{"restarts": 3}, {"sample": 300, "standardize": True}], ids=str)
def test_the_course_of_a_fit_is_that_of_a_single_machine(spark, setting):
    points = POINTS * [1, 100, 0.01]
    settings = {"k": 5, "policy": "random", "stop": MaxIterations(1), "seed": 2, **setting}
    dataset = frame(spark, points, WEIGHTS)
    model = KMeans(**settings, weightCol="weight").fit(dataset)
    result = KMeansClustering(**settings).fit(points, WEIGHTS)
    assert_same_fit(model, result)
    np.testing.assert_array_equal(labels(model, dataset), result.labels)


def test_places_are_clustered_on_the_globe(spark):
    rng = np.random.default_rng(0)
    places = np.column_stack([rng.uniform(-30, 30, 400), (rng.uniform(170, 190, 400) + 180) % 360 - 180])
    places[[7, 300, 301]] = -48.1, 11.3
    dataset = frame(spark, places)
    model = fit_both(dataset, places, 4, "kmeans||", iterations=2, metric="haversine")
    assert [-48.1, 11.3] in model.localModel.centroids.tolist()
    np.testing.assert_array_equal(labels(model, dataset), model.localModel.predict(places))


def test_a_saved_estimator_goes_on_from_its_model(spark, tmp_path):
    points = POINTS * [1, 100, 0.01]
    start = KMeansClustering(3, standardize=True).fit(points[:200]).model.with_names(["a", "b", "c"])
    KMeans(initialModel=KMeansModel(start), stop="max-iterations(2)").save(str(tmp_path / "saved"))
    estimator = KMeans.load(str(tmp_path / "saved"))
    model = estimator.fit(frame(spark, points))
    assert_same_fit(model, KMeansClustering.from_model(start, stop=MaxIterations(2)).fit(points))
    assert (model.getK(), model.localModel.names) == (3, start.names)
    with pytest.raises(ValueError, match="cannot be set in a refit"):
        estimator.setDistanceMeasure("haversine").setStandardize(False).fit(frame(spark, points))


def test_bisecting_splits_the_largest_leaves_level_by_level(spark, folder, tmp_path, monkeypatch):
    groups = np.repeat(np.arange(4), [300, 200, 100, 50])
    points = np.array([0.0, 30, 1000, 1030])[groups, None] + POINTS[:650] / np.abs(POINTS).max()
    dataset, run_job = frame(spark, points, WEIGHTS[:650], cuts=[400]), jobs.PackedFrame.run

    def forgetting(*given):
        for path in folder.rglob("0-dense/members"):
            path.unlink()
        return run_job(*given)

    monkeypatch.setattr(jobs.PackedFrame, "run", forgetting)
    model = BisectingKMeans(k=3, weightCol="weight").fit(dataset)
    parts = [np.minimum(groups, 2) == id_ for id_ in range(3)]
    means = [np.average(points[part], 0, WEIGHTS[:650][part]) for part in parts]
    np.testing.assert_allclose(sorted(map(list, model.clusterCenters())), means, atol=1e-10)
    assert sorted(model.summary.clusterSizes) == [150, 200, 300]
    model.save(str(tmp_path / "model"))
    cost = sum(((points[part] - mean) ** 2).sum() for part, mean in zip(parts, means, strict=True))
    assert BisectingKMeansModel.load(str(tmp_path / "model")).computeCost(dataset) == pytest.approx(cost)
    assert_released(spark, folder)


@pytest.mark.parametrize(
    ("metric", "least", "sizes"), [("cosine", 1, [1, 1000, 2000]), ("haversine", 0.8, [1001, 2000])]
)
def test_bisecting_ends_when_no_leaf_can_be_split(spark, monkeypatch, metric, least, sizes):
    monkeypatch.setattr("kmeans_engine.spark.splitting._MOST_DRAWN", 16)  # which miss the lone row
    points = np.repeat([[1.0, 50], [50, 1], [50, 2]], [2000, 1000, 1], axis=0)
    model = BisectingKMeans(k=9, distanceMeasure=metric, minDivisibleClusterSize=least).fit(frame(spark, points))
    assert sorted(model.summary.clusterSizes) == sizes


def test_empty_clusters_are_refilled_or_dropped(spark):
    points, start = np.array([[0.0], [0], [5], [5], [6], [6]]), GivenCentroids([[0], [100], [200], [300]])
    with pytest.warns(FewerClustersWarning, match="only 3 distinct"):
        model = KMeans(k=4, policy=start, maxIter=1).fit(frame(spark, points))
    assert sorted(np.ravel(model.clusterCenters())) == [0, 5, 6]
    assert (model.summary.trainingCost, model.summary.clusterSizes) == (0, [2, 2, 2])


def test_sums_keep_their_digits_far_from_the_start(spark):
    points = np.tile([0.0, 1, 10, 11], 50)[:, None] + 1.7e9
    model = KMeans(k=1, policy=GivenCentroids([[0.0]]), maxIter=1).fit(frame(spark, points))
    assert (model.clusterCenters()[0][0], model.history[0].cost) == (1.7e9 + 5.5, pytest.approx(5050, rel=1e-9))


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


@pytest.mark.parametrize(
    ("features", "settings", "message"),
    [
        ("if(id = 3, null, array(id))", {}, "partition 1 .* null in row 1; drop"),
        ("array(id, if(id = 3, double('nan'), 1))", {}, "partition 1 .* NaN .* row 1, column 1"),
        ("array(id, if(id = 1, null, 1))", {}, "partition 0 .* missing value in row 1"),
        ("sequence(0, id)", {}, "2 values in row 1, but 1 are expected"),
        ("sequence(0, id div 2)", {}, "rows of 1 and of 2 values"),
        ("array(id)", {"distanceMeasure": "cosine"}, "zero .* row 0"),
        ("array(id * 40, 0)", {"distanceMeasure": "haversine"}, "partition 1 .* latitude 120.0 in row 1"),
        ("array(id)", {"weightCol": "signed"}, "weightCol has -1.0 in row 0"),
        ("array(id)", {"weightCol": "zero"}, "all zero"),
    ],
)
def test_bad_rows_get_a_plain_error(spark, folder, features, settings, message):
    dataset = spark.range(4, numPartitions=2).selectExpr(f"{features} features", "id - 1 signed", "0 zero")
    with pytest.raises(ValueError, match=message):
        KMeans(**settings).fit(dataset)
    assert_released(spark, folder)


def test_null_vectors_and_empty_frames_are_refused(spark):
    dataset = spark.createDataFrame([(Vectors.dense(1, 2),), (None,)], ["features"])
    with pytest.raises(ValueError, match="has a null"):
        KMeans().fit(dataset)
    with pytest.raises(ValueError, match="no rows"):
        KMeans().fit(dataset.limit(0))


@pytest.mark.parametrize(
    "setting",
    [
        {"k": 0}, {"initMode": "best"}, {"initSteps": 0}, {"maxIter": -1}, {"tol": -1.0}, {"solver": "quick"},
        {"distanceMeasure": "manhattan"}, {"featuresCol": "absent"}, {"featuresCol": "id"}, {"weightCol": "features"},
        {"restarts": 0}, {"sample": 1}, {"standardize": 3}, {"initialModel": 3},
        {"predictionCol": "id"}, {"predictionCol": "ID"}, {"policy": 3}, {"stop": 3}, {"maxBlockSizeInMB": -1.0},
    ],
    ids=str,
)  # fmt: skip
def test_bad_settings_are_named(spark, setting):
    with pytest.raises((TypeError, ValueError), match=f"{next(iter(setting))}="):
        KMeans(**setting).fit(spark.range(4).selectExpr("id", "array(id) features"))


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


@pytest.mark.parametrize(("estimator", "kind"), [(KMeans, KMeansModel), (BisectingKMeans, BisectingKMeansModel)])
def test_it_has_mllibs_parameters_and_members(spark, estimator, kind):
    ours, theirs = estimator(), getattr(clustering, estimator.__name__)()
    defaults = [{param.name: value for param, value in each.extractParamMap().items()} for each in (ours, theirs)]
    assert defaults[0] == defaults[1] | {"seed": 0}
    for own in (ours, kind(kmeans_engine.KMeansModel([[0.0]]))):
        mllibs = getattr(clustering, type(own).__name__)
        assert {name for name in dir(mllibs) if not name.startswith("_")} <= set(dir(own))


def test_it_agrees_with_mllib_in_a_pipeline_and_through_save(spark, tmp_path):
    rows = np.tile([[0.0, 1], [1, 1], [10, 0], [11, 0]], (5, 1))
    dataset = spark.createDataFrame(rows.tolist(), ["x", "y"])
    estimator = KMeans(featuresCol="v", predictionCol="c", policy=GivenCentroids(rows[[0, 2]]), stop="moving-rate(0)")
    Pipeline(stages=[VectorAssembler(inputCols=["x", "y"], outputCol="v"), estimator]).save(str(tmp_path / "plan"))
    pipeline = Pipeline.load(str(tmp_path / "plan"))
    fitted = pipeline.fit(dataset)
    assembled, summary = fitted.stages[0].transform(dataset), fitted.stages[1].summary
    mllibs = clustering.KMeans(featuresCol="v", predictionCol="c", seed=1).fit(assembled)
    assert sorted(map(list, fitted.stages[1].clusterCenters())) == sorted(map(list, mllibs.clusterCenters()))
    for name in ("k", "clusterSizes", "trainingCost", "featuresCol", "predictionCol"):
        assert getattr(summary, name) == getattr(mllibs.summary, name)
    assert (summary.numIter, summary.cluster.columns) == (2, ["c"])

    (tmp_path / "fitted/old").mkdir(parents=True)
    fitted.write().overwrite().save(str(tmp_path / "fitted"))
    loaded = PipelineModel.load(str(tmp_path / "fitted"))
    assert (loaded.stages[1].uid, loaded.stages[1].hasSummary) == (estimator.uid, False)
    score = ClusteringEvaluator(featuresCol="v", predictionCol="c").evaluate
    assert score(loaded.transform(dataset)) == pytest.approx(score(mllibs.transform(assembled)))

    loaded.stages[1].localModel.save(tmp_path / "model.npz")
    script = """
        import sys
        from kmeans_engine import KMeansModel
        print(KMeansModel.load("model.npz").predict([[9, 0], [2, 2]]), "pyspark" in sys.modules)
    """
    assert run(script, cwd=tmp_path) == "[1 0] False"


def test_what_the_first_release_saved_loads(spark):
    estimator = KMeans.load(str(ROOT / "tests/files/spark-estimator-1"))
    model = KMeansModel.load(str(ROOT / "tests/files/spark-model-1"))
    dataset = spark.createDataFrame([([x, 0.0],) for x in (0.0, 2.0, 20.0, 22.0)], ["v"])
    assert (estimator.getPolicy(), estimator.getStop(), estimator.getSeed()) == ("random", "max-iterations(5)", 3)
    for fitted in (model, estimator.fit(dataset)):
        assert sorted(map(list, fitted.clusterCenters())) == [[1, 0], [21, 0]]
        assert [row.c for row in fitted.transform(dataset).collect()] == [model.predict([x, 0]) for x in (1, 1, 21, 21)]


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_what_mllib_saved_loads(spark, tmp_path, metric):
    dataset = frame(spark, POINTS[:200], vectors=True)
    estimator = clustering.KMeans(k=5, maxIter=1, initMode="random", distanceMeasure=metric, predictionCol="c")
    mllibs = estimator.fit(dataset)
    mllibs.save(str(tmp_path / "model"))
    ours = KMeansModel.load(str(tmp_path / "model"))
    np.testing.assert_allclose(ours.clusterCenters(), mllibs.clusterCenters(), rtol=1e-14)
    assert ours.transform(dataset).select("c").collect() == mllibs.transform(dataset).select("c").collect()
    assert (ours.uid, ours.getDistanceMeasure(), ours.localModel.metric) == (mllibs.uid, metric, metric)
    estimator.save(str(tmp_path / "estimator"))
    assert KMeans.load(str(tmp_path / "estimator")).getK() == 5


def test_hashed_text_takes_room_by_its_rows(spark, folder):
    words = "transform(sequence(0, 11), j -> string(id % 20 * 50 + pmod(xxhash64(id, j), 70))) words"
    dataset = HashingTF(inputCol="words", outputCol="features").transform(
        spark.range(4000, numPartitions=32).selectExpr(words)
    )
    rows = [row.features for row in dataset.collect()]
    parts = [np.concatenate([getattr(row, part) for row in rows]) for part in ("values", "indices")]
    points = csr_array((*parts, np.cumsum([0, *(len(row.values) for row in rows)])), (len(rows), 2**18))

    def measuring(history):
        assert sum(path.stat().st_size for path in folder.glob("local/**/*") if path.is_file()) < 8e6
        return len(history) == 2

    model = fit_both(dataset, points, 20, "kmeans||", stop=measuring)
    np.testing.assert_array_equal(labels(model, dataset), model.localModel.predict(points))
    assert_released(spark, folder)


def test_large_centroids_leave_no_file_on_the_driver_and_none_beside_the_rows(spark, folder):
    points = np.random.default_rng(0).normal(size=(400, 1000))
    broadcasts = set(folder.glob("local/*/pyspark-*/*"))
    dataset = spark.createDataFrame(points[:, None].tolist(), ["features"])

    def measuring(history):
        assert all(path.stat().st_size < 2000 for path in folder.rglob("assigner"))
        return len(history) == 2

    fit_both(dataset, points, 150, "random", stop=measuring)
    assert set(folder.glob("local/*/pyspark-*/*")) <= broadcasts


def test_many_small_partitions_become_a_few_in_their_order(spark, folder, monkeypatch):
    monkeypatch.setattr(sizes, "_LEAST_BUNDLE_BYTES", 1)
    seen = []

    def losing(history):
        if on_spark := shelves(folder):
            bundled = min(on_spark, key=lambda shelf: len(list(shelf.iterdir())))
            seen.append(len(list(bundled.iterdir())))
            shutil.rmtree(bundled / "1-dense")
        return len(history) == 2

    dataset = frame(spark, POINTS, WEIGHTS, cuts=[0, *range(0, 3000, 125)])
    fit_both(dataset, POINTS, 6, "random", WEIGHTS, stop=losing)
    assert seen == [8, 8]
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


def test_what_could_not_be_loaded_is_not_saved(spark, tmp_path):
    path = str(tmp_path / "saved")
    KMeans(k=7).save(path)

    def random(k, points, rng):  # its name would load a built-in policy
        return points.take([0])

    for unnamed in (KMeans(stop=lambda history: True), KMeans(policy=random)):
        with pytest.raises(ValueError, match="could not be loaded again"):
            unnamed.write().overwrite().save(path)
    with pytest.raises(ValueError, match="load it with that class"):
        KMeansModel.load(path)
    assert KMeans.load(path).getK() == 7


def test_the_example_in_the_docs_runs(spark, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    examples = re.findall(r"^```py\n(.*?)^```", (ROOT / "docs/spark.md").read_text("utf-8"), re.DOTALL | re.MULTILINE)
    exec("\n".join(examples), names := {})
    assert names["model"].hasSummary


@posix_only
def test_a_ctrl_c_ends_the_packing_and_releases_the_cache(spark, folder, tmp_path):
    test_process = os.getpid()

    def interrupting(batches):
        yield from batches
        os.kill(test_process, signal.SIGINT)
        time.sleep(PATIENCE)
        (tmp_path / "went on").touch()

    dataset = frame(spark, POINTS, cuts=[])
    with pytest.raises(KeyboardInterrupt if pyspark.__version__ >= "4.3" else (KeyboardInterrupt, Py4JError)):
        KMeans().fit(dataset.mapInArrow(interrupting, dataset.schema))
    assert_released(spark, folder)
    while spark.sparkContext.statusTracker().getActiveJobsIds():
        time.sleep(0.05)
    assert not (tmp_path / "went on").exists()

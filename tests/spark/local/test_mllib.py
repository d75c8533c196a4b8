"""In place of MLlib's estimators: members, pipelines, and saved files."""

import re

import numpy as np
import pytest
from processes import run
from pyspark.ml import Pipeline, PipelineModel, clustering
from pyspark.ml.evaluation import ClusteringEvaluator
from pyspark.ml.feature import VectorAssembler
from spark_sessions import MARKS, assert_same_fit, frame

import kmeans_engine
from kmeans_engine import GivenCentroids, KMeansClustering, MaxIterations
from kmeans_engine.spark import BisectingKMeans, BisectingKMeansModel, KMeans, KMeansModel

from .cases import POINTS, ROOT

pytestmark = MARKS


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

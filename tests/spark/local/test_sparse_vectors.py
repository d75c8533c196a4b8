"""Sparse vectors stay sparse, and give the clusters of dense ones."""

import numpy as np
import pytest
from pyspark.ml.feature import HashingTF
from pyspark.ml.linalg import Vectors
from scipy.sparse import csr_array
from spark_sessions import MARKS, assert_released, assert_same_fit

import kmeans_engine
from kmeans_engine import KMeansClustering, MaxIterations
from kmeans_engine.spark import KMeans

from .cases import fit_both, labels

pytestmark = MARKS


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

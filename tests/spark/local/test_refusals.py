"""Bad rows and bad settings get a plain error."""

import pytest
from pyspark.ml.linalg import Vectors
from spark_sessions import MARKS, assert_released

from kmeans_engine.spark import KMeans

pytestmark = MARKS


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

"""The engine on Spark, in place of `pyspark.ml.clustering`'s k-means. See docs/spark.md."""

try:
    from pyspark.sql.functions import arrow_udf as _arrow_udf  # noqa: F401  (new in 4.1)
except ImportError as error:
    raise ImportError(
        'This estimator needs PySpark 4.1 or later; run `pip install ".[spark]"` in a clone of kmeans_engine.'
    ) from error

from kmeans_engine.spark.estimator import KMeans
from kmeans_engine.spark.model import KMeansModel, KMeansSummary

__all__ = ["KMeans", "KMeansModel", "KMeansSummary"]

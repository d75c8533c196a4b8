"""The engine on Spark, in place of `pyspark.ml.clustering`'s k-means. See docs/spark.md."""

try:
    import cryptography as _cryptography  # noqa: F401
    from pyspark.sql.functions import udtf as _udtf  # noqa: F401  (new in 3.5)
except ImportError as error:
    raise ImportError(
        'This estimator needs PySpark 3.5 or later, and cryptography; run `pip install ".[spark]"` in a clone of '
        "kmeans_engine."
    ) from error

from kmeans_engine.spark.bisecting import BisectingKMeans, BisectingKMeansModel
from kmeans_engine.spark.estimator import KMeans
from kmeans_engine.spark.model import KMeansModel, KMeansSummary

__all__ = ["BisectingKMeans", "BisectingKMeansModel", "KMeans", "KMeansModel", "KMeansSummary"]

"""scikit-learn's k-means estimators and functions, on this engine. docs/from-scikit-learn.md lists the differences."""

try:
    from sklearn.utils.validation import validate_data as _validate_data  # noqa: F401  (new in 1.6)
except ImportError as error:
    raise ImportError(
        'These estimators need scikit-learn 1.6 or later; run `pip install ".[sklearn]"` in a clone of kmeans_engine.'
    ) from error

from kmeans_engine.sklearn.bisecting import BisectingKMeans
from kmeans_engine.sklearn.constrained import KMeansConstrained
from kmeans_engine.sklearn.functions import k_means, kmeans_plusplus
from kmeans_engine.sklearn.kmeans import KMeans
from kmeans_engine.sklearn.mini_batch import MiniBatchKMeans

__all__ = ["BisectingKMeans", "KMeans", "KMeansConstrained", "MiniBatchKMeans", "k_means", "kmeans_plusplus"]

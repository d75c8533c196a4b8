"""An array of the wrong shape is refused for its shape. Each of these would take terabytes to copy."""

import numpy as np
import pytest

from kmeans_engine import KMeansClustering, KMeansModel


@pytest.mark.parametrize(
    ("shape", "message"),
    [((10**6, 10**6), "1,000,000 columns"), ((10**12, 2), "rows, and the limit"), ((10**4,) * 3, "must be a table")],
)
def test_points(shape, message):
    with pytest.raises(ValueError, match=message):
        KMeansClustering(2).fit(np.broadcast_to(1.0, shape))


def test_weights_centroids_and_scale():
    with pytest.raises(ValueError, match="one weight for each"):
        KMeansClustering(1).fit([[1.0]], np.broadcast_to(1.0, 10**12))
    with pytest.raises(ValueError, match="lower k"):
        KMeansModel(np.broadcast_to(1.0, (10**9, 1000)))
    with pytest.raises(ValueError, match="scale must be 1 finite"):
        KMeansModel([[1.0]], np.broadcast_to(1.0, 10**12))

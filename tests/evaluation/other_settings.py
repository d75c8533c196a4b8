"""Points and settings under which a Euclidean, nearest-centroid answer would be wrong."""

import numpy as np
import pandas as pd

from kmeans_engine import Metric, Preparation, SizeLimits


class Stretched(Metric):
    """Each column counts as many times as its place says."""

    def costs(self, rows, centroids):
        return (rows[:, None] - centroids) ** 2 @ np.arange(1, rows.shape[1] + 1)

    def centre(self, rows, weights):
        return np.average(rows, 0, weights)


_PLACES = np.random.default_rng(0).uniform([-80, -180], [80, 180], (300, 2))
_TABLE = pd.DataFrame({"side": np.where(_PLACES[:, 0] > 0, "north", "south"), "size": np.exp(_PLACES[:, 1] / 50)})

OTHER_SETTINGS = {
    "manhattan": (_PLACES, {"metric": "manhattan", "standardize": True}),
    "haversine": (_PLACES, {"metric": "haversine"}),
    "own metric": (_PLACES, {"metric": Stretched()}),
    "limits": (_PLACES, {"size_limits": SizeLimits.equal()}),
    "prepared": (_TABLE, {"prepare": Preparation(["side"], log=["size"])}),
}

"""A metric in Python, for tests of plug-ins."""

import numpy as np

from kmeans_engine import Metric


class Warped(Metric):
    """Squared distances after arcsinh. Its centre is no mean."""

    rooted = True

    def costs(self, rows, centroids):
        return ((np.arcsinh(rows)[:, None] - np.arcsinh(centroids)) ** 2).sum(axis=2)

    def centre(self, rows, weights):
        return np.sinh(np.average(np.arcsinh(rows), axis=0, weights=weights))

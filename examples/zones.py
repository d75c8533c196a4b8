"""Zones of a town and its surroundings, without limits and with equal sizes. It writes size-limits.png."""

import numpy as np
from matplotlib.figure import Figure

from kmeans_engine import KMeansClustering, SizeLimits

rng = np.random.default_rng(0)
stops = np.r_[rng.normal(0, 1, (2200, 2)), rng.normal((5, 2), 0.7, (400, 2)), rng.uniform((-5, -4), (8, 5), (400, 2))]

figure = Figure(figsize=(10, 3.9), layout="constrained")
titles = {"Without limits": None, "SizeLimits.equal()": SizeLimits.equal()}
for axes, (title, limits) in zip(figure.subplots(1, 2), titles.items(), strict=True):
    result = KMeansClustering(8, size_limits=limits).fit(stops)
    axes.scatter(*stops.T, c=result.labels, cmap="tab10", vmax=9, s=7, linewidths=0)
    for centroid, size in zip(result.centroids, result.sizes, strict=True):
        axes.text(*centroid, str(size), ha="center", va="center", bbox={"boxstyle": "round,pad=0.2", "fc": "white"})
    axes.set(title=f"{title}: cost {result.cost:,.0f}", xticks=[], yticks=[], aspect="equal")
figure.savefig("size-limits.png", dpi=100, metadata={"Software": None})

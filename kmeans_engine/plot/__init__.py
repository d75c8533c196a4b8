"""Pictures. Each function returns a matplotlib `Figure`; matplotlib loads only when one is drawn."""

from kmeans_engine.plot.clusters import scatter as scatter
from kmeans_engine.plot.clusters import side_by_side as side_by_side
from kmeans_engine.plot.convergence import convergence_curves as convergence_curves
from kmeans_engine.plot.convergence import cost_against_time as cost_against_time
from kmeans_engine.plot.paths import centroid_paths as centroid_paths
from kmeans_engine.plot.scores import scores_against_k as scores_against_k

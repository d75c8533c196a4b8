"""How a fit went, in words and as plain data."""

import shutil
from collections.abc import Sequence
from typing import Any

from kmeans_engine.clustering import KMeansClustering
from kmeans_engine.result import ClusteringResult
from kmeans_engine.runtime.types import Array
from kmeans_engine.runtime.wording import counted
from kmeans_engine.summary.grid import Grid
from kmeans_engine.tables.wording import listing


def described(result: ClusteringResult, restarts: int, columns: Sequence[str], overlaps: Array | None) -> str:
    """`overlaps` is each cluster's stability, if that was measured."""
    starts = f", the best of {restarts} starts" if restarts > 1 else ""
    ending = "Converged" if result.converged else "Stopped without converging"
    parts = [
        f"{counted(len(result.centroids), 'cluster')} of {counted(len(result.labels), 'row')}, "
        f"cost {result.cost:.8g}{starts}.\n"
        f"{ending} after {counted(len(result.history), 'iteration')}: {result.stop_reason}.",
        result.summary(columns=columns).text(shutil.get_terminal_size((120, 0)).columns),
    ]
    return "\n\n".join(parts if overlaps is None else [*parts, _firmness(result, overlaps)])


def kept_ids(result: ClusteringResult, old_k: int) -> str:
    """What a refit made of a model's clusters."""
    reseeded = [str(cluster) for cluster in result.reseeded if cluster < old_k]
    added = [str(cluster) for cluster in range(old_k, len(result.centroids))]
    line = "The clusters keep the model's numbers"
    if reseeded:
        line += f", but these were reseeded, and now mean something else: {listing(reseeded)}."
    else:
        line += ", and none was reseeded."
    return f"{line} New: {listing(added)}." if added else line


def as_data(result: ClusteringResult, clustering: KMeansClustering, columns: Sequence[str]) -> dict[str, Any]:
    data = {
        "centroids": result.centroids.tolist(),
        "sizes": result.sizes.tolist(),
        "names": result.names,
        "cost": result.cost,
        "iterations": len(result.history),
        "stop_reason": str(result.stop_reason),
        "converged": result.converged,
        "seed": result.seed,
        "metric": str(clustering.metric),
        "standardized": clustering.standardize,
        "reseeded": result.reseeded,
    }
    if clustering.prepare is not None:  # the centroids are not in the table's terms
        data |= {"coordinates": result.points.columns, "clusters": list(result.summary(columns=columns))}
    return data


def _firmness(result: ClusteringResult, overlaps: Array) -> str:
    from kmeans_engine.evaluation.stability import firmness

    names = result.names or ()
    rows = [
        [str(cluster), *names[cluster : cluster + 1], f"{overlap:.2f}", firmness(overlap)]
        for cluster, overlap in enumerate(overlaps)
    ]
    headings = ["cluster", *(["name"] if names else []), "stability", "under resampling"]
    return Grid(headings, rows, left=[1, 3] if names else [2]).text()
